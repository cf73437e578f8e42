"""The report of `de`."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import borrowstat as bs
from borrowstat import plot
from borrowstat.report import Page, probability

from ._run import Run, distinct

_MOST_TESTS = 6
# Samples are compared in pairs, so a very large study is described by an even share of it.
_MOST_SAMPLES, _MOST_FEATURES = 1000, 50_000
_HEATMAP_ROWS = 40
_SHOWN = ["estimate", "se", "hazard_ratio", "hr_low", "hr_high", "ave_expr", "t", "z", "f"]


@dataclass(frozen=True)
class Analysis:
    y: Any
    """What was fitted: a table, or voom's result."""
    kind: str
    features: pd.DataFrame
    samples: pd.DataFrame
    variables: list[str]
    """The sheet's columns that the model uses, the compared ones first."""
    result: Any
    tables: dict[str, pd.DataFrame]
    """Each test's ranked table, indexed by row of `y`."""

    @property
    def values(self) -> Any:
        return self.y.values if isinstance(self.y, bs.Voom) else self.y


def de_page(run: Run, analysis: Analysis) -> Page:
    options, tests = run.options, run.counts["tests"]
    title = "Differential analysis" if options.time is None else "Survival screen"
    page = Page(title, f"{options.matrix.name} · {run.steps[-1]}")
    page.headlines += [
        (f"{len(analysis.samples):,}", "samples"),
        (f"{max(counts['tested'] for counts in tests.values()):,}", "features tested"),
    ]
    for name in list(tests)[:_MOST_TESTS]:
        page.headlines.append((f"{tests[name]['hits']:,}", f"at FDR {options.fdr:g}: {name}"))
    if len(tests) > _MOST_TESTS:
        page.section("All tests")
        counts = pd.DataFrame(tests).T.astype("Int64").reset_index(names="test")
        page.table(f"The first {_MOST_TESTS} are plotted below.", counts)
    names = analysis.features.index
    if options.label is not None:
        labels = analysis.features[options.label].astype("string").fillna("")
        names = pd.Index(np.where(labels == "", names, labels))
    for name, table in list(analysis.tables.items())[:_MOST_TESTS]:
        page.section(name)
        _test(page, run, analysis, name, table, names)
    _samples(page, run, analysis)
    if isinstance(analysis.result, bs.ModeratedFit):
        page.section("Variances")
        source = analysis.y if analysis.kind == "counts" else analysis.result
        page.plot(
            "Spread against level. "
            + (
                "The trend gives each count its weight."
                if analysis.kind == "counts"
                else "If the cloud slopes and the prior does not, use --trend."
            ),
            lambda ax: plot.mean_variance(source, ax=ax),
        )
        page.plot(
            "Each feature's standard deviation is drawn towards the prior.",
            lambda ax: plot.shrinkage(analysis.result, ax=ax),
        )
    return page


