"""Label-free proteomics with known truth: faint values go missing, and more so in one group."""

import numpy as np
import pandas as pd


def label_free(seed, n=4, changed=0.0, absent=0.0, dropout=0.0, features=2000, effect=2.0):
    """The log values, the sheet, and which features changed. All changes are upward."""
    rng = np.random.default_rng(seed)
    is_bait, place = np.repeat([False, True], n), rng.random(features)
    sd = 0.3 * np.sqrt(6 / rng.chisquare(6, (features, 1)))
    y = rng.normal(25, 2, (features, 1)) + sd * rng.normal(size=(features, 2 * n))
    loading = rng.normal(0, 0.4, 2 * n) + 0.5 * is_bait
    y += effect * np.outer(place < changed, is_bait) + loading
    is_lost = y + rng.normal(0, 0.7, y.shape) < np.where(is_bait, 22.5, 24)
    is_lost |= np.outer(place > 1 - absent, ~is_bait) | (rng.random(y.shape) < dropout)
    names = [f"s{k}" for k in range(2 * n)]
    y = pd.DataFrame(np.where(is_lost, np.nan, y), [f"p{k}" for k in range(features)], names)
    return (
        y,
        pd.DataFrame({"group": np.where(is_bait, "bait", "control"), "loading": loading}, names),
        place < changed,
    )
