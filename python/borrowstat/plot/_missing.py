"""Where values are missing."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._base.types import ColumnLike, MatrixLike, SheetLike
from .._data.matrix import as_matrix
from .._data.samples import Samples
from ._canvas import axes
from ._samples import Groups

_BINS = 15


def missing_values(
    y: MatrixLike,
    by: ColumnLike | None = None,
    samples: SheetLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A line for each sample: the share of features that it lacks, by the features' mean level.

    Lines that rise to the left show a detection limit. A group above the others loses more values.

    >>> study = bs.simulate.two_groups(seed=1)
    >>> y = study.values.mask(study.values < 5)
    >>> len(bs.plot.missing_values(y, "group", study.samples).lines)
    12
    """
    matrix = as_matrix(y, "y")
    groups = Groups.of(by, Samples(matrix, samples))
    values = pd.DataFrame(np.where(np.isfinite(matrix.values), matrix.values, np.nan))
    levels = values.mean(axis=1).dropna()
    if levels.empty:
        raise ValueError("The matrix has no finite values.")
    bins = np.ceil(levels.rank(pct=True) * _BINS)
    shares = values.isna().groupby(bins).mean()
    ax = axes(ax, "Mean level of the feature", "Values missing")
    ax.set_prop_cycle(color=groups.colors)
    ax.plot(levels.groupby(bins).median(), shares, lw=1, alpha=0.7, rasterized=True)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylim(bottom=0)
    groups.explain(ax)
    return ax
