"""The linear fit of every feature."""

from __future__ import annotations

import warnings
from dataclasses import replace

from .._base.errors import BorrowstatWarning, InputError, Option
from .._base.statuses import LINEAR
from .._base.types import ColumnLike, DesignLike, MatrixLike, SheetLike, WeightsLike
from .._data.matrix import as_matrix
from .._data.samples import Samples
from .._data.scale import Scale
from .._design.blocks import Correlation, with_blocks
from .._design.design import Design
from .._design.model import Model
from .._design.random_terms import Levels, finest_first, levels_of, term_name
from .chosen import ChosenContrasts
from .errors import Errors, SharedCorrelation
from .fit import LinearFit
from .guards import guarded_fit, guarded_mixed_fit
from .mixed import MixedModel
from .one_way import warn_of_one_way_shift
from .weights import read_weights


def lm_fit(
    y: MatrixLike,
    design: DesignLike,
    samples: SheetLike | None = None,
    *,
    weights: WeightsLike | None = None,
    block: ColumnLike | None = None,
    correlation: Correlation | None = None,
    values: Scale | None = None,
    cells_as_replicates: bool = False,
    layer: str | None = None,
) -> LinearFit:
    """Fit one linear model to each feature. A value that is not finite is left out.

    Args:
        y: Log-scale values with features in rows, an AnnData, or the result of `voom`. A
            memory-mapped or dask array is read a block at a time. The fit keeps it, uncopied,
            so leave it unchanged until you have your tests.
        design: A formula in the columns of the sample sheet, or numbers with a row per sample. A
            term such as ``(1|subject)`` is a random intercept, with a variance for each feature.
        samples: The sample sheet, with the samples' names as its index or in a column. An
            AnnData's ``obs`` is the default.
        weights: Inverse variances: one for each sample, or for each value; or the name of a
            column of the sheet or of an AnnData layer. A value without a positive weight is left
            out.
        block: The column, or the labels, of one more random intercept, such as the donor's.
        correlation: Give all features one correlation within blocks instead, as limma does: this
            number, or the ``"consensus"`` of their own estimates.
        values: ``"as-is"`` tests values that look like counts or unlogged intensities, which are
            otherwise refused. So does ``"log"``, unless they are too large to be logs. With
            ``"as-is"`` there is also no warning when nearly all estimates of a term move one way.
        cells_as_replicates: Go on even if a column that the model leaves out shows the samples to
            be cells or repeats of fewer units, such as donors.
        layer: The layer of an AnnData to fit instead of ``X``.

    >>> study = bs.simulate.two_groups(seed=1)
    >>> bs.lm_fit(study.values, "~ group + age", study.samples)
    LinearFit: 2,000 features, 12 samples
      design: ~ group + age
      group: control, treated (baseline control)
      terms: group, age
    """
    matrix = as_matrix(y, "y", layer, lazy=True)
    known = Samples(matrix, samples)
    sheet = None if cells_as_replicates or matrix.cells_as_replicates else known.sheet
    named = Design.of(design, known, may_be_mixed=True)
    sample_weights, value_weights = read_weights(weights, y, matrix, known)
    model = Model.of(named.matrix, sample_weights)
    model.require_residual_df()
    factors = _random_factors(named, known, block, correlation)
    grouping = finest_first(factors, model.sample_weights > 0)
    errors, data = Errors(), replace(matrix, weights=value_weights)
    if grouping and correlation is None:
        mixed = MixedModel.of(matrix, value_weights, model, grouping)
        solution, errors = guarded_mixed_fit(matrix, named, mixed, values, sheet)
        data = mixed.matrix
    else:
        for blocks in factors.values():
            model, each = with_blocks(model, matrix, value_weights, blocks, correlation or 0)
            errors = SharedCorrelation(model.correlation, each)
        solution = guarded_fit(matrix, value_weights, named, model, values, sheet)
    LINEAR.warn(solution.status)
    chosen = ChosenContrasts(named, solution, errors)
    if values != "as-is":
        warn_of_one_way_shift(chosen)
    return LinearFit(matrix.features, known, chosen, data)


def _random_factors(
    design: Design, samples: Samples, block: ColumnLike | None, correlation: Correlation | None
) -> dict[str, Levels]:
    """Those of the formula, and the `block`."""
    factors = design.random_terms
    if block is not None:
        name = term_name([block if isinstance(block, str) else "block"])
        factors[name] = levels_of((samples.column(block, "block"), "block"))
    if correlation is not None and len(factors) != 1:
        option = Option("correlation", ...)
        if factors:
            raise InputError(
                option, f" is for one random factor, not {len(factors)}. Leave it out."
            )
        raise InputError(option, " applies within blocks, so pass ", Option("block", ...), " too.")
    if lone := [name for name, levels in factors.items() if levels.max() + 1 == len(levels)]:
        warnings.warn(
            f"{lone[0]} has one sample in each level, so it groups nothing. If subjects gave "
            f"several samples, name their column instead.",
            BorrowstatWarning,
            stacklevel=3,
        )
    return factors
