"""What masking gains and costs when one group is loaded more, in real data split at random.

    BORROWSTAT_SHARED=... python benches/validate_detection_limits.py

Each study is given loadings, changes in a tenth of its features, and a limit under which a fifth
of the values lie. A cell holds the mean of the true hits, and the FDR, at a nominal 0.05.
"""

import itertools
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import borrowstat as bs
from omics_studies import BETWEEN, changes, labelled, two_groups

SPLITS = 20
STUDIES = {"spike-ins/ramus_ups1": [3, 13], "studies/somascan": [6, 80], "studies/flu": [100]}
LIMITS = {"hard": 0, "soft": 0.6}


def read_logs(study):
    folder = Path(os.environ["BORROWSTAT_SHARED"], "data", study)
    y = pd.read_csv(folder / "values.tsv.gz", sep="\t", index_col=0)
    if study.startswith("spike-ins"):
        y = y[pd.read_csv(folder / "truth.tsv", sep="\t", index_col=0)["direction"] == 0]
    logs = y if study == "studies/flu" else np.log2(y.where(y > 0))
    return logs.dropna(thresh=2).to_numpy()


def split(rng, logs, n, fold, softness):
    samples = two_groups(n)
    effects = changes(rng, np.nanstd(logs, axis=1), n)
    y = logs[:, rng.choice(logs.shape[1], 2 * n, replace=False)] + rng.normal(0, 0.3, 2 * n)
    y += np.outer(effects + np.log2(fold), samples["group"] == "case")
    is_seen = y > np.nanquantile(y, 0.2) + rng.logistic(0, softness, y.shape)
    return labelled(np.where(is_seen, y, np.nan), samples), samples, effects != 0


def score(splits, **options):
    true, shares = [], []
    for y, samples, is_changed in splits:
        analysis = bs.differential(
            2**y, samples=samples, compare=[BETWEEN], values="intensities", **options
        )
        is_hit = (analysis.table()["adj_p_value"][y.index] <= 0.05).to_numpy()
        true.append(np.sum(is_hit & is_changed))
        shares.append(np.sum(is_hit & ~is_changed) / max(is_hit.sum(), 1))
    return f"{np.mean(true):4.0f} ({np.mean(shares):.3f})"


def main():
    warnings.simplefilter("ignore", bs.BorrowstatWarning)
    rng = np.random.default_rng(2027)
    print(f"{'study':22}{'n':>4} fold limit  median alone  default")
    for study, sizes in STUDIES.items():
        logs = read_logs(study)
        for n, fold, limit in itertools.product(sizes, [4, 1], LIMITS):
            splits = [split(rng, logs, n, fold, LIMITS[limit]) for _ in range(SPLITS)]
            cells = score(splits, normalize="median"), score(splits)
            print(f"{study:22}{n:4}{fold:5} {limit:6}", *cells, flush=True)


if __name__ == "__main__":
    main()
