"""Compares samples on the stable features that they share, unbiased by gaps or by changes.

A value is its feature's level plus its sample's shift. Least squares over the observed values
compares a sample only with those that have the same features, so no feature need be complete. Each
feature is weighted by how little it varies, which leaves almost no say to those that truly change.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats

Values = NDArray[np.floating[Any]]

_MOST_FEATURES = 50_000
_SHIFT_ROUNDS, _MAP_ROUNDS = 12, 6
# A slice of the quantile map averages about this many features.
_PER_SLICE, _MOST_SLICES = 50, 50


def stable_shifts(y: Values) -> Floats:
    """Each sample's shift, for log values. Their mean is that of the samples' medians."""
    medians = _core.sample_medians(y)
    y, is_seen = _informative(y), ~np.isnan(medians)
    shifts = np.where(is_seen, medians, 0.0)
    for _ in range(_SHIFT_ROUNDS if len(y) else 0):
        shifts += _correction(y, _levels_and_weights(y, shifts)[1], shifts)
    return np.asarray(shifts + (medians - shifts)[is_seen].sum() / max(is_seen.sum(), 1))


def stable_quantiles(y: Values) -> Floats:
    """Maps each sample's quantiles to those of the levels of the features that it has."""
    shifts, some = stable_shifts(y), _informative(y)
    shifts -= shifts.mean()
    if not len(some):
        return np.asarray(y - shifts)
    mapped = some - shifts
    for _ in range(_MAP_ROUNDS):
        levels, weights = _levels_and_weights(mapped, np.zeros(y.shape[1]))
        effective = weights.sum() ** 2 / (weights @ weights) if weights.any() else 0
        slices = int(np.clip(effective // _PER_SLICE, 1, _MOST_SLICES))
        knots = _core.matched_quantiles(some, levels, weights, slices)
        mapped = _through(some, knots, shifts)
    return _through(y, knots, shifts)


def _informative(y: Values) -> Values:
    """An even share of the features that vary. A constant one is a floor, not a measurement."""
    rows = np.flatnonzero(np.fmin.reduce(y, axis=1) < np.fmax.reduce(y, axis=1))
    return y[rows[:: len(rows) // _MOST_FEATURES + 1]]


def _levels_and_weights(y: Values, shifts: Floats) -> tuple[Floats, Floats]:
    """The weight is (1 + variance/typical)⁻⁴: never zero, so that no sample is cut off."""
    counts, levels, squares = _core.shifted_moments(y, shifts).reshape(-1, 3).T
    with np.errstate(all="ignore"):
        typical = max(np.median(squares / (counts - 1)), 1e-12)
        # Two df of the typical variance keep a feature with few values from looking stable by luck.
        variances = (squares + 2 * typical) / (counts + 1)
        return levels.copy(), np.nan_to_num((1 + variances / typical) ** -4)


def _correction(y: Values, weights: Floats, shifts: Floats) -> Floats:
    """What takes `shifts` to weighted least squares, by conjugate gradients.

    Sets of samples that share no feature cannot be compared, and keep their mean shifts.
    """
    residual = _core.residual_sums(y, weights, 1.0, shifts)
    step, direction, size = np.zeros_like(shifts), residual, residual @ residual
    for _ in range(2 * len(shifts)):
        if not (1e-9 * weights.sum()) ** 2 < size < np.inf:
            break
        product = -_core.residual_sums(y, weights, 0.0, direction)
        if not (curvature := direction @ product) > 0:
            break
        step += size / curvature * direction
        residual = residual - size / curvature * product
        size, before = residual @ residual, size
        direction = residual + size / before * direction
    return step


def _through(y: Values, knots: Floats, shifts: Floats) -> Floats:
    return _core.through_knots(y, knots, shifts).reshape(y.shape[1], -1).T
