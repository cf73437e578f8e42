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
from .._data.matrix import Matrix
from .._design.model import Model
from .._design.zeros import without_structural
from .._inference.tables import Term
from .errors import Errors
from .inference import Inference
from .own_variance import Denominator, OwnVariances
from .testing import Tester


@dataclass(frozen=True)
class Scatter:
    """One contrast of a fit, with each sample at its typical weight and no value missing."""

    _model: Model
    _errors: Errors
    _contrast: Floats
    _equal_variances: bool

    def standard_errors(self, rows: Floats) -> tuple[Floats, Floats]:
        """For each row of values, the contrast's standard error and its df."""
        solution, errors = self._errors.fit_alike(rows, self._model)
        own = None if self._equal_variances else OwnVariances(Matrix(rows))
        estimate, unscaled_se = solution.estimates(self._contrast)[0]
        tester = Tester(solution, Denominator(solution.s2, solution.df), 0.0, errors, own)
        s2, df, _ = tester.denominator("the sets", self._contrast, estimate)
        return unscaled_se * np.sqrt(s2), df


def unit_residuals(
    tests: Inference, term: Term, y: MatrixLike, layer: str | None, is_tested: Mask, *, pooled: bool
) -> tuple[NDArray[np.intp], Floats, Scatter]:
    """The tested features that have residuals, those at a standard error of 1, and their model.

    If `pooled`, that standard error is the model's, whatever the tests take.
    """
    fit = tests.fit
    chosen, matrix = fit._chosen, fit._fitted_matrix(y, layer)
    model = chosen.solution.model
    if matrix.weights is not None:
        typical = (matrix.weights / matrix.weights.mean(axis=1, keepdims=True)).mean(axis=0)
        model = replace(model, sample_weights=model.sample_weights * typical)
    scatter = Scatter(model, chosen.errors, chosen.hypothesis(term).rows, tests._own is None)
    residuals = chosen.fitted()
    np.subtract(without_structural(matrix, model), residuals, out=residuals)
    if not np.isfinite(residuals.sum()):
        residuals[~np.isfinite(residuals)] = 0
    scaling = replace(scatter, _equal_variances=True) if pooled else scatter
    se = scaling.standard_errors(residuals)[0]
    kept = np.flatnonzero(is_tested & (fit.s2 > 0) & (se > 0))
    residuals = residuals if len(kept) == len(residuals) else residuals[kept]
    residuals /= se[kept, None]
    return kept, residuals, scatter
