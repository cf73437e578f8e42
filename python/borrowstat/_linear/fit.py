"""The linear fit of every feature, and the comparisons that can be asked of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.arrays import Floats, is_pandas
from .._base.checks import listing
from .._base.results import Result
from .._base.statuses import LINEAR
from .._data.matrix import as_matrix
from .._data.samples import Samples
from .._design.design import Design
from .._design.model import Hypothesis, Model, Solution
from .._inference.tables import Term
from .inference import Inference
from .moderated import ModeratedFit, moderate
from .weights import read_weights, with_blocks

if TYPE_CHECKING:
    import pandas as pd


def lm_fit(
    y: Any,
    design: Any,
    samples: Any = None,
    *,
    weights: Any = None,
    block: Any = None,
    correlation: float | None = None,
    layer: str | None = None,
) -> LinearFit:
    """Fit one linear model to each feature. A value that is not finite is left out.

    Args:
        y: Log-scale values with features in rows, an AnnData, or the result of `voom`. A
            memory-mapped or dask array is read once, a block at a time.
        design: A formula in the columns of the sample sheet, or numbers with a row per sample.
        samples: The sample sheet, with the samples' names as its index or in a column. An
            AnnData's ``obs`` is the default.
        weights: Inverse variances: one for each sample, or for each value; or the name of a
            column of the sheet or of an AnnData layer. A value without a positive weight is left
            out.
        block: The column, or the labels, of a random factor such as the donor.
        correlation: The correlation within blocks. By default it is estimated from all features.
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
    named = Design.of(design, known)
    sample_weights, value_weights = read_weights(weights, y, matrix, known)
    model = Model.of(named.matrix, sample_weights)
    model.require_residual_df()
    correlations = None
    if block is not None:
        block = known.column(block, "block")
        model, correlations = with_blocks(model, matrix, value_weights, block, correlation)
    elif correlation is not None:
        raise ValueError("correlation= applies within blocks, so pass block= too.")
    solution = model.solve(matrix.values, value_weights)
    LINEAR.warn(solution.status)
    return LinearFit(matrix.features, correlations, named, solution, known)


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Result):
    """The result of `lm_fit`. Its arrays are in the order of the features.

    Attributes:
        features: The feature ids, if the matrix had any.
        feature_correlations: Each feature's own estimate of `correlation`, if it was estimated.
    """

    features: pd.Index[Any] | None
    feature_correlations: Floats | None
    _design: Design
    _solution: Solution
    _samples: Samples
    _chosen: tuple[Hypothesis, ...] = ()

    @property
    def ave_expr(self) -> Floats:
        """The unweighted mean of each feature's values."""
        return self._solution.mean

    @property
    def s2(self) -> Floats:
        """The residual variances."""
        return self._solution.s2

    @property
    def df_residual(self) -> Floats:
        return self._solution.df

    @property
    def status(self) -> NDArray[Any]:
        """``"ok"``, or why a feature could not be fitted in full or, once chosen, answered."""
        codes = self._solution.status
        is_partial = codes == LINEAR.code("not_estimable")
        rows = [row for chosen in self._chosen for row in chosen.rows]
        if rows and is_partial.any():
            estimates = [pair[0] for pair in self._solution.estimates(np.array(rows))]
            own = np.select(
                [self.df_residual == 0, self.s2 == 0],
                [LINEAR.code("no_residual_df"), LINEAR.code("zero_variance")],
            )
            codes = np.where(is_partial & np.isfinite(estimates).all(axis=0), own, codes)
        return LINEAR.names(codes)

    @property
    def correlation(self) -> float | None:
        """The correlation within blocks, if there are blocks."""
        model = self._solution.model
        return None if model.blocks is None else model.correlation

    @property
    def design(self) -> pd.DataFrame:
        """The design matrix, with the samples in the order of the data."""
        import pandas as pd

        columns = list(self._design.columns)
        return pd.DataFrame(self._design.matrix, self._samples.labels, columns, copy=True)

    @property
    def terms(self) -> list[str]:
        """The contrasts chosen or, if none were, the design's terms besides the intercept."""
        return [chosen.name for chosen in self._chosen] or list(self._design.terms)

    def estimate(self, term: Term = None) -> Floats:
        """One coefficient or contrast for each feature; NaN where it cannot be estimated.

        >>> bs.lm_fit([1.0, 2.0, 4.0, 7.0], "~ g", {"g": list("aabb")}).estimate("g").round(6)
        array([4.])
        """
        return self._single(term)[0]

    def unscaled_se(self, term: Term = None) -> Floats:
        """The standard error of `estimate`, over the residual standard deviation.

        >>> bs.lm_fit([1.0, 2.0, 4.0, 7.0], "~ g", {"g": list("aabb")}).unscaled_se().round(6)
        array([1.])
        """
        return self._single(term)[1]

    def compare(
        self,
        factor: str,
        level: object,
        reference: object,
        *,
        at: Mapping[str, object] | None = None,
    ) -> LinearFit:
        """Choose the difference between two levels of a factor, whatever its coding.

        If the factor interacts with others, the difference is averaged with equal weights over
        their levels, and over the samples' numeric covariates. `at` fixes any of those instead,
        as in ``at={"sex": "F"}``.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> fit = bs.lm_fit(study.values, "~ group + age", study.samples)
        >>> fit.compare("group", "treated", "control").terms
        ['treated - control']
        """
        contrast = self._design.difference(factor, level, reference, at or {})
        where = "".join(f", {name}={value}" for name, value in (at or {}).items())
        return self.contrasts({f"{level} - {reference}{where}": contrast})

    def contrasts(
        self, contrasts: Mapping[str, str | Mapping[Any, float] | ArrayLike]
    ) -> LinearFit:
        """Choose contrasts by name. Each is an expression, weights by name, or a row of weights.

        Names are columns of the design or, with a formula, levels (``b``, or ``group=b``) and
        cells of an interaction (``b:F``). A level stands for its mean, as in `compare`, so their
        weights must add up to zero.

        >>> fit = bs.lm_fit([1.0, 2, 4, 7, 8, 9], "~ g", {"g": list("aabbcc")})
        >>> fit = fit.contrasts({"b": {"b": 1, "a": -1}, "late": "(b + c)/2 - a"})
        >>> fit.estimate("late").round(6)
        array([5.5])
        """
        if not (isinstance(contrasts, Mapping) or is_pandas(contrasts, "DataFrame")):
            raise TypeError("Give contrasts by name, as in {'b_vs_a': 'b - a'}.")
        chosen = []
        for name, given in contrasts.items():
            row = self._design.contrast(given)
            if not np.isfinite(row).all() or not row.any():
                raise ValueError(f"The contrast {name!r} must have finite weights, not all zero.")
            chosen.append(self._test(str(name), [str(name)], row[None]))
        if not chosen:
            raise ValueError("Give at least one contrast.")
        return replace(self, _chosen=tuple(chosen))

    def against(self, reduced: Any) -> LinearFit:
        """Choose the F-test of this model against a smaller one: a formula or numeric design.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> bs.lm_fit(study.values, "~ group * age", study.samples).against("~ age").terms
        ['all beyond ~ age']
        """
        model, design = self._solution.model, Design.of(reduced, self._samples)
        name = reduced if isinstance(reduced, str) else listing(design.columns)
        rows = model.beyond(Model.of(design.matrix, model.sample_weights), name)
        return replace(self, _chosen=(Hypothesis(f"all beyond {name}", (), rows[:0], rows),))

    def e_bayes(
        self,
        *,
        trend: bool | ArrayLike = False,
        robust: bool = False,
        estimator: str | None = None,
        winsor_tails: tuple[float, float] = (0.05, 0.1),
        proportion: float = 0.01,
        effect_sd: tuple[float, float] = (0.1, 4.0),
    ) -> ModeratedFit:
        """Shrink the residual variances towards a prior that all the features estimate.

        Args:
            trend: Let the prior variance follow the mean (``True``), or one value per feature.
            robust: Keep outlying variances from distorting the prior, and shrink them less.
            estimator: ``"moments"`` or ``"likelihood"``. By default, moments if all features
                have the same residual df, as in limma.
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

        >>> fit = bs.lm_fit([1.0, 2.0, 4.0, 7.0], "~ g", {"g": list("aabb")})
        >>> fit.ordinary().statistics().t.round(3)
        array([2.53])
        """
        return Inference(self, self.s2, self.df_residual, 0.0, "ordinary")

    def _test(self, name: str, labels: list[str], contrasts: Floats) -> Hypothesis:
        return self._solution.model.hypothesis(name, labels, contrasts, self._design.columns)

    def _hypothesis(self, term: Term) -> Hypothesis:
        if term is None:
            if len(terms := self.terms) != 1:
                known = terms or self._design.columns
                raise ValueError(f"Name the term to test. The choices are: {listing(known, 30)}.")
            term = terms[0]
        names = [term] if isinstance(term, str | int | np.integer) else list(term)
        if not names:
            raise ValueError("Name at least one term to test.")
        title = ", ".join(map(str, names))
        if not self._chosen:
            labels, rows = zip(*map(self._design.term, names), strict=True)
            return self._test(title, [label for part in labels for label in part], np.vstack(rows))
        by_name: dict[str | int, Hypothesis] = {chosen.name: chosen for chosen in self._chosen}
        by_name |= dict(enumerate(self._chosen))
        if unknown := [name for name in names if name not in by_name]:
            raise ValueError(
                f"There is no contrast {unknown[0]!r}. The choices are: {listing(self.terms, 30)}."
            )
        parts = [by_name[name] for name in names]
        if len(parts) == 1:
            return parts[0]
        stacked = np.vstack([part.rows for part in parts])
        return Hypothesis(title, tuple(part.name for part in parts), stacked, stacked)

    def _single(self, term: Term) -> list[Floats]:
        hypothesis = self._hypothesis(term)
        if hypothesis.joint is not None:
            raise ValueError(
                f"{hypothesis.name} is not a single contrast. Choose one with compare(), or name "
                f"a coefficient: {listing(self._design.columns, 30)}."
            )
        return self._solution.estimates(hypothesis.rows)[0]

    def _summary(self) -> list[str]:
        model = self._solution.model
        lines = [f"{len(self.s2):,} features, {self._samples.count:,} samples"]
        lines += self._design.summary()
        if model.aliases.size:
            lines.append(f"rank: {model.rank} of {len(self._design.columns)} columns")
        if self.correlation is not None:
            lines.append(f"correlation within blocks: {self.correlation:.3f}")
        lines.append(f"terms: {listing(self.terms) or 'none'}")
        if counts := LINEAR.summary(self._solution.status):
            lines.append(f"status: {counts}")
        return lines

    def __repr__(self) -> str:
        return "LinearFit: " + "\n  ".join(self._summary())
