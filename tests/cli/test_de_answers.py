"""From a table of genes to an answer: annotation, sets, hidden factors and named tests."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import borrowstat as bs
from commands import DE, page_text, record, results, save


def annotate(y, **columns):
    symbols = [f"SYM{k}" for k in range(len(y))]
    pd.DataFrame({"symbol": symbols, "gene": y.index, **columns})[::-1].to_csv(
        "genes.csv", index=False
    )
    return pd.Series(symbols, y.index)


def test_one_command_names_genes_and_tests_sets_of_their_symbols(study, run, plots):
    y, sheet = study
    symbols, fit = (
        annotate(y),
        bs.lm_fit(y := bs.normalize(y, "~ group", sheet), "~ group", sheet).e_bayes(trend=True),
    )
    risen = fit.top_table(n=60).query("estimate > 0").index
    sets = {"RISEN": list(symbols[risen]), "ANY": list(symbols[:40])}
    Path("s.gmt").write_text("".join("\t".join([x, "na", *ids]) + "\n" for x, ids in sets.items()))
    assert re.search(r"sets have SYM.*features gene.*--features", run(f"{DE} --sets s.gmt", 1))
    for test in ("self-contained", "competitive"):
        said = run(f"{DE} --features genes.csv --sets s.gmt --set-test {test}")
        expected = bs.gene_sets(y, fit, sets, ids=symbols, test=test).top_table()
        written = pd.read_csv("out/sets.tsv", sep="\t", index_col="set")
        np.testing.assert_allclose(written["p_value"], expected["p_value"], 1e-9)
    assert "1 of 2 sets at FDR 0.05, led by RISEN" in said and "by symbol" in said
    assert results()["symbol"].to_dict() == symbols.to_dict()
    assert all("RISEN" in part and symbols[results().index[0]] in part for part in page_text())
    run(DE)
    assert not Path("out/sets.tsv").exists()


def test_the_trend_follows_the_log_of_a_count_and_still_may_come_before_the_files(study, run):
    y, sheet = study
    annotate(y, peptides=(counts := np.arange(len(y)) % 30 + 1))
    fit = bs.lm_fit(bs.normalize(y, "~ group", sheet), "~ group", sheet)
    for line, trend in [
        (f"{DE} --features genes.csv --trend peptides", np.log2(counts)),
        (DE.replace("de ", "de --trend "), True),
        (f"{DE} --trend", True),
        (f"{DE} --no-trend", False),
    ]:
        run(line)
        np.testing.assert_allclose(results()["t"], fit.e_bayes(trend=trend).top_table(n=None)["t"])
    assert "holds text" in run(f"{DE} --features genes.csv --trend symbol", 1)


def test_contrasts_take_names_and_a_term_at_a_baseline_says_so(study, run):
    line = "de y.tsv sheet.tsv -o out --design"
    run(
        f"{line} '~ group' --contrast 'up = treated - control' --contrast 'group=control - "
        f"group=treated'"
    )
    assert list(results()["term"].unique()) == ["up", "group=control - group=treated"]
    assert "Overlap" in page_text()[0]
    said = run(f"{line} '~ group * C(arm)' --term group")
    assert "group is part of an interaction, so it is tested only at arm = 1" in said
    assert "only at dose = 0" in run(f"{line} '~ group * dose' --term group")
    assert "only at" not in run(f"{line} '~ group * dose' --compare group treated control")


def test_beta_values_get_their_change_in_beta(study, run):
    y, sheet = study
    beta = save(bs.m_to_beta((y - 8) / 2), sheet)[0]
    run(f"{DE} --values beta")
    means = beta.T.groupby(sheet["group"]).mean().T
    expected = (means["treated"] - means["control"])[results().index]
    np.testing.assert_allclose(results()["delta_beta"], expected, atol=1e-6)


@pytest.mark.parametrize("values", ["log", "counts"])
def test_a_batch_is_pointed_out_if_recorded_and_found_if_not(run, values):
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame(
        {"group": ["treated"] * 12 + ["control"] * 12}, [f"s{k}" for k in range(24)]
    )
    batch = np.r_[[0] * 10, [1] * 2, [0] * 1, [1] * 11]
    y = 8 + rng.normal(0, 0.3, (1500, 24)) + np.outer(rng.normal(0, 0.5, 1500), batch)
    y = pd.DataFrame(
        y if values == "log" else rng.poisson(2**y), [f"g{k}" for k in range(1500)], sheet.index
    )
    save(y, sheet.assign(day=batch, noise=rng.random(24)))
    said = run(f"{DE} --values {values}")
    assert "it leaves: 'day'" in said and "'noise'" not in said
    assert (results()["adj_p_value"] < 0.05).sum() > 100
    said = run(f"{DE} --values {values} --hidden-factors")
    assert "'day'" not in said and "The hidden factors explain 5" in said
    assert (results()["adj_p_value"] < 0.05).sum() <= 2
    assert (
        abs(
            np.corrcoef(list(record()["summary"]["hidden_factors"]["hidden1"].values()), batch)[
                0, 1
            ]
        )
        > 0.98
    )


def test_the_mammary_study_goes_from_counts_to_named_genes_and_sets(shared, run):
    data, inputs = shared / "data/rnaseq", shared / "expected/sets-weights-factors/inputs"
    symbols = annotate(
        pd.read_csv(data / "counts.tsv.gz", sep="\t", dtype=str).set_index("feature_id")
    )
    sets = bs.io.read_gene_sets(inputs / "sets_rnaseq.gmt")
    lines = ("\t".join([name, "", *(symbols.get(x, x) for x in ids)]) for name, ids in sets.items())
    Path("s.gmt").write_text("\n".join(lines))
    run(
        f"de {data}/counts.tsv.gz {data}/samples.tsv --values counts --features genes.csv --sets "
        f"s.gmt --compare group basal.pregnant basal.lactate -o out"
    )
    top = pd.read_csv("out/sets.tsv", sep="\t").query("adj_p_value < 0.05")
    assert len(top) >= 3
    assert all(name.startswith(way) for name, way in zip(top["set"], top["direction"], strict=True))
    assert results()["symbol"].str.startswith("SYM").all()


def test_the_methylation_study_is_told_what_its_design_lacks(shared, run):
    data = shared / "data/methylation"
    sheet = pd.read_csv(data / "samples.tsv", sep="\t", index_col=0)
    sheet["cell"] = pd.read_csv(
        shared / "expected/limma/inputs/methylation_blocks.tsv", sep="\t", index_col=0
    )["block"]
    sheet.to_csv("sheet.tsv", sep="\t")
    assert "it leaves: 'cell'" in run(f"de {data}/mvalues.tsv.gz sheet.tsv --design '~ Age' -o out")
    said = run(f"de {data}/mvalues.tsv.gz {data}/samples.tsv --design '~ Age' -o out")
    assert "neither the design nor the sheet explains" in said
