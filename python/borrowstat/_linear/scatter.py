"""How far the mean of some features' statistics varies by chance, given that they correlate.

Each feature's residuals are scaled to give the contrast a standard error of 1. A set's mean of
those is then fitted like a feature, and its standard error is the answer. That takes no basis of
the residuals, so it does not depend on the order of the samples, and it serves mixed models too.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, Mask
from .._base.types import MatrixLike
from .._design.model import Model
from .._design.zeros import without_structural
from .._inference.tables import Term
from .errors import Errors
from .estimates import Estimates


@dataclass(frozen=True)
class Scatter:
    """One contrast of a fit, with each sample at its typical weight and no value missing."""

    _model: Model
    _errors: Errors
    _contrast: Floats

    def standard_errors(self, rows: Floats) -> tuple[Floats, Floats]:
        """For each row of values, the contrast's standard error and its df."""
        solution, df = self._errors.fit_alike(rows, self._model, self._contrast)
        return solution.estimates(self._contrast)[0][1] * np.sqrt(solution.s2), df


def unit_residuals(
    fit: Estimates, term: Term, y: MatrixLike, layer: str | None, is_tested: Mask
) -> tuple[NDArray[np.intp], Floats, Scatter]:
    """The tested features that have residuals, those at a standard error of 1, and their model."""
    chosen, matrix = fit._chosen, fit._fitted_matrix(y, layer)
    model = chosen.solution.model
    if matrix.weights is not None:
        typical = (matrix.weights / matrix.weights.mean(axis=1, keepdims=True)).mean(axis=0)
        model = replace(model, sample_weights=model.sample_weights * typical)
    scatter = Scatter(model, chosen.errors, chosen.hypothesis(term).rows)
    residuals = chosen.fitted()
    np.subtract(without_structural(matrix, model), residuals, out=residuals)
    if not np.isfinite(residuals.sum()):
        residuals[~np.isfinite(residuals)] = 0
    se = scatter.standard_errors(residuals)[0]
    kept = np.flatnonzero(is_tested & (fit.s2 > 0) & (se > 0))
    residuals = residuals if len(kept) == len(residuals) else residuals[kept]
    residuals /= se[kept, None]
    return kept, residuals, scatter
