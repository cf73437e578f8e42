"""The t- and F-tests of chosen contrasts, given a variance for each feature."""

from dataclasses import dataclass

from .. import _core
from .._base.arrays import Floats
from .._design.model import Hypothesis, Solution
from .._inference.tables import FStatistics, TStatistics, f_test
from .errors import Errors
from .own_variance import Denominator, OwnVariances


@dataclass(frozen=True)
class Tester:
    solution: Solution
    pooled: Denominator
    threshold: float
    errors: Errors
    own: OwnVariances | None
    """``None`` if the model's variances are taken as they are."""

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
        s2, df2, epsilon = self.denominator(name, contrasts, ss)
        return f_test(name, estimates, ss, df1 * epsilon, s2 / epsilon, df2)

    def denominator(self, name: str, rows: Floats, effect: Floats) -> Denominator:
        if self.own and (known := self.own.known.get(rows.tobytes())):
            return known
        pooled, units = self.errors.of_test(self.solution, self.pooled, name, rows, effect)
        if self.own is None:
            return pooled
        self.own.known[rows.tobytes()] = found = self.own.of_test(self.solution, units, pooled)
        return found

    def _t_test(self, name: str, row: Floats, estimate: Floats, unscaled_se: Floats) -> TStatistics:
        s2, df, _ = self.denominator(name, row, estimate)
        se = _core.standard_errors(unscaled_se, s2)
        t, p, neg_log10_p = _core.t_tests(estimate, se, df, self.threshold)
        return TStatistics(name, p, neg_log10_p, estimate, se, t, df, unscaled_se)
