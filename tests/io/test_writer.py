"""Tables are written whole, with their smallest p-values and with text as text."""

import csv
import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import borrowstat as bs
from borrowstat.io._tables import writer


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_cells_are_escaped_only_where_they_must_be(monkeypatch):
    monkeypatch.setattr(writer, "_BLOCK_ROWS", 3)
    plain = ["-1", "-2.5e-3", "-", "a-b", 'say "x"', "a\tb", "a\nb", "a,=b", "007", "é"]
    risky = ["=1+1", "+A1", "-1+1", "@x", " =1", "\t=1"]
    logs = np.array([400, 400.3, 0, 2, 1e6 + 0.5, np.nan, 3.5, 323.9] * 2)
    ids = pd.Series(plain + risky)
    columns = {"id": ids, "kind": ids.astype("category"), "p_value": 10**-logs}
    for name in ("x.tsv.gz", "x.parquet"):
        bs.io.write_table(pd.DataFrame(columns).assign(neg_log10_p=logs), name)
    assert pd.read_parquet("x.parquet")["id"].tolist() == ids.tolist()
    with gzip.open("x.tsv.gz", "rt", encoding="utf-8", newline="") as file:
        first, second, p, _ = zip(*list(csv.reader(file, delimiter="\t"))[1:], strict=True)
    assert list(first) == list(second) == plain + [f"'{cell}" for cell in risky]
    assert p[:6] == ("1e-400", "5.01187233627e-401", "1", "0.01", p[4], "NA")
    assert re.fullmatch(r"3\.162277\d+e-1000001", p[4])


def test_a_top_table_keeps_its_ids_and_its_smallest_p():
    y = np.random.default_rng(0).normal(8, 0.1, (80, 400))
    y[7, 200:] += 30
    table = bs.lm_fit(y, "~ g", {"g": np.repeat(["a", "b"], 200)}).e_bayes().top_table()
    bs.io.write_table(table, "top.tsv")
    top = pd.read_csv("top.tsv", sep="\t", dtype=str).iloc[0]
    digits, power = top["p_value"].split("e")
    assert (top["id"], table["p_value"].iloc[0]) == ("7", 0)
    assert -np.log10(float(digits)) - int(power) == pytest.approx(
        table["neg_log10_p"].iloc[0], 1e-12
    )


def test_an_edited_p_value_is_not_written_from_its_stale_logarithm():
    table = pd.DataFrame({"p_value": [0.5, 1e-30, np.nan, 0.1], "neg_log10_p": [9, 9, 9, np.nan]})
    bs.io.write_table(table, "x.tsv")
    written = pd.read_csv("x.tsv", sep="\t", float_precision="round_trip")
    np.testing.assert_array_equal(written["p_value"], table["p_value"])


def test_a_failed_write_leaves_the_earlier_file():
    def fail(share):
        raise KeyboardInterrupt

    Path("x.tsv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        bs.io.write_table(pd.DataFrame({"a": [1]}), "x.tsv", progress=fail)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("x.tsv", "earlier")]
    with pytest.raises(ValueError, match="must end in"):
        bs.io.write_table(pd.DataFrame({"a": [1]}), "x.xlsx")


def test_a_written_sheet_reads_back_with_its_names_and_genotypes():
    sheet = pd.DataFrame({"id": ["P1", "P2"], "genotype": ["+/+", "-/-"]}, ["s1", "s2"])
    bs.io.write_table(sheet.assign(band=pd.cut([1, 7], [0, 5, 9])), "sheet.tsv")
    bs.io.write_table(pd.DataFrame([[1.5, 2.5]], ["gene"], sheet.index), "y.tsv")
    read = bs.io.read_study("y.tsv", "sheet.tsv").samples
    assert read.to_dict() == sheet.assign(band=["(0, 5]", "(5, 9]"]).to_dict()
