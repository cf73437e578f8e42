"""R's ns() and factor(), and terms as people type them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import borrowstat as bs

SHEET = pd.DataFrame({"time": [0, 1, 2, 4, 8, 16] * 4, "group": list("ab") * 3 + list("ba") * 9})
Y = np.random.default_rng(0).normal(20, 1, (50, 24))


def p(formula, term):
    return bs.lm_fit(Y, formula, SHEET, values="log").e_bayes().statistics(term).p_value


def test_ns_spans_the_natural_splines_with_knots_at_the_quantiles():
    x = SHEET["time"].to_numpy(float)
    knots = np.quantile(x, [0, 1 / 3, 2 / 3, 1])
    d = [
        ((x - k).clip(0) ** 3 - (x - knots[-1]).clip(0) ** 3) / (knots[-1] - k) for k in knots[:-1]
    ]
    truncated = bs.lm_fit(Y, np.column_stack([x**0, x, d[0] - d[2], d[1] - d[2]]), values="log")
    for call in ("ns(time, df=3)", "ns(time, 3)", f"ns(time, knots={knots[1:3].tolist()})"):
        assert_allclose(bs.lm_fit(Y, f"~ {call}", SHEET, values="log").s2, truncated.s2)
    with pytest.raises(ValueError, match="Lower its df"):
        p("~ ns(time, df=20)", 1)


def test_ns_keeps_its_knots_at_a_chosen_time_and_is_linear_beyond_them():
    fit = bs.lm_fit(Y, "~ group * ns(time, df=2)", SHEET, values="log")
    at = [fit.compare("group", "b", "a", at={"time": t}).estimate() for t in (0, 16, 20, 24)]
    assert_allclose(at[0], fit.estimate("group"), atol=1e-12)
    assert_allclose(at[1] + at[3], 2 * at[2], atol=1e-12)


def test_a_term_does_not_depend_on_spaces_order_or_rs_name_for_a_factor():
    formula = "~ group * bs(time, df=3)"
    for typed in ("group:bs(time,df=3)", "bs( time, df = 3 ) : group"):
        assert_allclose(p(formula, typed), p(formula, "group:bs(time, df=3)"))
    for name in ("factor", "as.factor"):
        assert_allclose(p(f"~ {name}(time)", f"{name}(time)"), p("~ C(time)", "C(time)"))
