"""Numbers that label groups are not fitted as a slope unasked, and measures always are."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import borrowstat as bs
from expected import assert_close, read

UNBALANCED = pd.DataFrame({"g": list("aaaaababbbbbaaaaab"), "batch": np.repeat([1, 2, 3], 6)})


def noise(rng, samples, features=2000):
    sd = np.sqrt(0.09 * 4 / rng.chisquare(4, (features, 1)))
    return rng.normal(8, 2, (features, 1)) + sd * rng.normal(size=(features, samples))


def with_effects(rng, codes, sd=1.0, share=1.0):
    groups = np.unique(codes, return_inverse=True)[1]
    y = noise(rng, len(codes))
    effects = rng.normal(0, sd, (len(y), groups.max() + 1)) * (rng.random((len(y), 1)) < share)
    return y + effects[:, groups]


def hits(result, term):
    return len(result.top_table(term, n=None, max_adj_p=0.05))


@pytest.mark.parametrize("sd", [0.25, 1])
@pytest.mark.parametrize("codes", [(1, 2, 3), (1, 2, 9), (20240105, 20240311, 20240902)])
def test_numbered_batches_give_no_false_hits(codes, sd):
    sheet = UNBALANCED.assign(batch=np.repeat(codes, 6))
    y = with_effects(np.random.default_rng(1), sheet.batch, sd)
    with pytest.raises(ValueError, match=r"Write C\(batch\) for groups, or I\(batch\)"):
        bs.lm_fit(y, "~ g + batch", sheet)
    assert hits(bs.lm_fit(y, "~ g + C(batch)", sheet).e_bayes(), "g") <= 1
    assert (
        hits(bs.lm_fit(y, "~ g + I(batch)", sheet).e_bayes(equal_variances=True), "g") > 50
        or sd < 1
    )


def test_batches_too_weak_to_be_noticed_do_no_harm():
    y = with_effects(np.random.default_rng(5), UNBALANCED.batch, 0.1)
    assert hits(bs.lm_fit(y, "~ g + batch", UNBALANCED).e_bayes(), "g") <= 1


def test_anova_does_not_miss_a_middle_group():
    sheet, y = {"group": np.repeat([1, 2, 3], 5)}, noise(np.random.default_rng(2), 15)
    y[:200, 5:10] += 1.2
    with pytest.raises(ValueError, match=r"C\(group\)"):
        bs.anova(y, "~ group", sheet)
    assert hits(bs.anova(y, "~ C(group)", sheet), None) > 100


@pytest.mark.parametrize("pairs", [4, 12, 300])
@pytest.mark.parametrize("are_consecutive", [True, False])
def test_numbered_patients_are_noticed_whatever_their_name(pairs, are_consecutive):
    rng = np.random.default_rng(pairs)
    ids = np.arange(pairs) + 101 if are_consecutive else rng.choice(9999, pairs, replace=False)
    sheet = {"my x": np.tile(ids, 2), "time": np.repeat(["pre", "post"], pairs)}
    with pytest.raises(ValueError, match=r"C\(`my x`\)"):
        bs.lm_fit(with_effects(rng, sheet["my x"], 0.6), "~ `my x` + time", sheet)


def test_every_method_with_a_design_asks():
    rng, sheet = np.random.default_rng(3), UNBALANCED.assign(donor=np.arange(18) % 9)
    y = with_effects(rng, sheet.batch)
    gaps, weights = np.where(rng.random(y.shape) < 0.1, np.nan, y), rng.uniform(0.5, 2, y.shape)
    for call in (
        lambda: bs.lm_fit(gaps, "~ g * batch", sheet, weights=weights),
        lambda: bs.lm_fit(da.from_array(y, (333, 7)), "~ g + batch", sheet, weights=weights),
        lambda: bs.lm_fit(y, "~ g + batch", sheet, block="donor"),
        lambda: bs.lm_fit(bs.voom(rng.poisson(2**y), "~ g + batch", sheet), "~ g + batch", sheet),
        lambda: bs.cox_fit(y, sheet, time=np.arange(18), event=[1] * 18, adjust="~ batch"),
        lambda: bs.remove_batch_effects(y, "g", sheet, keep="~ batch"),
        lambda: bs.cluster(noise(rng, 18)).cut(2).test_new_cohort(y, sheet, adjust="~ batch"),
    ):
        with pytest.raises(ValueError, match=r"C\(batch\)"):
            call()


MEASURES = {
    "dose": (lambda rng: np.repeat([0, 1, 10, 100], 4), lambda x: x / 30),
    "genotype": (lambda rng: rng.binomial(2, 0.3, 80), lambda x: x),
    "age": (lambda rng: rng.integers(20, 80, 60), lambda x: x / 20),
    "age on a curve": (lambda rng: rng.integers(1, 90, 600), np.log),
    "age at a peak": (lambda rng: rng.integers(18, 36, 200), lambda x: ((x - 27) / 6) ** 2),
}


@pytest.mark.parametrize("name", MEASURES)
def test_measures_fit_as_slopes_even_among_correlated_features(name):
    values, curve = MEASURES[name]
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = values(rng)
        y = noise(rng, len(x), 1000) + rng.normal(0, 0.5, (1000, 1)) * curve(x)
        y += rng.normal(0, 0.1, (1000, 3)) @ rng.normal(size=(3, len(x)))
        assert_close(bs.lm_fit(y, "~ x", {"x": x}).estimate(), np.polyfit(x, y.T, 1)[0])


def test_a_donors_age_is_not_taken_for_a_code():
    rng = np.random.default_rng(4)
    sheet = {"donor": np.repeat(np.arange(30), 3), "age": np.repeat(rng.integers(30, 50, 30), 3)}
    y = noise(rng, 90) + rng.lognormal(-1, 1, (2000, 1)) * rng.normal(size=(2000, 30)).repeat(3, 1)
    assert bs.lm_fit(y, "~ age", sheet, block="donor").terms == ["age"]


def test_real_ages_fit_and_real_numbered_groups_do_not(shared):
    y, sheet = (read(shared / "data/methylation" / x) for x in ("mvalues.tsv.gz", "samples.tsv"))
    assert bs.lm_fit(y, "~ Age", sheet).terms == ["Age"]
    counts, sheet = (read(shared / "data/rnaseq" / x) for x in ("counts.tsv.gz", "samples.tsv"))
    y = bs.voom(counts[bs.is_expressed(counts, "~ group", sheet)], "~ group", sheet)
    sheet["stage"] = pd.factorize(sheet["developmental_stage"])[0]
    with pytest.raises(ValueError, match=r"C\(stage\)"):
        bs.lm_fit(y, "~ immunophenotype + stage", sheet)


def test_heavy_tails_do_not_make_a_rare_genotype_a_group():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y = rng.normal(8, 2, (1000, 1)) + 0.3 * rng.standard_t(3, (1000, 40))
        assert bs.lm_fit(y, "~ x", {"x": np.repeat([0, 1, 2], [30, 9, 1])}).terms == ["x"]


@pytest.mark.parametrize(
    ("sizes", "groups", "words"),
    [
        ([12, 11, 1], "a" * 10 + "bba" + "b" * 10 + "a", "far from linear"),
        ([8, 8, 8], "a" * 8 + "b" * 8 + "a" * 8, "confounded"),
    ],
)
def test_a_lone_or_confounded_batch_is_no_slope(sizes, groups, words):
    sheet = {"g": list(groups), "batch": np.repeat([1, 2, 3], sizes)}
    y = with_effects(np.random.default_rng(7), sheet["batch"])
    for formula in ("~ g + batch", "~ g + Q('batch')"):
        with pytest.raises(ValueError, match=words):
            bs.lm_fit(y, formula, sheet)


def test_a_middle_group_is_noticed_in_under_a_hundredth_of_the_features():
    rng = np.random.default_rng(8)
    y = rng.normal(8, 0.5, (20_000, 12))
    y[rng.choice(20_000, 100, replace=False), 4:8] += 3
    with pytest.raises(ValueError, match=r"C\(group\)"):
        bs.anova(y, "~ group", {"group": np.repeat([1, 2, 3], 4)})


@pytest.mark.parametrize("samples", [24, 90])
def test_ages_that_line_up_with_a_hidden_factor_by_chance_still_fit(samples):
    rng = np.random.default_rng(samples)
    y = noise(rng, samples, 300) + rng.normal(size=(300, 1)) * rng.normal(size=samples)
    for _ in range(60):
        assert bs.lm_fit(y, "~ age", {"age": rng.integers(40, 65, samples)}).terms == ["age"]


def test_real_ages_fit_and_real_numbered_subjects_do_not(shared):
    def study(name):
        return (read(shared / "data/studies" / name / x) for x in ("values.tsv.gz", "samples.tsv"))

    y, sheet = study("somascan")
    assert bs.lm_fit(np.log2(y), "~ Sex + Age", sheet).terms == ["Sex", "Age"]
    y, sheet = study("vac18")
    with pytest.raises(ValueError, match=r"C\(subject\)"):
        bs.lm_fit(y, "~ stim + subject", sheet)
