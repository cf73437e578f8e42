"""A linear fit's estimates, and the comparisons that can be chosen among them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, is_pandas
from .._base.checks import listing
from .._base.statuses import LINEAR
from .._base.summary import Fact, Summarised
from .._base.types import DesignLike, FloatMatrix, MatrixLike, VectorLike, pd
from .._data.matrix import Matrix, as_matrix
from .._data.samples import Samples
from .._data.scale import sampling_step
from .._design.design import Design
from .._design.model import Hypothesis, Model
from .._inference.tables import Term
from .chosen import ChosenContrasts
from .shares import variance_shares
from .sides import one_group_order


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Summarised):
    """All of a `LinearFit` that comes before any test, in the order of the features."""

    features: pd.Index[Any] | None
    _samples: Samples
    _chosen: ChosenContrasts
    _data: Matrix
    """What was fitted, uncopied, since a test's own variance needs the residuals."""

    @property
    def ave_expr(self) -> Floats:
        """The unweighted mean of each feature's values."""
        return self._chosen.solution.mean

    @property
    def s2(self) -> Floats:
        """The residual variances."""
        return self._chosen.solution.s2

    @property
    def df_residual(self) -> Floats:
        return self._chosen.solution.df

    @property
    def status(self) -> NDArray[np.object_]:
        """``"ok"``, or why a feature could not be fitted in full or, once chosen, answered.

        With counts, ``"all_zero"`` marks a comparison of groups that are all zero: one of those
        chosen or, until then, a coefficient.
        """
        return self._chosen.status()

    @property
    def correlation(self) -> float | None:
        """With one factor of blocks, the correlation that was given, or else the consensus."""
        return self._chosen.errors.within_blocks()[0]

    @property
    def feature_correlations(self) -> Floats | None:
        """Each feature's part in the consensus, if there is one."""
        return self._chosen.errors.within_blocks()[1]

    def variances(self) -> pd.DataFrame:
        """Each feature's variance components: one for each random intercept, and then `s2`.

        >>> sheet = {"mouse": list("aabbcc")}
        >>> bs.lm_fit([1.0, 2, 4, 5, 7, 8], "~ (1|mouse)", sheet).variances().round(2)
           (1|mouse)  residual
        0       8.75       0.5
        """
        random = self._chosen.errors.random_variances()
        return pd.DataFrame(random | {"residual": self.s2}, self.features)

    def variance_shares(self) -> pd.DataFrame:
        """Each feature's share of variance by fixed term, random intercept and ``residual``.

        A fixed term has what it adds to the terms that do not contain it, less what noise would
        add. What correlated terms explain only together is ``shared``.

        >>> sheet = {"mouse": list("aabbcc"), "day": list("xyxyxy")}
        >>> fit = bs.lm_fit([1.0, 3, 4, 5, 7, 10], "~ day + (1|mouse)", sheet)
        >>> fit.variance_shares().round(2)
            day  (1|mouse)  residual
        0  0.09       0.87      0.04
        """
        design, solution = self._chosen.design, self._chosen.solution
        unexplained = self._chosen.errors.unexplained()
        return variance_shares(design, design.matrix, solution, 2, unexplained, self.features)

    @property
    def design(self) -> pd.DataFrame:
        """The design matrix, with the samples in the order of the data."""
        columns = list(self._chosen.design.columns)
        return pd.DataFrame(self._chosen.design.matrix, self._samples.labels, columns, copy=True)

    @property
    def terms(self) -> list[str]:
        """The contrasts chosen or, if none were, the design's terms besides the intercept."""
        return self._chosen.terms

    def estimate(self, term: Term = None) -> Floats:
        """One coefficient or contrast for each feature; NaN where it cannot be estimated.

        >>> bs.lm_fit([1.0, 2.0, 4.0, 7.0], "~ g", {"g": list("aabb")}).estimate("g").round(6)
        array([4.])
        """
        return self._chosen.single(term)[0]

    def unscaled_se(self, term: Term = None) -> Floats:
        """The standard error of `estimate`, over the residual standard deviation.

        >>> bs.lm_fit([1.0, 2.0, 4.0, 7.0], "~ g", {"g": list("aabb")}).unscaled_se().round(6)
        array([1.])
        """
        return self._chosen.single(term)[1]

    def observed(
        self, y: MatrixLike, term: Term = None, *, layer: str | None = None
    ) -> pd.DataFrame:
        """How many values the fitted matrix `y` has in each of two compared groups.

        The columns are ``n_level``, ``n_reference`` and ``only_in``, which names the group if the
        other has no value.

        >>> y = [[1, 2, 3, 5], [np.nan, 2, 7, 8]]
        >>> bs.lm_fit(y, "~ g", {"g": list("aabb")}).observed(y)["n_reference"].tolist()
        [2, 1]
        """
        if (sides := self._chosen.sides(term)) is None:
            raise ValueError("This test is not of two groups. Choose them with compare().")
        return sides.observed(self._fitted_matrix(y, layer).values, self.features)

    def fitted_values(self) -> FloatMatrix:
        """What the fixed terms predict for each value; NaN where a feature's samples cannot.

        >>> bs.lm_fit([1.0, 2.0, 4.0, 7.0], "~ g", {"g": list("aabb")}).fitted_values().round(6)
        array([[1.5, 1.5, 5.5, 5.5]])
        """
        fitted, solution = self._chosen.fitted(), self._chosen.solution
        if solution.status.any():
            rows, columns = np.unique(self._chosen.sample_rows, axis=0, return_inverse=True)
            is_lost = np.zeros((len(fitted), len(rows)), bool)
            is_lost[:, rows.any(axis=1)] = ~solution.estimates_any(
                list(rows[rows.any(axis=1), None])
            )
            fitted[is_lost[:, columns.ravel()]] = np.nan
        return Matrix(fitted, self.features, self._samples.labels).labelled(fitted)

    def residuals(self, y: MatrixLike, *, layer: str | None = None) -> FloatMatrix:
        """The fitted matrix `y` less `fitted_values`, without regard to weights.

        >>> y = [1.0, 2.0, 4.0, 7.0]
        >>> bs.lm_fit(y, "~ g", {"g": list("aabb")}).residuals(y).round(6)
        array([[-0.5,  0.5, -1.5,  1.5]])
        """
        matrix = self._fitted_matrix(y, layer)
        return matrix.labelled(matrix.values - self._chosen.fitted())

    def _fitted_matrix(self, y: MatrixLike, layer: str | None) -> Matrix:
        matrix = as_matrix(y, "y", layer)
        labels = (matrix.features, self.features), (matrix.samples, self._samples.labels)
        is_alike = matrix.values.shape == (len(self.s2), self._samples.count) and all(
            given is None or own is None or given.equals(own) for given, own in labels
        )
        if is_alike:
            step = sampling_step(len(self.s2))
            with np.errstate(all="ignore"):
                means = matrix.values[::step].mean(axis=1, dtype=float)
                gaps = np.abs(means - self.ave_expr[::step]) / (np.abs(means) + 1)
            is_alike = not (gaps > 1e-6).any()
        if not is_alike:
            raise ValueError(
                "y must be the matrix that was fitted, in the same order. For counts, that is the "
                "result of voom."
            )
        return matrix

    def one_group_only(
        self, y: MatrixLike, term: Term = None, *, layer: str | None = None
    ) -> pd.DataFrame:
        """The rows of `observed` that one group alone has, and so no test, with ``ave_expr``.

        Those seen in most samples come first, and among them the brightest.

        >>> y = [[1, 2, 3, 5], [np.nan, 2, 7, 8]]
        >>> len(bs.lm_fit(y, "~ g", {"g": list("aabb")}).one_group_only(y))
        0
        """
        table = self.observed(y, term, layer=layer).assign(ave_expr=self.ave_expr)
        return table.iloc[one_group_order(table, self.ave_expr)]

    def compare(
        self,
        factor: str,
        level: object,
        reference: object,
        *,
        at: Mapping[str, object] | None = None,
    ) -> Self:
        """Choose the difference between two levels of a factor, whatever its coding.

        If the factor interacts with others, the difference is averaged with equal weights over
        their levels, and over the samples' numeric covariates. `at` fixes any of those instead,
        as in ``at={"sex": "F"}``.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> fit = bs.lm_fit(study.values, "~ group + age", study.samples)
        >>> fit.compare("group", "treated", "control").terms
        ['treated - control']
        """
        contrast = self._chosen.design.difference(factor, level, reference, at or {})
        where = "".join(f", {name}={value}" for name, value in (at or {}).items())
        return self.contrasts({f"{level} - {reference}{where}": contrast})

    def contrasts(
        self, contrasts: Mapping[str, str | Mapping[Any, float] | VectorLike] | pd.DataFrame
    ) -> Self:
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
            row = self._chosen.design.contrast(given)
            if not np.isfinite(row).all() or not row.any():
                raise ValueError(f"The contrast {name!r} must have finite weights, not all zero.")
            chosen.append(self._chosen.of_contrasts(str(name), [str(name)], row[None]))
        if not chosen:
            raise ValueError("Give at least one contrast.")
        return self._choosing(*chosen)

    def against(self, reduced: DesignLike) -> Self:
        """Choose the F-test of this model against a smaller one: a formula or numeric design.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> bs.lm_fit(study.values, "~ group * age", study.samples).against("~ age").terms
        ['all beyond ~ age']
        """
        model = self._chosen.solution.model
        design = Design.of(reduced, self._samples, may_be_mixed=True)
        own = self._chosen.design.random_terms or self._chosen.errors.random_variances()
        if design.random and set(design.random_terms) != set(own):
            raise ValueError(
                "Only fixed terms can be tested. Give the smaller model the same random "
                "intercepts, or none."
            )
        name = reduced if isinstance(reduced, str) else listing(design.columns)
        rows = model.beyond(Model.of(design.matrix, model.sample_weights), name)
        return self._choosing(Hypothesis(f"all beyond {name}", (), rows[:0], rows))

    def _choosing(self, *hypotheses: Hypothesis) -> Self:
        return replace(self, _chosen=replace(self._chosen, hypotheses=hypotheses))

    def _facts(self) -> list[Fact]:
        design, solution = self._chosen.design, self._chosen.solution
        features, samples, rank = len(self.s2), self._samples.count, solution.model.rank
        size = {"features": features, "samples": samples}
        facts = [Fact("size", size, f"{features:,} features, {samples:,} samples"), *design.facts()]
        if solution.model.aliases.size:
            facts.append(Fact("rank", rank, f"rank: {rank} of {len(design.columns)} columns"))
        facts += self._chosen.errors.facts()
        facts.append(Fact("terms", self.terms, f"terms: {listing(self.terms) or 'none'}"))
        return facts + LINEAR.facts(solution.status)
