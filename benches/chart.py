"""Draws the table of docs/speed.md as docs/images/speed.png: python benches/chart.py"""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
RIVALS = {"R ": "#0072b2", "pylimma": "#d55e00", "": "#009e73"}
LEGEND = ["R", "pylimma", "NumPy, SciPy, scanpy or qnorm"]


def comparisons():
    """The job, the contender and the ratio of each rival that does the whole job."""
    job = ""
    for line in (DOCS / "speed.md").read_text("utf-8").split("## Ten times")[0].splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) == 8:
            job, name = cells[0] or job, cells[1]
            is_rival = name.startswith(("R ", "pylimma", "qnorm")) or "py" in name.lower()
            if is_rival and not cells[0]:
                yield job, name, float(cells[3].replace(",", ""))


def main():
    points = list(comparisons())
    jobs = list(dict.fromkeys(job for job, _, _ in points))
    figure, ax = plt.subplots(figsize=(10, 0.3 * len(jobs) + 1.2), layout="constrained")
    for job, name, ratio in points:
        colour = next(colour for start, colour in RIVALS.items() if name.startswith(start))
        ax.plot(ratio, jobs.index(job), "o", color=colour)
    handles = [ax.plot([], [], "o", color=colour)[0] for colour in RIVALS.values()]
    figure.legend(handles, LEGEND, loc="outside upper right", ncols=3, frameon=False)
    ax.set(xscale="log", xlim=(1, None), xlabel="The rival's time, as a multiple of ours")
    ax.set_yticks(range(len(jobs)), jobs)
    ax.xaxis.set_major_formatter("{x:,.0f}×")
    ax.invert_yaxis()
    ax.grid(color="#e5e7eb")
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


if __name__ == "__main__":
    main()
