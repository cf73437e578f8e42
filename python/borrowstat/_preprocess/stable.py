"""Compares samples on their stable features, so that neither missing values nor changes bias them.

The core fits value = feature's level + sample's shift, with most weight on the features that then
vary least. A design then shows the changes that were too small to raise a feature's variance.
The shifts become library sizes, normalised logs and maps of quantiles.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from .. import _core
from .._base.arrays import Floats, Mask, is_pandas
from .._base.checks import listing
from .._base.errors import InputError, Option
from .._data.labels import feature_order, labels_or_positions
from .._data.matrix import Matrix
from .._data.scale import Values
from .._data.sets import as_ids
from .._design.model import Model
from .._design.nested import moderated_variances

Controls = str | Collection[Any]
"""Features that are known not to change: their ids, or a mask."""

_MAP_ROUNDS = 6
# This many coefficients bound the cost in a design with hundreds of pairs or plates.
_MOST_CENTRED = 40
# A slice of the quantile map averages about this many features.
_PER_SLICE, _MOST_SLICES = 50, 50


def stable_shifts(logs: Values, model: Model | None = None, start: Floats | None = None) -> Floats:
    """Each sample's shift, with the mean of `start`: by default the medians, so NaN if empty."""
    start = _core.sample_medians(logs) if start is None else start
    shifts = _core.stable_shifts(logs, np.nan_to_num(start))
    if model is not None:
        shifts += _along_design(logs, shifts, model)
    return np.where(np.isnan(start), np.nan, shifts)


def stable_factors(amounts: Values, model: Model | None, start: Floats) -> Floats:
    """The same for unlogged amounts, whose zeros are left out. The geometric mean is 1."""
    with np.errstate(divide="ignore"):
        shifts = stable_shifts(np.log2(amounts, dtype=float), model, np.log2(start))
    return np.asarray(np.exp2(shifts - shifts.mean()))


def _along_design(logs: Values, shifts: Floats, model: Model) -> Floats:
    """The further shifts that centre the bulk of each coefficient's estimates on zero.

    Many small changes in one direction move the stable features too. In a large study that would
    be several standard errors, and the unchanged features would all seem to move the other way.
    """
    rows = _differences(model)
    fit = model.solve(logs - shifts)
    sd = np.where(_varies(logs), np.sqrt(moderated_variances(fit.s2, fit.df)[0]), np.nan)
    # A coefficient that rests on few samples, such as one pair's, has little to gain.
    parts = (rows @ model.vectors) ** 2
    effective_samples = parts.sum(axis=1) ** 2 / (parts**2).sum(axis=1)
    chosen = np.argsort(-effective_samples.round(6), kind="stable")[:_MOST_CENTRED]
    centres = np.zeros(len(rows))
    centres[chosen] = [_core.robust_centre(x, se * sd) for x, se in fit.estimates(rows[chosen])]
    return np.asarray(np.linalg.lstsq(rows, centres, rcond=None)[0] @ model.vectors)


def _differences(model: Model) -> Floats:
    """The coefficients as contrasts of the effects. Of means, as in ``~ 0 + group``, their
    differences. There are none if the design has no constant, as with dye swaps."""
    constant = model.vectors.mean(axis=1) * np.sqrt(model.vectors.shape[1])
    is_estimable = [model.can_estimate(unit) for unit in np.eye(model.combinations.shape[1])]
    rows = model.combinations.T[is_estimable]
    levels = rows @ constant
    is_mean = np.abs(levels) > 1e-7 * np.linalg.norm(rows, axis=1)
    means = rows[is_mean] / levels[is_mean, None]
    differences = np.vstack([rows[~is_mean], means[1:] - means[:1]])
    return differences if np.isclose(constant @ constant, 1) else differences[:0]


def control_values(
    matrix: Matrix, controls: Controls | None, *, are_counts: bool = False
) -> Values:
    """The rows of the `controls`, or all rows if there are none."""
    if controls is None:
        return matrix.values
    values = matrix.values[control_mask(controls, matrix.features, len(matrix.values))[0]]
    is_measured = values > 0 if are_counts else np.isfinite(values)
    has_control = np.asarray(is_measured.any(axis=0))
    if not has_control.all():
        samples = labels_or_positions(matrix.samples, len(has_control))
        raise InputError(
            f"No control feature was measured in {listing(samples[~has_control])}. Name more ",
            Option("controls"),
            ", or leave those samples out.",
        )
    return values


def control_mask(controls: Any, features: Any, count: int) -> tuple[Mask, list[str]]:
    """Also the ids that are no features. A list such as that of housekeeping genes has some."""
    ids = as_ids(labels_or_positions(features, count))
    if np.asarray(controls).dtype == bool:
        labels = controls.index if is_pandas(controls, "Series") else None
        mask = np.asarray(controls)[feature_order(labels, features, "controls")]
        if mask.shape != (count,) or not mask.any():
            raise ValueError(f"A mask of controls needs {count:,} values, of which some are true.")
        return mask, []
    wanted = as_ids([controls] if isinstance(controls, str) else list(controls))
    known = set(wanted)
    mask = np.array([name in known for name in ids])
    if not mask.any():
        raise InputError(
            "None of the ",
            Option("controls"),
            f" ({listing(wanted, 4)}) is a feature. Their ids are like {listing(ids[:3])}.",
        )
    return mask, sorted(known - set(ids[mask]))


def without_shifts(logs: Values, controls: Values, model: Model | None) -> Floats:
    """The `logs`, aligned on the stable ones among some of their rows, at their mean level."""
    floors = floors_of(logs)
    if floors is None:
        shifts = stable_shifts(controls, model)
        result = logs - (shifts - np.nanmean(shifts))
    else:
        # These are log(amount + c). Only the amounts are scaled, and all samples get one c back,
        # or a feature that is absent throughout would differ between the samples.
        levels = np.exp2(np.nan_to_num(_core.sample_medians(controls)))
        factors = stable_factors(_above(controls, floors), model, levels)
        # A high c evens out the noise of shallow samples, but one poor sample must not set it.
        offset = np.exp2(np.quantile(floors, 0.75))
        result = np.log2(_above(logs, floors) / factors + offset)
    # One value in all samples is a limit of the instrument, such as a Ct of 40.
    rows = np.flatnonzero(~_varies(logs))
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


def _varies(y: Values) -> Mask:
    return np.asarray(np.fmin.reduce(y, axis=1) < np.fmax.reduce(y, axis=1))


def stable_quantiles(y: Values) -> Floats:
    """Maps each sample's quantiles to those of the levels of the features that it has."""
    shifts, varying = stable_shifts(y), y[_varies(y)]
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
