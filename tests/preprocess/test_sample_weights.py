import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import borrowstat as bs
from borrowstat._data.matrix import Matrix
from borrowstat._design.model import Model
from borrowstat._design.variance_factors import estimate_weights
from expected import assert_close, read
from reference import sample_weights as twin
from studies import allow_statuses, seeds

pytestmark = allow_statuses
CASES = "expected/sets-weights-factors/cases"


@settings(max_examples=25)
@given(seeds, st.integers(2, 5), st.sampled_from([0, 0.2]), st.sampled_from([1, 10]))
def test_the_weights_solve_their_equations(seed, size, missing, prior):
    rng, design = np.random.default_rng(seed), np.eye(3)[np.repeat(range(3), size)]
    y = rng.normal(8, rng.lognormal(0, 0.7, 3 * size), (80, 3 * size))
    y[rng.random(y.shape) < missing] = np.nan
    weights = bs.sample_weights(y, design, prior_features=prior, values="as-is")
    assert np.ptp(twin.score(y, design, weights, prior)) < 1e-6
    assert abs(np.log(weights).sum()) < 1e-10


@pytest.mark.parametrize(
    ("case", "matrix", "design", "group", "rows"),
    [
        ("mouse", "mouse/expression", "mouse", "strain", None),
        ("proteome", "proteome/abundance", "proteome", "group", None),
        ("methylation_200", "methylation/mvalues", "methylation_age", "Sex", 200),
    ],
)
def test_limma_agrees(shared, case, matrix, design, group, rows):
    y = read(shared / f"data/{matrix}.tsv.gz").iloc[:rows]
    design = read(shared / f"expected/limma/inputs/design_{design}.tsv")
    groups = read(shared / "data" / matrix.split("/")[0] / "samples.tsv")[group]
    expected = read(shared / CASES / f"sample_weights_{case}.tsv.gz")
    options = {"reml": {}, "no_prior": {"prior_features": 0}, "by_group": {"by": groups}}
    for name, own in options.items():
        ours = bs.sample_weights(y, design, **own)[expected.index]
        assert_close(ours, expected[f"{name}_converged"], relative=True, name=name)


def test_limma_agrees_on_counts(shared):
    counts = read(shared / "data/rnaseq/counts.tsv.gz")
    counts = counts[bs.is_expressed(counts, min_cpm=0.5, min_samples=2, min_total=0)].iloc[:2000]
    design = read(shared / "expected/limma/inputs/design_rnaseq_additive.tsv")
    expected = read(shared / CASES / "voom_quality_samples.tsv.gz")
    options = {"library_sizes": expected.lib_size, "structural_zeros": False}
    first = bs.sample_weights(bs.voom(counts, design, **options), design, prior_features=0)
    assert_close(first, expected.first_pass, 1e-3, relative=True)
    again = bs.voom(counts, design, sample_weights=expected.first_pass, **options)
    second = bs.sample_weights(again, design, prior_features=0) * expected.first_pass
    assert_close(second, expected.second_pass, 1e-3, relative=True)


@pytest.mark.parametrize("are_counts", [False, True])
def test_a_noisy_sample_costs_less_and_the_fdr_is_held(are_counts):
    sheet, is_changed, false, true = {"g": list("aaaabbbb")}, np.arange(1500) < 150, [], []
    for seed in range(8200, 8212):
        rng = np.random.default_rng(seed)
        spread = 0.3 * np.sqrt(6 / rng.chisquare(6, (1500, 1))) * np.r_[3, np.ones(7)]
        y = rng.normal(rng.normal(7, 1, (1500, 1)), spread)
        y[is_changed, 4:] += rng.choice([-1, 1], (150, 1))
        if are_counts:
            counts = rng.poisson(2**y)
            logged = bs.voom(counts, "~ g", sheet, sample_weights=True)
            fits = [bs.lm_fit(x, "~ g", sheet) for x in (logged, bs.voom(counts, "~ g", sheet))]
        else:
            weights = bs.sample_weights(y, "~ g", sheet)
            fits = [bs.lm_fit(y, "~ g", sheet, weights=w) for w in (weights, None)]
        hits = [bs.p_adjust(fit.e_bayes().statistics().p_value) < 0.05 for fit in fits]
        false.append(hits[0][~is_changed].sum() / hits[0].sum())
        true.append([own[is_changed].mean() for own in hits])
    assert np.mean(false) < 0.05 + 2 * np.std(false) / np.sqrt(11)
    assert np.mean(true, axis=0) @ [1, -1.5] > 0


def test_one_residual_df_says_nothing_of_the_samples():
    y = np.random.default_rng(0).normal(8, 1, (200, 3))
    with pytest.raises(ValueError, match="two residual df"):
        bs.sample_weights(y, "~ g", {"g": list("aab")})


@pytest.mark.parametrize("groups", [None, np.repeat([0, 1], 5)])
def test_factors_are_estimated_on_top_of_the_weights_of_the_model(groups):
    rng, design = np.random.default_rng(0), np.eye(2).repeat(5, axis=0)
    y, given = rng.normal(8, np.repeat([1, 2], 5), (3000, 10)), rng.lognormal(0, 1, 10)
    weighted = Matrix(8 + (y - 8) / np.sqrt(given))
    found = estimate_weights(weighted, Model.of(design, given), groups)
    assert_close(found, np.repeat([2, 0.5], 5), 0.15, relative=True)
    # A sample without weight might as well be absent.
    given[0] = 0
    rest = Matrix(weighted.values[:, 1:]), Model.of(design[1:], given[1:])
    absent = estimate_weights(*rest, None if groups is None else groups[1:])
    assert_close(estimate_weights(weighted, Model.of(design, given), groups)[1:], absent)
