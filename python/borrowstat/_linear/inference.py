"""Tests of a linear fit, given a variance for each feature."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats
from .._base.checks import number_in
from .._base.statuses import LINEAR
from .._base.summary import Fact
from .._base.types import pd
from .._inference.adjustment import Adjustment, p_adjust
from .._inference.tables import FStatistics, Order, Ranked, Statistics, Term, TStatistics
from .calls import Strategy, make_calls
from .chosen import ChosenContrasts
from .estimates import Estimates
from .own_variance import Denominator, OwnVariances
from .testing import Tester

if TYPE_CHECKING:
    from .._inference.tables import TOrFStatistics


@dataclass(frozen=True, eq=False, repr=False)
class Inference(Ranked):
    """The t- and F-tests of a linear fit.

    Attributes:
        fit: The linear fit.
        df_total: The df of each feature's tests. A test that has its own variance, or random
            intercepts, can have fewer; they are in `statistics`.
        threshold: The size that a true value must exceed; see `treat`.
    """

    fit: Estimates
    _chosen: ChosenContrasts
    _s2: Floats
    df_total: Floats
    threshold: float
    _kind: str
    _own: OwnVariances | None

    @property
    def features(self) -> pd.Index[Any] | None:
        return self.fit.features

    @property
    def ave_expr(self) -> Floats:
        return self.fit.ave_expr

    @property
    def status(self) -> NDArray[np.object_]:
        """``"ok"``, or why a feature could not be fitted in full."""
        names, codes = self.fit.status, self._chosen.solution.status
        # Moderation of a mixed model searches again, with its own outcome.
        names[names == "not_converged"] = "ok"
        names[codes == LINEAR.code("not_converged")] = "not_converged"
        return names

    # The overloads cover Term together, but mypy asks that one of them does.
    @overload  # type: ignore[override]
    def statistics(self, term: str | int | None = None) -> TOrFStatistics: ...
    @overload
    def statistics(self, term: Sequence[str | int]) -> FStatistics: ...
    def statistics(self, term: Term = None) -> TStatistics | FStatistics:
        """One term's test as arrays in the order of the features, without building a table.

        One contrast gives `TStatistics`; a term of several columns, or a list, `FStatistics`.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> bs.lm_fit(study.values, "~ group", study.samples).e_bayes().statistics().t.shape
        (2000,)
        """
        return self._tester.test(self._chosen.hypothesis(term))

    def all_terms(self) -> pd.DataFrame:
        """The t-test of every coefficient or chosen contrast, in the order of the features.

        The columns have two levels, so that ``table["t"]`` is features by terms. So are
        ``"estimate"``, ``"se"``, ``"p_value"`` and ``"adj_p_value"``.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> list(bs.lm_fit(study.values, "~ group + age", study.samples).e_bayes().all_terms()["t"])
        ['group[T.treated]', 'age']
        """
        each = self._tester.each(self._chosen.hypothesis(self.fit.terms or None))
        names = "estimate", "se", "t", "p_value"
        columns = {(name, one.term): getattr(one, name) for name in names for one in each}
        columns |= {("adj_p_value", one.term): p_adjust(one.p_value) for one in each}
        return pd.DataFrame(columns, self.features)

    def treat(self, threshold: float = math.log2(1.2)) -> Inference:
        """Test whether each true value is further from zero than `threshold`.

        Unlike a filter on the estimates, this keeps the false discovery rate for that claim.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> moderated = bs.lm_fit(study.values, "~ group", study.samples).e_bayes()
        >>> bool((moderated.treat(0.5).top_table()["estimate"].abs() > 0.5).all())
        True
        """
        threshold = number_in(threshold, "threshold", 0, math.inf, "[)")
        variances = self._s2, self.df_total
        return Inference(self.fit, self._chosen, *variances, threshold, self._kind, self._own)

    def calls(
        self,
        terms: str | Sequence[str | int] | None = None,
        *,
        strategy: Strategy = "separate",
        adjust: Adjustment = "bh",
        max_adj_p: float = 0.05,
        min_estimate: float = 0.0,
    ) -> pd.DataFrame:
        """Call each contrast down (−1), not significant (0) or up (1); missing if untested.

        Args:
            terms: The terms or contrasts; by default all but the intercept.
            strategy: ``"separate"`` adjusts each contrast by itself, and ``"global"`` all
                together. ``"hierarchical"`` and ``"nested_f"`` first select features by F, and
                then call contrasts within each.
            adjust: A method of `p_adjust`.
            max_adj_p: A call needs an adjusted p of at most this.
            min_estimate: A call needs an estimate of at least this size.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> calls = bs.lm_fit(study.values, "~ group + age", study.samples).e_bayes().calls()
        >>> list(calls)
        ['group[T.treated]', 'age']
        """
        hypothesis = self._chosen.hypothesis((self.fit.terms or None) if terms is None else terms)
        options = strategy, adjust, max_adj_p, min_estimate
        return make_calls(self._tester, hypothesis, self.features, *options)

    @property
    def _tester(self) -> Tester:
        chosen = self._chosen
        pooled = Denominator(self._s2, self.df_total)
        return Tester(chosen.solution, pooled, self.threshold, chosen.errors, self._own)

    def _last_columns(self, statistics: Statistics, order: Order) -> dict[str, Floats]:
        shown = self._chosen.errors.df_columns
        return {name: x for name, x in vars(statistics).items() if name in shown}

    def _of(self, fit: Estimates) -> Self:
        """These variances, for the contrasts that have since been chosen of the same fit."""
        chosen = replace(self._chosen, hypotheses=fit._chosen.hypotheses)
        return replace(self, fit=fit, _chosen=chosen)

    def _facts(self) -> list[Fact]:
        beyond = f", against a threshold of {self.threshold:.3g}" if self.threshold else ""
        tests = {"kind": self._kind, "threshold": self.threshold}
        return [*self.fit.summary().facts, Fact("tests", tests, f"tests: {self._kind}{beyond}")]


def ordinary_tests(fit: Estimates) -> Inference:
    return Inference(fit, fit._chosen, fit.s2, fit.df_residual, 0.0, "ordinary", None)
