"""A fit that is given out only if the values and the design are what they were taken for."""

from .._data.cells import refuse_cells
from .._data.matrix import FeatureSample, Matrix, is_dask
from .._data.scale import Scale, require_logs
from .._design.codes import require_true_slopes
from .._design.design import Design
from .._design.model import Model, Solution
from .._design.zeros import with_structural
from .mixed import Components, MixedModel
from .weights import Weights


def guarded_fit(
    matrix: Matrix,
    weights: Weights,
    design: Design,
    model: Model,
    stated: Scale | None,
    *,
    allow_cells: bool = True,
) -> Solution:
    solution, sample = model.solve_and_sample(matrix.values, weights)
    _require_values(matrix, sample, stated, allow_cells)
    require_true_slopes(design, sample, model)
    return with_structural(solution, matrix, weights)


def guarded_mixed_fit(
    matrix: Matrix,
    design: Design,
    mixed: MixedModel,
    stated: Scale | None,
    *,
    allow_cells: bool,
) -> tuple[Solution, Components]:
    solution, components, sample = mixed.solve()
    _require_values(matrix, sample, stated, allow_cells)
    if design.possible_codes():
        require_true_slopes(design, sample, components.typical(), list(mixed.factors.values()))
    return solution, components


def _require_values(
    matrix: Matrix, sample: FeatureSample, stated: Scale | None, allow_cells: bool
) -> None:
    if is_dask(matrix.values) and not allow_cells:
        refuse_cells(sample.values, "y")
    # Only voom's values come with weights, and they are logs.
    require_logs(sample.values, stated if matrix.weights is None else stated or "as-is")
