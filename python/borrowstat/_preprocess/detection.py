"""Makes the groups lose their values of low abundance alike.

A group that was loaded less lacks more of them, so the mean of those that it has is too high,
however the samples are shifted. Here each sample's detection curve is estimated, and the groups
that detect more are thinned to the curve of the one that detects least. An unchanged feature then
has one distribution in all groups, whatever its shape, and whatever model is fitted.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, Mask
from .._data.scale import Values
from .._design.design import Design
from .._design.model import Model
from .stable import floors_of, stable_shifts

# A curve is linear between this many quantiles, which lie closer than a feature's noise.
_KNOTS, _ROUNDS = 128, 200


def beyond_shared_detection(logs: Values, controls: Values, design: Design) -> Mask | None:
    """The values to mask, if any. The curves are those of `controls`: all of `logs`, or some."""
    if not np.isnan(controls.min()) or floors_of(logs) is not None:
        return None
    # The features near the limit would bias the shifts, and masking would then confirm that bias.
    shifts = stable_shifts(_upper_half(controls), design if controls is logs else None)
    used = np.flatnonzero(~np.isnan(shifts))
    if len(used) < 2:
        return None
    knots, curves = detection_curves(controls[:, used] - shifts[used])
    fitted, groups = _explained(curves, design, used)
    if (1 - fitted.min(axis=0) / fitted).max(axis=1).sum() < 0.5:
        return None
    aligned = logs[:, used] - shifts[used]
    chances = _excess_detection(aligned, knots, fitted)
    is_masked = np.zeros(logs.shape, bool)
    is_thinned = _thinned(aligned, chances)
    # Against a lone value, a spared one would set two extremes against each other.
    has_variance = np.sum(~np.isnan(aligned) & ~is_thinned, axis=1, keepdims=True) > 1
    is_masked[:, used] = is_thinned & ~(has_variance & _highest_in_groups(aligned, groups))
    return is_masked if is_masked.any() else None


def _excess_detection(aligned: Floats, knots: Floats, curves: Floats) -> Floats:
    """The share by which each value's sample detects more there than the poorest that has the
    feature. A sample that lacks it, such as a blank, takes no part in its tests."""
    poorest = np.where(np.isnan(aligned), np.inf, curves.sum(axis=1)).argmin(axis=1)
    excess = np.empty(aligned.shape)
    for sample in np.unique(poorest):
        rows, shares = poorest == sample, np.maximum(1 - curves[sample] / curves, 0)
        columns = zip(aligned[rows].T, shares, strict=True)
        excess[rows] = np.transpose([np.interp(x, knots, own) for x, own in columns])
    return excess


def _upper_half(logs: Values) -> Values:
    rows = logs[~np.isnan(logs).all(axis=1)]
    levels = np.nanmean(rows, axis=1, dtype=float)
    return np.asarray(rows[levels >= np.median(levels)])


def detection_curves(aligned: Floats) -> tuple[Floats, Floats]:
    """Some levels of abundance, and each sample's chance to detect a value at each.

    All samples draw their values from one distribution, and see those above a random limit, whose
    distribution is the sample's own. Its integral is the curve, which so can be hard or soft, and
    end below 1. Both distributions are fitted by EM, as for truncated data (Turnbull 1976).
    """
    is_seen = ~np.isnan(aligned)
    features = np.count_nonzero(is_seen.any(axis=1))
    knots = np.quantile(aligned[is_seen], (np.arange(_KNOTS) + 0.5) / _KNOTS)
    seen = np.array([_binned(x[~np.isnan(x)], knots) for x in aligned.T]) / features
    missing = 1 - is_seen.sum(axis=0)[:, None] / features
    values = np.full(_KNOTS + 1, 1 / (_KNOTS + 1))
    # A limit lies just below one of the bins, or above them all.
    limits = np.tile(missing / (_KNOTS + 2), _KNOTS + 2)
    limits[:, :1] += 1 - missing
    for _ in range(_ROUNDS):
        curves = limits.cumsum(axis=1)[:, :-1]
        lost = values * np.maximum(1 - curves, 0)
        per_lost = _ratio(missing, lost.sum(axis=1, keepdims=True))
        support = per_lost * np.append(0, values.cumsum())
        support[:, :-1] += _ratio(seen, curves)[:, ::-1].cumsum(axis=1)[:, ::-1]
        limits *= support
        values = (seen + per_lost * lost).mean(axis=0)
    return knots, limits.cumsum(axis=1)[:, 1:-1]


def _binned(x: Floats, knots: Floats) -> Floats:
    """Each value is shared between the two knots around it, so that the counts move smoothly. A
    further first bin is for the values that are lower than any that was seen."""
    place = np.interp(np.sort(x), knots, np.arange(1, _KNOTS + 1))
    below = np.minimum(place.astype(int), _KNOTS - 1)
    shares = np.append(below + 1 - place, place - below)
    return np.bincount(np.append(below, below + 1), shares, _KNOTS + 1).astype(float)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(above / np.maximum(below, 1e-100))


def _explained(curves: Floats, design: Design, used: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The part of the curves that follows the design, and the group of each sample."""
    # Losses that strike all levels alike bias nothing, so a curve is taken relative to its plateau.
    plateaus = curves[:, -_KNOTS // 4 :].mean(axis=1, keepdims=True)
    curves = (curves / plateaus).clip(1e-9, 1)
    # One poor sample must not set the limit of all.
    curves = np.maximum(curves, np.partition(curves, 1, axis=0)[1])
    mean = curves.mean(axis=0)
    deviations, fitted = curves - mean, np.tile(mean, (len(used), 1))
    by_chance = (deviations**2).sum() / (len(used) - 1)
    groups, strongest = np.zeros(len(used)), 0.0
    for basis, levels in _terms(design, used):
        effects = basis @ deviations
        mean_square = (effects**2).sum() / len(basis)
        # Twice what shuffled samples would give is the most that pairs can reach. Beyond that the
        # weight rises smoothly, and fast: a hard limit must be matched almost in full.
        if mean_square > 2 * by_chance:
            weight = 1 - (2 * by_chance / mean_square) ** 4
            fitted += weight * basis.T @ effects
            if weight > strongest:
                groups, strongest = levels, weight
    return fitted.clip(curves.min(axis=0), curves.max(axis=0)), groups


def _terms(design: Design, used: NDArray[np.intp]) -> Iterator[tuple[Floats, Floats]]:
    """An orthonormal basis of what each term adds to the smaller ones, and its levels if it has."""
    matrix, formula = design.matrix[used], design.formula
    terms = {"": list(range(matrix.shape[1]))} if formula is None else formula.terms
    basis = Model.of(np.ones((len(used), 1))).vectors
    for term in sorted(terms, key=lambda name: (len(terms[name]), name.count(":"), name)):
        columns = matrix[:, terms[term]]
        earlier, basis = len(basis), Model.of(np.hstack([basis.T, columns])).vectors
        levels = np.unique(columns, axis=0, return_inverse=True)[1].ravel()
        is_factor = levels.max() <= columns.shape[1]
        if len(basis) > earlier:
            yield basis[earlier:], levels * is_factor


def _thinned(aligned: Floats, chances: Floats) -> Mask:
    """Draws no lots: going up a feature's values, one is taken whenever the chances add up to the
    next half. So small chances in a small study take nothing."""
    order = np.argsort(aligned, axis=1)
    due = np.take_along_axis(np.where(np.isnan(aligned), 0, chances), order, axis=1).cumsum(axis=1)
    is_taken = np.empty(aligned.shape, bool)
    np.put_along_axis(is_taken, order, np.diff(np.floor(due + 0.5), prepend=0) > 0, axis=1)
    return is_taken


def _highest_in_groups(aligned: Floats, groups: Floats) -> Mask:
    """These stay, so that a feature that is lower in a group does not seem absent from it."""
    is_highest = np.empty(aligned.shape, bool)
    for group in np.unique(groups):
        own = aligned[:, groups == group]
        is_highest[:, groups == group] = own == np.fmax.reduce(own, axis=1, keepdims=True)
    return is_highest
