"""The tables of features and of sets on a study's page. Numbers come before long text."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .. import plot
from .._base.log import distinct
from .._gene_sets.result import SetTests
from ..workflows import StudyAnalysis
from ._labels import effect, name_column
from ._page import MOST_ROWS, Page, probability

_EFFECTS = ["estimate", "delta_beta", "hazard_ratio", "hr_low", "hr_high"]
_DETAILS = ["se", "ave_expr", "t", "z", "f"]
_COUNTS = ["n_level", "n_reference"]
_PROBABILITIES = {"neg_log10_p": "p", "neg_log10_adj_p": "adjusted p"}
_FORMATS = dict.fromkeys(_PROBABILITIES.values(), probability)


def add_top(
    page: Page,
    analysis: StudyAnalysis,
    table: pd.DataFrame,
    label: str | None,
    caption: str,
    rows: int,
) -> pd.DataFrame:
    """Adds the first tested rows, and gives them."""
    top = table[table["p_value"].notna()].head(rows)
    counts = _COUNTS if "n_level" in table and table[_COUNTS].nunique().max() > 1 else []
    shown = top[[x for x in (*_EFFECTS, *_PROBABILITIES, *_DETAILS, *counts) if x in top]]
    names = {"estimate": effect(analysis, table), "delta_beta": "Δβ", **_PROBABILITIES}
    described = _described(analysis, shown.rename(columns=names), label)
    page.table(f"{caption} The results file has them all.", described, _FORMATS)
    return top


def add_one_group_only(
    page: Page, analysis: StudyAnalysis, table: pd.DataFrame, label: str | None
) -> None:
    for group, rows in table.groupby("only_in", sort=False) if "only_in" in table else ():
        page.table(
            f"Seen only in {group}, and so not tested. Those in most samples come first, then the "
            "brightest. These are candidates with no error rate: even the first may be absent "
            "from the other group by chance.",
            _described(analysis, rows[[*_COUNTS, "ave_expr"]].head(1000), label),
        )


def add_lookup(page: Page, analyses: Mapping[str, StudyAnalysis], label: str | None) -> None:
    """All the tests of every feature, led by the features with the best test."""
    parts, count = [], sum(len(analysis.tests) for analysis in analyses.values())
    for group, analysis in analyses.items():
        for name, table in analysis.tests.items():
            rows = table[
                [x for x in (*_EFFECTS[:3], *_PROBABILITIES, "ave_expr", "status") if x in table]
            ]
            rows = rows.rename(columns={"delta_beta": "Δβ", **_PROBABILITIES})
            rows["status"] = rows["status"].where(rows["status"] != "ok", "")
            if count > 1:
                rows.insert(0, "test", f"{group}: {name}" if group else name)
            parts.append(_described(analysis, rows, label, others=2))
    whole = pd.concat(parts, ignore_index=True)
    if count > 1:
        codes = pd.factorize(whole["id"])[0]
        whole = whole.iloc[np.lexsort((codes, -whole["p"].groupby(codes).transform("max")))]
    effects = {effect(own, table) for own in analyses.values() for table in own.tests.values()}
    if len(effects) == 1:
        whole = whole.rename(columns={"estimate": effects.pop()})
    page.section("Look up a feature")
    page.lookup(
        "Type or paste ids or names. Click a heading to sort.",
        whole if whole["status"].any() else whole.drop(columns="status"),
        list(_PROBABILITIES.values()),
        next(iter(analyses.values())).fdr,
    )


def add_sets(page: Page, result: SetTests, fdr: float, rows: int, barcodes: int) -> None:
    table = result.top_table(n=None).dropna(subset="p_value")
    names = {"estimate": "mean estimate", "t": "t", "df": "df", **_PROBABILITIES}
    shown = table[["n", "direction", *names]].rename(columns=names)
    question = "more than the other features" if result.test == "competitive" else "at all"
    page.table(
        f"Sets that move {question}: {(table['adj_p_value'] <= fdr).sum():,} of {len(table):,} at "
        f"FDR {fdr:g}. sets.tsv has them all. With few df, even a large t is weak evidence.",
        (shown if rows == MOST_ROWS else shown.head(rows)).reset_index(),
        _FORMATS,
    )
    for name, value in shown["adjusted p"].head(barcodes).items():
        draw = partial(_barcode, result, str(name))
        page.plot(f"Each line is a member. Adjusted p = {probability(value)}.", draw, (3.9, 2.5))


def _barcode(result: SetTests, name: str, ax: Axes) -> None:
    plot.barcode(result, name, ax=ax)


def _described(
    analysis: StudyAnalysis, rows: pd.DataFrame, label: str | None, others: int = 3
) -> pd.DataFrame:
    """The id and the name, then `rows`, then a few more columns of the annotation."""
    named, text = name_column(analysis, label), analysis.features.iloc[rows.index]
    rest = [x for x in text.columns if x != named and text[x].dtype.kind not in "iuf"][:others]
    text = text[[named] * (named is not None) + rest]
    text = text.set_axis(distinct(text.columns, ["id", *rows]), axis=1).reset_index(names="id")
    first = 1 + (named is not None)
    parts = text.iloc[:, :first], rows.reset_index(drop=True), text.iloc[:, first:]
    return pd.concat(parts, axis=1)
