"""Cox models, the log-rank test and Kaplan–Meier curves."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy import stats

import borrowstat as bs
from expected import assert_close
from reference import study as twin
from studies import allow_statuses, seeds


def follow_up(rng, count, digits=1):
    return {"time": rng.exponential(2, count).round(digits), "event": rng.random(count) < 0.75}


@given(seeds, st.sampled_from(["efron", "breslow"]), st.integers(0, 5), st.sampled_from([0, 1, 9]))
def test_cox_matches_the_twin(seed, ties, width, digits):
    rng = np.random.default_rng(seed)
    outcome = follow_up(rng, 45, digits)
    y, x = rng.normal(size=(2, 45)), rng.normal(size=(45, width))
    y[1, rng.random(45) < 0.15] = np.nan
    fit = bs.cox_fit(y, **outcome, adjust=x if width else None, ties=ties)
    ours = fit.statistics()
    for g, has in enumerate(~np.isnan(y)):
        data = outcome["time"][has], outcome["event"][has], ties
        beta, covariance, full = twin.cox(np.column_stack([y[g], x])[has], *data)
        chi2, se = 2 * (full - twin.cox(x[has], *data)[2]), covariance[0, 0] ** 0.5
        assert_close(
            [ours.estimate[g], fit.log_likelihood[g], ours.lr_chi2[g]], [beta[0], full, chi2]
        )
        expected = [se, 2 * stats.norm.sf(abs(beta[0]) / se), stats.chi2.sf(chi2, 1)]
        assert_close(
            [ours.se[g], ours.p_value[g], ours.lr_p_value[g]], expected, 1e-6, relative=True
        )


def test_each_awkward_feature_gets_a_status_and_stops_nothing():
    rng = np.random.default_rng(0)
    outcome, age = follow_up(rng, 60, 9), rng.normal(60, 10, 60)
    time, event, noise = *outcome.values(), rng.normal(size=60)
    rows = [
        ("ok", noise),
        ("ok", np.where(time == time[event].min(), 1e7, noise)),
        ("constant", np.full(60, 0.1)),
        ("not_estimable", 3 - age / 7),
        ("separated", time),
        ("separated", ~event * 1.0),
        ("separated", age - time),
        ("no_events", np.where(event, np.nan, noise)),
        ("no_events", np.full(60, np.nan)),
    ]
    expected, y = zip(*rows, strict=True)
    with pytest.warns(bs.BorrowstatWarning, match="7 of 9") as caught:
        fit = bs.cox_fit(y, **outcome, adjust=age, test="lr", values="as-is")
    assert (len(caught), tuple(fit.status)) == (1, expected)
    table = pickle.loads(pickle.dumps(fit)).top_table(n=None, sort=False)
    assert table.estimate[4:7].tolist() == [-np.inf, -np.inf, np.inf]
    assert table.p_value.notna().tolist() == [status in ("ok", "separated") for status in expected]
    assert_close(fit.log_likelihood[[4, 6]], [0, 0], 1e-6)
    assert table.z[0] == bs.cox_fit(noise, **outcome, adjust=age).statistics().z[0]


@pytest.mark.parametrize("safe", "abc")
def test_a_stage_without_events_leaves_the_features_their_limits(safe):
    rng = np.random.default_rng(1)
    sheet = pd.DataFrame(follow_up(rng, 90) | {"stage": list("abc") * 30})
    sheet["event"] &= (rest := sheet.stage != safe)
    y = pd.DataFrame(rng.normal(size=(200, 90))).mask(rng.random((200, 90)) < 0.01)
    options = {"time": "time", "event": "event", "adjust": "~ stage"}
    ours = bs.cox_fit(y, sheet, **options).statistics()
    limit = bs.cox_fit(y.loc[:, rest], sheet[rest], **options).statistics()
    assert_close([ours.z, ours.lr_chi2], [limit.z, limit.lr_chi2], 1e-6)


@allow_statuses
def test_small_studies_converge_and_separation_is_exactly_found():
    rng = np.random.default_rng(2)
    for count in [4, 6, 10] * 10:
        outcome, y = follow_up(rng, count, 0), rng.normal(size=(200, count)).round(rng.integers(3))
        outcome["event"][0] = True
        time, event = outcome.values()
        gaps = (y[:, event, None] - y[:, None, :])[:, time[event, None] <= time]
        is_monotone = (gaps >= 0).all(axis=1) != (gaps <= 0).all(axis=1)
        status = bs.cox_fit(y, **outcome).status
        assert ((status == "separated") == is_monotone).all()
        assert "not_converged" not in status


@allow_statuses
def test_separation_together_with_the_covariates_is_found():
    rng, names = np.random.default_rng(4), ["ok", "separated", "not_estimable"]
    for _ in range(80):
        outcome, y = follow_up(rng, 7), rng.normal(size=(10, 7)).round(2)
        outcome["event"][:3] = True
        x = np.column_stack([rng.normal(size=7), np.arange(7) % 2])
        for row, status in zip(y, bs.cox_fit(y, **outcome, adjust=x).status, strict=True):
            directions = twin.unbounded_directions(np.column_stack([row, x]), **outcome)
            assert status == names[directions] or (directions and status == "not_converged")


def test_null_p_values_are_uniform_and_units_do_not_matter():
    rng = np.random.default_rng(3)
    outcome, y, age = follow_up(rng, 200), rng.normal(size=(4000, 200)), rng.normal(size=200)
    table = bs.cox_fit(y, **outcome, adjust=age).top_table(n=None, confidence=0.9)
    for name in ("wald_p_value", "lr_p_value"):
        assert stats.kstest(table[name], "uniform").pvalue > 0.001
    assert ((table.hr_low > 1) | (table.hr_high < 1)).equals(table.p_value < 0.1)
    moved = bs.cox_fit(1e-3 + 1e-8 * y, **outcome, adjust=1.7e9 + 1e4 * age).statistics()
    assert_close(moved.z, table.z.sort_index())
    try:
        bs.set_threads(1)
        alone = bs.cox_fit(np.asfortranarray(y), **outcome, adjust=age)
        assert_frame_equal(alone.top_table(n=None, confidence=0.9), table, check_exact=True)
    finally:
        bs.set_threads(None)


@given(seeds, st.integers(12, 60))
def test_curves_and_log_rank_match_scipy(seed, count):
    outcome = follow_up(np.random.default_rng(seed), count)
    (time, event), group = outcome.values(), np.arange(count) % 2
    data = [stats.CensoredData.right_censored(time[group == k], ~event[group == k]) for k in (0, 1)]
    assert_close(bs.log_rank(group, **outcome).p_value, stats.logrank(*data).pvalue, relative=True)
    for k, curve in bs.kaplan_meier(group, **outcome).table.groupby("group"):
        assert_close(curve.survival[1:], stats.ecdf(data[k]).sf.probabilities)


def test_greenwood_and_medians():
    result = bs.kaplan_meier(list("aaaabb"), time=[1, 2, 4, 8, 3, 3], event=[1, 1, 1, 1, 0, 0])
    assert_close(result.medians, [3, np.nan])
    # Without censoring, Greenwood's variance is the binomial one.
    assert_close(result.table.se[:4] ** 2, np.array([0, 3, 4, 3]) / 64)


def test_a_group_that_is_never_at_risk_costs_no_df():
    time, event = [0.5, 1, 2, 3, 4], [0, 1, 1, 1, 1]
    test = bs.log_rank(list("abcbc"), time=time, event=event)
    assert test.df == 1
    assert_close(test.chi2, bs.log_rank(list("bcbc"), time=time[1:], event=event[1:]).chi2)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"event": [1, 2, 2]}, "holds: 1, 2"),
        ({"event": ["dead", "alive", "dead"]}, "'alive', 'dead'"),
        ({"event": [0, 0, 0]}, "No sample has an event"),
        ({"time": [1, -2, 3]}, r"negative or infinite time \(s2\)"),
        ({"time": [1, 2, None]}, r"no value for 'time' \(s3\)"),
    ],
)
def test_bad_outcomes_are_named(change, words):
    sheet = pd.DataFrame({"time": [1, 2, 3], "event": [1, 0, 1]} | change, ["s1", "s2", "s3"])
    with pytest.raises(ValueError, match=words):
        bs.cox_fit([[1, 3, 2]], sheet, time="time", event="event")


def test_a_sorted_sheet_with_ids_in_a_column_is_matched_to_the_groups():
    sheet = pd.DataFrame({"id": list("abcdef"), "time": [6, 2, 5, 1, 3, 4], "died": 1})
    groups = pd.Series([1, 2, 1, 2, 2, 1], sheet["id"])
    result = bs.log_rank(groups, sheet.sort_values("time"), time="time", event="died")
    assert result.chi2 == bs.log_rank(groups.to_numpy(), sheet, time="time", event="died").chi2
