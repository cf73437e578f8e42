"""The t- and F-tests of chosen contrasts, given a variance for each feature."""

from dataclasses import dataclass

from .. import _core
from .._base.arrays import Floats
from .._design.model import Hypothesis, Solution
from .._inference.tables import FStatistics, TStatistics


@dataclass(frozen=True)
class Tester:
    solution: Solution
    s2: Floats
    df: Floats
    threshold: float

    def test(self, hypothesis: Hypothesis) -> TStatistics | FStatistics:
        estimates = self.solution.estimates(hypothesis.rows)
        if hypothesis.joint is None:
            return self._t_test(hypothesis.name, *estimates[0])
        named = {label: pair[0] for label, pair in zip(hypothesis.labels, estimates, strict=True)}
        return self.f_test(hypothesis.name, hypothesis.joint, named)

    def each(self, hypothesis: Hypothesis) -> list[TStatistics]:
        """A t-test of each of its contrasts."""
        pairs = zip(hypothesis.labels, self.solution.estimates(hypothesis.rows), strict=True)
        return [self._t_test(label, *pair) for label, pair in pairs]

    def f_test(self, name: str, contrasts: Floats, estimates: dict[str, Floats]) -> FStatistics:
        if self.threshold:
            raise ValueError(
                f"A threshold applies to single contrasts, not to an F-test of {name}."
            )
        ss, df1 = self.solution.joint(contrasts)
        f, p, neg_log10_p = _core.f_tests(ss, df1, self.s2, self.df)
        return FStatistics(name, p, neg_log10_p, estimates, ss, df1, self.df, f)

    def _t_test(self, name: str, estimate: Floats, unscaled_se: Floats) -> TStatistics:
        se = _core.standard_errors(unscaled_se, self.s2)
        t, p, neg_log10_p = _core.t_tests(estimate, se, self.df, self.threshold)
        return TStatistics(name, p, neg_log10_p, estimate, se, t, self.df, unscaled_se)
