"""The mean that a formula gives to a level or a cell, as a row of the design."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .._base.arrays import Floats
from .formula import Formula
from .formula_text import unmarked


@dataclass(frozen=True, eq=False)
class Means:
    formula: Formula
    matrix: Floats
    _parts: dict[Any, Floats] = field(default_factory=dict)
    """Each term's columns of a mean, by the variables fixed in it."""
    _checked: set[str] = field(default_factory=set)
    """The columns whose values may be replaced."""

    def at(self, fixed: Mapping[str, Any], only: str | None = None) -> Floats:
        """The row of the design that gives the mean where some variables are `fixed`.

        It averages with equal weights over the levels of the other factors, and over the samples'
        numeric covariates. What takes only two values counts as a factor. That makes it the same
        mean under every coding. With `only`, the terms without that variable are left at zero.
        """
        row, formula = np.zeros(self.matrix.shape[1]), self.formula
        for written, columns in formula.spec.term_indices.items():
            names = formula.variables[term := unmarked(written)]
            if only is None or only in names:
                own = {name: fixed[name] for name in names if name in fixed}
                if (key := (term, *own.items())) not in self._parts:
                    self._parts[key] = self._of_term(term, columns, own)
                row[columns] = self._parts[key]
        return row

    def _of_term(self, term: str, columns: list[int], fixed: Mapping[str, Any]) -> Floats:
        formula, data = self.formula, self.formula.data
        names = formula.variables[term]
        cut = [name for name in names if name in formula.cut_columns and name not in fixed]
        grid = {x: formula.whole_columns[x] for x in names if x in formula.whole_columns}
        grid |= {name: [value] for name, value in fixed.items()}
        if not grid and not cut:
            return np.asarray(self.matrix[:, columns].mean(axis=0))
        for name in grid:
            self._require_row_by_row(name)
        free = [name for name in names if name not in grid and name not in cut]
        if len(free) == 1 and free[0] not in formula.names.in_calls:
            # The term is linear in it.
            grid, free = grid | {free[0]: [data[free[0]].mean()]}, []
        cells = pd.DataFrame(itertools.product(*grid.values()), columns=list(grid))
        if not free and not cut:
            rows = formula.rows(self._with(data.iloc[[0] * len(cells)], cells.to_dict("list")))
            return np.asarray(rows[:, columns].mean(axis=0))
        means = []
        for cell in cells.to_dict("records") or [{}]:
            for values, shares in self._weighings(cut, free):
                means.append(shares @ formula.rows(self._with(data, cell | values))[:, columns])
        return np.asarray(np.sum(means, axis=0) / len(cells))

    def _weighings(self, cut: list[str], free: list[str]) -> list[tuple[dict[Any, Any], Floats]]:
        """Values to give the `cut` columns, each with the samples' shares of the whole mean."""
        formula, count = self.formula, len(self.matrix)
        if not cut:
            return [({}, np.full(count, 1 / count))]
        if not free:
            return [({}, formula.cut_shares)]
        # Each group is taken at all the samples' covariates, not at its own.
        for name in cut:
            self._require_row_by_row(name)
        shares = defaultdict[tuple[Any, ...], float](float)
        rows = formula.data[cut].itertuples(False, None)
        for row, share in zip(rows, formula.cut_shares, strict=True):
            shares[row] += share / count
        return [(dict(zip(cut, row, strict=True)), np.full(count, x)) for row, x in shares.items()]

    def _require_row_by_row(self, name: str) -> None:
        """A term such as ``I(age - age.mean())`` means something else once `age` is replaced."""
        formula, values = self.formula, self.formula.data[name]
        is_whole_factor = name in formula.whole_columns
        if (
            name in self._checked
            or name not in formula.names.in_calls
            or values.dtype.kind not in "if"
        ):
            return
        order = np.argsort(values.to_numpy())
        # A factor's columns may be many, so for it the two ends must do.
        for part in (order[:1], order[-1:], *([] if is_whole_factor else np.array_split(order, 2))):
            is_same = np.isclose(formula.rows(formula.data.iloc[part]), self.matrix[part]).all(
                axis=0
            )
            for term, columns in formula.terms.items():
                if name in formula.variables[term] and not is_same[columns].all():
                    raise ValueError(
                        f"{term} depends on all values of {name!r} at once, so it has no value at "
                        f"a chosen one. Use center({name}) or scale({name}), or a column of the "
                        f"sheet."
                    )
        self._checked.add(name)

    def _with(self, frame: pd.DataFrame, values: Mapping[Any, Any]) -> pd.DataFrame:
        kinds = {x: self.formula.data[x].dtype for x in values if x in self.formula.levels}
        return frame.reset_index(drop=True).assign(**values).astype(kinds)
