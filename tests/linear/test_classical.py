import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import borrowstat as bs
from expected import assert_close
from reference import linear as twin
from studies import allow_statuses, seeds

pytestmark = allow_statuses


@given(seeds, st.sampled_from(["student", "welch", "paired"]), st.sampled_from([0, 1e9]))
def test_t_tests_match_scipy(seed, kind, offset):
    rng = np.random.default_rng(seed)
    y = rng.normal(offset, 1, (20, 18))
    y[:, ::2][rng.random((20, 9)) < 0.3] = np.nan
    sheet = pd.DataFrame({"g": np.repeat(list("abc"), 6), "pair": np.tile(np.arange(6), 3)})
    order = rng.permutation(18)
    options = {"equal_variances": kind == "student", "pair": "pair" if kind == "paired" else None}
    ours = bs.t_test(
        y[:, order], "g", "b", "a", sheet.iloc[order], values="as-is", **options
    ).statistics()
    b, a = y[:, 6:12] - offset, y[:, :6] - offset
    if kind == "paired":
        theirs = stats.ttest_rel(b, a, axis=1, nan_policy="omit")
    else:
        theirs = stats.ttest_ind(b, a, axis=1, nan_policy="omit", equal_var=kind == "student")
    assert_close([ours.t, ours.df], [theirs.statistic, theirs.df], 1e-12)
    assert_close(ours.p_value, theirs.pvalue, 1e-11, relative=True)


def test_untestable_features_get_a_status_and_no_p():
    y = [[1, 1, 2, 2], [1, 2, 3, np.nan], [1, 2, np.nan, np.nan], [np.nan] * 4]
    result = bs.t_test(y, list("aabb"), "b", "a")
    assert list(result.status) == ["zero_variance", "no_residual_df", "not_estimable", "no_data"]
    assert result.top_table().p_value.isna().all()


def test_a_broken_pair_is_named():
    y = pd.DataFrame([[1.0, 2, 3, 5, 4]], columns=list("vwxyz"))
    with pytest.raises(ValueError, match="these do not: z"):
        bs.t_test(y, list("aabbb"), "b", "a", pair=[1, 2, 1, 2, 3])


@given(seeds)
def test_one_way_anova_matches_scipy(seed):
    y = np.random.default_rng(seed).normal(size=(10, 12))
    ours = bs.anova(y, "~ g", {"g": list("aaabbbbccccc")}).top_table(n=None, sort=False)
    theirs = stats.f_oneway(y[:, :3], y[:, 3:7], y[:, 7:], axis=1)
    assert_close([ours.f, ours.p_value], [theirs.statistic, theirs.pvalue], 1e-11, relative=True)


@settings(max_examples=20)
@given(seeds, st.sampled_from([1, 2, 3]))
def test_sums_of_squares_are_differences_of_nested_fits(seed, ss_type):
    rng = np.random.default_rng(seed)
    a, b = np.arange(20) % 2, np.arange(20) % 3
    y = np.where(rng.random((8, 20)) < 0.3, np.nan, rng.normal(size=(8, 20)))
    result = bs.anova(
        y, "~ `a a` * C(b)", {"a a": np.array(["x", "y"])[a], "b": b}, ss_type=ss_type
    )
    first, second = (1 - 2.0 * a)[:, None], np.array([[1, 0], [0, 1], [-1, -1]])[b]
    columns = [first, second, first * second]
    before = {1: [[], [0], [0, 1]], 2: [[1], [0], [0, 1]], 3: [[1, 2], [0, 2], [0, 1]]}[ss_type]
    for term, own, others in zip(result.terms, columns, before, strict=True):
        design = np.column_stack([own, np.ones(20), *(columns[k] for k in others)])
        tested = np.eye(design.shape[1])[: own.shape[1]]
        expected = np.array([twin.joint(*twin.whitened(row, design), tested) for row in y])
        assert_close([result.statistics(term).ss, result.statistics(term).df1], expected.T)


def test_nested_models_need_not_share_columns():
    study = bs.simulate.two_groups(50)
    fit = bs.lm_fit(study.values, "~ group + poly(age, 2)", study.samples)
    square = bs.lm_fit(study.values, "~ group + age + I(age**2)", study.samples).ordinary()
    curved = fit.against("~ age + group").ordinary().statistics()
    assert_close(curved.p_value, square.statistics(-1).p_value, relative=True)
    with pytest.raises(ValueError, match="not nested"):
        fit.against("~ np.log(age)")
