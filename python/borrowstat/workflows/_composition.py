"""Values that are shares of a total, so that a rise in some features looks like a fall in all."""

import numpy as np
import pandas as pd

from .._base.arrays import Floats
from .._data.scale import sampling_step
from .._preprocess.stable import stable_shifts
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


def _are_millions(totals: Floats) -> bool:
    return bool(5e5 < totals.min() <= totals.max() < 1.001e6)


def per_million_base(logs: Floats) -> float | None:
    """The base, if these are the logs of values per million, with or without an offset."""

    def fits(some: Floats, base: float) -> bool:
        with np.errstate(over="ignore", invalid="ignore"):
            return _are_millions(np.nansum(base**some - base ** _floor(some), axis=0))

    bases = (2.0, np.e, 10.0) if len(logs) >= _FEWEST_TO_SCALE else ()
    return next((base for base in bases if fits(logs[:, :1], base) and fits(logs, base)), None)


def _floor(logs: Floats) -> float:
    """The log that stands for zero: the least, if it is repeated."""
    least = np.fmin.reduce(logs, axis=None)
    return float(least) if np.count_nonzero(logs == least) > 1 else -np.inf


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


def scaled(values: pd.DataFrame, log: Log) -> pd.DataFrame:
    """Comes before any offset, so that zeros stay equal."""
    shifts = stable_shifts(np.log2(values.where(values > 0).to_numpy()))
    factors = np.exp2(shifts - shifts.mean())
    log.steps.append(
        f"Divided the samples by {factors.min():.3g} to {factors.max():.3g}, so that the stable "
        "features that they share agree (normalize)."
    )
    return values.div(factors, axis="columns")


def scaled_logs(logs: pd.DataFrame, base: float, log: Log) -> pd.DataFrame:
    floor = _floor(logs.to_numpy())
    values = scaled((base**logs - base**floor).mask(logs == floor, 0.0), log)
    own = np.log(values.to_numpy() + base**floor) / np.log(base)
    return pd.DataFrame(own, logs.index, logs.columns, copy=False)
