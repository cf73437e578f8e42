"""The promise: null v-values are uniform, and the false discovery rate is held."""

import numpy as np
import pytest
from scipy import stats

import borrowstat as bs

NOMINAL = 0.1
RUNS = 12
MODES = pytest.mark.parametrize("mode", ["folds", "leave-one-out"])


def analyse(pair, mode, **options):
    folds = pair.chrom if mode == "folds" else mode
    return bs.cfdr(pair.p, given=pair.given, folds=folds, **options)


def studies(**scenario):
    for seed in range(RUNS):
        yield bs.simulate.gwas_pair(100_000, chromosomes=5, seed=seed, **scenario)


def false_share(pair, result):
    hits = result.hits(NOMINAL)
    return (hits & ~pair.associated).sum() / max(hits.sum(), 1)


@MODES
@pytest.mark.parametrize(
    "scenario",
    [{}, {"null_correlation": 0.4}, {"mhc": 0.01}, {"null_correlation": 0.4, "mhc": 0.01}],
    ids=str,
)
def test_the_fdr_is_held(mode, scenario):
    shares = [false_share(pair, analyse(pair, mode)) for pair in studies(**scenario)]
    assert stats.sem(shares) < NOMINAL / 10
    assert NOMINAL / 2 < np.mean(shares) <= NOMINAL + 2 * stats.sem(shares)


@pytest.mark.parametrize("scenario", [{"null_correlation": 0.4}, {"mhc": 0.01}], ids=str)
def test_without_the_corrections_it_is_not(scenario):
    shares = []
    for pair in studies(**scenario):
        null = bs.conditional.fit_null(pair.given[pair.p > 0.5])
        shares.append(false_share(pair, analyse(pair, "folds", null=null, null_correlation=0)))
    assert np.mean(shares) > NOMINAL + 3 * stats.sem(shares)


@MODES
@pytest.mark.parametrize("rho", [0, 0.4])
def test_null_v_values_are_uniform(mode, rho):
    pair = bs.simulate.gwas_pair(1_000_000, null_correlation=rho, seed=20)
    v = analyse(pair, mode).v_value[~pair.associated]
    for level in [1e-4, 1e-3, 0.01, 0.1]:
        expected = level * len(v)
        assert abs((v <= level).sum() - expected) < 4 * np.sqrt(expected) + 0.02 * expected
    assert np.mean(v <= 0.5) == pytest.approx(0.5, abs=0.02)


@MODES
def test_no_associations_give_no_hits(mode):
    pair = bs.simulate.gwas_pair(300_000, p_only=0, shared=0, seed=21)
    result = analyse(pair, mode)
    assert not result.hits(0.05).any()
    for level in [1e-3, 0.01, 0.1]:
        expected = level * result.n_tests
        assert (result.v_value <= level).sum() < 1.02 * expected + 4 * np.sqrt(expected)


def test_noise_in_the_estimated_correlation_adds_no_false_hits():
    """With no associations in 1,000 tests, maximum likelihood alone finds more than a known rho."""
    found = {None: 0, 0.25: 0}
    for seed in range(250):
        pair = bs.simulate.gwas_pair(
            1000,
            p_only=0,
            given_only=0,
            shared=0,
            null_correlation=0.25,
            chromosomes=2,
            seed=seed,
        )
        for rho in found:
            found[rho] += analyse(pair, "folds", null_correlation=rho).hits(NOMINAL).any()
    assert found[None] <= found[0.25]


@MODES
@pytest.mark.parametrize(("shared", "least_gain"), [(0.0, 0.98), (0.02, 1.15)])
def test_power_against_p_alone(mode, shared, least_gain):
    pair = bs.simulate.gwas_pair(500_000, p_only=0.02 - shared, shared=shared, seed=22)
    found = analyse(pair, mode).hits(NOMINAL)[pair.associated].sum()
    assert found >= least_gain * (bs.p_adjust(pair.p) <= NOMINAL)[pair.associated].sum()


def null_p_values(correlations, seed, scales=1):
    """Of 100,000 tests with no associations: p, and then each related trait."""
    mean = np.zeros(len(correlations))
    z = np.random.default_rng(seed).multivariate_normal(mean, correlations, 100_000)
    return 2 * stats.norm.sf(np.abs(z * scales)).T


