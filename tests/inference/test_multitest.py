import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import interpolate, optimize, stats

import borrowstat as bs
from reference import multitest as twin

METHODS = ["bh", "by", "bonferroni", "sidak", "holm", "hochberg", "hommel"]
p_values = st.one_of(
    st.floats(1e-12, 1),
    st.floats(1e-4, 0.05),
    st.sampled_from([0.0, 0.01, 0.02, 1.0, np.nan, 1e-290]),
)


@pytest.mark.parametrize("method", METHODS)
@given(st.lists(p_values, max_size=25).map(np.array), st.sampled_from([0, 0, 1, 9]))
def test_both_scales_match_the_definition(method, p, unseen):
    known = ~np.isnan(p)
    n_tests = known.sum() + unseen if unseen else None
    expected = p.copy()
    expected[known] = twin.adjust(p[known], method, n_tests)
    np.testing.assert_allclose(bs.p_adjust(p, method, n_tests=n_tests), expected, rtol=1e-13)
    with np.errstate(divide="ignore"):
        logged = bs.p_adjust(-np.log10(p), method, neg_log10=True, n_tests=n_tests)
    np.testing.assert_allclose(10**-logged, expected, rtol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_the_log_scale_goes_past_underflow(method):
    offsets = np.array([3.0, 0.1, 0, 0.2, 9])
    expected = 4900 - np.log10(twin.adjust(10 ** -(100 + offsets), method))
    np.testing.assert_allclose(bs.p_adjust(5000 + offsets, method, neg_log10=True), expected, 1e-14)


def test_bh_of_many_values_matches_scipy():
    p = np.random.default_rng(0).random(300_000) ** 3
    p[::7] = p[::7].round(2)
    np.testing.assert_allclose(bs.p_adjust(p), stats.false_discovery_control(p), rtol=1e-15)


def test_nan_is_no_test_and_labels_are_kept():
    p = pd.Series([0.01, np.nan, 0.04], list("xyz"), dtype="Float64")
    pd.testing.assert_series_equal(bs.p_adjust(p, "BH"), pd.Series([0.02, np.nan, 0.04], p.index))
    masked = np.ma.masked_array([0.01, 0.5, 0.04], [0, 1, 0])
    np.testing.assert_array_equal(bs.p_adjust(masked), [0.02, np.nan, 0.04])


@pytest.mark.parametrize(
    ("p", "options", "message"),
    [
        ([0.5, 7.3], {}, r"1 of 2 values of p are outside \[0, 1\].*7\.3.*neg_log10=True"),
        ([-2.0], {"neg_log10": True}, "negative"),
        ([0.1, 0.2], {"n_tests": 1}, "n_tests is 1, but 2"),
        ([0.1], {"method": "qvalue"}, "must be one of 'bh'"),
    ],
)
def test_bad_input_is_named(p, options, message):
    with pytest.raises(ValueError, match=message):
        bs.p_adjust(p, **options)


def mixture(rng, count, null_share):
    is_null = rng.random(count) < null_share
    return stats.norm.sf(rng.standard_normal(count) + 3 * ~is_null), is_null


def test_error_rates_are_held():
    rng = np.random.default_rng(1)
    runs = [mixture(rng, 1000, 0.8) for _ in range(400)]
    for method in [*METHODS, "storey"]:
        errors = []
        for p, is_null in runs:
            hits = (bs.q_values(p).q_value if method == "storey" else bs.p_adjust(p, method)) <= 0.1
            false = (hits & is_null).sum()
            errors.append(false / hits.sum() if method in ("bh", "by", "storey") else false > 0)
        assert np.mean(errors) <= 0.1 + 2 * stats.sem(errors), method


@given(st.integers(0, 2**32), st.floats(0.5, 1))
def test_pi0_matches_scipys_smoothing_spline(seed, null_share):
    p, _ = mixture(np.random.default_rng(seed), 3000, null_share)
    cuts = np.arange(1, 20) / 20
    shares = np.array([(p >= cut).mean() / (1 - cut) for cut in cuts])
    result = bs.q_values(np.append(p, np.nan))
    assert result.pi0 == pytest.approx(min(1, LAST_OF_SMOOTH @ shares), rel=1e-8)
    np.testing.assert_allclose(result.q_value[:-1], result.pi0 * bs.p_adjust(p), rtol=1e-14)
    logged = bs.q_values(-np.log10(p), neg_log10=True).q_value
    np.testing.assert_allclose(10**-logged, result.q_value[:-1], rtol=1e-12)


def smoother_matrix(penalty):
    x = np.arange(19.0)
    return np.array([interpolate.make_smoothing_spline(x, y, lam=penalty)(x) for y in np.eye(19)])


LAST_OF_SMOOTH = smoother_matrix(
    optimize.brentq(lambda penalty: smoother_matrix(penalty).trace() - 3, 10, 1000)
)[-1]


def test_pi0_is_not_guessed_from_filtered_p_values():
    p = np.linspace(0.001, 0.05, 200)
    with pytest.raises(ValueError, match="filtered"):
        bs.q_values(p)
    whole = bs.q_values(p, n_tests=5000)
    np.testing.assert_array_equal(whole.q_value, bs.p_adjust(p, n_tests=5000))


def test_few_tests_get_no_estimate_of_pi0():
    p, _ = mixture(np.random.default_rng(0), 100, 0.5)
    assert bs.q_values(p, pi0="smoother").pi0 < 0.9
    np.testing.assert_array_equal(bs.q_values(p).q_value, bs.p_adjust(p))
