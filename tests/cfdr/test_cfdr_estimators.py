"""The parametric, kernel, local and oracle scores."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import borrowstat as bs
from borrowstat.conditional import Null, Oracle
from reference import cfdr_smooth as twin
from reference.cfdr import graded_edges, graded_rows

NAMES = ["empirical", "parametric", "kernel", "local-parametric", "local-kernel"]
ESTIMATORS = pytest.mark.parametrize("estimator", NAMES)
SHAPE = {"p_only": 0.08, "given_only": 0.08, "shared": 0.12, "effect_sd": 3.5}
NULL = Null(0.9, 3)


@pytest.mark.parametrize("name", [*NAMES[1:], "oracle"])
@settings(max_examples=3)
@given(st.integers(0, 2**32))
def test_v_values_follow_the_definition(name, seed):
    pair = bs.simulate.gwas_pair(8000, **SHAPE, chromosomes=3, seed=seed)
    p, q, fold = pair.p, pair.given, pair.chrom == 2
    estimator = Oracle(**SHAPE, given_effect_sd=2) if name == "oracle" else name
    options = {"estimator": estimator, "null": NULL, "null_correlation": 0}
    v = bs.cfdr(p, given=q, folds=pair.chrom, **options).v_value[fold]

    z_q = graded_edges(q)
    if name == "oracle":
        s, t = np.hypot(1, [3.5, 2])
        joint = twin.model_joint([0.72, 0.08, 0.08, 0.12], [1, s, 1, s], [1, 1, t, t], z_q)
    elif "kernel" in name:
        joint = twin.kernel_joint(p[~fold], q[~fold], z_q, ordered="local" in name)
    else:
        joint = twin.parametric_joint(p[~fold], q[~fold], z_q)
    weights = 0.9 * twin.masses(z_q, 1) + 0.1 * twin.masses(z_q, 3)
    tests = np.argsort(v)[:300:15] if "parametric" in name else np.argsort(v)[::60]
    local = name not in ("parametric", "kernel")
    regions, rows = twin.Regions(*joint, (~fold).sum(), local=local), graded_rows(q)[fold]
    expected = [weights @ regions.edge(regions.score(p[fold][i], rows[i])) for i in tests]
    # EM works on a histogram, and stops short of the maximum.
    assert_allclose(v[tests], expected, rtol=0.1 if "parametric" in name else 1e-7)


@ESTIMATORS
@pytest.mark.parametrize("covariates", ["given", "merged"])
def test_no_test_trains_its_own_fold(estimator, covariates):
    """The small p-values of a fold change nothing for its other tests, but do for other folds."""
    pair = bs.simulate.gwas_pair(6000, **SHAPE, chromosomes=3, seed=1)
    options = {"given": pair.given, "folds": pair.chrom, "null_correlation": 0}
    if covariates == "merged":
        options["annotations"] = pair.associated | (np.arange(6000) % 3 == 0)
    fold = pair.chrom == 1
    moved = fold & (pair.p < 0.5) & (pair.given < 0.2)
    before, after = (
        bs.cfdr(p, estimator=estimator, **options).v_value
        for p in (pair.p, np.where(moved, pair.p * 1e-6, pair.p))
    )
    assert_allclose(after[fold & ~moved], before[fold & ~moved], rtol=1e-9)
    assert not np.allclose(after[~fold], before[~fold], rtol=0.01, atol=0)


@ESTIMATORS
@pytest.mark.parametrize("covariates", ["given", "annotations"])
def test_a_test_outside_the_mask_is_scored_and_trains_nothing(estimator, covariates):
    pair = bs.simulate.gwas_pair(6000, **SHAPE, chromosomes=3, seed=2)
    train = np.arange(6000) % 2 == 0
    moved = ~train & (pair.p < 0.5) & (pair.given < 0.2)
    options = {covariates: pair.given, "folds": pair.chrom, "null_correlation": 0}
    before, after = (
        bs.cfdr(p, estimator=estimator, train=train, **options).v_value
        for p in (pair.p, np.where(moved, pair.p * 1e-9, pair.p))
    )
    assert_allclose(after[~moved], before[~moved], rtol=1e-9)
    assert (after[moved] < before[moved]).all()


@ESTIMATORS
def test_threads_change_no_bit(estimator):
    pair = bs.simulate.gwas_pair(100_000, null_correlation=0.3, mhc=0.01, seed=3)
    noise = np.random.default_rng(0).normal(size=(5, 100_000)) + pair.associated
    several = {
        "given": {"a": pair.given, "b": pair.given[::-1]},
        "annotations": dict(enumerate(noise)),
    }
    for covariates in [{"given": pair.given}, several][: 1 + (estimator == "empirical")]:
        results = []
        try:
            for threads in (1, 5):
                bs.set_threads(threads)
                results.append(bs.cfdr(pair.p, folds=pair.chrom, estimator=estimator, **covariates))
        finally:
            bs.set_threads(None)
        assert_array_equal(results[0].neg_log10_v, results[1].neg_log10_v)


@ESTIMATORS
@pytest.mark.parametrize("null", [None, NULL])
@pytest.mark.parametrize("shared", [0, 0.1])
def test_a_lone_far_hit_keeps_its_depth(estimator, null, shared):
    pair = bs.simulate.gwas_pair(3000, p_only=0, shared=shared, chromosomes=3, seed=4)
    p, q = -np.log10(pair.p), -np.log10(pair.given)
    p[:4], q[:4] = [30, 400, 1e6, 1e100], [0, 1e5, 300, 5]
    options = {"folds": pair.chrom, "neg_log10": True, "null": null, "null_correlation": 0}
    v = bs.cfdr(p, given=q, estimator=estimator, **options).neg_log10_v
    assert np.isfinite(v).all()
    assert_allclose(v[:4], p[:4], atol=4, rtol=1e-12)


@ESTIMATORS
@pytest.mark.parametrize("kind", ["constant", "deflated", "censored", "filtered"])
def test_a_given_that_fits_no_null_costs_no_power(estimator, kind):
    pair = bs.simulate.gwas_pair(50_000, shared=0.02, chromosomes=4, seed=5)
    q = {
        "constant": np.full(50_000, 0.3),
        "deflated": 2 * stats.norm.sf(0.7 * stats.norm.isf(pair.given / 2)),
        "censored": np.where(pair.given < 0.01, pair.given, 1),
        "filtered": np.where(pair.given < 0.1, pair.given, np.nan),
    }[kind]
    # Shared samples cannot be estimated from a trait's tail alone.
    stated = {"null_correlation": 0} if kind in {"censored", "filtered"} else {}
    result = bs.cfdr(pair.p, given=q, folds=pair.chrom, estimator=estimator, **stated)
    alone = result.hits(0.1).sum() - result.gained(0.1).sum() + result.lost(0.1).sum()
    assert result.hits(0.1).sum() >= 0.98 * alone
    assert np.mean(result.v_value[~pair.associated & ~np.isnan(q)] <= 0.05) < 0.056


@pytest.mark.parametrize("argument", ["given", "annotations"])
def test_without_enrichment_v_is_p(argument):
    pair = bs.simulate.gwas_pair(5000, p_only=0.05, shared=0, seed=6)
    p, folds = np.sort(pair.p), np.arange(5000) % 3
    evenly_spread = {argument: (0.5 + 0.618034 * np.arange(5000)) % 1}
    modes = [(folds, (0, 1, 2)), ("leave-one-out", ("leave-one-out",))]
    for mode, labels in modes if argument == "given" else modes[:1]:
        result = bs.cfdr(p, **evenly_spread, folds=mode)
        assert result.p_alone_folds == labels
        assert "p alone, for" in repr(result)
        assert_allclose(result.v_value, p, rtol=1e-12)