def small_v_values(p, **covariates):
    """10 are expected."""
    return (bs.cfdr(p, **covariates, folds=np.arange(len(p)) % 5).v_value < 1e-4).sum()


@pytest.mark.parametrize(
    ("pa", "pb", "ab"), [(0.75, 0.1, 0.7), (0.41, -0.41, 0.62), (0.3, 0.3, -0.3)]
)
def test_a_p_that_follows_a_difference_of_traits_stays_null(pa, pb, ab):
    found = 0
    for seed in range(8):
        p, a, b = null_p_values([[1, pa, pb], [pa, 1, ab], [pb, ab, 1]], seed)
        found += small_v_values(p, given={"a": a, "b": b})
    assert found < 80 + 3 * np.sqrt(80)


@pytest.mark.parametrize("deflation", [1.2, 2])
@pytest.mark.parametrize("n_traits", [1, 2])
def test_a_deflated_covariate_with_shared_samples_leaves_v_null(deflation, n_traits):
    found = 0
    for seed in range(8):
        correlations = [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]
        p, a, b = null_p_values(correlations, seed, [1, 1 / deflation, 1])
        found += small_v_values(p, given=a if n_traits == 1 else {"a": a, "b": b})
    assert 40 < found < 80 + 3 * np.sqrt(80)


def test_a_difference_of_traits_costs_no_hits():
    correlations = [[1, 0.41, -0.41], [0.41, 1, 0.62], [-0.41, 0.62, 1]]
    scales = np.where(np.arange(100_000) < 1000, 3, 1)[:, None]
    p, a, b = null_p_values(correlations, 1, scales)
    result = bs.cfdr(p, given={"a": a, "b": b}, folds=np.arange(len(p)) % 5)
    assert len(result.p_alone_folds) == 5
    assert np.allclose(result.v_value, p, rtol=1e-9, atol=0)


def linked_loci():
    """Clumps of 50: five shared, and last one of the other trait alone, with p = 0.3."""
    rng = np.random.default_rng(0)
    z, chrom = rng.standard_normal((2, 44_000)), np.repeat(np.arange(1, 23), 2000)
    for start in range(0, 10_000, 2000):
        z[:, start : start + 50] = rng.normal([[6], [9]], 0.2, (2, 50))
    z[:, -50:] = rng.normal([[1.04], [9]], 0.05, (2, 50))
    return *(2 * stats.norm.sf(np.abs(z))), chrom


@pytest.mark.parametrize("route", ["one", "signed", "several", "conjunction", "logs"])
def test_a_locus_of_the_other_trait_alone_is_no_hit(route):
    p, q, chrom = linked_loci()
    options = {"folds": chrom, "null_correlation": 0}
    signs = np.where(q < 1e-10, 1, (-1) ** np.arange(len(p)))
    result = {
        "one": lambda: bs.cfdr(p, given=q, **options),
        "signed": lambda: bs.cfdr(p, given=q, signs=signs, **options),
        "several": lambda: bs.cfdr(p, given={"a": q, "b": q[::-1]}, **options),
        "conjunction": lambda: bs.conditional.conjunction(p, given=q, **options),
        "logs": lambda: bs.cfdr(-np.log10(p), given=-np.log10(q), neg_log10=True, **options),
    }[route]()
    assert result.hits(0.05)[:50].all() and not result.hits(0.1)[-50:].any()
    factor = 2 if route == "conjunction" else 1
    plain = np.minimum(factor * bs.p_adjust(result.v_value), 1)
    np.testing.assert_allclose(result.adj_v_value, plain, rtol=1e-12)


def test_the_published_method_calls_that_locus():
    p, q, chrom = linked_loci()
    null = bs.conditional.fit_null(q[p > 0.5])
    result = bs.cfdr(p, given=q, folds=chrom, null=null, null_correlation=0)
    assert result.hits(0.05)[-50:].all()


def test_an_annotation_made_from_p_is_refused():
    rng = np.random.default_rng(0)
    z, se, folds = rng.standard_normal(5000), rng.lognormal(0, 0.6, 5000), np.arange(5000) % 5
    p = 2 * stats.norm.sf(np.abs(z))
    assert not bs.cfdr(p, annotations=se, folds=folds).hits().any()
    for made in (z * se, p, p < 0.2):
        with pytest.raises(ValueError, match="effect size"):
            bs.cfdr(p, annotations=made, folds=folds)
