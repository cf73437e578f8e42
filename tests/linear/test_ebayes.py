import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats

import borrowstat as bs
from expected import assert_close
from reference import ebayes as twin
from studies import allow_statuses, seeds

pytestmark = allow_statuses
SHEET = {"g": list("aaaaabbbbb")}
PRIORS = {
    ("moments", False): twin.moments,
    ("moments", True): twin.robust_moments,
    ("likelihood", False): twin.likelihood,
    ("likelihood", True): twin.robust_likelihood,
}


@st.composite
def fits(draw):
    rng, features = np.random.default_rng(draw(seeds)), draw(st.sampled_from([12, 29, 30, 210]))
    spread = rng.lognormal(0, draw(st.sampled_from([0, 0.3, 0.8])), (features, 1))
    spread[0] *= draw(st.sampled_from([1, 5]))
    y = rng.normal(size=(features, 10)) * spread + rng.normal(8, 2, (features, 1))
    y[:3, 5:] += 4
    y[:, ::3][rng.random((features, 4)) < draw(st.sampled_from([0, 0.4]))] = np.nan
    return bs.lm_fit(y, "~ g", SHEET)


@pytest.mark.parametrize(("estimator", "robust"), PRIORS)
@settings(max_examples=25)
@given(fit=fits(), trend=st.booleans())
def test_priors_match_their_formulas(estimator, robust, fit, trend):
    # On 12 points the robust trend interpolates, so rounding alone would rank its residuals.
    assume(len(fit.s2) > 12 or (estimator, robust, trend) != ("moments", True, True))
    ours = fit.e_bayes(estimator=estimator, robust=robust, trend=trend)
    s2, df = fit.s2, fit.df_residual
    s2_prior, df_prior = PRIORS[estimator, robust](s2, df, fit.ave_expr if trend else None)
    # The df run to infinity, so they are compared as the prior's share of the posterior.
    share = 1 / (1 + df / df_prior)
    assert_close(1 / (1 + df / ours.df_prior), share)
    assert_close(ours.s2_prior, s2_prior, relative=True)
    assert_close(ours.s2_post, share * s2_prior + (1 - share) * s2, relative=True)
    assert_close(1 / ours.df_total, 1 / np.minimum(df + df_prior, df.sum()))


@given(fits(), st.sampled_from([0.01, 0.3]))
def test_b_matches_its_formula(fit, proportion):
    ours = fit.e_bayes(equal_variances=True, proportion=proportion)
    table = ours.top_table(n=None, sort=False)
    prior = ours.s2_prior, ours.df_prior
    expected = twin.log_odds(table.t.values, fit.unscaled_se(), ours.df_total, *prior, proportion)
    assert_close(table.b, expected)


@pytest.mark.parametrize("options", [{}, {"trend": True, "robust": True}])
def test_one_missing_value_keeps_the_estimator_and_the_hits(options):
    study = bs.simulate.two_groups(5000)
    holed = study.values.copy()
    holed.iloc[0, 0] = np.nan
    fits = [
        bs.lm_fit(y, "~ group", study.samples).e_bayes(**options) for y in (study.values, holed)
    ]
    assert [fit.estimator for fit in fits] == ["moments", "moments"]
    before, after = (set(fit.top_table(n=None, max_adj_p=0.05).index) for fit in fits)
    assert len(before ^ after) < 0.01 * len(before)


@pytest.mark.parametrize("trend", [False, True])
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("estimator", ["moments", "likelihood"])
def test_degenerate_features_change_no_other(trend, robust, estimator):
    study = bs.simulate.two_groups(300)
    constant = np.linspace(-3, 30, 90)[:, None] * np.ones(12)
    y = np.vstack([study.values, constant, np.full(12, np.nan)])
    plain, padded = (
        bs.lm_fit(y, "~ group", study.samples).e_bayes(
            trend=trend, robust=robust, estimator=estimator
        )
        for y in (y[:300], y)
    )
    table = padded.top_table(n=None, sort=False)
    np.testing.assert_array_equal(table.t[:300], plain.statistics().t)
    assert (table.p_value[300:390] == 1).all()
    assert table.iloc[-1].isna().all() and table.iloc[:-1].notna().all(axis=None)


@pytest.mark.parametrize("robust", [False, True])
def test_equal_variances_give_an_infinite_prior_df(robust):
    y = np.tile([1.0, -1, 0, 2, -2], 2) + np.arange(50)[:, None] * np.repeat([0, 0.1], 5)
    moderated = bs.lm_fit(y, "~ g", SHEET).e_bayes(robust=robust)
    assert np.all(moderated.df_prior == np.inf) and np.all(moderated.df_total == 400)
    assert np.isfinite(moderated.top_table(n=None)).all(axis=None)


def test_two_features_borrow_nothing():
    fit = bs.lm_fit(np.random.default_rng(0).normal(size=(2, 10)), "~ g", SHEET)
    assert_close(fit.e_bayes(trend=True, robust=True).statistics().t, fit.ordinary().statistics().t)


def test_a_trend_is_matched_by_feature_and_must_be_known():
    study = bs.simulate.two_groups(100)
    fit = bs.lm_fit(study.values, "~ group", study.samples)
    depth = pd.Series(np.arange(100.0) // 70, study.values.index)
    assert_close(fit.e_bayes(trend=depth[::-1]).s2_prior, fit.e_bayes(trend=depth.values).s2_prior)
    assert_close(fit.e_bayes(trend=np.ones(100)).s2_prior, np.full(100, fit.e_bayes().s2_prior))
    with pytest.raises(ValueError, match=r"not finite for 1 features \(gene3\)"):
        fit.e_bayes(trend=depth.mask(depth.index == "gene3"))


@pytest.mark.parametrize("holes", [0, 0.2])
@pytest.mark.parametrize("options", [{}, {"trend": True, "robust": True}])
def test_nulls_are_uniform_and_the_fdr_is_held(holes, options):
    null_p, false_shares = [], []
    for seed in range(40):
        study = bs.simulate.two_groups(2000, 4, seed=seed)
        y = study.values.mask(np.random.default_rng([seed, 1]).random((2000, 8)) < holes)
        table = (
            bs.lm_fit(y, "~ group", study.samples).e_bayes(**options).top_table(n=None, sort=False)
        )
        null_p.append(table.p_value[study.effect == 0].dropna())
        false_shares.append(np.mean(study.effect[table.adj_p_value <= 0.1] == 0))
    assert stats.kstest(np.concatenate(null_p), "uniform").pvalue > 0.01
    assert np.mean(false_shares) <= 0.1 + 2 * stats.sem(false_shares)


def test_a_trend_is_not_extrapolated():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(2000, 10)) * rng.lognormal(0, 0.5, (2000, 1)) + 8
    y[0] = np.repeat([0, 1], 5)
    moderated = bs.lm_fit(y, "~ g", SHEET).e_bayes(trend=True)
    assert moderated.s2_prior[0] == moderated.s2_prior[1 + moderated.ave_expr[1:].argmin()]
