"""The F-test of a model against a smaller one, and what all the features say of it together."""

import numpy as np

from .. import _core
from .._base.arrays import Floats
from .._inference.tables import FStatistics, f_test
from .model import Model, Solution


def nested_f_test(fit: Solution, smaller: Model, *, moderated: bool = False) -> FStatistics:
    """Each feature's test of what the fitted model adds to a `smaller` one."""
    ss, df1 = fit.joint(fit.model.beyond(smaller, "the smaller model"))
    s2, df2 = moderated_variances(fit.s2, fit.df) if moderated else (fit.s2, fit.df)
    return f_test("", {}, ss, df1, s2, df2)


def moderated_variances(s2: Floats, df: Floats, trend: Floats | None = None) -> list[Floats]:
    """The variances and df that `e_bayes` gives by default."""
    return _core.moderate(s2, df, likelihood=False, covariate=trend, robust=None)[1][2:]


def many_reject(p: Floats, level: float, share: float) -> bool:
    """Whether more p-values are below `level` than chance gives, by that `share` of the tests.

    The excess must also be over four standard errors, and over three tests.
    """
    tests = np.count_nonzero(~np.isnan(p))
    excess = np.count_nonzero(p < level) - level * tests
    return bool(excess > max(share * tests, 4 * np.sqrt(level * (1 - level) * tests), 3))
