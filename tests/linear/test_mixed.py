"""Random intercepts: against the twin, against lmerTest, and against the promise."""

import pickle
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats

import borrowstat as bs
from expected import assert_close, read
from reference import mixed as twin
from studies import allow_statuses, seeds

FORMULA = "~ group + time + (1|subject)"


def repeated(seed, subjects=8, visits=3, features=300, shares=(0.05, 0.3, 0.8), changed=0.0):
    """`visits` is one number, or each subject's. The first features differ by group."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), visits)
    visit = np.arange(len(subject)) - np.searchsorted(subject, subject)
    sheet = pd.DataFrame(
        {
            "subject": subject,
            "group": np.where(subject % 2, "b", "a"),
            "time": np.where(visit % 2, "late", "early"),
            "site": subject // 2 % 4,
            "plate": rng.permutation(len(subject)) % 4,
        }
    )
    share = rng.choice(shares, (features, 1))
    y = np.sqrt(share) * rng.normal(size=(features, subjects))[:, subject]
    y += np.sqrt(1 - share) * rng.normal(size=y.shape)
    y *= np.sqrt(6 / rng.chisquare(6, (features, 1)))
    y[: int(changed * features)] += 5 / np.sqrt(subjects / 4) * (subject % 2)
    return y + 20, sheet


@st.composite
def unbalanced(draw):
    rng = np.random.default_rng(seed := draw(seeds))
    y, sheet = repeated(seed, 12, rng.integers(2, 6, 12), 30)
    names = draw(
        st.sampled_from(["subject", "subject plate", "subject site", "subject plate site"])
    )
    for name in names.split()[1:]:
        y += rng.normal(0, 0.5, (30, 4))[:, sheet[name]]
    y[rng.random(y.shape) < draw(st.sampled_from([0, 0.1]))] = np.nan
    weights = rng.lognormal(0, 0.7, y.shape) if draw(st.booleans()) else None
    formula = "~ group + time" + "".join(f" + (1|{name})" for name in names.split())
    fit = bs.lm_fit(y, formula, sheet, weights=weights, values="log")
    design, factors = fit.design.to_numpy(), [sheet[name].to_numpy() for name in names.split()]
    own = [None] * 3 if weights is None else weights
    thetas = fit.variances()[["residual", *(f"(1|{name})" for name in names.split())]].to_numpy()
    twins = [twin.Feature(y[g], design, factors, own[g]) for g in range(3)]
    return SimpleNamespace(fit=fit, thetas=thetas, twins=twins)


@allow_statuses
@settings(max_examples=30)
@given(unbalanced())
def test_ordinary_tests_match_the_twin_at_a_minimum_of_its_criterion(study):
    tests = study.fit.ordinary()
    joint = tests.statistics(["group", "time"])
    for g, feature in enumerate(study.twins):
        theta = study.thetas[g]
        score = feature.score(theta) * theta[0]
        assert np.abs(score[theta > 0]).max() < 1e-5 and (score[theta == 0] >= 0).all()
        for k in (1, 2):
            ours = tests.statistics(k)
            found = [x[g] for x in (ours.estimate, ours.se, ours.df, ours.p_value)]
            assert_allclose(found, feature.t_test(theta, np.eye(3)[k]), 1e-5)
        assert_allclose([joint.f[g], joint.df2[g]], feature.f_test(theta, np.eye(3)[1:]), 1e-5)


@allow_statuses
@settings(max_examples=15)
@given(unbalanced())
def test_moderated_tests_match_the_twin(study):
    moderated = study.fit.e_bayes(equal_variances=True)
    priors = np.array(
        [(x.df_prior, x.s2_prior) for x in (moderated, *moderated.random_priors.values())]
    )
    # No feature borrows more df than the others have.
    priors[:, 0] = np.minimum(priors[:, 0], study.fit._chosen.errors.df[1:].sum(axis=0))
    ours, feature = [moderated.statistics(k) for k in (1, 2)], study.twins[0]
    for k, own in enumerate(ours, 1):
        estimate, se, df = feature.moderated(priors, np.eye(3)[k], study.thetas[0])
        assert_allclose([own.estimate[0] + 1, own.se[0], own.df[0]], [estimate + 1, se, df], 1e-4)


@pytest.mark.parametrize("options", [{}, {"trend": True}, {"robust": True}])
def test_a_balanced_design_gives_the_moderated_t_of_each_stratum(options):
    y, sheet = repeated(1, 8, 4)
    moderated = bs.lm_fit(y, FORMULA, sheet).e_bayes(equal_variances=True, **options)
    means = bs.lm_fit(y.reshape(-1, 8, 4).mean(axis=2), "~ group", sheet[::4].reset_index())
    paired = bs.lm_fit(y, "~ C(subject) + time", sheet)
    for term, plain in (("group", means), ("time", paired)):
        ours, theirs = (
            moderated.statistics(term),
            plain.e_bayes(equal_variances=True, **options).statistics(term),
        )
        assert_allclose([ours.p_value, ours.df], [theirs.p_value, theirs.df], 1e-6)


@pytest.mark.parametrize("visits", [2, [1, 2, 3, 4, 5, 3]], ids=["pairs", "unbalanced"])
@pytest.mark.parametrize("shares", [(0.05, 0.3, 0.8), (0,)], ids=["varying", "none"])
def test_null_p_values_are_not_too_small_within_or_between_subjects(visits, shares):
    y, sheet = repeated(2, 6, visits, 20_000, shares)
    moderated = bs.lm_fit(y, FORMULA, sheet).e_bayes()
    for term in ("group", "time", ["group", "time"]):
        assert 0.003 < np.mean(moderated.statistics(term).p_value < 0.01) < 0.0125


def test_the_fdr_holds_where_the_consensus_fails_and_moderation_gives_the_power():
    y, sheet = repeated(3, 6, 4, 10_000, changed=0.1)
    fit, shared = (bs.lm_fit(y, FORMULA, sheet, correlation=x) for x in (None, "consensus"))
    ours, own, limmas = (
        x.top_table("group", n=None, max_adj_p=0.05).index
        for x in (fit.e_bayes(), fit.ordinary(), shared.e_bayes(equal_variances=True))
    )
    assert np.mean(ours >= 1000) < 0.06 and np.mean(limmas >= 1000) > 0.15
    assert np.sum(ours < 1000) > np.sum(own < 1000) + 100
    assert fit.correlation == shared.correlation


CASES = {
    "one": ["subject"],
    "one_weighted": ["subject"],
    "crossed": ["subject", "plate"],
    "nested": ["site", "subject"],
    "methylation": ["block"],
}


@pytest.mark.parametrize("case", CASES)
def test_lmertest_agrees(shared, case):
    folder, terms = shared / "expected/sets-weights-factors", {"group": 1, "time": 2}
    expected = read(folder / f"cases/mixed_{case}.tsv.gz")
    y, sheet = (read(folder / f"inputs/repeated_{x}") for x in ("values.tsv.gz", "samples.tsv"))
    weights = read(folder / "inputs/repeated_weights.tsv.gz") if "weighted" in case else None
    if case == "methylation":
        y, terms = read(shared / "data/methylation/mvalues.tsv.gz")[:60], {"age": 1}
        sheet = read(shared / "expected/limma/inputs/methylation_blocks.tsv")
        sheet["age"] = read(shared / "data/methylation/samples.tsv")["Age"]
    random = [f"(1|{name})" for name in CASES[case]]
    formula = "~ " + " + ".join([*(f"I({term})" for term in terms), *random])
    fit = bs.lm_fit(y, formula, sheet, weights=weights)
    assert_close(fit.s2, expected["var.residual"], 1e-5, relative=True)
    factors = [sheet.loc[y.columns, name].to_numpy() for name in CASES[case]]
    for g, theta in enumerate(fit.variances()[["residual", *random]].to_numpy()):
        own = None if weights is None else weights.to_numpy()[g]
        feature = twin.Feature(y.to_numpy()[g], fit.design.to_numpy(), factors, own)
        assert abs(feature.criterion(theta) - expected["reml"].iloc[g]) < 1e-8
    for term, k in terms.items():
        ours = fit.ordinary().statistics(k)
        assert_allclose(ours.estimate, expected[f"{term}.coef"], 0, 1e-6)
        for name, values in (("se", ours.se), ("df", ours.df), ("p", ours.p_value)):
            assert_close(values, expected[f"{term}.{name}"], 1e-5, relative=True, name=name)
    if len(terms) > 1:
        joint = fit.ordinary().statistics([1, 2])
        assert_close(
            [joint.f, joint.df2, joint.p_value],
            expected[["F", "F_df2", "F_p"]].T,
            1e-5,
            relative=True,
        )


Y, SHEET = repeated(4, 8, [2, 3, 4, 3, 1, 4, 2, 3])


def table(y=Y, formula=FORMULA, sheet=SHEET, **options):
    fit = bs.lm_fit(y, formula, sheet, **options).compare("group", "b", "a")
    return fit.e_bayes().top_table(n=None, sort=False)


def test_spellings_of_one_model_agree():
    for same in (
        table(formula="~ group + time", block="subject"),
        table(formula="~ group + time", block=SHEET["subject"].to_numpy()),
        table(formula="~(1 | `subject`)+0+group+time"),
        table(formula="~ group + (1|group:subject) + time", block="subject"),
        table(Y[:, ::-1], sheet=SHEET[::-1].reset_index(drop=True)),
        table(weights=np.full(Y.shape, 1e40)),
    ):
        assert_frame_equal(same.drop(columns="b"), table().drop(columns="b"), rtol=1e-6)
    within_site = SHEET.assign(subject=SHEET["subject"] % 2)
    nested = table(formula="~ group + time + (1|site/subject)", sheet=within_site)
    assert_frame_equal(nested, table(formula=f"{FORMULA} + (1|site)"), rtol=1e-6)


def test_an_offset_and_a_scale_cost_no_digits():
    for y in (Y + 1e6, Y * 1e80):
        assert_allclose(table(y, values="as-is")["p_value"], table()["p_value"], 1e-6)


def test_threads_dask_and_pickles_change_no_bit():
    formula, weights = f"{FORMULA} + (1|plate)", np.random.default_rng(0).uniform(1, 2, Y.shape)
    expected, threads = table(formula=formula, weights=weights), bs.get_threads()
    lazy = table(da.from_array(Y, (70, 5)), formula, weights=weights)
    assert_frame_equal(lazy, expected, check_exact=True)
    bs.set_threads(1)
    try:
        fit = pickle.loads(pickle.dumps(bs.lm_fit(Y, formula, SHEET, weights=weights)))
        assert_array_equal(
            fit.e_bayes().statistics("group").p_value.round(12), expected["p_value"].round(12)
        )
    finally:
        bs.set_threads(threads)


def test_a_later_change_of_the_values_does_not_reach_the_tests(tmp_path):
    y, mapped = Y.copy(), np.lib.format.open_memmap(tmp_path / "y.npy", "w+", float, Y.shape)
    mapped[:] = Y
    fits = [bs.lm_fit(x, FORMULA, SHEET) for x in (y, mapped)]
    y[:, 0] = mapped[:, 0] = 0
    assert_allclose(fits[0].e_bayes().statistics("group").t, table()["t"])
    with pytest.raises(ValueError, match="has changed"):
        fits[1].e_bayes()


def test_features_that_cannot_be_fitted_get_a_status_and_spoil_no_other():
    y, subject = Y.copy(), SHEET["subject"].to_numpy()
    y[0], y[1], y[2], y[3] = np.nan, 5, subject, 1e200 * Y[3]
    y[4, subject % 2 == 1] = y[5, subject > 1] = np.nan
    with pytest.warns(bs.BorrowstatWarning, match="6 of 300"):
        fit = bs.lm_fit(y, FORMULA, SHEET, values="as-is").compare("group", "b", "a")
    names = "no_data zero_variance zero_variance overflow one_group_only no_residual_df ok"
    assert list(fit.status[:7]) == names.split()
    p = fit.ordinary().statistics().p_value
    # One subject in each group is no evidence about groups, however many samples it gave.
    assert np.isnan(p[:6]).all()
    assert_array_equal(
        p[6:],
        bs.lm_fit(Y[6:], FORMULA, SHEET).compare("group", "b", "a").ordinary().statistics().p_value,
    )
    moderated = fit.e_bayes().statistics()
    assert np.isnan(moderated.p_value[:7]).tolist() == [1, 0, 0, 1, 1, 0, 0]
    assert moderated.df[5] < moderated.df[6] - 3


def test_groups_without_replicate_subjects_are_not_tested():
    sheet = SHEET[["group", "time"]].assign(cage=SHEET["group"])
    fit = bs.lm_fit(Y, "~ group + time + (1|cage)", sheet)
    plain = bs.lm_fit(Y, "~ group + time", sheet)
    for ours, theirs in (
        (fit.ordinary(), plain.ordinary()),
        (fit.e_bayes(equal_variances=True), plain.e_bayes(equal_variances=True)),
    ):
        with pytest.raises(ValueError, match=r"no df for \(1\|cage\)"):
            ours.top_table("group")
        assert_allclose(ours.statistics("time").p_value, theirs.statistics("time").p_value, 1e-8)


def test_one_repeat_that_a_fixed_term_takes_leaves_the_other_tests_as_they_were():
    y, sheet = repeated(8, 12, [2] + [1] * 11, 2000)
    ours = (
        bs.lm_fit(y, f"{FORMULA} + (1|plate)", sheet)
        .e_bayes(equal_variances=True)
        .statistics("group")
    )
    rest = bs.lm_fit(np.delete(y, 1, 1), "~ group + (1|plate)", sheet.drop(1).reset_index())
    assert_allclose(ours.p_value, rest.e_bayes(equal_variances=True).statistics().p_value, 1e-2)


def test_subjects_numbered_within_groups_or_with_their_own_response_are_tested_fairly():
    y, sheet = repeated(9, 12, 3, 2000)
    fit = bs.lm_fit(y, FORMULA, sheet.assign(subject=sheet["subject"] // 2))
    own, pooled = (fit.e_bayes(equal_variances=x).statistics("group") for x in (False, True))
    assert (own.p_value < 0.01).mean() < 0.016 and (pooled.p_value < 0.01).mean() > 0.04


def test_a_factor_that_groups_nothing_is_warned_of():
    with pytest.warns(bs.BorrowstatWarning, match="groups nothing"):
        bs.lm_fit(Y, "~ group", SHEET[["group"]].assign(sample=range(len(SHEET))), block="sample")


def test_thresholds_calls_and_nested_models_use_each_tests_own_df():
    y, sheet = repeated(5, changed=0.2)
    fit = bs.lm_fit(y, FORMULA, sheet)
    moderated = fit.e_bayes()
    own = moderated.statistics("group")
    tails = [stats.t.sf((abs(own.estimate) - edge) / own.se, own.df) for edge in (1, -1)]
    assert_allclose(moderated.treat(1).statistics("group").p_value, np.minimum(sum(tails), 1), 1e-9)
    assert_array_equal(moderated.calls().iloc[:, 0] != 0, bs.p_adjust(own.p_value) <= 0.05)
    for strategy in ("hierarchical", "nested_f"):
        is_called = moderated.calls(strategy=strategy).iloc[:, 0].to_numpy() != 0
        assert is_called[:60].mean() > 0.5 and is_called[60:].mean() < 0.03
    for smaller in ("~ time", "~ time + (1|subject)"):
        assert_allclose(fit.against(smaller).e_bayes().statistics().p_value, own.p_value, 1e-6)
    with pytest.raises(ValueError, match="Only fixed terms"):
        fit.against("~ time + (1|plate)")


def test_zeros_that_the_design_fits_give_no_variance_and_no_test():
    rng = np.random.default_rng(0)
    y, sheet = repeated(6, 12, 2)
    sheet["kind"] = np.array(list("xyz"))[sheet["subject"] % 3]
    counts = rng.poisson(2 ** (y / 3 + rng.normal(size=(300, 1))))
    counts[:20, sheet["kind"] != "z"] = 0
    logged = bs.voom(counts, formula := "~ kind + (1|subject)", sheet)
    fit = bs.lm_fit(logged, formula, sheet)
    assert set(fit.compare("kind", "y", "x").status[:20]) == {"all_zero"}
    assert (fit.compare("kind", "z", "x").e_bayes().statistics().p_value[:20] < 1e-3).all()
    used = (sheet["kind"] == "z").to_numpy()
    rest = bs.lm_fit(
        logged.values[:20, used],
        "~ (1|subject)",
        sheet[used].reset_index(),
        weights=logged.weights[:20, used],
        values="log",
    )
    assert_allclose(fit.variances()[:20], rest.variances(), 1e-5, 1e-9)


def test_thousands_of_subjects_and_nested_levels_can_be_fitted():
    y, sheet = repeated(7, 6000, 2, 4, shares=(0.5,))
    weights = np.random.default_rng(0).uniform(0.9, 1.1, y.shape)
    assert bs.lm_fit(y, FORMULA, sheet, weights=weights).correlation == pytest.approx(0.5, abs=0.02)
    sheet["family"] = sheet["subject"] // 3
    shares = bs.lm_fit(y, f"{FORMULA} + (1|family)", sheet).variance_shares().mean()
    assert_allclose(shares[["(1|subject)", "(1|family)", "residual"]], [0.5, 0, 0.5], atol=0.03)


def test_many_factors_reach_a_minimum_and_too_many_are_refused():
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame({f"f{k}": rng.integers(0, 12 - k, 90) for k in range(9)})
    y = 20 + rng.normal(size=(1, 90)) + sum(rng.normal(size=12)[x] for _, x in sheet.items())
    terms = [f"(1|{name})" for name in sheet]
    for count in (4, 7):
        theta = bs.lm_fit(y, "~" + "+".join(terms[:count]), sheet).variances()
        theta = theta[["residual", *terms[:count]]].to_numpy()[0]
        score = twin.Feature(y[0], np.ones((90, 1)), sheet.to_numpy().T[:count]).score(theta)
        assert np.abs(score * theta).max() < 1e-5 and score.min() > -1e-5
    with pytest.raises(ValueError, match="up to 8 random"):
        bs.lm_fit(y, "~" + "+".join(terms), sheet)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: table(formula="~ group + (time|subject)"), "random slope"),
        (lambda: table(formula="~ group + (0 + time||subject)"), "random slope"),
        (lambda: table(formula="~ group + (1|subject + plate)"), "a term of its own"),
        (lambda: table(formula="~ group + time:(1|subject)"), "in parentheses"),
        (lambda: table(formula="~ group + (1|subjet)"), "one column named 'subjet'"),
        (lambda: table(sheet=SHEET.assign(subject=SHEET["subject"].shift())), "no value for"),
        (lambda: table(block="plate", correlation=0.2), "one random factor, not 2"),
        (lambda: table(correlation="consenus"), "consensus"),
        (lambda: bs.anova(Y, FORMULA, SHEET), "only a linear fit"),
        (lambda: bs.lm_fit(Y, "~ group", SHEET[["group"]]).variance_shares(), "anova"),
    ],
)
def test_refusals_name_the_way_out(call, words):
    with pytest.raises(ValueError, match=words):
        call()
