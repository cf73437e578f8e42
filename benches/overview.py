"""Draws the README's picture from the demo's results: python benches/overview.py"""

import tempfile
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

import borrowstat as bs
from borrowstat.cli import main

TARGET = Path(__file__).parent.parent / "docs" / "images" / "overview.png"


def draw(folder):
    genes = pd.read_csv(folder / "de" / "results.tsv.gz", sep="\t", index_col="id")
    variants = pd.read_csv(folder / "cfdr" / "results.tsv.gz", sep="\t")
    loci = pd.read_csv(folder / "cfdr" / "loci.tsv", sep="\t")
    figure = Figure((11.5, 3.7), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.9))
    bs.plot.volcano(genes, labels=4, ax=left).set_xlabel("Log fold change")
    bs.plot.manhattan(
        variants["neg_log10_v"],
        chrom=variants["chrom"],
        pos=variants["pos"],
        hits=variants["id"].isin(loci["id"]),
        gained=variants["id"].isin(loci["id"][loci["missed_by_p"]]),
        statistic="v",
        marked="leads of loci",
        neg_log10=True,
        ax=right,
    )
    for ax, title in ((left, "Moderated t"), (right, "Conditional FDR")):
        ax.set_title(title, loc="left", weight="bold", pad=22)
    figure.savefig(folder / "overview.png", dpi=140)
    TARGET.parent.mkdir(exist_ok=True)
    with Image.open(folder / "overview.png") as image:
        image.convert("RGB").quantize(128).save(TARGET, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if code := main(["demo", "-o", scratch]):
            raise SystemExit(code)
        draw(Path(scratch))
