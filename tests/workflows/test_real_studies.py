"""The same promises on each real study, under its own design."""

import numpy as np
import pandas as pd
import pytest

import borrowstat as bs
from forms import assert_identical_tables, hits, in_each_form
from studies import allow_statuses

pytestmark = allow_statuses

STUDIES = """pickrell montgomery yeast48 mirna_cervix pasilla chip_er nanostring crispr_hap1 hmp16s
mouse16s celseq_cells hsmm_cells kang_cells flu vac18 liver_tox srbct nutrimouse meth450k somascan
tmt_lens ubi_pulldown tcga_rppa tcga_mirna lipids qpcr"""
SPIKE_INS = {
    "affy_spikein": ("log", "B", "A"),
    "ercc_rat": ("counts", "MET", "CTL"),
    "maxlfq_ecoli": ("intensities", "H", "L"),
    "mixology_null": ("counts", None, None),
    "ramus_ups1": ("intensities", "a25000", "a12500"),
    "tmt_ecoli": ("intensities", "e45", "e15"),
    "ups1_ratio25": ("intensities", "C", "D"),
}
# These designs have numbered groups, which the index writes as slopes.
NUMBERED = {"vac18": "~ stim + C(subject)", "liver_tox": "~ dose + C(time)"}
each_study = pytest.mark.parametrize("name", [*STUDIES.split(), *SPIKE_INS])


def load(shared, name):
    """The values, the sheet, the design and the options."""
    folder = shared / "data" / ("spike-ins" if name in SPIKE_INS else "studies") / name
    y = pd.read_csv(folder / "values.tsv.gz", sep="\t", dtype={0: str})
    y = y.set_index(y.columns[0]).astype(float)
    y.index = y.index.where(~y.index.duplicated(), y.index + np.arange(len(y)).astype(str))
    sheet = pd.read_csv(folder / "samples.tsv", sep="\t", dtype={"sample": str}).set_index("sample")
    if name in SPIKE_INS:
        kind, level, reference = SPIKE_INS[name]
        design, column = "~ group", "group"
        level, reference = (level, reference) if level else sheet["group"].unique()[:2]
    else:
        index = pd.read_csv(shared / "data/studies/index.tsv", sep="\t", index_col=0)
        kind, design, column, level, reference = index.loc[name].iloc[:5]
    has_data = y.columns[y.any()]
    options = {"values": kind, "compare": [(column, level, reference)]}
    if name == "kang_cells":
        options["cells_as_replicates"] = True
    if name == "qpcr":
        y = y.mask(y == 40)  # Not detected.
    return y[has_data], sheet.loc[has_data], NUMBERED.get(name, design), options


@each_study
def test_every_form_gives_the_same_table(shared, name, tmp_path):
    y, sheet, design, options = load(shared, name)
    forms = in_each_form(y, sheet, tmp_path)
    assert_identical_tables(forms, design, **options)


@each_study
def test_small_changes_leave_the_hits_alone(shared, name):
    y, sheet, design, options = load(shared, name)
    rng, whole = np.random.default_rng(0), bs.differential(y, design, sheet, **options)
    before = hits(whole)
    shuffled = y.iloc[rng.permutation(len(y)), rng.permutation(len(sheet))]
    weighted = bs.differential(shuffled, design, sheet.assign(w=1), weights="w", **options)
    assert hits(weighted) == before

    row = rng.choice(np.flatnonzero(y.mean(axis=1) > y.mean(axis=1).median()))
    y.iloc[row, 0] = 0 if options["values"] in ("counts", "intensities") else np.nan
    blanked = bs.differential(y, design, sheet, **options)
    change = blanked.table()["neg_log10_p"] - whole.table()["neg_log10_p"]
    assert change.abs().median() < 0.02
    assert len(before ^ hits(blanked)) <= max(0.02 * len(before), 1)


@pytest.mark.parametrize(
    ("name", "design", "unit"),
    [
        ("kang_cells", "~ group_id", "sample_id"),
        ("flu", "~ Condition + Hours", "Subject"),
        ("mouse16s", "~ diet", "mouseID"),
    ],
)
def test_cells_and_repeats_are_stopped_without_their_block(shared, name, design, unit):
    y, sheet, _, options = load(shared, name)
    options.pop("cells_as_replicates", None)
    with pytest.raises(bs.InputError, match=rf"Add \(1\|{unit}\)"):
        bs.differential(y, design, sheet, **options)


def test_sparse_counts_of_one_site_give_true_hits_and_hold_the_fdr(shared):
    counts, sheet, *_ = load(shared, "hmp16s")
    counts = counts.loc[:, sheet["site"] == "Subgingival_plaque"].to_numpy(int)
    rng, group, true, shares = np.random.default_rng(0), np.tile([0, 1], 27), [], []
    for _ in range(20):
        changes, falls_in = rng.random(len(counts)) < 0.1, rng.integers(2, size=len(counts))
        is_thinned = changes[:, None] & np.equal.outer(falls_in, group)
        y = rng.binomial(rng.permutation(counts, axis=1), np.where(is_thinned, 1 / 8, 1))
        found = hits(bs.differential(y, "~ group", {"group": group}, values="counts"))
        is_true = changes[[row for _, row in found]]
        true.append(is_true.sum())
        shares.append((~is_true).sum() / max(len(found), 1))
    assert np.mean(true) > 10
    assert np.mean(shares) < 0.05 + 2 * np.std(shares) / np.sqrt(19)


def test_a_share_of_the_rows_of_log_cpm_holds_the_fdr(shared):
    counts, sheet, *_ = load(shared, "yeast48")
    rng, wild = np.random.default_rng(0), sheet.query("group == 'WT' and not bad").index[:16]
    rises, group = rng.random(len(counts)) < 0.2, np.tile(["a", "b"], 8)
    thinned = rng.binomial(counts[wild].astype(int), 1 - 0.6 * np.outer(rises, group == "a"))
    logs = pd.DataFrame(np.log2(1e6 * thinned / thinned.sum(axis=0) + 1))
    for y in (logs, logs.sample(frac=0.45, random_state=0)):
        found = [row for _, row in hits(bs.differential(y, "~ group", {"group": group}))]
        assert len(found) > 0.8 * rises[y.index].sum() and np.mean(~rises[found]) < 0.05
