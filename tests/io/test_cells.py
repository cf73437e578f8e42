import pickle

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import borrowstat as bs
from borrowstat._preprocess import cell_sums
from reference import cells as twin
from studies import allow_statuses, seeds

pytestmark = allow_statuses
LAYOUTS = [np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.csc_matrix]


def annotated(counts, **columns):
    return anndata.AnnData(counts, pd.DataFrame(columns, map(str, range(counts.shape[0]))))


def simulate(seed, donors=8, each=40, genes=400, changed=0, depth=0.3):
    rng, donor = np.random.default_rng(seed), np.repeat(range(donors), each)
    means = depth * rng.lognormal(0, 1.2, genes) * rng.lognormal(0, 0.3, (donors, genes))
    means[1::2, :changed] *= rng.choice([0.2, 5], changed)
    return annotated(
        rng.poisson(means[donor]).astype(np.float32),
        donor=[f"d{k}" for k in donor],
        state=np.where(donor % 2, "ill", "well"),
        type=np.resize(["B", "T"], len(donor)),
        size=rng.random(len(donor)),
    )


def as_sums(result):
    return {(k, d): study.values[d].tolist() for k, study in result.items() for d in study.values}


@given(seeds, st.sampled_from(LAYOUTS), st.sampled_from(["f4", "f8", "i4", "i8", "u2"]), st.data())
def test_sums_match_their_definition(seed, layout, dtype, data):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(0.7, (60, data.draw(st.integers(1, 9)))).astype(dtype)
    types, donors = rng.choice(["B", "T"], 60), rng.choice(["a", "b", "c", None], 60)
    least = data.draw(st.integers(1, 5))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cell_sums, "_PART", data.draw(st.integers(1, 99)))
        cells = annotated(layout(counts), type=types, donor=donors)
        ours = bs.pseudobulk(cells, "donor", by="type", min_cells=least)
    assert as_sums(ours) == twin.sums(counts, types, donors, least)
    assert ours.summary()["cells"] + ours.dropped.n_cells.sum() + ours.unlabelled == 60


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_layers_and_raw_give_the_same_sums(layout, tmp_path, monkeypatch):
    monkeypatch.setattr(cell_sums, "_PART", 5000)
    cells, path = simulate(0), tmp_path / "cells.h5ad"
    expected = twin.sums(cells.X, cells.obs.type, cells.obs.donor, 10)
    lazy = anndata.AnnData(da.from_array(cells.X, (70, -1)).map_blocks(layout), cells.obs)
    cells.X = layout(cells.X)
    cells.layers["counts"], cells.raw = cells.X.copy(), cells.copy()
    cells.write_h5ad(path)
    backed = anndata.read_h5ad(path, backed="r")
    for source in (cells, path, backed):
        for layer in (None, "counts", "raw"):
            assert as_sums(bs.pseudobulk(source, "donor", by="type", layer=layer)) == expected
    assert as_sums(bs.pseudobulk(lazy, "donor", by="type")) == expected
    with pytest.raises(bs.InputError, match="same 'donor' are alike"):
        bs.lm_fit(backed, "~ state", values="as-is")
    backed.file.close()
    assert bs.io.read_study(path).values.shape == (400, 320)


@pytest.mark.parametrize("bad", [-1, 0.5, np.nan, np.inf])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_counts_are_summed(layout, bad):
    cells = simulate(0)
    cells.X[17, 5] = bad
    cells.X = layout(cells.X)
    with pytest.raises(bs.InputError, match=f"the value {bad}"):
        bs.pseudobulk(cells, "donor")


def test_the_sheet_has_what_is_constant_within_sums():
    sums = pickle.loads(pickle.dumps(bs.pseudobulk(simulate(0), ["donor", "state", "type"])))
    sheet = sums["all"].samples
    assert list(sheet) == ["donor", "state", "type", "n_cells"]
    assert sheet.loc["d1_T"].tolist() == ["d1", "ill", "T", 20]
    assert sums.varying == ("size",)
    with pytest.raises(bs.InputError, match="No sum has 10 cells"):
        bs.pseudobulk(simulate(0), "size")


def test_sums_hold_the_fdr_and_cells_do_not():
    shares = []
    for seed in range(9300, 9312):
        cells = simulate(seed, each=80, changed=60, depth=0.5)
        study = bs.pseudobulk(cells, "donor", by="type")["T"]
        table = bs.workflows.differential(study, compare=[("state", "ill", "well")]).table()
        summed = table.index[table.adj_p_value < 0.05].astype(int)
        naive = bs.t_test(cells, "state", "ill", "well", values="as-is", cells_as_replicates=True)
        each = np.flatnonzero(bs.p_adjust(naive.statistics().p_value) < 0.05)
        assert len(summed) > 25
        shares.append([np.mean(summed >= 60), np.mean(each >= 60)])
    assert np.mean(shares, axis=0)[0] < 0.05 + 2 * np.std(shares, axis=0)[0] / np.sqrt(11)
    assert np.mean(shares, axis=0)[1] > 0.3


def test_threads_change_no_bit():
    cells, answers, before = simulate(3, genes=1500), [], bs.get_threads()
    for threads in (1, 3):
        bs.set_threads(threads)
        study = bs.pseudobulk(cells, "donor")["all"]
        answers.append(bs.voom(study.values, "~ state", study.samples, sample_weights=True).weights)
    bs.set_threads(before)
    np.testing.assert_array_equal(*answers)
