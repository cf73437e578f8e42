"""The variance that one test draws on: a sandwich estimate that borrows strength."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._data.blockwise import map_blocks
from .._data.matrix import Matrix, is_lazy
from .._design.model import Model, Solution, orthonormal_span
from .._design.random_terms import Levels
from .._design.zeros import without_structural
from . import sphericity


class Denominator(NamedTuple):
    """What each feature's estimate is tested against."""

    s2: Floats
    df: Floats
    epsilon: Floats | float = 1.0
    """For an F-test, the share of its numerator df that counts."""


class Units(NamedTuple):
    """A hypothesis, and the independent pieces of the study that can tell its variance."""

    rows: Floats
    levels: Levels
    """The random factors, one after another. With none, the samples are the units."""
    by_feature: dict[str, Floats]
    """A plain fit's ``s2``, ``df`` and ``effects``, or a mixed one's variance ``ratios``."""
    nested: int = 1
    """How many of the first factors are nested. The levels of the last of those are the units."""
    scale: Floats | None = None
    """Takes the sandwich to the scale of the fit's standard errors, if those are corrected."""

    @property
    def design(self) -> tuple[Floats, Levels, int]:
        return self.rows.ravel(), self.levels, self.nested


@dataclass(frozen=True, eq=False)
class OwnVariances:
    """Each test reads the matrix once more, so its answer is kept."""

    data: Matrix
    known: dict[bytes, Denominator] = field(default_factory=dict)

    def of_test(
        self, solution: Solution, ways: Iterable[Units], pooled: Denominator
    ) -> Denominator:
        """Crossed factors give several `ways` to form units. A feature takes the most cautious."""
        found = [self._by_units(solution, units, pooled) for units in ways] or [pooled]
        s2, df, epsilon = zip(*found, strict=True)
        return Denominator(reduce(np.maximum, s2), *(reduce(np.minimum, x) for x in (df, epsilon)))

    def _by_units(self, solution: Solution, units: Units, pooled: Denominator) -> Denominator:
        model, span = solution.model, orthonormal_span(units.rows)
        count = len(span)
        if count == 1 and _draws_on_all(solution, units):
            return pooled
        variance, df, used_squares, used_df, nonsphericity = self._sandwiches(model, units)
        if units.scale is not None:
            variance, used_squares = variance * units.scale, used_squares * units.scale
        sums = [df, used_squares, used_df, pooled.df, solution.df]
        epsilon = pooled.epsilon
        if count > 1:
            if units.levels.size:
                share, epsilon = sphericity.within_subjects(nonsphericity, df, count)
            else:
                variances = self._by_sample(model)
                share, epsilon = sphericity.between_samples(model, span, variances)
            sums = [share * own for own in sums]
        s2, df = _core.moderate_own([variance, *sums[:3]], [pooled.s2, *sums[3:]])
        return Denominator(s2, df, epsilon)

    def _sandwiches(self, model: Model, units: Units) -> list[Floats]:
        parts = self._by_blocks(_sandwiches, model, *units.design, **units.by_feature)
        return parts[0] if len(parts) == 1 else list(map(np.concatenate, zip(*parts, strict=True)))

    def _by_sample(self, model: Model) -> Floats:
        """Each sample's variance over the model's, in a typical feature."""
        found, expected = np.sum(self._by_blocks(_core.residual_shares, model), axis=0)
        # One feature's worth of agreement settles the samples that have no residual.
        return np.asarray((found + 1) / (expected + 1))

    def _by_blocks(
        self, kernel: Callable[..., Any], model: Model, *shared: Any, **by_feature: Floats
    ) -> list[list[Floats]]:
        y, weights = without_structural(self.data, model), self.data.weights
        if is_lazy(y) or is_lazy(weights):
            return map_blocks(kernel, y, weights, model, *shared, **by_feature)[0]
        return [kernel(y, weights, model, *shared, **by_feature, one_thread=False)]


def _draws_on_all(solution: Solution, units: Units) -> bool:
    """Whether the sandwich is the pooled variance for every feature, as with equal groups."""
    if solution.irregular.size or units.levels.size:
        return False
    model = solution.model
    any_values = np.sin(np.arange(len(model.sample_weights)) ** 2.0)[None]
    df = _sandwiches(any_values, None, model, *units.design, one_thread=True)[1]
    return bool(df[0] > (1 - 1e-9) * (np.count_nonzero(model.sample_weights) - model.rank))


def _sandwiches(
    y: NDArray[Any],
    weights: NDArray[Any] | None,
    model: Model,
    rows: Floats,
    levels: Levels,
    nested: int,
    *,
    one_thread: bool,
    **by_feature: Floats,
) -> list[Floats]:
    names = "s2", "df", "effects", "ratios"
    fitted = [by_feature.get(name, np.empty(0)).ravel() for name in names]
    design = rows, levels, nested
    return _core.sandwiches(y, weights, model, design, fitted, one_thread=one_thread)
