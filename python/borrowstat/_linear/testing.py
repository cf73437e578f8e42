"""The t- and F-tests of chosen contrasts, given a variance for each feature."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._base.arrays import Floats
from .._base.checks import listing
from .._design.model import Hypothesis, Solution
from .._inference.tables import FStatistics, TStatistics
from .mixed import Components


@dataclass(frozen=True)
class Tester:
    solution: Solution
    s2: Floats
    df: Floats
    threshold: float
    components: Components | None
    """With these, each hypothesis has df of its own."""

    def test(self, hypothesis: Hypothesis) -> TStatistics | FStatistics:
        estimates = self.solution.estimates(hypothesis.rows)
        if hypothesis.joint is None:
            return self._t_test(hypothesis.name, hypothesis.rows, *estimates[0])
        named = {label: pair[0] for label, pair in zip(hypothesis.labels, estimates, strict=True)}
        return self.f_test(hypothesis.name, hypothesis.joint, named)

    def each(self, hypothesis: Hypothesis) -> list[TStatistics]:
        """A t-test of each of its contrasts."""
        rows = hypothesis.rows
        parts = zip(hypothesis.labels, rows, self.solution.estimates(rows), strict=True)
        return [self._t_test(label, row[None], *pair) for label, row, pair in parts]

    def f_test(self, name: str, contrasts: Floats, estimates: dict[str, Floats]) -> FStatistics:
        if self.threshold:
            raise ValueError(
                f"A threshold applies to single contrasts, not to an F-test of {name}."
            )
        ss, df1 = self.solution.joint(contrasts)
        s2, df2 = self._error(name, contrasts, ss)
        f, p, neg_log10_p = _core.f_tests(ss, df1, s2, df2)
        return FStatistics(name, p, neg_log10_p, estimates, ss, df1, df2, f)

    def _t_test(self, name: str, row: Floats, estimate: Floats, unscaled_se: Floats) -> TStatistics:
        s2, df = self._error(name, row, estimate)
        se = _core.standard_errors(unscaled_se, s2)
        t, p, neg_log10_p = _core.t_tests(estimate, se, df, self.threshold)
        return TStatistics(name, p, neg_log10_p, estimate, se, t, df, unscaled_se)

    def _error(self, name: str, contrasts: Floats, effect: Floats) -> tuple[Floats, Floats]:
        """The variance and df that an `effect` is tested against."""
        if (components := self.components) is None:
            return self.s2, self.df
        df = _core.denominator_df(self.solution, components.spreads, contrasts.ravel())
        is_known = (self.s2 > 0) & ~np.isnan(effect)
        df[~is_known] = np.nan
        empty = np.array(components.strata)[~components.df.any(axis=0)]
        if empty.size and is_known.any() and np.isnan(df).all():
            raise ValueError(
                f"There are no replicates to test {name} against: the design leaves no df for "
                f"{listing(empty)}. A comparison between subjects needs more subjects than groups, "
                "and one within subjects needs more repeats."
            )
        return np.where(np.isnan(df), np.nan, self.s2), df
