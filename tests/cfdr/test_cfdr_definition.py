"""The engine against the slow twin, which follows the definitions."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import borrowstat as bs
from borrowstat import _core
from borrowstat.conditional import Null, estimated_cfdr, fit_null, integrate, l_curves
from reference import cfdr as twin

nulls = st.builds(Null, st.floats(0, 1), st.floats(1, 10), st.sampled_from([np.inf, 3, 1]))


@st.composite
def studies(draw):
    """Small studies with signal, ties, p = 1 and folds of unequal size, one of them extreme."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(100, 250))
    signal = rng.random(n) < draw(st.sampled_from([0, 0.1, 0.4]))
    z = rng.standard_normal((2, n)) * np.where(signal, draw(st.sampled_from([2, 4])), 1)
    folds = rng.permutation(np.arange(n) ** 2 % draw(st.sampled_from([2, 5, 13])))
    if draw(st.booleans()):
        z[1, folds == 0] *= 2.5
    elif draw(st.booleans()):
        z[1] *= 0.4
    p, q = 2 * stats.norm.sf(np.minimum(np.abs(z), 12))
    if digits := draw(st.sampled_from([0, 1, 2])):
        p, q = (np.array([float(f"{x:.{digits}g}") for x in values]) for values in (p, q))
        p[p == 0.5] = 0.6 if draw(st.booleans()) else 0.5
    tests = np.concatenate([np.argsort(p)[:3], np.argsort(q)[:3], rng.choice(n, 8)])
    return p, q, folds, tests


@pytest.mark.parametrize("leave_one_out", [False, True])
@settings(max_examples=40)
@given(studies(), st.none() | nulls)
def test_v_values_follow_the_definition(leave_one_out, study, null):
    p, q, folds, tests = study
    mode = "leave-one-out" if leave_one_out else folds
    result = bs.cfdr(p, given=q, folds=mode, null=null, null_correlation=0)
    expected = twin.v_values(p, q, None if leave_one_out else folds, null, tests=tests)
    assert_allclose(result.v_value[tests], expected, rtol=1e-9)
    assert_allclose(result.adj_v_value, stats.false_discovery_control(result.v_value), rtol=1e-12)


@settings(max_examples=25)
@given(studies())
def test_a_training_mask_follows_the_definition(study):
    p, q, folds, tests = study
    train = np.random.default_rng(len(p)).permutation(len(p)) < 100
    result = bs.cfdr(p, given=q, folds=folds, train=train, null_correlation=0)
    expected = twin.v_values(p, q, folds, None, tests=tests, train=train)
    assert_allclose(result.v_value[tests], expected, rtol=1e-9)


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_linked_tests_follow_the_definition(seed):
    """Clumps of 25 near copies, in six folds of unequal size."""
    rng = np.random.default_rng(seed)
    z = rng.standard_normal((2, 36)) * np.where(np.arange(36) % 4, 1, 5)
    p, q = 2 * stats.norm.sf(np.abs(z.repeat(25, axis=1) + rng.normal(0, 0.1, (2, 900))))
    folds, tests = np.sqrt(np.arange(36)).astype(int).repeat(25), np.arange(0, 900, 50)
    assume(twin.clump_size(p, folds) > 2)
    v = bs.cfdr(p, given=q, folds=folds, null_correlation=0).v_value
    assert_allclose(v[tests], twin.v_values(p, q, folds, None, tests=tests), rtol=1e-9)


@settings(max_examples=20)
@given(studies(), st.booleans(), st.booleans())
def test_the_estimated_cfdr_follows_the_definition(study, by_folds, adjusted):
    p, q, folds, tests = study
    rows, options = twin.row_of(q), {"folds": folds} if by_folds else {}
    estimates = estimated_cfdr(p, given=q, adjusted=adjusted, **options)
    for i in tests:
        trains = folds != folds[i] if by_folds else np.arange(len(p)) != i
        regions = twin.Regions(p[trains], rows[trains], rows.max() + 2)
        if not adjusted:
            regions.scale = 1 + regions.rank[:, -1]
        assert_allclose(estimates[i], min(1, regions.score(p[i], rows[i])), rtol=1e-9)


