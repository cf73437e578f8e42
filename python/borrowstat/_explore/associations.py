"""How a grouping of the samples relates to each column of the sample sheet."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import pd
from .._data.factors import as_levels, is_missing
from .._data.samples import Samples
from .._inference.adjustment import p_adjust
from .._linear.anova import anova
from .._survival.log_rank import NothingToCompare, log_rank
from .fisher import MOST_CELLS, fisher_test

Outcome = tuple[str, float]
"""The test, or why there is none, and −log₁₀ p."""


def associations(
    groups: NDArray[Any], samples: Samples, columns: Any, time: str | None, event: str | None
) -> pd.DataFrame:
    if samples.sheet is None:
        raise ValueError("Pass the sample sheet.")
    if not ((time is None and event is None) or (isinstance(time, str) and isinstance(event, str))):
        raise ValueError("For survival, name a column of the sheet as both time= and event=.")
    if columns is None:
        columns = [name for name in samples.sheet.columns if name not in (time, event)]
    rows = []
    for name in [columns] if isinstance(columns, str) else columns:
        values = samples.sheet_column(name, "columns")
        has = ~is_missing(values)
        rows.append((name, has.sum(), *_test(groups[has], values[has], name)))
    if time is not None and event is not None:
        outcome = [samples.sheet_column(name, "time") for name in (time, event)]
        has = ~(is_missing(outcome[0]) | is_missing(outcome[1]))
        result = _untested("one cluster")
        if len(set(groups[has])) > 1:
            times, events = (column.to_numpy()[has] for column in outcome)
            try:
                result = "log-rank", log_rank(groups[has], time=times, event=events).neg_log10_p
            except NothingToCompare:
                result = _untested("no events to compare")
        rows.append((time, has.sum(), *result))
    table = pd.DataFrame(rows, columns=["column", "n", "test", "size"]).set_index("column")
    size = table.pop("size").astype(float)
    table.insert(1, "missing", len(groups) - table["n"])
    table["p_value"] = 10**-size
    table["adj_p_value"] = 10 ** -p_adjust(size, neg_log10=True)
    table["neg_log10_p"] = size
    return table[["test", *table.columns.drop("test")]]


def _untested(reason: str) -> Outcome:
    return f"none: {reason}", math.nan


def _test(groups: NDArray[Any], values: pd.Series[Any], name: str) -> Outcome:
    values = values.infer_objects() if values.dtype == object else values
    clusters, levels = len(set(groups)), values.nunique()
    if levels < 2:
        return _untested("no variation")
    if clusters < 2:
        return _untested("one cluster")
    if values.dtype.kind in "iuf" and levels > 2:
        if len(groups) == clusters:
            return _untested("no replicates")
        result = anova(values.to_numpy(float), "~ C(cluster)", {"cluster": groups})
        return "t" if clusters == 2 else "ANOVA", float(result.statistics().neg_log10_p[0])
    # Such a column holds ids or dates, or numbers with a stray word.
    if levels > max(2, len(groups) // 2) or levels * clusters > MOST_CELLS:
        return _untested(f"{levels} categories")
    counts = np.zeros((levels, clusters))
    cells = as_levels(values, repr(name)).codes, np.unique(groups, return_inverse=True)[1]
    np.add.at(counts, cells, 1)
    test = fisher_test(counts)
    return "Fisher" + ("" if test.method == "exact" else f" ({test.method})"), test.neg_log10_p