def _test(
    page: Page, run: Run, analysis: Analysis, name: str, table: pd.DataFrame, names: Any
) -> None:
    options, is_cox = run.options, run.options.time is not None
    named, fdr = table.set_axis(names[table.index]), options.fdr
    unit = {"as-is": "", "log": " on the log scale", "beta": " in M-value"}.get(
        analysis.kind, " in log₂ units"
    )
    effect = "Log hazard ratio per unit" if is_cox else f"Estimate{unit}"
    if "estimate" in table:
        page.plot(
            "Evidence against effect, with the top hits named.",
            lambda ax: plot.volcano(named, fdr=fdr, ax=ax).set_xlabel(effect),
        )
        page.plot(
            "Effect against mean level.",
            lambda ax: plot.ma(table, fdr=fdr, ax=ax).set_ylabel(effect),
        )
    top = table[table["p_value"].notna()].head(50)
    shown = top[[column for column in _SHOWN if column in top]]
    shown = shown.assign(p=top["neg_log10_p"], **{"adjusted p": top["neg_log10_adj_p"]})
    text = analysis.features.iloc[top.index, :3]
    text = text.set_axis(distinct(text.columns, ["id", *shown]), axis=1).reset_index(names="id")
    page.table(
        "The top features. The results file has them all.",
        pd.concat([text, shown.reset_index(drop=True)], axis=1),
        dict.fromkeys(["p", "adjusted p"], probability),
    )
    values = analysis.values.iloc[top.index].set_axis(names[top.index])
    # The variable that the test's name mentions, or else the first.
    by = next((x for x in analysis.variables if re.match(_naming(x), name)), None)
    by = by or next(iter(analysis.variables), None)
    for k, feature in enumerate(values.index[:3]):
        caption = f"Rank {k + 1}: p = {probability(top['neg_log10_p'].iloc[k])}."
        if is_cox:
            draw = partial(_survival, options, values.iloc[k], analysis.samples)
            page.plot(f"{caption} Split at its median, for display only.", draw, (3.6, 3.2))
        elif by is not None:
            one = partial(plot.feature, values.iloc[[k]], feature, by, analysis.samples)
            page.plot(caption, partial(_on, one), (3.6, 3.2))
    evidence = table["neg_log10_p"].to_numpy()
    page.plot(
        "Null features spread evenly, and real effects add a peak at 0.",
        lambda ax: plot.p_histogram(evidence, neg_log10=True, ax=ax),
        (5.4, 3.2),
    )
    page.plot(
        "p-values against those of independent null features, with a 95% band.",
        lambda ax: plot.qq(evidence, neg_log10=True, ax=ax),
        (5.4, 3.2),
    )
    if len(top) > 1 and name == next(iter(analysis.tables)):
        some = _share(len(analysis.samples), _MOST_SAMPLES)
        block, sheet = values.iloc[:_HEATMAP_ROWS, some], analysis.samples.iloc[some]
        page.plot(
            f"The top {len(block)} features. They were chosen by this test, so clusters that agree "
            "with it are no further evidence.",
            lambda ax: plot.heatmap(block, analysis.variables[:3], sheet, ax=ax),
            (9.5, 7.5),
        )


def _naming(column: str) -> str:
    return rf"(C\()?`?{re.escape(column)}($|[`:)\[])"


def _on(draw: Any, ax: Axes) -> None:
    draw(ax=ax)


def _survival(options: Any, values: "pd.Series[float]", samples: pd.DataFrame, ax: Axes) -> None:
    known = values.dropna()
    is_high = known > known.median()
    halves = np.where(is_high if is_high.any() else known == known.max(), "high", "low")
    sheet = samples.loc[known.index]
    plot.kaplan_meier(bs.kaplan_meier(halves, sheet, time=options.time, event=options.event), ax=ax)
    ax.set_title(_one_line(values.name), parse_math=False)
    ax.set_xlabel(_one_line(options.time), parse_math=False)


def _one_line(name: object) -> str:
    return "".join(filter(str.isprintable, str(name)))[:32]


def _share(count: int, most: int) -> slice:
    return slice(None, None, -(-count // most))


def _samples(page: Page, run: Run, analysis: Analysis) -> None:
    page.section("Samples")
    features, count = analysis.values.shape
    some = _share(count, _MOST_SAMPLES)
    values = analysis.values.iloc[_share(features, _MOST_FEATURES), some]
    sheet, by = analysis.samples.iloc[some], next(iter(analysis.variables), None)
    if values.shape != (features, count):
        page.text(f"From {len(values):,} features and {len(sheet):,} samples, evenly spaced.")
    page.plot(
        "Each sample's values, as tested. A shifted curve calls for normalisation.",
        lambda ax: plot.densities(values, by, sheet, ax=ax),
    )
    quality = bs.quality_control(values)
    flagged = quality.table[quality.table["outlier"]]
    named = values.columns if len(sheet) <= 12 else flagged.index[:12]
    page.plot(
        "The samples on their first two principal components.",
        lambda ax: plot.pca(quality.pca, by, sheet, labels=named, ax=ax),
    )
    if len(flagged):
        listed = ", ".join(map(str, flagged.index[:8])) + ", ..." * (len(flagged) > 8)
        run.note(f"These samples stand apart from the rest, and were kept: {listed}.")
        columns = ["reason", "missing", "median", "rle_median", "best_correlation"]
        page.table("Samples that stand apart.", flagged[columns].reset_index(names="sample"))
    else:
        page.text("No sample stands apart in its missing values, level, spread or correlation.")
