"""Compares samples on their stable features, so that neither missing values nor changes bias them.

The core fits value = feature's level + sample's shift, with most weight on the features that then
vary least. A design then shows the changes that were too small to raise a feature's variance.
The shifts become library sizes, normalised logs and maps of quantiles.
"""

import numpy as np

from .. import _core
from .._base.arrays import Floats, Mask
from .._data.scale import Values
from .._design.design import Design
from .centring import centring_shifts, varies

_MAP_ROUNDS = 6
# A slice of the quantile map averages about this many features.
_PER_SLICE, _MOST_SLICES = 50, 50


def stable_shifts(
    logs: Values, design: Design | None = None, start: Floats | None = None
) -> Floats:
    """Each sample's shift, with the mean of `start`: by default the medians, so NaN if empty."""
    start = _core.sample_medians(logs) if start is None else start
    shifts = _core.stable_shifts(logs, np.nan_to_num(start))
    if design is not None:
        shifts += centring_shifts(logs, shifts, design)
    return np.where(np.isnan(start), np.nan, shifts)


def stable_factors(logs: Values, design: Design | None, start: Floats) -> Floats:
    """The same as factors, from and to the unlogged scale. Their geometric mean is 1."""
    shifts = stable_shifts(logs, design, np.log2(start))
    return np.asarray(np.exp2(shifts - shifts.mean()))


def count_factors(counts: Values, design: Design | None, is_structural: Mask | None) -> Floats:
    """From the logs that voom takes, less those that do not follow the depth: of structural
    zeros, and of genes with hardly a read."""
    amounts = np.add(counts, 0.5, dtype=float, order="C")
    totals, is_read = amounts.sum(axis=0), amounts.mean(axis=1) >= 1.5
    if is_structural is not None:
        amounts[is_structural] = np.nan
    if is_read.any():
        amounts[~is_read] = np.nan
    return stable_factors(np.log2(amounts, out=amounts), design, totals)


def without_shifts(logs: Values, controls: Values, design: Design | None) -> Floats:
    """The `logs`, aligned on the stable ones among some of their rows, at their mean level."""
    floors = floors_of(logs)
    if floors is None:
        shifts = stable_shifts(controls, design)
        result = logs - (shifts - np.nanmean(shifts))
    else:
        # These are log(amount + c). Only the amounts are scaled, and all samples get one c back,
        # or a feature that is absent throughout would differ between the samples.
        levels = np.exp2(np.nan_to_num(_core.sample_medians(controls)))
        with np.errstate(divide="ignore"):
            factors = stable_factors(np.log2(_above(controls, floors)), design, levels)
        # A high c evens out the noise of shallow samples, but one poor sample must not set it.
        offset = np.exp2(np.quantile(floors, 0.75))
        result = np.log2(_above(logs, floors) / factors + offset)
    # One value in all samples is a limit of the instrument, such as a Ct of 40.
    rows = np.flatnonzero(~varies(logs))
    rows = rows[np.isfinite(logs[rows]).sum(axis=1) > 1]
    result[rows] = logs[rows]
    return np.asarray(result)


def floors_of(logs: Values) -> Floats | None:
    """The log that stands for zero in each sample, if most samples repeat their lowest value."""
    lowest = np.fmin.reduce(logs, axis=0).astype(float)
    is_repeated = np.count_nonzero(logs == lowest, axis=0) > 1
    if is_repeated.mean() <= 0.5:
        return None
    return np.asarray(np.where(is_repeated, lowest, np.nanmin(lowest)))


def _above(logs: Values, floors: Floats) -> Floats:
    return np.asarray(np.exp2(floors) * np.expm1(np.log(2) * (logs - floors)))


def stable_quantiles(y: Values) -> Floats:
    """Maps each sample's quantiles to those of the levels of the features that it has."""
    shifts, varying = stable_shifts(y), y[varies(y)]
    shifts = np.nan_to_num(shifts - np.nanmean(shifts))
    if not len(varying):
        return np.asarray(y - shifts)
    mapped = varying - shifts
    for _ in range(_MAP_ROUNDS):
        levels, weights = _core.levels_and_weights(mapped)
        effective = weights.sum() ** 2 / (weights @ weights)
        slices = int(np.clip(effective // _PER_SLICE, 1, _MOST_SLICES))
        knots = _core.matched_quantiles(varying, levels, weights, slices)
        mapped = _through(varying, knots, shifts)
    return _through(y, knots, shifts)


def _through(y: Values, knots: Floats, shifts: Floats) -> Floats:
    return _core.through_knots(y, knots, shifts).reshape(y.shape[1], -1).T
