"""The fit and its contrasts, against the textbook and on the inputs that trip other tools."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import borrowstat as bs
from expected import assert_close
from reference import linear as twin
from studies import allow_statuses, seeds, studies

pytestmark = allow_statuses
NA = np.nan


@settings(max_examples=200)
@given(studies())
def test_fit_contrasts_and_f_match_the_textbook(study):
    fit, joint = study.fit, study.fit.ordinary().statistics([0, *study.fit.terms])
    estimates, errors = fit.estimate(0), fit.unscaled_se(0)
    for g, (y, weights) in enumerate(zip(study.y, study.weights, strict=True)):
        data = twin.whitened(y, study.design, weights, study.blocks, study.correlation)
        assert_close([fit.s2[g], fit.df_residual[g]], twin.variance(*data), relative=True)
        assert_close([estimates[g], errors[g]], twin.contrast(*data, study.contrasts[0]))
        assert_close([joint.ss[g], joint.df1[g]], twin.joint(*data, study.contrasts))
    assert_close(fit.ave_expr, pd.DataFrame(study.y).mean(axis=1), 1e-14)


@given(studies(), st.floats(0, 2))
def test_p_values_and_intervals_match_scipy(study, threshold):
    tests = study.fit.e_bayes(equal_variances=True)
    table, df = tests.top_table(0, n=None, sort=False, confidence=0.9), tests.df_total
    size, se = table.estimate.abs(), study.fit.unscaled_se(0) * np.sqrt(tests.s2_post)
    assert_close(table.p_value, 2 * stats.t.sf(size / se, df), 1e-11, relative=True)
    assert_close(table.ci_high, table.estimate + se * stats.t.isf(0.05, df))
    beyond = stats.t.sf((size - threshold) / se, df) + stats.t.sf((size + threshold) / se, df)
    assert_close(tests.treat(threshold).statistics(0).p_value, beyond, 1e-11, relative=True)
    joint = tests.statistics([0, *study.fit.terms])
    assert_close(joint.p_value, stats.f.sf(joint.f, joint.df1, df), 1e-11, relative=True)


@pytest.mark.parametrize("formula", ["~ g", "~ 0 + g", "~ C(g, contr.sum)", "~ C(g, contr.poly)"])
def test_a_lost_group_costs_only_its_own_comparisons(formula):
    with pytest.warns(bs.BorrowstatWarning, match=r"1 of 1 .*not_estimable") as caught:
        fit = bs.lm_fit([NA, NA, NA, 17, 19, 15, 2, 5], formula, {"g": list("aaabbbcc")})
    assert len(caught) == 1 and caught[0].filename == __file__
    assert np.isnan(fit.compare("g", "b", "a").estimate()[0])
    assert fit.compare("g", "c", "b").estimate()[0] == pytest.approx(-13.5, rel=1e-13)
    assert fit.ordinary().statistics().df1[0] == 1
    assert fit.status[0] == "not_estimable"
    assert fit.compare("g", "b", "a").status[0] == "one_group_only"
    assert fit.compare("g", "c", "b").status[0] == "ok"


@pytest.mark.parametrize("formula", ["~ g + x", "~ 0 + g + x"])
def test_a_contrast_uses_the_features_own_covariance(formula):
    fit = bs.lm_fit([NA, 2, 3, 5, 4, 8], formula, {"g": list("aaabbb"), "x": [1, 2, 3, 4, 5, 7]})
    assert fit.compare("g", "b", "a").unscaled_se()[0] == pytest.approx(1.545, abs=5e-4)


@pytest.mark.parametrize("formula", ["~ group + x", "~ 0 + x + group", "~ x * group"])
@pytest.mark.parametrize("holes", [0, 0.2])
def test_a_timestamp_is_fitted_like_any_covariate(formula, holes):
    study = bs.simulate.two_groups(100)
    y = study.values.mask(np.random.default_rng(0).random(study.values.shape) < holes)
    fits = [
        bs.lm_fit(y, formula, study.samples.assign(x=study.samples.age + at)) for at in (1.7e9, 0)
    ]
    assert_close(fits[0].s2, fits[1].s2, relative=True)
    assert_close(*(fit.ordinary().statistics("x").t for fit in fits), 1e-6)
    assert_close(*(fit.compare("group", "treated", "control").estimate() for fit in fits), 1e-6)


@pytest.mark.parametrize("holes", [0, 0.2])
def test_a_large_offset_costs_no_digits(holes):
    study = bs.simulate.two_groups(100)
    high = study.values.mask(np.random.default_rng(0).random(study.values.shape) < holes) + 1e9
    fits = [
        bs.lm_fit(y, "~ group + age", study.samples, values="as-is") for y in (high, high - 1e9)
    ]
    assert_close(fits[0].s2, fits[1].s2, 1e-11, relative=True)
    assert_close(fits[0].estimate("group"), fits[1].estimate("group"), 1e-12)


def test_a_paired_study_with_holes_uses_the_complete_pairs():
    rng = np.random.default_rng(0)
    y = np.where(rng.random((50, 80)) < 0.3, NA, rng.normal(size=(50, 80)))
    sheet = {"donor": np.arange(80) // 2, "time": ["after", "before"] * 40}
    ours = bs.lm_fit(y, "~ C(donor) + time", sheet).ordinary().statistics("time")
    theirs = stats.ttest_rel(y[:, 1::2], y[:, ::2], axis=1, nan_policy="omit")
    assert_close([ours.t, ours.df], [theirs.statistic, theirs.df], 1e-10)


def test_a_direction_that_is_barely_observed_is_still_fitted():
    x, y = np.array([1e7, 1, 2, 3, 5]), np.array([NA, 2, 3, 7, 8])
    fit = bs.lm_fit(y, "~ x", {"x": x})
    assert_close(fit.estimate(), [stats.linregress(x[1:], y[1:]).slope])


def test_each_kind_of_unfittable_feature_has_its_status():
    rows = {
        "ok": [1, 2, np.inf, 4, 6, 5],
        "zero_variance": [0.1, 0.1, 0.1, 0.7, 0.7, 0.7],
        "no_residual_df": [1, NA, NA, 4, NA, NA],
        "not_estimable": [1, 2, 3, NA, NA, NA],
        "no_data": [NA] * 6,
        "overflow": [1e200, 0, 1, 2, 3, 4],
    }
    fit = bs.lm_fit(list(rows.values()), "~ g", {"g": list("aaabbb")})
    assert list(fit.status) == list(rows)
    assert_close(fit.ave_expr[:5], [3.6, 0.4, 2.5, 2, NA])
    assert list(np.isnan(fit.ordinary().statistics().p_value)) == [False] + [True] * 5


def test_features_rank_past_underflow():
    group = np.repeat([0.0, 1.0], 102)
    noise = np.tile([1.0, -1.0], 102) * np.sqrt(202 / 204) / np.sqrt(2 / 102)
    y = np.array([[1500], [1540.6], [1]]) * group + noise
    table = (
        bs.lm_fit(y, np.column_stack([np.ones(204), group]), values="as-is").ordinary().top_table()
    )
    assert list(table.index) == [1, 0, 2]
    assert table.t[1] == pytest.approx(1540.6) and table.p_value[1] == 0
    assert -table.neg_log10_p[1] * np.log(10) - np.log(2) == pytest.approx(-950.11, abs=0.005)
    assert table.adj_p_value[2] == pytest.approx(table.p_value[2], rel=1e-13)


@settings(max_examples=20)
@given(seeds, st.sampled_from([0, 0.15]), st.booleans())
def test_block_correlations_maximise_the_restricted_likelihood(seed, holes, is_weighted):
    rng = np.random.default_rng(seed)
    blocks = np.repeat(np.arange(10), rng.integers(2, 5, 10))
    design = np.column_stack([np.ones(len(blocks)), rng.normal(size=len(blocks))])
    y = rng.normal(size=(15, len(blocks))) + rng.normal(size=(15, 10))[:, blocks]
    y[rng.random(y.shape) < holes] = NA
    weights = rng.lognormal(0, 0.3 * is_weighted, y.shape)
    fit = bs.lm_fit(y, design, block=blocks, weights=weights if is_weighted else None)
    scored, best = (
        [estimate(row, design, w, blocks) for row, w in zip(y, weights, strict=True)]
        for estimate in (twin.scored_block_correlation, twin.block_correlation)
    )
    assert_close(fit.feature_correlations, scored)
    assert_close(fit.correlation, np.tanh(stats.trim_mean(np.arctanh(scored), 0.15)))
    assert np.median(np.abs(fit.feature_correlations - best)) < 1e-4


@allow_statuses
def test_blocks_that_leave_no_correlation_give_zero():
    study = bs.simulate.two_groups(50)
    for block in ("group", np.arange(12)):
        assert bs.lm_fit(study.values, "~ group", study.samples, block=block).correlation == 0


def test_blocks_make_null_p_values_uniform():
    rng = np.random.default_rng(3)
    sheet = pd.DataFrame({"donor": np.repeat(np.arange(16), 3), "g": np.repeat(["a", "b"], 24)})
    y = rng.normal(size=(4000, 48)) + rng.normal(size=(4000, 16))[:, sheet.donor]
    blocked, naive = bs.lm_fit(y, "~ g", sheet, block="donor"), bs.lm_fit(y, "~ g", sheet[["g"]])
    assert blocked.correlation == pytest.approx(0.5, abs=0.02)
    assert stats.kstest(blocked.e_bayes().statistics().p_value, "uniform").pvalue > 0.01
    assert (naive.e_bayes().statistics().p_value < 0.05).mean() > 0.1
