"""The merge of several covariates, and the sign of their correlation, against their slow twins."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import borrowstat as bs
from borrowstat import _core
from reference import cfdr_merge, cfdr_signs

generators = st.integers(0, 2**32).map(np.random.default_rng)


@st.composite
def annotated_studies(draw):
    """Annotations that are strong, weak, idle or near copies, with rare levels and missing p."""
    rng = draw(generators)
    n, levels, log_odds = rng.integers(600, 2500), [], -1.5
    for _ in range(rng.integers(1, 5)):
        count = rng.choice([2, 3, 8])
        level = rng.choice(count, n, p=special.softmax(rng.normal(size=count)))
        if levels and rng.random() < 0.3:
            level = np.where(rng.random(n) < 0.8, levels[0], level)
        else:
            log_odds = log_odds + rng.choice([0, 1, 2]) * rng.normal(size=count)[level]
        levels.append(level)
    sd = np.where(rng.random(n) < special.expit(log_odds), rng.choice([2, 4, 8]), 1)
    p = 2 * stats.norm.sf(np.minimum(np.abs(sd * rng.standard_normal(n)), 12))
    p[rng.random(n) < rng.choice([0, 0.05])] = np.nan
    train = rng.random(n) < rng.choice([0.7, 1])
    return p, np.array(levels), rng.integers(rng.choice([2, 4]), size=n), train


def rounding_decides_a_tie(odds, levels, takes_part):
    """Odds that are equal on paper, as of two levels with the same counts, can differ in a bit."""
    firsts = np.unique(levels[takes_part[-1]], axis=1, return_index=True)[1]
    return (np.diff(np.log(np.sort(odds[firsts]))) < 1e-12).any()


@settings(max_examples=40)
@given(annotated_studies())
def test_merged_annotations_follow_the_definition(study):
    p, levels, folds, train = study
    annotations = {f"a{k}": pd.Categorical(level) for k, level in enumerate(levels)}
    v = bs.cfdr(p, annotations=annotations, folds=folds, train=train).v_value
    v, p, levels, folds, train = (x[..., ~np.isnan(p)] for x in (v, p, levels, folds, train))
    for label in np.unique(folds):
        fold = folds == label
        odds, takes_part = cfdr_merge.fit_odds(p, levels, train & ~fold)
        if not takes_part[-1].any():
            assert_allclose(v[fold], p[fold], rtol=1e-12)
            continue
        assume(not rounding_decides_a_tie(odds, levels, takes_part))
        tests = np.flatnonzero(fold)[np.argsort(p[fold])[[0, 3, 10, 20, 40, 80, -1]]]
        rows = cfdr_merge.rows_by_rank(odds)
        expected = cfdr_merge.v_values(p, rows, folds, train & ~fold, tests)
        assert_allclose(v[tests], expected, rtol=1e-9)


def test_an_annotation_that_drops_out_breaks_no_ties():
    """The rough copy takes part until the mark has been fitted."""
    rng = np.random.default_rng(0)
    mark = rng.integers(4, size=60_000)
    rough = np.where(rng.random(len(mark)) < 0.3, mark, rng.integers(8, size=len(mark)))
    p = 2 * stats.norm.sf(abs(rng.normal(0, np.where(rng.random(len(mark)) < 0.02 * mark, 4, 1))))
    both = {"rough": pd.Categorical(rough), "mark": pd.Categorical(mark)}
    folds, shuffled = np.arange(len(p)) % 3, rng.permutation(len(p))
    v = bs.cfdr(p, annotations=both, folds=folds).v_value
    both = {name: values[shuffled] for name, values in both.items()}
    assert_allclose(
        bs.cfdr(p[shuffled], annotations=both, folds=folds[shuffled]).v_value, v[shuffled]
    )


def absolute_z(rng, n, with_p, among):
    covariance = [[1, among, with_p[0]], [among, 1, with_p[1]], [*with_p, 1]]
    return np.abs(rng.multivariate_normal(np.zeros(3), covariance, n).T, order="C")


@given(generators, st.sampled_from([0, 1, 30, 300, 3000, 70_000]))
def test_the_likelihood_of_each_sign_follows_the_definition(rng, n):
    z = absolute_z(rng, n, rng.uniform(0, 0.5, 2), rng.uniform(-0.4, 0.4))
    z[:, rng.random(n) < 0.05] *= 4
    z[2, rng.random(n) < 0.05] = np.nan
    # These are estimates, so together they need not form a correlation matrix.
    with_p, size = rng.uniform(0, 0.8, 2), rng.uniform(0, 0.7)
    *ours, is_negative = _core.cfdr_fit_sign(list(z), with_p.tolist(), size)
    expected = [cfdr_signs.log_likelihood(z, with_p, among) for among in (size, -size)]
    assert_allclose(ours, expected, rtol=1e-10)
    assert is_negative == cfdr_signs.is_negative(z, with_p, size)


@pytest.mark.parametrize("among", [-0.3, 0.3])
def test_the_true_sign_is_recovered(among):
    z = absolute_z(np.random.default_rng(1), 20_000, [0.4, 0.5], among)
    assert _core.cfdr_fit_sign(list(z), [0.4, 0.5], abs(among))[2] == (among < 0)
