"""The report of a conditional or conjunctional FDR analysis."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .. import plot
from ..conditional import Conjunction
from ..workflows import GwasAnalysis
from ._method import add_method
from ._page import Page, probability

_MOST_TRAITS = 5


def gwas_page(analysis: GwasAnalysis) -> Page:
    """The report that ``borrowstat cfdr`` writes."""
    variants, p, given, result = analysis.variants, analysis.p, analysis.given, analysis.result
    n, fdr, loci = analysis.log.counts, analysis.fdr, analysis.clumps
    first, *files = (Path(source.path).name for source in analysis.log.sources)
    is_conjunction = isinstance(result, Conjunction)
    others = ", ".join([*files[: len(given)], *analysis.annotations])
    title, link = ("Conjunctional FDR", "and") if is_conjunction else ("Conditional FDR", "given")
    page = Page(title, f"{first} {link} {others}")
    page.headlines += [
        (f"{n['tested']:,}", "variants tested"),
        (f"{n['hits']:,}", f"hits at FDR {fdr:g}; p alone finds {n['hits_by_p_alone']:,}"),
        (f"{n['loci']:,}", "loci"),
        (f"{n['loci_missed_by_p']:,}", "loci that p alone misses"),
    ]
    p = np.where(np.isnan(result.neg_log10_v), np.nan, p)
    hits, leads = result.hits(fdr), variants.iloc[loci.index]
    places = leads["chrom"].astype("string") + ":" + leads["pos"].astype("string").fillna("?")
    names = leads["id"].astype("string").fillna(places)

    def manhattan(ax: Axes) -> None:
        plot.manhattan(
            result.neg_log10_v,
            chrom=variants["chrom"].array,
            pos=variants["pos"].to_numpy(float, na_value=np.nan),
            hits=hits,
            gained=result.gained(fdr),
            labels=dict(zip(loci.index[:8], names, strict=False)),
            neg_log10=True,
            ax=ax,
        )
        ax.set_ylabel(ax.get_ylabel().replace(" p", " v"))

    page.section("Loci")
    page.plot("v-values along the genome, with the top leads named.", manhattan, (11, 4))
    evidence = {"p": leads["neg_log10_p"]}
    evidence |= {name: leads[f"neg_log10_{name}"] for name in list(given)[:_MOST_TRAITS]}
    evidence |= {"v": result.neg_log10_v[loci.index]}
    evidence |= {"adjusted v": result.neg_log10_adj_v[loci.index]}
    table = pd.DataFrame(
        {"lead": names, "chrom": leads["chrom"], "position": leads["pos"], "hits": loci["hits"]}
        | evidence
    )
    formats = dict.fromkeys(evidence, probability)
    if (is_missed := loci["missed_by_p"]).any():
        caption = (
            "Loci that p alone misses: within reach of the lead, it finds nothing at the same FDR."
        )
        page.table(caption, table[is_missed], formats)
    if len(loci):
        page.table("All loci, best first.", table.assign(**{"missed by p": is_missed}), formats)
    page.text(
        "The FDR is held among variants. Among loci it is usually higher, since a true signal "
        "brings many linked hits and a false one few."
    )

    page.section("What was borrowed")
    alone = np.minimum(p, next(iter(given.values()))) if is_conjunction else p
    page.plot(
        "Variants above the line gained evidence, and those below lost some."
        + " Here p is the larger of the two traits'." * is_conjunction,
        lambda ax: plot.v_against_p(result, alone, fdr=fdr, neg_log10=True, ax=ax),
    )
    for values, path in list(zip(given.values(), files, strict=False))[:_MOST_TRAITS]:
        page.plot(
            f"p by the evidence in {path}. Shared signal fans the curves out, and so do "
            "shared samples.",
            partial(lambda q, ax: plot.stratified_qq(p, given=q, neg_log10=True, ax=ax), values),
        )
    if len(given) == 1 and not analysis.annotations and not is_conjunction:
        page.plot(
            "Contours of the estimated cFDR over all variants, before any correction. Where they "
            "fall, less evidence from p is needed.",
            lambda ax: plot.l_curves(
                p, given=next(iter(given.values())), hits=hits, neg_log10=True, ax=ax
            ),
        )
    page.plot(
        "p alone, against independent null variants.",
        lambda ax: plot.qq(p, neg_log10=True, ax=ax),
    )
    enrichment = (result.forward if isinstance(result, Conjunction) else result).enrichment()
    page.table(
        "Variants with p ≤ 0.001 in each stratum, and their share over that among all variants.",
        enrichment.rename(columns={"tests": "variants", "small_p": "p ≤ 0.001"}),
    )
    add_method(page, analysis.log)
    return page