@pytest.mark.parametrize("leave_one_out", [False, True])
def test_rounding_in_a_large_study_moves_small_v_by_under_one_percent(leave_one_out):
    pair = bs.simulate.gwas_pair(35_000, shared=0.1, effect_sd=1.5, chromosomes=3, seed=4)
    p, q, folds = pair.p, pair.given, None if leave_one_out else pair.chrom
    mode = "leave-one-out" if leave_one_out else folds
    result = bs.cfdr(p, given=q, folds=mode, null_correlation=0)
    tests = np.argsort(result.v_value)[[0, 30, 500, 1200, 2000, 3000, 4000]]
    expected = twin.v_values(p, q, folds, None, tests=tests)
    assert_allclose(result.v_value[tests], expected, rtol=0.01)


def test_shared_regions_are_close_to_each_tests_own():
    pair = bs.simulate.gwas_pair(300_000, shared=0.05, seed=2)
    null = Null(0.98, 3)
    v = bs.cfdr(pair.p, given=pair.given, folds="leave-one-out", null=null, null_correlation=0)
    tests = np.flatnonzero(v.v_value < 0.2)[::40]
    curves = l_curves(pair.p, given=pair.given, through=tests, leave_out="each")
    assert_allclose(v.v_value[tests], integrate(curves, null), rtol=0.01)


def test_a_fold_cut_into_pieces_is_scored_as_one():
    pair = bs.simulate.gwas_pair(2_600_000, seed=3)
    fold, null = pair.chrom > 1, Null(0.98, 3)
    v = bs.cfdr(pair.p, given=pair.given, folds=fold, null=null, null_correlation=0).v_value
    tests = np.flatnonzero(fold)[::2000]
    curves = l_curves(pair.p, given=pair.given, through=tests, leave_out=fold)
    assert_allclose(v[tests], integrate(curves, null), rtol=1e-8)


@settings(max_examples=30)
@given(studies(), nulls, st.sampled_from(["none", "fold", "each"]))
def test_curves_and_integrals_follow_the_definition(study, null, mode):
    p, q, folds, tests = study
    tests, rows = tests[::2], twin.row_of(q)
    n_rows = rows.max() + 2
    weights = -np.diff(twin.null_tails(null, n_rows), append=0)
    leave_out = {"none": None, "fold": folds == 0, "each": "each"}[mode]
    curves = l_curves(p, given=q, through=tests, leave_out=leave_out)
    merged = np.searchsorted(curves.z_given, (np.arange(n_rows) + 0.5) * twin.WIDTH) - 1
    for k, i in enumerate(tests):
        trains = {"none": folds >= 0, "fold": folds != 0, "each": np.arange(len(p)) != i}[mode]
        regions = twin.Regions(p[trains], rows[trains], n_rows)
        level = regions.score(p[i], rows[i])
        edge = regions.edge(level)
        assert_allclose(curves.level[k], level, rtol=1e-9)
        assert_allclose(curves.p[k, merged], edge, rtol=1e-9)
        assert_allclose(integrate(curves, null)[k], weights @ edge, rtol=1e-9)
    if mode != "each":
        at = [0.3141, 1.234e-5]
        edges = l_curves(p, given=q, at=at, leave_out=leave_out).p[:, merged]
        assert_allclose(edges, [regions.edge(level) for level in at], rtol=1e-9)


@settings(max_examples=4)
@given(st.integers(0, 2**32), st.sampled_from([0, 0.01, 0.3, 1]), st.sampled_from([1.2, 3, 8]))
@pytest.mark.parametrize("df", [np.inf, 3, 1])
def test_the_null_fit_reaches_the_maximum_likelihood(df, seed, share, sigma):
    rng = np.random.default_rng(seed)
    z = rng.standard_normal(2000) * np.where(rng.random(2000) < share, sigma, 1)
    q = 2 * stats.norm.sf(np.minimum(np.abs(z), 35))
    null = fit_null(q, df=df)
    best = twin.null_log_likelihood(q, *twin.fit_null(q, df), df)
    assert twin.null_log_likelihood(q, null.pi0, null.sigma, df) > best - 0.01


