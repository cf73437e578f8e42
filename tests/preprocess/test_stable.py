"""Normalising with missing values invents no differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import zscore

import borrowstat as bs
from borrowstat import _core
from expected import assert_close
from label_free import label_free
from reference import stable as twin
from studies import allow_statuses, seeds

pytestmark = allow_statuses
both = pytest.mark.parametrize("normalize", [bs.median_center, bs.quantile_normalize])


def with_gaps(seed, samples):
    rng = np.random.default_rng(seed)
    y = rng.normal(9, 2, (30, 1)) + rng.normal(size=samples) + rng.normal(0, 0.3, (30, samples))
    return np.where(rng.random(y.shape) < 0.25, np.nan, y), rng


@settings(max_examples=20)
@given(seeds, st.integers(2, 7))
def test_shifts_match_their_twin(seed, samples):
    y, _ = with_gaps(seed, samples)
    shifts = twin.shifts(y, np.nanmedian(y, axis=0))
    np.testing.assert_allclose(bs.median_center(y, using="stable"), y - shifts, 0, 1e-6)
    np.testing.assert_allclose(bs.normalize(y), y - shifts + shifts.mean(), 0, 1e-6)


@settings(max_examples=20)
@given(seeds, st.integers(4, 7))
def test_stable_library_sizes_match_their_twin(seed, samples):
    counts = np.nan_to_num(2 ** with_gaps(seed, samples)[0]).round()
    shifts = twin.shifts(np.log2(counts + 0.5), np.log2((counts + 0.5).sum(axis=0)))
    sizes = np.log2(bs.voom(counts, np.ones((samples, 1))).library_sizes)
    np.testing.assert_allclose(sizes - sizes.mean(), shifts - shifts.mean(), 0, 1e-6)


def test_genes_with_hardly_a_read_do_not_draw_the_sizes_together():
    rng, depths = np.random.default_rng(0), np.tile([1, 4], 4)
    means = np.r_[rng.lognormal(4, 1, 1000), np.full(3000, 0.05)]
    sizes = bs.voom(rng.poisson(np.outer(means, depths)), np.ones((8, 1))).library_sizes
    np.testing.assert_allclose(sizes / sizes[0], depths, 0.03)


@pytest.mark.parametrize("design", ["~ g * x", "~ 0 + g + g:x", "~ g + x + I(x**2)", None])
def test_the_origin_of_a_covariate_changes_no_shift(design):
    rng, g = np.random.default_rng(0), np.tile([0, 1], 20)
    y, x = rng.normal(8, 0.4, (1000, 40)), rng.normal(0, 8, 40)
    y[:200, g == 1] += 0.5

    def normalized(x):
        numbers = np.column_stack([np.ones(40), g, x, g * x])
        return bs.normalize(y, design or numbers, {"g": np.where(g, "b", "a"), "x": x})

    np.testing.assert_allclose(normalized(x + 2000), normalized(x), 0, 1e-6)


@settings(max_examples=20)
@given(seeds, st.sampled_from(["~ g + x", "~ 0 + g + x"]))
def test_the_design_centres_each_difference_as_its_twin_does(seed, design):
    y, rng = with_gaps(seed, 12)
    sheet = {"g": list("abc") * 4, "x": rng.normal(size=12)}
    ours = bs.normalize(y, design, sheet)
    blind = bs.normalize(np.where(np.isnan(ours), np.nan, y))
    moderated = bs.lm_fit(blind, "~ g + x", sheet, values="as-is").e_bayes(equal_variances=True)
    tests = [moderated.statistics(k) for k in (1, 2, 3)]
    centres = [twin.biweight_centre(x.estimate[x.se > 0], x.se[x.se > 0]) for x in tests]
    shifts = moderated.fit.design.to_numpy()[:, 1:] @ centres
    assert_close(ours, blind - shifts + shifts.mean())


@pytest.mark.parametrize("form", ["logs", "z-scores", "counts"])
def test_many_small_rises_in_a_large_study_do_not_make_the_rest_fall(form):
    rng, sheet = np.random.default_rng(5), {"g": ["a"] * 80 + ["b"] * 80}
    y = rng.normal(8, 1, (4000, 1)) + rng.normal(0, 0.4, (4000, 160))
    y[:800, 80:] += rng.uniform(0.2, 0.5, (800, 1))
    y = {"logs": y, "z-scores": zscore(y, axis=1), "counts": rng.poisson(2**y)}[form]
    kind = "counts" if form == "counts" else "log"
    hits = bs.differential(y, "~ g", sheet, values=kind).table().query("adj_p_value < 0.05").index
    assert np.sum(hits < 800) > 700 and np.mean(hits >= 800) < 0.06


def test_one_sample_with_a_high_floor_shrinks_no_other_samples_changes():
    y, _, is_changed = label_free(7, n=6, changed=0.1)
    y["s0"] = y["s0"].where(y["s0"] > y["s0"].quantile(0.8))
    logs = bs.normalize(y.fillna(y.min()))[is_changed & y.iloc[:, 1:].notna().all(axis=1)]
    changes = logs.iloc[:, 6:].mean(axis=1) - logs.iloc[:, 1:6].mean(axis=1)
    assert changes.median() == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("normalize", [bs.median_center, bs.quantile_normalize, bs.normalize])
def test_one_blank_cell_changes_next_to_nothing(normalize):
    y = bs.simulate.two_groups(1000, changed=0).values.to_numpy(copy=True)
    y[:300, :6] += 2
    whole = normalize(y)
    y[500, 3] = np.nan
    assert np.nanmedian(np.abs(normalize(y) - whole)) < 0.005


def test_controls_alone_set_the_shifts():
    y = bs.simulate.two_groups(200, changed=0).values
    risen = y + np.outer(np.arange(200) >= 20, np.arange(12) < 6)
    by_id = bs.normalize(risen, controls=[*y.index[:20], "another"])
    assert_close(by_id - risen, np.resize((bs.normalize(y[:20]) - y[:20]).to_numpy(), y.shape))
    mask = y.index.to_series().isin(y.index[:20])
    assert_close(bs.normalize(risen, controls=mask[::-1]), by_id)
    with pytest.raises(bs.InputError, match="None of the controls"):
        bs.normalize(y, controls=["ACTB"])
    with pytest.raises(bs.InputError, match="measured in sample2"):
        bs.normalize(y.assign(sample2=y["sample2"][1:]), controls="gene1")


def test_a_floor_and_a_constant_feature_stay_constant():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(2, 2, (500, 1)) * [1, 1, 1, 4, 4, 4])
    counts[:5] = 0
    for logs in (np.log2(counts + 1), np.log2((counts + 0.5) / counts.sum(axis=0))):
        assert np.ptp(bs.normalize(logs)[:5]) < 1e-12
    ct = rng.normal(25, 3, (100, 1)) + rng.normal(0, 1, 6) + rng.normal(0, 0.2, (100, 6))
    ct[0] = 40
    assert (bs.normalize(ct)[0] == 40).all()


@given(seeds, st.integers(1, 5), st.integers(1, 40))
def test_matched_quantiles_match_their_twin(seed, samples, slices):
    y, rng = with_gaps(seed, samples)
    y, levels, weights = y.round(), rng.normal(9, 1, 30), rng.random(30)
    ours = _core.matched_quantiles(y, levels, weights, slices).reshape(samples, 2, slices)
    for column, pair in zip(y.T, ours, strict=True):
        has = ~np.isnan(column)
        assert_close(
            pair, [twin.slice_means(x[has], weights[has], slices) for x in (column, levels)]
        )


@both
@pytest.mark.parametrize(
    "scenario",
    [
        {"n": 3},
        {"n": 40},
        {"n": 6, "changed": 0.4, "effect": 3},
        {"n": 5, "changed": 0.15, "absent": 0.3},
        {"n": 12, "changed": 0.1, "dropout": 0.5},
    ],
    ids=str,
)
def test_hits_are_those_of_the_true_loadings(normalize, scenario):
    """The yardstick knows the true loadings: gaps bias a faint feature's own mean even then."""
    false, found = np.zeros((2, 3))
    for seed in range(110, 114):
        y, sheet, truth = label_free(seed, **scenario)
        for k, z in enumerate([normalize(y), y - sheet["loading"], normalize(y, using="observed")]):
            table = bs.lm_fit(z, "~ group", sheet).e_bayes().top_table(n=None, sort=False)
            hits = table["adj_p_value"].to_numpy() <= 0.05
            false[k] += sum(hits & ~truth)
            found[k] += sum(hits & truth)
    assert false[0] <= 2 + 1.2 * false[1] < false[2]
    assert found[0] >= 0.97 * found[1]


def test_quantiles_undo_a_stretched_sample():
    y, _, _ = label_free(203)
    bent = y.assign(s7=25 + 1.25 * (y["s7"] - 25))
    change = bs.quantile_normalize(bent) - bs.quantile_normalize(y)
    error = change.pop("s7") - change.mean(axis=1)
    assert error.std() < 0.15 * (bent - y)["s7"].std()


def test_raw_intensities_are_normalised_as_their_logs():
    y, _, _ = label_free(201)
    assert_close(np.log2(bs.quantile_normalize(2**y)), bs.quantile_normalize(y), 1e-6)


@both
def test_complete_data_and_empty_rows_keep_the_classical_rule(normalize):
    y = bs.simulate.two_groups(300).values.to_numpy(copy=True)
    for _ in range(2):
        np.testing.assert_array_equal(normalize(y), normalize(y, using="observed"))
        y[5] = y[:, 3] = np.nan


@both
def test_samples_with_nothing_in_common_keep_their_values(normalize):
    y = label_free(202, features=300)[0].to_numpy(copy=True)
    y[:150, :4] = y[150:, 4:] = y[:, 0] = np.nan
    np.testing.assert_array_equal(np.isfinite(normalize(y)), np.isfinite(y))
