"""`bs.differential` at its defaults on real spike-ins, beside what its peers find.

    BORROWSTAT_SHARED=... python benches/validate_spike_ins.py

A cell holds the true/false hits at FDR 0.05, and in brackets the true hits where the ranked list
is really 5% false. Spikes disturb their neighbours too, so compare the figures in brackets.
"""

import os
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import borrowstat as bs

FOLDER = Path(os.environ["BORROWSTAT_SHARED"], "data", "spike-ins")
PEERS = ["limma", "limma_trend_robust", "DEqMS", "limpa", "proDA"]


def read(study, name):
    return pd.read_csv(FOLDER / study / name, sep="\t", index_col=0, dtype={0: str})


def analysed(comparison):
    """The ranked table of the two groups' samples, with each feature's true direction."""
    study, level, _, reference = comparison.split()
    samples = read(study, "samples.tsv")
    samples = samples[samples["group"].isin([level, reference])]
    y = read(study, "values.tsv.gz")[samples.index]
    kind = "log" if study == "affy_spikein" else "intensities"
    with warnings.catch_warnings(action="ignore", category=bs.BorrowstatWarning):
        analysis = bs.differential(
            y, samples=samples, compare=[("group", level, reference)], values=kind
        )
    return analysis.table().join(read(study, "truth.tsv")["direction"])


def score(table):
    """A hit in the wrong direction is false."""
    table = table.dropna(subset=["p_value", "direction"])
    is_true = (table["direction"] * table["estimate"] > 0).to_numpy()
    is_hit = (table["adj_p_value"] <= 0.05).to_numpy()
    false_share = np.cumsum(~is_true) / np.arange(1, len(table) + 1)
    best = np.cumsum(is_true)[false_share <= 0.05].max(initial=0)
    return f"{np.sum(is_hit & is_true)}/{np.sum(is_hit & ~is_true)} [{best}]"


def one_group_only(table):
    """How many of the first ten that one group alone has are truly higher there."""
    top = table[table["only_in"].notna() & table["direction"].notna()].head(10)
    is_true = top["direction"] * (top["n_level"] - top["n_reference"]) > 0
    return f"{is_true.sum()} of {len(top)}"


def in_brackets(cell):
    found = re.search(r"\[(\d+)\]", cell)
    return int(found[1]) if found else np.nan


def main():
    cells = pd.read_csv(FOLDER / "peers.tsv", sep="\t", index_col=0)[PEERS]
    # The peers' file has the hits at FDR 0.01 as well.
    cells = cells.replace(r" \d+/\d+ ", " ", regex=True)
    tables = [analysed(name) for name in cells.index]
    cells.insert(0, "borrowstat", list(map(score, tables)))
    found = cells.map(in_brackets)
    ours, best = found["borrowstat"], found[PEERS].max(axis=1)
    is_near = best - ours <= np.maximum(0.1 * best, 3)
    cells["near_best"] = np.where(is_near, "yes", "NO")
    cells["one_group_only"] = list(map(one_group_only, tables))
    print(cells.to_string())
    print("\nSums of the brackets, on the comparisons that each peer has:")
    for peer in PEERS:
        print(f"  {ours[found[peer].notna()].sum():,} v {found[peer].sum():,.0f} for {peer}")


if __name__ == "__main__":
    main()
