"""The report of single cells, summed by donor and tested in each cell type."""

from pathlib import Path

from .. import plot
from ..workflows import CellTypeAnalysis, StudyAnalysis
from ._features import add_lookup, add_sets, add_top
from ._labels import feature_names
from ._method import add_method
from ._page import MOST_ROWS, Page
from ._study import add_flagged, add_weights

# These leave room on the page for the method, which comes last.
_MOST_SECTIONS, _TOP_ROWS, _MOST_OVERVIEW_ROWS = 12, 15, 300
_SIZE = (3.9, 3.4)


def cell_types_page(analysis: CellTypeAnalysis, *, label: str | None = None) -> Page:
    """The report of ``borrowstat de --pseudobulk``. `label` is a column of ``var`` to name genes.

    >>> sheet = {"donor": list("abcdef") * 20, "state": ["ill", "well"] * 60}
    >>> counts = np.random.default_rng(1).poisson(np.linspace(1, 5, 50)[:, None], (50, 120))
    >>> analysis = bs.workflows.differential_cells(counts, "~ state", sheet, pseudobulk="donor")
    >>> bs.report.cell_types_page(analysis).headlines[0]
    ('120', 'cells')
    """
    log, overview = analysis.log, analysis.overview
    page = Page("Cell types", f"{Path(log.sources[0].path).name} · {log.steps[0]}")
    page.headlines += [
        (f"{log.counts['cells']:,}", "cells"),
        (f"{log.counts['sums']:,}", "sums"),
        (f"{len(analysis.analyses)} of {overview['cell_type'].nunique()}", "cell types tested"),
        (f"{overview['hits'].sum():,}", f"hits at FDR {analysis.fdr:g} within each"),
    ]
    page.section("Overview")
    for start in range(0, min(len(overview), _MOST_OVERVIEW_ROWS), MOST_ROWS):
        caption = "Continued." if start else "Each cell type and test. The samples are the sums."
        page.table(caption, overview.iloc[start : start + MOST_ROWS])
    if len(overview) > _MOST_OVERVIEW_ROWS:
        page.text(f"The first {_MOST_OVERVIEW_ROWS} of {len(overview):,} rows are shown.")
    if len(analysis.dropped):
        page.table("Sums of too few cells, which were dropped.", analysis.dropped)
    tested = overview.dropna(subset="hits")
    if len(tested) > _MOST_SECTIONS:
        page.text(f"The {_MOST_SECTIONS} tests with most hits follow. The results file has all.")
    most = tested.sort_values("hits", ascending=False, kind="stable").head(_MOST_SECTIONS)
    add_lookup(page, analysis.analyses, label)
    for name, rows in most.sort_index().groupby("cell_type", sort=False):
        page.section(str(name))
        own = analysis.analyses[str(name)]
        add_flagged(page, own)
        add_weights(page, own, _TOP_ROWS)
        for term in rows["term"]:
            _test(page, own, term, label)
    add_method(page, log)
    return page


def _test(page: Page, analysis: StudyAnalysis, term: str, label: str | None) -> None:
    table, names = analysis.tests[term], feature_names(analysis, label)
    if "estimate" in table:
        named = table.set_axis(names[table.index])
        page.plot(
            f"{term}: evidence against effect.",
            lambda ax: plot.volcano(named, fdr=analysis.fdr, ax=ax).set_xlabel("log₂ fold change"),
            _SIZE,
        )
    page.plot(
        "Null genes spread evenly, and real effects add a peak at 0.",
        lambda ax: plot.p_histogram(table["neg_log10_p"].to_numpy(), neg_log10=True, ax=ax),
        _SIZE,
    )
    sheet = analysis.samples.loc[analysis.overview.columns]
    by = next(iter(analysis.variables), None)
    page.plot(
        "The sums on their first two principal components.",
        lambda ax: plot.pca(analysis.quality.pca, by, sheet, ax=ax),
        _SIZE,
    )
    add_top(page, analysis, table, label, f"{term}: the top genes.", _TOP_ROWS)
    if term in analysis.sets:
        add_sets(page, analysis.sets[term], analysis.fdr, _TOP_ROWS, 0)
