"""Draws the table of docs/speed.md as docs/images/speed.png: python benches/chart.py"""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
COLOURS = {"Python": "#009e73", "R": "#0072b2"}


def comparisons():
    """The job, its best rival and that rival's time over ours, from the largest lead down."""
    lines = (DOCS / "speed.md").read_text("utf-8").splitlines()
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    found = [(x[0], x[2], x[3]) for x in rows if len(x) == 6 and x[3].endswith("×")]
    found = [(job, rival, float(lead[:-1].replace(",", ""))) for job, rival, lead in found]
    return sorted(found, key=lambda row: -row[2])


def main():
    rows = comparisons()
    figure, ax = plt.subplots(figsize=(10, 0.27 * len(rows) + 1), layout="constrained")
    for place, (_, rival, lead) in enumerate(rows):
        colour = COLOURS["R" if rival.startswith("R ") else "Python"]
        ax.plot([1, lead], [place, place], color=colour, lw=1.2, marker="o", markevery=[1])
        label = rival.split(",")[0]
        ax.annotate(label, (max(lead, 1), place), (7, -3), textcoords="offset points", size=8)
    ax.axvline(1, color="#444c56", lw=0.8)
    ax.set(xscale="log", xlabel="The best rival's time, as a multiple of ours")
    ax.set(xlim=(0.8 * min(rows[-1][2], 1), 8 * rows[0][2]), ylim=(len(rows) - 0.3, -0.7))
    ax.set_yticks(range(len(rows)), [job for job, _, _ in rows], size=9)
    ax.xaxis.set_major_formatter("{x:,.0f}×")
    ax.grid(axis="x", color="#e5e7eb")
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


if __name__ == "__main__":
    main()
