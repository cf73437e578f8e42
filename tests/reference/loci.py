"""Loci, and the step that a filter leaves, straight from their definitions."""

import numpy as np
import pandas as pd


def simes(values):
    return (np.sort(values) * len(values) / np.arange(1, len(values) + 1)).min()


def loci_at(level, windows, reach):
    """The tests in the spans of each locus."""
    found, last = [], None
    for (chrom, number), tests in windows.items():
        ratios = tests["v"] * len(tests["v"]) / np.arange(1, len(tests["v"]) + 1)
        if ratios.min() <= level:
            span = {name: x[: np.flatnonzero(ratios <= level)[-1] + 1] for name, x in tests.items()}
            span["simes"] = [ratios.min()]
            if last == (chrom, number - 1) and span["pos"].min() - found[-1]["pos"].max() <= reach:
                found[-1] = {name: np.append(found[-1][name], x) for name, x in span.items()}
            else:
                found.append(span)
            last = chrom, number
    return found


def loci(v, chrom, pos, fdr, reach=500_000, required=()):
    """Indexed by the lead's row. A window needs a Simes value of 0.05 for each of `required`."""
    table = pd.DataFrame({"v": v, "chrom": chrom, "pos": pos, "row": np.arange(len(v))}).dropna()
    groups = table.sort_values(["v", "pos", "row"]).groupby([table.chrom, table.pos // (2 * reach)])
    windows = {
        key: {name: own[name].to_numpy() for name in ("v", "pos", "row")}
        for key, own in groups
        if all(simes(p[own.row]) <= 0.05 for p in required)
    }
    levels = sorted({simes(tests["v"]) for tests in windows.values()})
    rates = {c: c * len(groups) / len(loci_at(c, windows, reach)) for c in levels if c <= fdr}
    passed = [c for c, rate in rates.items() if rate <= fdr]
    rows = {}
    for locus in loci_at(passed[-1], windows, reach) if passed else []:
        adjusted = min(rate for c, rate in rates.items() if c >= min(locus["simes"]))
        lead = locus["row"][np.lexsort((locus["pos"], locus["v"]))[0]]
        rows[lead] = locus["pos"].min(), locus["pos"].max(), len(locus["pos"]), adjusted
    return pd.DataFrame(rows.values(), list(rows), ["start", "end", "variants", "adj_p_value"])


def has_step(neg_log10_p, groups):
    edges = 10 ** (-np.arange(513) / 64)
    counts = np.array(
        [np.histogram(neg_log10_p[groups == g], 512, (0, 8))[0] for g in np.unique(groups)]
    )
    for width in (3, 12, 40):
        for cell in range(max(38, 3 * width), 385):
            if width == 3 and not counts[:, cell + 1 : cell + 10].sum(axis=0).all():
                continue
            starts = np.r_[cell + 1 + width * np.arange(3), cell - width * np.arange(3, 0, -1)]
            spans = [(k, k + width) for k in starts]
            bins = np.array([counts[:, a:b].sum(axis=1) for a, b in spans])
            masses = np.array([edges[a] - edges[b] for a, b in spans])
            density = bins.sum(axis=1) / masses
            below, above = density[:3].argmin(), 3 + density[3:].argmax()
            factor = (
                (1.25 if width == 3 else 1.75) / edges[width + 1] * masses[below] / masses[above]
            )
            a, b = (np.append(x, x.sum()) for x in (bins[below], bins[above]))
            *each, total = (a - factor * b) / np.sqrt(a + factor**2 * b + 1)
            if total > 4 and np.mean(each) > 2.5 * np.std(each, ddof=1) / np.sqrt(len(each)):
                return True
    return False
