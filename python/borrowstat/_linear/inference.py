"""Tests of a linear fit, given a variance for each feature."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._base.checks import number_in
from .._inference.tables import FStatistics, Ranked, Term, TStatistics
from .calls import make_calls

if TYPE_CHECKING:
    import pandas as pd

    from .fit import LinearFit


@dataclass(frozen=True, eq=False, repr=False)
class Inference(Ranked):
    """The t- and F-tests of a linear fit.

    Attributes:
        fit: The linear fit.
        df_total: The df of each feature's tests.
        threshold: The size that a true value must exceed; see `treat`.
    """

    fit: LinearFit
    _s2: Floats
    df_total: Floats
    threshold: float
    _kind: str

    @property
    def features(self) -> pd.Index[Any] | None:
        return self.fit.features

    @property
    def ave_expr(self) -> Floats:
        return self.fit.ave_expr

    @property
    def status(self) -> NDArray[Any]:
        """``"ok"``, or why a feature could not be fitted in full."""
        return self.fit.status

    def statistics(self, term: Term = None) -> Any:
        """One term's test as arrays in the order of the features, without building a table.

        One contrast gives `TStatistics`; a term of several columns, or a list, `FStatistics`.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> bs.lm_fit(study.values, "~ group", study.samples).e_bayes().statistics().t.shape
        (2000,)
        """
        hypothesis = self.fit._hypothesis(term)
        estimates = self.fit._solution.estimates(hypothesis.rows)
        if hypothesis.joint is None:
            return self._t_tests(hypothesis.name, *estimates[0])
        named = {label: pair[0] for label, pair in zip(hypothesis.labels, estimates, strict=True)}
        return self._f_tests(hypothesis.name, hypothesis.joint, named)

    def treat(self, threshold: float = math.log2(1.2)) -> Inference:
        """Test whether each true value is further from zero than `threshold`.

        Unlike a filter on the estimates, this keeps the false discovery rate for that claim.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> moderated = bs.lm_fit(study.values, "~ group", study.samples).e_bayes()
        >>> bool((moderated.treat(0.5).top_table()["estimate"].abs() > 0.5).all())
        True
        """
        threshold = number_in(threshold, "threshold", 0, math.inf, "[)")
        return Inference(self.fit, self._s2, self.df_total, threshold, self._kind)

    def calls(
        self,
        terms: str | Sequence[str | int] | None = None,
        *,
        strategy: str = "separate",
        adjust: str = "bh",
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
        return make_calls(self, terms, strategy, adjust, max_adj_p, min_estimate)

    def _t_tests(self, name: str, estimate: Floats, unscaled_se: Floats) -> TStatistics:
        se = _core.standard_errors(unscaled_se, self._s2)
        t, p, neg_log10_p = _core.t_tests(estimate, se, self.df_total, self.threshold)
        return TStatistics(name, p, neg_log10_p, estimate, se, t, self.df_total, unscaled_se)

    def _f_tests(self, name: str, contrasts: Floats, estimates: dict[str, Floats]) -> FStatistics:
        if self.threshold:
            raise ValueError(
                f"A threshold applies to single contrasts, not to an F-test of {name}."
            )
        ss, df1 = _core.joint_hypothesis(self.fit._solution, contrasts.ravel())
        f, p, neg_log10_p = _core.f_tests(ss, df1, self._s2, self.df_total)
        return FStatistics(name, p, neg_log10_p, estimates, ss, df1, self.df_total, f)

    def _summary(self) -> list[str]:
        beyond = f", against a threshold of {self.threshold:.3g}" if self.threshold else ""
        return [f"tests: {self._kind}{beyond}"]

    def __repr__(self) -> str:
        return f"{type(self).__name__}: " + "\n  ".join(self.fit._summary() + self._summary())
