"""The linear fit of every feature, and the two ways to test it."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

from .._base.arrays import Floats, as_vector
from .._base.errors import BorrowstatWarning, InputError, Option
from .._base.statuses import LINEAR
from .._base.types import ColumnLike, DesignLike, MatrixLike, SheetLike, VectorLike, WeightsLike
from .._data.matrix import as_matrix
from .._data.samples import Samples
from .._data.scale import Scale
from .._design.blocks import Correlation, with_blocks
from .._design.design import Design
from .._design.model import Model
from .._design.random_terms import Levels, finest_first, levels_of, term_name
from .chosen import ChosenContrasts
from .errors import Errors, SharedCorrelation
from .estimates import Estimates
from .guards import guarded_fit, guarded_mixed_fit
from .inference import Inference, ordinary_tests
from .mixed import MixedModel
from .moderated import ModeratedFit, moderate
from .one_way import warn_of_one_way_shift
from .prior import Estimator
from .weights import read_weights


def lm_fit(
    y: MatrixLike,
    design: DesignLike,
    samples: SheetLike | None = None,
    *,
    weights: WeightsLike | None = None,
    block: ColumnLike | None = None,
    correlation: Correlation | None = None,
    relative_variances: ColumnLike | None = None,
    as_written: bool = False,
    values: Scale | None = None,
    cells_as_replicates: bool = False,
    layer: str | None = None,
) -> LinearFit:
    """Fit one linear model to each feature. A value that is not finite is left out.

    Args:
        y: Log-scale values with features in rows, an AnnData, or the result of `voom`. A
            memory-mapped or dask array is read a block at a time.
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
        relative_variances: For each sample, a factor for its whole variance, as when one group is
            noisier. Unlike a weight, it applies to the random intercepts too.
        as_written: Add no random intercept. Otherwise one is added for a subject's samples under
            one treatment, if those prove more alike than the model allows.
        values: ``"as-is"`` tests values that look like counts or unlogged intensities, which are
            otherwise refused. So does ``"log"``, unless they are too large to be logs. With
            ``"as-is"`` there is also no warning when nearly all estimates of a term move one way.
        cells_as_replicates: Go on even if the samples look like single cells; see `pseudobulk`.
        layer: The layer of an AnnData to fit instead of ``X``.

    >>> study = bs.simulate.two_groups(seed=1)
    >>> bs.lm_fit(study.values, "~ group + age", study.samples)
    LinearFit: 2,000 features, 12 samples
      design: ~ group + age
      group: control, treated (baseline control)
      terms: group, age
    """
    matrix = as_matrix(y, "y", layer, lazy=True, allow_cells=cells_as_replicates)
    known = Samples(matrix, samples)
    named = Design.of(design, known, may_be_mixed=True)
    sample_weights, value_weights = read_weights(weights, y, matrix, known)
    scales = _read_scales(relative_variances, known)
    if scales is not None:
        sample_weights = (1 if sample_weights is None else sample_weights) / scales
    model = Model.of(named.matrix, sample_weights)
    model.require_residual_df()
    factors = _random_factors(named, known, block, correlation)
    grouping = finest_first(factors, model.sample_weights > 0)
    errors = Errors()
    if grouping and correlation is None:
        mixed = MixedModel.of(matrix, value_weights, model, grouping, scales)
        solution, errors = guarded_mixed_fit(
            matrix, named, mixed, values, allow_cells=cells_as_replicates, as_written=as_written
        )
    else:
        for blocks in factors.values():
            model, each = with_blocks(model, matrix, value_weights, blocks, correlation or 0)
            errors = SharedCorrelation(model.correlation, each)
        solution = guarded_fit(
            matrix, value_weights, named, model, values, allow_cells=cells_as_replicates
        )
    LINEAR.warn(solution.status)
    chosen = ChosenContrasts(named, solution, errors)
    if values != "as-is":
        warn_of_one_way_shift(chosen)
    return LinearFit(matrix.features, known, chosen)


def _read_scales(given: ColumnLike | None, samples: Samples) -> Floats | None:
    if given is None:
        return None
    scales = as_vector(samples.column(given, "relative_variances"), "relative_variances")
    is_in_range = (scales >= 1e-50) & (scales <= 1e50)
    samples.require(is_in_range, "a relative variance outside 1e-50 to 1e50")
    return scales.copy()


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


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Estimates):
    """The result of `lm_fit`. Its arrays are in the order of the features.

    Attributes:
        features: The feature ids, if the matrix had any.
    """

    def e_bayes(
        self,
        *,
        trend: bool | VectorLike = False,
        robust: bool = False,
        estimator: Estimator = "moments",
        winsor_tails: tuple[float, float] = (0.05, 0.1),
        proportion: float = 0.01,
        effect_sd: tuple[float, float] = (0.1, 4.0),
    ) -> ModeratedFit:
        """Shrink the residual variances towards a prior that all the features estimate.

        With random intercepts, the variance between the levels of each has a prior too.

        Args:
            trend: Let the prior variance follow the mean (``True``), or one value per feature.
            robust: Keep outlying variances from distorting the prior, and shrink them less.
            estimator: ``"moments"``, or ``"likelihood"``, which limma takes if the residual df
                differ.
            winsor_tails: The lower and upper share that robust moments clamp.
            proportion: For B, the share of features assumed to differ.
            effect_sd: For B, limits on the standard deviation of the true differences.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> moderated = bs.lm_fit(study.values, "~ group", study.samples).e_bayes()
        >>> moderated.estimator, round(moderated.df_prior)
        ('moments', 4)
        """
        return moderate(self, trend, robust, estimator, winsor_tails, proportion, effect_sd)

    def ordinary(self) -> Inference:
        """The classical t- and F-tests, in which each feature has only its own variance.

        With random intercepts they are lmerTest's, on Satterthwaite's df.

        >>> fit = bs.lm_fit([1.0, 2.0, 4.0, 7.0], "~ g", {"g": list("aabb")})
        >>> fit.ordinary().statistics().t.round(3)
        array([2.53])
        """
        return ordinary_tests(self)
