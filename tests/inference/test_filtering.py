"""A filter on p is refused by its threshold, and nothing else is taken for one."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import borrowstat as bs
from borrowstat import _core
from linkage import linked_study
from reference import loci as twin
from studies import seeds


def loci(study, p, keep=slice(None), **options):
    return bs.genome.loci(p[keep], chrom=study.chrom[keep], pos=study.pos[keep], **options)


FILTERS = {
    "0.05": lambda p, q, u: (p < 0.05) | (q < 0.05),
    "0.01": lambda p, q, u: (p < 0.01) | (u < 0.1),
    "0.1": lambda p, q, u: (p < 0.1) | (u < 0.4),
    "0.2": lambda p, q, u: p < 0.2,
    "0.005": lambda p, q, u: (p < 0.005) | (u < 0.05),
    "0.001": lambda p, q, u: (p < 0.001) | (u < 0.1),
    "0.0001": lambda p, q, u: (p < 1e-4) | (u < 0.01),
}


@pytest.mark.parametrize("threshold", FILTERS)
def test_a_filter_is_refused_by_its_threshold(threshold):
    for seed in range(3):
        study = linked_study(seed, shared=150, n=300_000)
        keep = FILTERS[threshold](*study.p, np.random.default_rng(seed).random(300_000))
        for p, logs in ((study.p[0], False), (-np.log10(study.p[0]), True)):
            with pytest.raises(ValueError, match=rf"filtered on p.* = {threshold}\. "):
                loci(study, p, keep, neg_log10=logs)


def digits(p, count):
    unit = 10.0 ** (np.floor(np.log10(p)) - count + 1)
    return np.round(p / unit) * unit


HARMLESS = {
    **{f"{k} digits": lambda z, p, k=k: digits(p, k) for k in (1, 2, 3)},
    **{f"{k} decimals": lambda z, p, k=k: p.round(k) for k in (2, 3, 4, 6)},
    **{f"z to {k}": lambda z, p, k=k: special.erfc(abs(z.round(k)) / 2**0.5) for k in (1, 2)},
    **{f"logs to {k}": lambda z, p, k=k: 10 ** np.log10(p).round(k) for k in (1, 2)},
    "floored": lambda z, p: np.maximum(p, 1e-5),
    "inflated": lambda z, p: special.erfc(abs(z) * 2 / 2**0.5),
    "deflated": lambda z, p: special.erfc(abs(z) * 0.7 / 2**0.5),
}


@pytest.mark.parametrize("causal", [0, 10, 2000])
def test_rounding_subsets_and_polygenic_signal_pass(causal):
    study = linked_study(causal, shared=causal, n=600_000, block=200, sd=(4, 4))
    for name, change in HARMLESS.items():
        p = np.minimum(change(study.z[0], study.p[0]), 1)
        for keep in (slice(None), slice(None, None, 29)):
            groups = study.chrom[keep].astype(np.uint8)
            assert not _core.density_step(p[keep].copy(), groups, neg_log10=False), name


def test_one_locus_of_many_like_variants_is_no_filter():
    study, rng = linked_study(0), np.random.default_rng(0)
    p = study.p[0].copy()
    p[:1500] = 10 ** rng.uniform(-5.5, -3, 1500)
    assert len(loci(study, p))


@settings(max_examples=12)
@given(seeds, st.sampled_from([0.1, 0.02, 1e-3]), st.floats(0.05, 1))
def test_the_scan_matches_its_twin(seed, threshold, kept):
    rng = np.random.default_rng(seed)
    p = rng.random(40_000) ** 1.3
    logs = -np.log10(p[(p < threshold) | (rng.random(40_000) < kept)]).astype(np.float32)
    groups = rng.integers(0, 5, len(logs), np.uint8)
    step = _core.density_step(logs.astype(float), groups, neg_log10=True)
    assert (step is not None) == twin.has_step(logs, groups)


def test_real_traits_pass(shared):
    for name in ("t1d", "ra"):
        x = bs.io.read_gwas(shared / "data" / "t1d_ra" / f"{name}.tsv.gz").variants
        assert len(bs.genome.loci(x.neg_log10_p, chrom=x.chrom, pos=x.pos, neg_log10=True)) > 30
        x = x[(x.neg_log10_p > 2) | (x.index % 10 == 0)]
        with pytest.raises(ValueError, match=r"near p = 0\.01\."):
            bs.genome.loci(x.neg_log10_p, chrom=x.chrom, pos=x.pos, neg_log10=True)


@pytest.mark.parametrize("threshold", [5e-8, 0.4])
def test_a_list_of_only_the_significant_is_refused(threshold):
    study = linked_study(0)
    with pytest.raises(ValueError, match="filtered"):
        loci(study, study.p[0], study.p[0] < threshold)
