"""Values that are shares of a total, so that a rise in some features looks like a fall in all."""

import numpy as np
import pandas as pd

from .._base.arrays import Floats
from .._base.checks import listing
from .._data.scale import sampling_step
from .._design.design import Design
from .._preprocess.stable import stable_shifts
from .._preprocess.unchanged import supported_shifts
from ._log import Log

# In a smaller panel, most features may have been chosen because they change.
_FEWEST_TO_SCALE = 100


def is_relative(values: Floats) -> bool:
    """Whether intensities have the marks of sequencing or mass spectrometry, which measure shares.

    Those are zeros or gaps, one total for all samples, or what a filter leaves of a million.
    """
    if len(values) < _FEWEST_TO_SCALE or np.fmin.reduce(values, axis=None) < 0:
        return False
    totals = values.sum(axis=0)
    is_closed = totals.max() < 1.01 * totals.min() or _are_millions(totals)
    return bool(is_closed or not values.min() > 0)


def is_per_million(values: Floats) -> bool:
    return len(values) >= _FEWEST_TO_SCALE and _are_millions(values.sum(axis=0))


def _are_millions(totals: Floats) -> bool:
    return bool(5e5 < totals.min() <= totals.max() < 1.001e6)


def per_million_base(logs: Floats) -> float | None:
    """The base, if these are the logs of values per million, with or without an offset."""

    def fits(some: Floats, base: float) -> bool:
        with np.errstate(over="ignore", invalid="ignore"):
            totals = np.nansum(base**some - base ** _floors(some), axis=0)
        # Without zeros to show it, an offset of up to 1 is still in the totals.
        return _are_millions(np.where(totals > 1e6, np.maximum(totals - len(some), 1e6), totals))

    bases = (2.0, np.e, 10.0) if len(logs) >= _FEWEST_TO_SCALE else ()
    return next((base for base in bases if fits(logs[:, :1], base) and fits(logs, base)), None)


def _floors(logs: Floats) -> Floats:
    """The log that stands for zero in each sample: a least value that samples share, or else each
    one's own least, if that is repeated."""
    least = np.fmin.reduce(logs, axis=0)
    if np.count_nonzero(least == np.fmin.reduce(least)) > 1:
        return np.full(len(least), np.fmin.reduce(least))
    return np.where(np.count_nonzero(logs == least, axis=0) > 1, least, -np.inf)


def has_detection_limit(logs: Floats) -> bool:
    """Whether it is the faint features that have gaps, as in mass spectrometry."""
    some = logs[:: sampling_step(len(logs))]
    gaps = np.isnan(some).sum(axis=1)
    some, gaps = some[gaps < logs.shape[1]], gaps[gaps < logs.shape[1]]
    if len(some) < _FEWEST_TO_SCALE or not gaps.any():
        return False
    levels = np.nanmean(some, axis=1)
    is_faint = levels < np.median(levels)
    # Half as many again, beyond chance, though a feature's gaps may come together.
    excess = gaps[is_faint].sum() - 1.5 * gaps[~is_faint].sum()
    return bool(excess > 3 * np.sqrt(gaps @ gaps))


def sample_shifts(logs: Floats, design: Design | None, log: Log) -> Floats:
    """Aligns the stable features, unless the `design` shows that those are what changed."""
    shifts, kept = stable_shifts(logs), list[str]()
    shifts -= shifts.mean()
    if design is not None:
        shifts, kept = supported_shifts(logs, shifts, design)
    if kept:
        log.notes.append(
            f"The samples' overall difference by {listing(kept)} was kept, since more features "
            f"look unchanged with it than without. Check that it is no difference in loading "
            f"(normalize)."
        )
    return shifts


def scaled(values: pd.DataFrame, design: Design | None, log: Log) -> pd.DataFrame:
    """Comes before any offset, so that zeros stay equal."""
    factors = np.exp2(sample_shifts(np.log2(values.where(values > 0).to_numpy()), design, log))
    log.steps.append(
        f"Divided the samples by {factors.min():.3g} to {factors.max():.3g}, so that the stable "
        "features that they share agree (normalize)."
    )
    return values.div(factors, axis="columns")


def scaled_logs(logs: pd.DataFrame, base: float, log: Log) -> pd.DataFrame:
    """All samples get one offset, or a gene with no reads would differ by their depths."""
    floors = _floors(logs.to_numpy())
    values = scaled((base**logs - base**floors).mask(logs == floors, 0.0), None, log)
    own = np.log(values.to_numpy() + base ** floors.max()) / np.log(base)
    return pd.DataFrame(own, logs.index, logs.columns, copy=False)
