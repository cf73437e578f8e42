"""The variance that one test draws on: a sandwich estimate that borrows strength."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._data.blockwise import map_blocks
from .._data.matrix import Matrix, is_lazy
from .._design.model import Model, Solution
from .._design.random_terms import Levels
from .._design.zeros import without_structural


class Denominator(NamedTuple):
    """What each feature's estimate is tested against."""

    s2: Floats
    df: Floats
    epsilon: Floats | float = 1.0
    """For an F-test of repeated measures, the share of its numerator df that counts."""


class Units(NamedTuple):
    """A hypothesis, and the independent pieces of the study that can tell its variance."""

    model: Model
    rows: Floats
    levels: Levels
    """Nested factors, one after another. Those of the last are the units; if none, the samples."""
    by_feature: dict[str, Floats]
    """The ``s2`` and ``df`` of a plain fit, or the variance ``ratios`` of a mixed one."""
    scale: Floats | None = None
    """Takes the sandwich to the scale of the fit's standard errors, if those are corrected."""


@dataclass(frozen=True, eq=False)
class OwnVariances:
    """Each test reads the matrix once more, so its answer is kept."""

    data: Matrix
    known: dict[bytes, Denominator] = field(default_factory=dict)

    def of_test(self, solution: Solution, units: Units | None, pooled: Denominator) -> Denominator:
        if units is None or _draws_on_all(solution, units):
            return pooled
        *sandwiches, nonsphericity = self._sandwiches(units)
        s2, df, epsilon = pooled
        if units.scale is not None:
            sandwiches[0] *= units.scale
            sandwiches[2] *= units.scale
        if units.levels.size and (count := np.linalg.matrix_rank(units.rows)) > 1:
            epsilon = _moderated_epsilon(nonsphericity, sandwiches[1] / count)
            sandwiches[1] *= epsilon
            sandwiches[2] *= epsilon
            sandwiches[3] *= epsilon
            df = df * epsilon
        s2, df = _core.moderate_own(sandwiches, [s2, df, solution.df])
        return Denominator(s2, df, epsilon)

    def _sandwiches(self, units: Units) -> list[Floats]:
        y, weights = without_structural(self.data, units.model), self.data.weights
        shared = units.model, units.rows.ravel(), units.levels
        if not (is_lazy(y) or is_lazy(weights)):
            return _sandwiches(y, weights, *shared, **units.by_feature, one_thread=False)
        parts, _ = map_blocks(_sandwiches, y, weights, *shared, **units.by_feature)
        return [np.concatenate(own) for own in zip(*parts, strict=True)]


def _draws_on_all(solution: Solution, units: Units) -> bool:
    """Whether the sandwich is the pooled variance for every feature, as with equal groups."""
    if solution.irregular.size:
        return False
    model = units.model
    any_values = np.sin(np.arange(len(model.sample_weights)) ** 2.0)[None]
    df = _sandwiches(any_values, None, model, units.rows.ravel(), units.levels, one_thread=True)[1]
    return bool(df[0] > (1 - 1e-9) * (np.count_nonzero(model.sample_weights) - model.rank))


def _moderated_epsilon(nonsphericity: Floats, subjects_df: Floats) -> Floats:
    """Huynh and Feldt's ε, with each feature's 1/ε shrunk towards the mean of all.

    By chance, 1/ε has a relative standard deviation of about 2 over the subjects' df (John 1972).
    """
    is_known = np.isfinite(nonsphericity) & (subjects_df > 0)
    if not is_known.any():
        return np.ones(len(is_known))
    own = nonsphericity[is_known]
    chance = (2 * max(own.mean(), 1) / subjects_df[is_known]) ** 2
    real = max(own.var() - chance.mean(), 0)
    shrunk = np.full(len(is_known), own.mean())
    shrunk[is_known] += real / (real + chance) * (own - own.mean())
    return 1 / np.maximum(shrunk, 1)


def _sandwiches(
    y: NDArray[Any],
    weights: NDArray[Any] | None,
    model: Model,
    rows: Floats,
    levels: Levels,
    *,
    one_thread: bool,
    **by_feature: Floats,
) -> list[Floats]:
    fitted = [by_feature.get(name, np.empty(0)).ravel() for name in ("s2", "df", "ratios")]
    return _core.sandwiches(y, weights, model, (rows, levels), fitted, one_thread=one_thread)
