"""Plots for repeated measures: a feature over time, and where all features' variance lies."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._base.types import ColumnLike, MatrixLike, SheetLike
from .._data.factors import as_levels
from .._data.matrix import as_matrix
from .._data.samples import Samples
from ._canvas import BLUE, GREY, INK, LITERAL, axes, short
from ._samples import Groups, values_of

_MOST_TIMES, _MOST_TERMS = 12, 40


def trajectories(
    y: MatrixLike,
    name: object,
    time: ColumnLike,
    samples: SheetLike | None = None,
    *,
    by: ColumnLike | None = None,
    subject: ColumnLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The feature `name` over `time`: a thin line for each subject, and a thick one for each group.

    Thick lines join the means at each time or, if there are over 12 times, in 12 spans of them.

    >>> sheet = {"day": [0, 7] * 4, "mouse": list("aabbccdd"), "diet": list("xxxxyyyy")}
    >>> y = [[1.0, 2, 2, 3, 1, 1, 2, 2]]
    >>> len(bs.plot.trajectories(y, 0, "day", sheet, by="diet", subject="mouse").lines)
    2
    """
    matrix = as_matrix(y, "y")
    known = Samples(matrix, samples)
    values, groups = values_of(matrix, name), Groups.of(by, known)
    if groups.is_continuous:
        raise ValueError("by must name groups, but it holds many different numbers.")
    times = pd.Series(known.column(time, "time"))
    ax = axes(ax, short(time) if isinstance(time, str) else "Time", "Level")
    ax.set_title(short(name), **LITERAL)
    x = times.to_numpy(float) if times.dtype.kind in "iuf" else _place_visits(ax, times)
    table = pd.DataFrame({"x": x, "y": values, "group": groups.codes, "color": groups.colors})
    is_continuous = times.nunique() > _MOST_TIMES
    table["span"] = pd.qcut(x, _MOST_TIMES, False, duplicates="drop") if is_continuous else x
    if subject is not None:
        table["subject"] = as_levels(known.column(subject, "subject"), "subject").codes
    table = table[np.isfinite(values)].sort_values("x", kind="stable")
    style: dict[str, Any] = {"rasterized": len(table) > 500}
    if subject is not None:
        own = [part for _, part in table.groupby(["subject", "group"])]
        paths, colors = [p[["x", "y"]].to_numpy() for p in own], [p["color"].iloc[0] for p in own]
        ax.add_collection(LineCollection(paths, colors=colors, lw=0.7, alpha=0.4, **style))
    ax.scatter(table["x"], table["y"], 12, color=list(table["color"]), alpha=0.5, lw=0, **style)
    for _, part in table.groupby("group"):
        means = part.groupby("span")[["x", "y"]].mean()
        ax.plot(means["x"], means["y"], color=part["color"].iloc[0], lw=2.5)
    groups.explain(ax)
    return ax


def _place_visits(ax: Axes, times: pd.Series[Any]) -> Any:
    """Spaces named times evenly along the axis, and gives each sample's place."""
    visits = as_levels(times, "time")
    if times.dtype != "category":
        visits = visits.reorder_categories(sorted(visits.categories, key=_by_numbers))
    ticks = range(0, len(visits.categories), 1 + len(visits.categories) // 12)
    ax.set_xticks(ticks, [short(visits.categories[k], 12) for k in ticks], **LITERAL)
    return visits.codes


def _by_numbers(name: object) -> list[Any]:
    """Puts day 2 before day 14."""
    return [float(x) if k % 2 else x for k, x in enumerate(re.split(r"(\d+\.?\d*)", str(name)))]


def variance_shares(shares: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The spread over features of each term's share, from a result's ``variance_shares()``.

    A box holds the middle half of the features, and its whiskers 90%. Their median is written.

    >>> study = bs.simulate.two_groups(seed=1)
    >>> shares = bs.anova(study.values, "~ group + age", study.samples).variance_shares()
    >>> bs.plot.variance_shares(shares).get_yticklabels()[-1].get_text()
    'residual'
    """
    if not isinstance(shares, pd.DataFrame):
        raise TypeError(f"Pass the result's variance_shares(), not a {type(shares).__name__}.")
    values = shares.dropna().to_numpy(float)
    if not (values.size and values.min() >= 0 and values.max() <= 1):
        raise ValueError("The table has no shares from 0 to 1. Pass a result's variance_shares().")
    if values.shape[1] > _MOST_TERMS:
        raise ValueError(f"Up to {_MOST_TERMS} terms can be read. Choose some of the columns.")
    low, first, median, third, high = 100 * np.quantile(values, [0.05, 0.25, 0.5, 0.75, 0.95], 0)
    places = np.arange(len(median))
    ax = axes(ax, "Share of variance (%)", "", (5.6, 1.2 + 0.42 * len(median)))
    colors = [GREY if name == "residual" else BLUE for name in shares.columns]
    ax.hlines(places, low, high, colors, lw=1.2)
    ax.barh(places, third - first, 0.55, first, color=colors)
    ax.vlines(median, places - 0.35, places + 0.35, INK, lw=1.8)
    for place, share in enumerate(median):
        ax.text(112, place, f"{share:.0f}%", ha="right", va="center", fontsize="small", color=INK)
    ax.set_yticks(places, [short(name) for name in shares.columns], **LITERAL)
    ax.set(xlim=(-2, 112), xticks=range(0, 101, 20), ylim=(len(places) - 0.5, -0.5))
    return ax
