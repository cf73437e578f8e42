"""Loci follow their definition, and hold their own false discovery rate."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import borrowstat as bs
from expected import assert_close
from linkage import linked_study
from reference import loci as twin
from studies import allow_statuses, seeds

TRAIT = bs.simulate.summary_statistics(20_000, seed=1)[0].set_index("id")


def loci(table, **options):
    return bs.genome.loci(table["p"], chrom=table["chrom"], pos=table["pos"], **options)


@allow_statuses
@settings(max_examples=40)
@given(seeds, st.sampled_from([0.013, 0.07, 0.37]), st.sampled_from([2e5, 5e5]), st.booleans())
def test_loci_match_the_twin(seed, fdr, reach, neg_log10):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 400)
    chrom, pos = rng.integers(1, 4, n), rng.integers(0, 200, n) * 50_000.0
    p = rng.random(n) ** np.where(rng.random(n) < rng.random() / 2, 12, 1)
    p[1:][rng.random(n - 1) < 0.05] = pos[1:][rng.random(n - 1) < 0.05] = np.nan
    values = -np.log10(p) if neg_log10 else p
    ours = bs.genome.loci(values, chrom=chrom, pos=pos, fdr=fdr, reach=reach, neg_log10=neg_log10)
    expected = twin.loci(p, chrom, pos, fdr, reach)
    assert sorted(ours.index) == sorted(expected.index)
    assert_close(ours.loc[expected.index, expected.columns], expected, 1e-10, relative=True)
    assert ours["adj_p_value"].is_monotonic_increasing
    assert_close(ours["p_value"], p[ours.index], 1e-10, relative=True)
    assert ours["genome_wide"].tolist() == (p[ours.index] <= 5e-8).tolist()


@pytest.mark.parametrize(("causal", "block"), [(0, 60), (40, 60), (25, 300)])
def test_the_fdr_holds_among_loci_where_clumps_of_hits_do_not(causal, block):
    shares, found = [], 0
    for seed in range(60):
        study = linked_study(seed, shared=causal, block=block)
        table = bs.genome.loci(study.p[0], chrom=study.chrom, pos=study.pos, fdr=0.1)
        blocks = study.block[table.index]
        true, false = (
            len(set(blocks[study.is_causal[0, blocks]])),
            (~study.is_causal[0, blocks]).sum(),
        )
        shares.append(false / max(true + false, 1))
        found += true
    assert np.mean(shares) <= 0.1 + 2 * np.std(shares) / np.sqrt(len(shares))
    assert found >= 0.4 * 60 * causal


def test_neither_order_nor_spelling_nor_threads_change_a_locus():
    expected, shuffled = loci(TRAIT), TRAIT.sample(frac=1, random_state=0)
    assert len(expected) > 30
    spelt = shuffled.assign(
        chrom=np.where(shuffled.pos % 2, "chr", "") + shuffled.chrom.astype(str)
    )
    big = pd.concat(
        [TRAIT.assign(chrom=TRAIT.chrom + 22 * k) for k in range(20)], ignore_index=True
    )
    assert_frame_equal(loci(shuffled), expected)
    assert_frame_equal(loci(spelt).drop(columns="chrom"), expected.drop(columns="chrom"))
    assert_frame_equal(bs.genome.loci(TRAIT.p, chrom=shuffled.chrom, pos=shuffled.pos), expected)
    try:
        bs.set_threads(1)
        alone = loci(big)
        bs.set_threads(3)
        assert_frame_equal(loci(big), alone, check_exact=True)
    finally:
        bs.set_threads(None)


def test_loci_rank_past_underflow():
    logs = -np.log10(TRAIT.p.astype(float))
    logs.iloc[[100, 9000]] = 500, 900
    table = bs.genome.loci(logs, chrom=TRAIT.chrom, pos=TRAIT.pos, neg_log10=True)
    assert table["neg_log10_p"].iloc[:2].tolist() == [900, 500]
    assert 890 < table["neg_log10_adj_p"].iloc[0] < 900
    assert loci(TRAIT.assign(p=10.0**-logs))["adj_p_value"].iloc[:2].tolist() == [0, 0]


def test_positions_that_cannot_place_a_variant_are_named():
    with pytest.raises(ValueError, match="there are no loci"):
        loci(TRAIT.assign(pos=np.nan))
    with pytest.raises(ValueError, match="no position in base pairs"):
        loci(TRAIT.assign(pos=TRAIT.pos / 1e6))
    with pytest.raises(ValueError, match="more than the limit"):
        loci(TRAIT.assign(pos=TRAIT.pos * 10**6))
    with pytest.warns(bs.BorrowstatWarning, match="10,000 tests have no position"):
        half = loci(TRAIT.assign(pos=TRAIT.pos.where(np.arange(20_000) % 2 == 0)))
    assert_frame_equal(half, loci(TRAIT[::2]))
