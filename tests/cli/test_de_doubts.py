"""The de command on studies with gaps, codes, shares of a total and swapped labels."""

import numpy as np
import pandas as pd

import borrowstat as bs
from commands import DE, page_text, record, results, save
from label_free import label_free

PULL_DOWN = "de y.tsv sheet.tsv --compare group bait control -o out"


def test_a_pull_down_lists_what_only_the_bait_has(run):
    y, sheet, _ = label_free(400, absent=0.1, features=600)
    save(2**y, sheet)
    told = run(f"{PULL_DOWN} --values intensities")
    in_bait, in_control = y.iloc[:, 4:].count(axis=1), y.iloc[:, :4].count(axis=1)
    alone = y.index[(in_bait > 0) & (in_control == 0)]
    table = results()
    tested = pd.read_csv("out/normalized.tsv.gz", sep="\t", index_col=0)[y.columns[4:]]
    assert table["n_level"].to_dict() == tested.count(axis=1).to_dict()
    assert f"Masked {in_bait.sum() - table['n_level'].sum():,} values" in told
    listed = table[table["only_in"] == "bait"]
    assert set(listed.index) == set(alone) and set(listed["status"]) == {"one_group_only"}
    assert listed["n_level"].is_monotonic_decreasing and listed["p_value"].isna().all()
    assert f"{len(alone)} only in bait" in told and "Seen only in bait" in page_text()[0]
    assert record()["counts"]["tests"]["bait - control"]["hits"] <= 1


def test_shares_of_a_total_are_corrected_for_composition(run):
    simulated = bs.simulate.two_groups(1000, changed=0, seed=401)
    amounts = 2**simulated.values
    amounts.loc[amounts.index[:50], simulated.samples["group"] == "treated"] *= 30
    save(amounts / amounts.sum() * 1e6, simulated.samples)
    assert "overall level" not in run(f"{DE} --values intensities")
    assert 50 <= (results()["adj_p_value"] <= 0.05).sum() <= 57
    run(f"{DE} --values intensities --normalize none")
    assert (results()["adj_p_value"] <= 0.05).sum() > 500
    assert "differ in their overall level" in record()["notes"][0]


def test_a_code_stops_the_command(study, run):
    y, sheet = study
    save(y.mask(np.random.default_rng(0).random(y.shape) < 0.03, -9), sheet)
    assert "exactly -9" in run(DE, 1)
    run(f"{DE} --values log")


def test_a_swap_is_told_on_the_terminal_and_in_the_report(run):
    simulated = bs.simulate.two_groups(500, changed=0.5, seed=402)
    groups = simulated.samples["group"].to_numpy(copy=True)
    groups[[0, -1]] = groups[[-1, 0]]
    save(simulated.values, pd.DataFrame({"group": groups}, simulated.samples.index))
    words = f"sample1 (labelled {groups[0]}, resembles {groups[-1]})"
    assert words in " ".join(run(DE).split()) and words in page_text()[0]
