"""A fit that is given out only if the values and the design are what they were taken for."""

from .._data.matrix import Matrix
from .._data.scale import Scale, require_logs
from .._design.codes import require_true_slopes
from .._design.design import Design
from .._design.model import Model, Solution
from .weights import Weights


def guarded_fit(
    matrix: Matrix, weights: Weights, design: Design, model: Model, stated: Scale | None
) -> Solution:
    solution, sample = model.solve_and_sample(matrix.values, weights)
    # Only voom's values come with weights, and they are logs.
    require_logs(sample.values, stated if matrix.weights is None else stated or "as-is")
    require_true_slopes(design, sample, model)
    return solution
