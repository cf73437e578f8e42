"""How far the mean of a set's statistics varies by chance, given that its features are correlated.

Each feature's residuals are scaled to give the contrast a standard error of 1. A set's mean of
those is then fitted like a feature, and its standard error is the answer. That takes no basis of
the residuals, so it does not depend on the order of the samples, and it serves mixed models too.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._data.matrix import Matrix
from .._design.model import Hypothesis, Model
from .._design.zeros import without_structural
from .._linear.chosen import ChosenContrasts
from .._linear.mixed import MixedModel


@dataclass(frozen=True)
class CommonModel:
    """The fit's model, with each sample at its typical weight and no value missing."""

    model: Model
    mixed: MixedModel | None
    contrast: Floats

    @classmethod
    def of(cls, chosen: ChosenContrasts, hypothesis: Hypothesis, matrix: Matrix) -> Self:
        model, components = chosen.solution.model, chosen.components
        if matrix.weights is not None:
            typical = (matrix.weights / matrix.weights.mean(axis=1, keepdims=True)).mean(axis=0)
            model = replace(model, sample_weights=model.sample_weights * typical)
        mixed = None if components is None else components.mixed
        return cls(model, mixed, hypothesis.rows)

    def errors(self, rows: Floats) -> tuple[Floats, Floats]:
        """For each row of values, the contrast's standard error and its df."""
        if self.mixed is None:
            solution = self.model.solve(rows)
            df = solution.df
        else:
            # Priors of no weight give the corrections that small studies need, and borrow nothing.
            mixed = replace(self.mixed, matrix=Matrix(rows), model=self.model, is_structural=None)
            solution, components, _ = mixed.solve(np.zeros((len(rows), len(mixed.factors) + 1, 2)))
            df = _core.denominator_df(solution, components.spreads, self.contrast.ravel())
        return solution.estimates(self.contrast)[0][1] * np.sqrt(solution.s2), df


def unit_residuals(
    matrix: Matrix, chosen: ChosenContrasts, common: CommonModel, is_tested: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], Floats]:
    """The tested features that have residuals, and those at a standard error of 1."""
    residuals = chosen.fitted()
    np.subtract(without_structural(matrix, common.model), residuals, out=residuals)
    if not np.isfinite(residuals.sum()):
        residuals[~np.isfinite(residuals)] = 0
    se = common.errors(residuals)[0]
    kept = np.flatnonzero(is_tested & (se > 0))
    residuals = residuals if len(kept) == len(residuals) else residuals[kept]
    residuals /= se[kept, None]
    return kept, residuals
