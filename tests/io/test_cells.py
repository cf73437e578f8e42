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
    for call in (lambda: bs.io.read_study(path), lambda: bs.lm_fit(backed, "~ state")):
        with pytest.raises(bs.InputError, match="320 single cells"):
            call()
    backed.file.close()
    assert bs.io.read_study(path, cells_as_replicates=True).values.shape == (400, 320)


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


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_logged", [False, True])
def test_cells_are_refused_before_they_are_made_dense(layout, is_logged, monkeypatch):
    cells = simulate(1)
    if is_logged:
        cells.X = np.log1p(cells.X / cells.X.sum(axis=1, keepdims=True) * 1e4)
    cells.X = layout(cells.X)
    calls = [
        lambda **own: bs.lm_fit(cells, "~ state", values="as-is", **own),
        lambda **own: bs.lm_fit(cells.X.T, "~ state", cells.obs, values="as-is", **own),
        lambda **own: bs.anova(cells, "~ state", values="as-is", **own),
        lambda **own: bs.t_test(cells, "state", "ill", "well", values="as-is", **own),
        lambda **own: bs.is_expressed(cells, "~ state", **own),
        lambda **own: bs.voom(cells, "~ state", **own),
    ]
    for call in calls[: 4 if is_logged else 6]:
        call(cells_as_replicates=True)
    for kind in LAYOUTS[2:]:
        monkeypatch.setattr(kind, "toarray", None)
    for call in calls:
        with pytest.raises(bs.InputError, match="single cells") as caught:
            call()
        assert bs.Option("pseudobulk") in caught.value.options


def test_large_studies_genotypes_and_sums_are_not_cells():
    rng, sheet = np.random.default_rng(2), {"g": ["a", "b"] * 1000}
    bulk = rng.negative_binomial(3, 3 / (3 + rng.lognormal(0, 3.5, (300, 1))), (300, 2000))
    assert (bulk == 0).mean() > 0.4
    assert len(bs.voom(bulk, "~ g", sheet).trend) == 300
    assert len(bs.lm_fit(rng.binomial(2, 0.1, (50, 2000)), "~ g", sheet, values="as-is").s2) == 50
    thin = bs.pseudobulk(simulate(2, donors=120, each=10, depth=0.03), "donor")["all"]
    # Sums as thin as these pass only because of where they came from.
    assert bs.differential(thin, "~ state", values="intensities").log.counts["samples"] == 120
    with pytest.raises(bs.InputError, match="single cells"):
        bs.differential(thin.values, "~ state", thin.samples, values="counts")


def test_real_bulk_counts_are_not_cells_however_many(shared):
    counts = pd.read_csv(shared / "data/rnaseq/counts.tsv.gz", sep="\t", index_col=0).to_numpy()
    # A twentieth of the depth is about a million reads.
    shallow = np.random.default_rng(0).binomial(np.tile(counts[::20], 100), 0.05)
    assert bs.is_expressed(shallow, min_samples=10).any()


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
