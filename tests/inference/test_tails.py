import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

import borrowstat as bs
from reference import tails as twin


def decades(low, high):
    return st.floats(np.log10(low), np.log10(high)).map(lambda power: 10**power)


dfs = decades(0.5, 1e7)
signs = st.sampled_from([1, 1, -1])
# Standard deviations from the centre, on the log scale: the bulk, the tails and far past them.
distances = st.builds(lambda size, sign: size * sign, decades(1e-3, 300), signs)
FAMILIES = [("t", (7.5,)), ("f", (3, 11.5)), ("chi2", (4,)), ("norm", ())]


def check(family, x, *df, copies=1):
    exact = getattr(twin, f"{family}_logsf")(x, *df)
    many = np.full(copies, x)
    log, plain = (getattr(bs.tails, f"{family}_{kind}")(many, *df)[0] for kind in ("logsf", "sf"))
    assert log == pytest.approx(float(exact), rel=1e-12, abs=1e-300)
    if exact > -700:
        assert plain == pytest.approx(float(mp.exp(exact)), rel=1e-12, abs=0)


@given(st.one_of(decades(1e-4, 60), decades(1, 1e200)), signs, dfs, st.sampled_from([1, 500]))
@example(40.0, 1, 1e4, 1)
@example(37.0, 1, 1e7, 500)
@example(14.99, -1, 1e7, 500)
@example(1.73, 1, 1e7, 1)
def test_t_tail_matches_mpmath_directly_and_from_a_table(size, sign, df, copies):
    check("t", size * sign, df, copies=copies)


@given(distances, dfs, dfs)
def test_f_tail_matches_mpmath(distance, df1, df2):
    check("f", np.exp(np.clip(distance * np.sqrt(2 / df1 + 2 / df2), -600, 600)), df1, df2)


@given(distances, dfs)
def test_chi2_tail_matches_mpmath(distance, df):
    check("chi2", df * np.exp(np.clip(distance * np.sqrt(2 / df), -600, 25)), df)


@given(st.one_of(st.floats(-38, 38), decades(1, 1e150)))
def test_normal_tail_matches_mpmath(z):
    check("norm", z)


@given(decades(1e-12, 1e4), dfs, dfs)
def test_quantiles_invert_the_tails(size, df1, df2):
    for family, df in (("t", (df1,)), ("f", (df1, df2)), ("chi2", (df1,)), ("norm", ())):
        logsf, isf = (getattr(bs.tails, f"{family}_{kind}") for kind in ("logsf", "isf"))
        x = isf(-size, *df, log=True)
        if np.isinf(x):
            assert logsf(1e308, *df) > -size
        else:
            margin = 1e-12 * max(abs(x), 1e-3 * (family in ("t", "norm")))
            assert logsf(x - margin, *df) >= -size >= logsf(x + margin, *df)


@pytest.mark.parametrize(("family", "df"), FAMILIES)
def test_plain_quantiles_match_scipy(family, df):
    p = [0, 1e-6, 0.025, 0.5, 0.9, 1, np.nan]
    ours = getattr(bs.tails, f"{family}_isf")(p, *df)
    np.testing.assert_allclose(ours, getattr(stats, family).isf(p, *df), rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize(("family", "df"), FAMILIES)
def test_ends_and_nan(family, df):
    x = np.repeat([-np.inf, 0, np.inf, np.nan], 300)
    expected = np.repeat([1, 0.5 if family in ("t", "norm") else 1, 0, np.nan], 300)
    np.testing.assert_array_equal(getattr(bs.tails, f"{family}_sf")(x, *df), expected)


def test_infinite_df_give_the_limits():
    x = np.array([0.2, 3, 50])
    np.testing.assert_allclose(bs.tails.t_logsf(x, np.inf), stats.norm.logsf(x), rtol=1e-13)
    np.testing.assert_allclose(bs.tails.f_sf(x, 3, np.inf), stats.chi2.sf(3 * x, 3), rtol=1e-12)


def test_arguments_broadcast_and_keep_labels():
    t = pd.Series([1.0, 2.0], ["a", "b"])
    result = bs.tails.t_sf(t, [3, np.nan])
    assert result["a"] == pytest.approx(stats.t.sf(1, 3), rel=1e-12) and np.isnan(result["b"])
    assert bs.tails.f_sf([[1], [2]], [1, 2, 3], 5).shape == (2, 3)
    with pytest.raises(ValueError, match="different labels"):
        bs.tails.t_sf(t, t[::-1])


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"df must lie in .* -1 was given"):
        bs.tails.t_sf(1, -1)
    with pytest.raises(ValueError, match=r"p must lie in \[0, 1\]"):
        bs.tails.norm_isf(1.5)
