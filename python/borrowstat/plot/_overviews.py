"""Plots that set things side by side: a set among all features, tests, and the sheet's columns."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._gene_sets.result import SetTests
from .._inference.tables import Term
from .._linear.inference import ordinary_tests
from .._linear.moderated import ModeratedFit
from ._canvas import (
    BLUE,
    GREY,
    INK,
    LIGHT,
    LITERAL,
    RED,
    above,
    axes,
    heights,
    legend,
    points,
    short,
)
from ._features import require_moderated

_MOST_TESTS, _MOST_PATTERNS, _MOST_COLUMNS = 12, 15, 20


def barcode(result: SetTests, name: str, *, ax: Axes | None = None) -> Axes:
    """Where a set's features lie when all are ranked, with a curve of how dense they are there.

    >>> t = dict(zip("abcdef", [3, 4, 0, 1, -1, 0]))
    >>> result = bs.gene_sets(None, t, {"first": ["a", "b"]}, correlation=0)
    >>> bs.plot.barcode(result, "first").get_title()
    'first'
    """
    from scipy.ndimage import gaussian_filter1d

    if not isinstance(result, SetTests):
        raise TypeError(f"Pass the result of bs.gene_sets, not a {type(result).__name__}.")
    own, every = result.members(name).to_numpy(), np.sort(result._statistic.to_numpy())
    if not len(own):
        raise ValueError(f"The set {name!r} has no tested feature.")
    places = (np.searchsorted(every, own) + np.searchsorted(every, own, "right")) / (2 * len(every))
    density = np.histogram(places, 200, (0, 1), density=True)[0]
    density = gaussian_filter1d(density, np.clip(60 / np.sqrt(len(own)), 4, 20))
    ax = axes(
        ax,
        f"{result._statistic.name}, ranked among {len(every):,} features",
        "Enrichment",
        (5.6, 2.8),
    )
    ax.set_title(short(name, 38), fontsize="small", **LITERAL)
    top = max(2, 1.1 * density.max())
    ax.plot((np.arange(200) + 0.5) / 200, density, color=INK, lw=1.4)
    ax.axhline(1, color=GREY, lw=0.8, ls="--")
    colors = np.where(own > 0, RED, BLUE).tolist()
    alpha = float(np.clip(150 / len(own), 0.15, 1))
    ax.vlines(
        places, -0.45 * top, -0.05 * top, colors, lw=0.8, alpha=alpha, rasterized=len(own) > 200
    )
    shares = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    ax.set_xticks(shares, [f"{x:z.1f}" for x in np.quantile(every, shares)])
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= top])
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.5 * top, top))
    return ax


def overlap(calls: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """How many features are hits in each combination of tests, for ``calls()`` or a table of flags.

    The 15 commonest combinations are shown. A hit in one test alone is no evidence that the tests
    differ: that takes their contrast.

    >>> import pandas as pd
    >>> len(bs.plot.overlap(pd.DataFrame({"a": [1, 1, 0], "b": [-1, 0, 0]})).patches)
    2
    """
    if not isinstance(calls, pd.DataFrame) or not 2 <= calls.shape[1] <= _MOST_TESTS:
        raise ValueError(f"Pass a table with a column for each of 2 to {_MOST_TESTS} tests.")
    is_hit = calls.to_numpy(float, na_value=0) != 0
    count = is_hit.shape[1]
    sizes = np.bincount(is_hit @ (1 << np.arange(count)), minlength=2)
    sizes[0] = 0
    patterns = np.argsort(-sizes, kind="stable")[: min(_MOST_PATTERNS, np.count_nonzero(sizes))]
    if not len(patterns):
        raise ValueError("No test has a hit.")
    ax, places = axes(ax, "", ""), np.arange(len(patterns))
    top = sizes.max()
    levels = -top * 0.11 * (np.arange(count) + 0.8)
    bars = ax.bar(places, sizes[patterns], 0.65, color=BLUE)
    ax.bar_label(bars, [f"{size:,}" for size in sizes[patterns]], fontsize="small", padding=2)
    for place, pattern in enumerate(patterns):
        is_in = (pattern >> np.arange(count)) & 1 == 1
        ax.plot([place] * is_in.sum(), levels[is_in], color=INK, lw=1.2, zorder=1)
        ax.scatter(
            [place] * count, levels, 55, np.where(is_in, INK, LIGHT).tolist(), lw=0, zorder=2
        )
    names = [
        f"{short(x, 28)} ({n:,})" for x, n in zip(calls.columns, is_hit.sum(axis=0), strict=True)
    ]
    ax.set_yticks(levels, names, **LITERAL)
    ax.set(
        xticks=[], xlim=(-0.6, max(len(places), 5) - 0.4), ylim=(levels[-1] - 0.07 * top, 1.1 * top)
    )
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def associations(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The share of each principal component that each column explains, for its ``associations``.

    >>> study = bs.simulate.two_groups(seed=1)
    >>> table = bs.pca(study.values).associations(study.samples)
    >>> bs.plot.associations(table).get_yticklabels()[0].get_text()
    'group'
    """
    if not isinstance(table, pd.DataFrame) or "PC1" not in table:
        raise TypeError("Pass the table from bs.pca(y).associations(samples).")
    shares = table.drop(columns=["variance_share", "p_value"], errors="ignore")[:_MOST_COLUMNS]
    if not len(shares):
        raise ValueError("The sheet has no column that varies, besides names.")
    ax = axes(ax, "Share of the component that the column explains", "")
    ax.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares.to_numpy()):
        if share >= 0.1:
            color = "white" if share > 0.6 else INK
            ax.text(
                column, row, f"{share:.0%}", ha="center", va="center", color=color, size="small"
            )
    ax.set_xticks(range(shares.shape[1]), [short(name) for name in shares.columns], **LITERAL)
    ax.set_yticks(range(len(shares)), [short(name, 24) for name in shares.index], **LITERAL)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def moderation(
    moderated: ModeratedFit, term: Term = None, *, fdr: float = 0.05, ax: Axes | None = None
) -> Axes:
    """Each feature's moderated p against its ordinary one, with the hits that only one test has.

    >>> study = bs.simulate.two_groups(seed=1)
    >>> bs.plot.moderation(bs.lm_fit(study.values, "~ group", study.samples).e_bayes()).get_xlabel()
    'Ordinary −log₁₀ p'
    """
    require_moderated(moderated)
    tests = ordinary_tests(moderated.fit), moderated
    tables = [own.top_table(term, n=None, sort=False) for own in tests]
    x, y = (heights(table["neg_log10_p"], "p", True) for table in tables)
    was, now = (table["adj_p_value"].to_numpy() <= fdr for table in tables)
    ax = axes(ax, "Ordinary −log₁₀ p", "Moderated −log₁₀ p")
    points(ax, x, y, LIGHT, was == now)
    points(ax, x, y, RED, now & ~was, 10)
    points(ax, x, y, BLUE, was & ~now, 10)
    ax.axline((0, 0), slope=1, color=INK, lw=0.7)
    keys = [(f"{(now & ~was).sum():,} hits gained", RED), (f"{(was & ~now).sum():,} lost", BLUE)]
    legend(ax, keys, **above(2))
    return ax
