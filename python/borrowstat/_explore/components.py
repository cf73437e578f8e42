"""How the principal components relate to each column of the sample sheet."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._base.types import pd
from .._data.factors import as_levels, is_missing
from .._design.model import Model
from .._design.nested import nested_f_test

_MOST_LEVELS = 200


def related(
    scores: pd.DataFrame, shares: Floats, sheet: pd.DataFrame, known: Floats
) -> pd.DataFrame:
    """A row for each column that can be tested, given the `known` columns of a design."""
    rows = {}
    for name, values in sheet.items():
        has = ~is_missing(values) & scores.notna().all(axis=1).to_numpy()
        base = np.column_stack([np.ones(len(known)), known])[has]
        y = np.ascontiguousarray(scores.to_numpy()[has].T)
        trials = [x for columns in _codings(values[has]) if (x := _added(y, base, columns))]
        if trials:
            explained, p = min(trials, key=lambda trial: trial[1].min())
            rows[name] = [*explained, explained @ shares, min(p.min() * len(p) * len(trials), 1)]
    names = [*scores.columns, "variance_share", "p_value"]
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="column"), names, float)
    return table.sort_values("variance_share", ascending=False, kind="stable")


def _codings(values: pd.Series[Any]) -> list[Floats]:
    """A slope for numbers, and groups for whatever repeats: numbers may name batches."""
    values = values.infer_objects()
    count, is_number = values.nunique(), values.dtype.kind in "iuf"
    codings = []
    if is_number and count > 2 and (np.abs(values) < 1e100).all():
        codings.append(values.to_numpy(float)[:, None])
    if 2 <= count <= min(len(values) // 2, _MOST_LEVELS):
        codes = as_levels(values.astype(str).str.strip(), "").codes
        codings.append(np.equal.outer(codes, np.arange(codes.max() + 1)).astype(float))
    return codings


def _added(y: Floats, base: Floats, columns: Floats) -> tuple[Floats, Floats] | None:
    """The share of each component's variance that `columns` add beyond chance, and its p."""
    smaller, larger = Model.of(base), Model.of(np.hstack([base, columns]))
    if not smaller.rank < larger.rank < len(base):
        return None
    fit = larger.solve(y)
    test = nested_f_test(fit, smaller)
    # Without residuals there is no F, and a component that the columns add to is all theirs.
    p = np.where(fit.s2 > 0, test.p_value, test.ss <= 0)
    added, total = (test.ss - test.df1 * fit.s2).clip(0), y.var(axis=1) * len(base)
    return np.divide(added, total, np.zeros(len(y)), where=total > 0), p
