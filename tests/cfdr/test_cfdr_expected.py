"""cFDR on the R package's vignette, and on type 1 diabetes given rheumatoid arthritis."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import borrowstat as bs

LEVELS = [0.1, 0.01, 5e-6]


def read(shared, name):
    return pd.read_csv(shared / f"{name}.tsv.gz", sep="\t")


def as_published(p, q, folds):
    null = bs.conditional.fit_null(q[p > 0.5])
    return bs.cfdr(p, given=q, folds=folds, null=null, null_correlation=0.0)


@pytest.fixture(scope="module")
def vignette(shared):
    return read(shared, "expected/cfdr/vignette")


@pytest.fixture(scope="module")
def t1d(shared):
    table = read(shared, "data/t1d_ra/t1d")
    return table.p.to_numpy(), read(shared, "data/t1d_ra/ra").p.to_numpy(), table.chrom.to_numpy()


@pytest.fixture(scope="module")
def expected(shared):
    return read(shared, "expected/cfdr/t1d_given_ra")


def test_vignette_by_folds(vignette):
    result = as_published(vignette.p, vignette.q, vignette.fold)
    null = bs.conditional.fit_null(vignette.q[vignette.p > 0.5])
    assert null.pi0 == pytest.approx(0.9825, abs=1e-4)
    assert null.sigma == pytest.approx(2.74, abs=5e-3)
    assert_allclose(result.v_value, vignette.v_fold, rtol=0.01)
    hits = result.hits(0.1)
    assert (hits.sum(), (vignette.associated[hits] == 0).sum()) == (51, 3)


def test_vignette_by_leave_one_out(vignette):
    v = as_published(vignette.p, vignette.q, "leave-one-out").v_value
    known = vignette.v_loo.notna()
    assert_allclose(v[known], vignette.v_loo[known], rtol=0.01)
    is_candidate = (vignette.p < 0.01) | (vignette.q < 0.001)
    hits = bs.p_adjust(v.where(is_candidate, 1)) <= 0.1
    assert (hits.sum(), (vignette.associated[hits] == 0).sum()) == (53, 3)


def test_t1d_as_published(t1d, expected):
    p, q, _ = t1d
    result, null = as_published(*t1d), bs.conditional.fit_null(q[p > 0.5])
    assert_allclose([null.pi0, null.sigma], [0.6835, 1.3803], atol=2e-4)
    assert_allclose(result.v_value[expected.row], expected.v_fold, rtol=0.01)
    assert_allclose([result.hits(x).sum() for x in LEVELS], [10_863, 5_433, 1_873], rtol=0.005)


def test_t1d_at_the_defaults(t1d):
    p, q, chromosome = t1d
    result = bs.cfdr(p, given=q, folds=chromosome)
    assert result.null_correlation == pytest.approx(0.35, abs=0.005)
    assert_allclose([result.hits(x).sum() for x in LEVELS], [10_410, 5_145, 1_830], rtol=0.02)
    assert p[result.hits(0.05)].max() <= 0.05
    both = (p < 5e-8) & (q < 5e-8)
    assert both.sum() == 159
    assert (result.v_value[both] <= p[both]).all()