def conditioned(p, q, rho):
    return np.exp(_core.cfdr_condition(p, [("given", q, None, rho)]))


@pytest.mark.parametrize("rho", [0.1, -0.4, 0.8])
def test_the_correction_for_shared_samples_follows_the_definition(rho):
    pair = bs.simulate.gwas_pair(4000, shared=0.05, effect_sd=6, null_correlation=rho, seed=5)
    options = {"given": pair.given, "folds": pair.chrom}
    result = bs.cfdr(pair.p, **options, null_correlation=rho)
    corrected = conditioned(pair.p, pair.given, rho)
    assert_allclose(corrected, twin.conditioned(pair.p, pair.given, rho), rtol=1e-3)
    assert result.null_correlation == abs(rho)
    expected = bs.cfdr(corrected, **options, null_correlation=0)
    assert_allclose(result.v_value, expected.v_value, rtol=1e-9)


def test_a_covariate_filled_with_ones_is_not_taken_for_deflated():
    pair = bs.simulate.gwas_pair(4000, shared=0.1, effect_sd=6, null_correlation=0.5, seed=5)
    q = np.where(np.arange(4000) % 3, pair.given, 1)
    options = {"given": q, "folds": pair.chrom}
    result = bs.cfdr(pair.p, **options, null_correlation=0.5)
    expected = bs.cfdr(twin.conditioned(pair.p, q, 0.5), **options, null_correlation=0)
    assert_allclose(result.v_value, expected.v_value, rtol=1e-3)


def test_the_margin_of_an_estimate_moves_the_mean_alone():
    pair = bs.simulate.gwas_pair(2000, shared=0.05, null_correlation=0.4, seed=5)
    options = {"given": pair.given, "folds": pair.chrom}
    result, margin = bs.cfdr(pair.p, **options), 50 / 2000
    p = twin.conditioned(pair.p, pair.given, np.sqrt(result.null_correlation**2 - margin), margin)
    assert_allclose(conditioned(pair.p, pair.given, None), p, rtol=1e-3)


@pytest.mark.parametrize("rho", [0, 0.3, 0.7])
def test_the_estimated_correlation_follows_the_definition(rho):
    pair = bs.simulate.gwas_pair(100_000, null_correlation=rho, seed=6)
    estimate = bs.cfdr(pair.p, given=pair.given, folds=pair.chrom).null_correlation
    assert estimate == pytest.approx(twin.null_correlation(pair.p, pair.given), abs=0.005)
    assert estimate**2 == pytest.approx(rho**2, abs=0.03)


def test_the_correction_for_two_traits_follows_the_definition():
    covariance = [[1, 0.4, 0.1], [0.4, 1, 0.5], [0.1, 0.5, 1]]
    z = np.random.default_rng(7).multivariate_normal([0, 0, 0], covariance, 20_000).T
    z[:2, :600] *= 4
    p, a, b = 2 * stats.norm.sf(np.abs(z))
    among = np.mean(
        [(twin.null_correlation(*x, 1) ** 2 - 50 / len(p)) ** 0.5 for x in [(a, b), (b, a)]]
    )
    options = {"given": {"a": a, "b": b}, "folds": np.arange(len(p)) % 3}
    result = bs.cfdr(p, **options, null_correlation={"a": 0.4, "b": 0.1})
    corrected = twin.conditioned_on_two(p, [a, b], [0.4, 0.1], among)
    errors = np.abs(result.v_value / bs.cfdr(corrected, **options, null_correlation=0).v_value - 1)
    # The twin's correlation comes from a grid, and a test near p = 0.5 can change sides.
    assert np.quantile(errors[corrected < 0.05], 0.9) < 0.05
