"""The t-tests and analyses of variance that R computed."""

import pytest

import borrowstat as bs
from expected import assert_close, cases, read


def load(case, shared):
    y = read(shared / case["matrix"]).iloc[: case["first_features"]]
    return y, read(shared / case["samples"]), read(shared / case["table"])


def compare(ours, expected):
    assert set(ours) == set(expected)
    for name, values in ours.items():
        assert_close(values, expected[name], relative=name.split(".")[-1] == "p", name=name)


@pytest.mark.parametrize("case", cases("classical", lambda case: case["id"].startswith("t_")))
def test_t_tests(shared, case):
    y, samples, expected = load(case, shared)
    levels = case["difference"].split(" minus ")
    options = {"equal_variances": case["id"] == "t_student", "pair": case.get("pair")}
    result = bs.t_test(y, case["group"], *levels, samples, **options)
    table = result.top_table(n=None, sort=False, confidence=0.95)
    ours = {"estimate": table.estimate, "se": table.se, "t": table.t, "p": table.p_value}
    ours |= {"ci95_low": table.ci_low, "ci95_high": table.ci_high, "df": result.statistics().df}
    compare(ours, expected)


@pytest.mark.parametrize("case", cases("classical", lambda case: case["id"].startswith("anova")))
def test_anova(shared, case):
    y, samples, expected = load(case, shared)
    terms = case.get("terms", [case.get("group")])
    ss_type = int(case["id"][-1]) if "terms" in case else 2
    result = bs.anova(y, "~ " + " + ".join(terms), samples, ss_type=ss_type)
    ours = {"residual.ss": result.s2 * result.df_residual, "residual.df": result.df_residual}
    for term in terms:
        test, prefix = result.statistics(term), f"{term}." if "terms" in case else ""
        columns = {"ss": test.ss, "df": test.df1, "F": test.f, "p": test.p_value}
        ours |= {prefix + name: values for name, values in columns.items()}
    compare(ours, expected)


@pytest.mark.parametrize("case", cases("classical", lambda case: case["id"] == "nested_f"))
def test_nested_f(shared, case):
    y, samples, expected = load(case, shared)
    fit = bs.lm_fit(y, "~ " + " + ".join(case["full"]), samples)
    test = fit.against("~ " + " + ".join(case["reduced"])).ordinary().statistics()
    rss = fit.s2 * fit.df_residual
    ours = {"rss_reduced": rss + test.ss, "rss_full": rss, "df1": test.df1, "df2": test.df2}
    compare(ours | {"F": test.f, "p": test.p_value}, expected)
