import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import borrowstat as bs
from expected import assert_close
from reference import counts as twin
from studies import allow_statuses, seeds

pytestmark = allow_statuses
DESIGN = np.column_stack([np.ones(8), np.repeat([0, 1], 4)])


def simulate(seed, features, typical=50):
    rng = np.random.default_rng(seed)
    means = rng.lognormal(np.log(typical), 1.5, (features, 1)) * rng.uniform(0.5, 2, 8)
    return rng.negative_binomial(10, 10 / (10 + means)).astype(float)


@given(seeds, st.integers(60, 400), st.sampled_from([0.1, 3, 200]))
def test_tmm_matches_its_definition(seed, features, typical):
    counts = simulate(seed, features, typical) + np.eye(features, 8)
    assert_close(bs.tmm_factors(counts), twin.tmm_factors(counts), 1e-12)


@given(seeds, st.integers(40, 300), st.sampled_from([0.3, 0.5, 1]))
def test_voom_matches_its_definition(seed, features, span):
    counts = simulate(seed, features)
    counts[0] = 0
    ours = bs.voom(counts, DESIGN, library_sizes="tmm", span=span, structural_zeros=False)
    values, weights = twin.voom(counts, DESIGN, counts.sum(axis=0) * twin.tmm_factors(counts), span)
    assert_close(ours.values, values, 1e-12)
    assert_close(ours.weights, weights, 1e-9, relative=True)


@given(seeds)
def test_the_filter_keeps_what_the_smallest_group_shows(seed):
    counts = simulate(seed, 200, 5)
    cpm = counts / counts.sum(axis=0) * 1e6
    reaches = cpm >= 10 / np.median(counts.sum(axis=0)) * 1e6
    expected = (reaches.sum(axis=1) >= 3) & (counts.sum(axis=1) >= 15)
    kept = bs.is_expressed(counts, "~ g", {"g": list("aaabbbbb")}, min_share=0)
    np.testing.assert_array_equal(kept, expected)


def sparse_counts(seed):
    """600 taxa in 60 samples. Five are in every sample, and the others in about a fifth."""
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.lognormal(2, 1, (600, 60)) * (rng.random((600, 60)) < 0.2))
    counts[:5] = rng.poisson(30, (5, 60))
    return counts, {"g": list("ab") * 30}


def test_the_filter_is_lowered_only_until_it_keeps_most_reads():
    counts, sheet = sparse_counts(0)
    assert bs.is_expressed(counts, "~ g", sheet, min_share=0).sum() == 5
    assert bs.is_expressed(counts, "~ g", sheet, min_samples=24).sum() == 5
    assert bs.is_expressed(counts, "~ g", sheet, min_cpm=5000).sum() == 5
    for share in (0.5, 0.8):
        kept = bs.is_expressed(counts, "~ g", sheet, min_share=share)
        roots = np.sqrt(counts)
        assert share <= np.median(roots[kept].sum(axis=0) / roots.sum(axis=0)) < share + 0.17
    with_host = np.vstack([counts, 4 * counts.sum(axis=0)])
    assert bs.is_expressed(with_host, "~ g", sheet).sum() > 0.8 * kept.sum()
    deep = simulate(0, 2000)
    usual = bs.is_expressed(deep, DESIGN, min_share=0)
    assert not usual.all() and (bs.is_expressed(deep, DESIGN) == usual).all()


def test_classic_keeps_edgers_filter():
    counts, sheet = sparse_counts(0)
    assert len(bs.differential(counts, "~ g", sheet, values="counts", classic=True).table()) == 5


def test_a_sample_of_rare_features_is_analysed_or_the_filter_is_blamed():
    counts, sheet = sparse_counts(1)
    counts[:, 7], counts[-1] = 0, 0
    counts[-1, 7] = 900
    assert bs.differential(counts, "~ g", sheet, values="counts").log.counts["samples"] == 60
    with pytest.raises(ValueError, match=r"\(7\)\. If a filter chose them, it kept too few"):
        bs.voom(counts[bs.is_expressed(counts, "~ g", sheet, min_share=0)], "~ g", sheet)


def test_voom_passes_its_weights_on_and_nulls_are_near_uniform():
    counts = pd.DataFrame(simulate(0, 5000), columns=list("abcdefgh"))
    logged = bs.voom(counts[bs.is_expressed(counts, DESIGN)], DESIGN)
    table = bs.lm_fit(logged, DESIGN).e_bayes().top_table(n=None)
    by_hand = bs.lm_fit(logged.values, DESIGN, weights=logged.weights).e_bayes().top_table(n=None)
    pd.testing.assert_frame_equal(table, by_hand)
    assert stats.kstest(table.p_value, "uniform").statistic < 0.03
    assert table.adj_p_value.min() > 0.05


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_count_is_named(bad):
    counts = pd.DataFrame(simulate(0, 30), columns=list("abcdefgh"))
    counts.loc[4, "c"] = bad
    with pytest.raises(ValueError, match="feature 4, sample c"):
        bs.voom(counts, DESIGN)


def test_an_empty_library_is_named():
    with pytest.raises(ValueError, match=r"no counts at all \(b\)"):
        bs.tmm_factors(pd.DataFrame({"a": [1, 2], "b": [0, 0]}))


def test_logs_are_not_counts_and_factors_are_not_sizes():
    counts = simulate(0, 200)
    with pytest.raises(ValueError, match="not counts"):
        bs.voom(np.log2(counts + 1), DESIGN)
    with pytest.raises(ValueError, match="multiply the totals"):
        bs.voom(counts, DESIGN, library_sizes=bs.tmm_factors(counts))
