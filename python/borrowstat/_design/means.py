"""The mean that a formula gives to a level or a cell, as a row of the design."""

import itertools
import re
from collections.abc import Iterable, Mapping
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

    def at(self, fixed: Mapping[str, Any], only: str | None = None) -> Floats:
        """The row of the design that gives the mean where some variables are `fixed`.

        It averages with equal weights over the levels of the other factors, and over the samples'
        numeric covariates. That makes it the same mean under every coding. With `only`, the terms
        without that variable are left at zero.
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
        grid = {name: formula.levels[name] for name in names if name in formula.levels}
        grid |= {name: [value] for name, value in fixed.items()}
        if not grid:
            return np.asarray(self.matrix[:, columns].mean(axis=0))
        for name in grid:
            self._require_row_by_row(term, columns, name)
        free = [name for name in names if name not in grid]
        if len(free) == 1 and free[0] not in formula.names.in_calls:
            # The term is linear in it.
            grid, free = grid | {free[0]: [data[free[0]].mean()]}, []
        cells = pd.DataFrame(itertools.product(*grid.values()), columns=list(grid))
        frames: Iterable[pd.DataFrame] = (self._with(data, x) for x in cells.to_dict("records"))
        if not free:
            frames = [self._with(data.iloc[[0] * len(cells)], cells.to_dict("list"))]
        each = [formula.rows(frame)[:, columns].mean(axis=0) for frame in frames]
        return np.asarray(np.mean(each, axis=0))

    def _require_row_by_row(self, term: str, columns: list[int], name: str) -> None:
        """A term such as ``I(age - age.mean())`` means something else once `age` is replaced."""
        formula, values = self.formula, self.formula.data[name]
        is_bare_factor = re.search(rf"C\(`?{re.escape(name)}`?[,)]", term)
        if is_bare_factor or name not in formula.names.in_calls or values.dtype.kind not in "if":
            return
        for half in np.array_split(np.argsort(values.to_numpy()), 2):
            alone = formula.rows(formula.data.iloc[half])
            if not np.allclose(alone[:, columns], self.matrix[:, columns][half]):
                raise ValueError(
                    f"{term} depends on all values of {name!r} at once, so it has no value at a "
                    f"chosen one. Use center({name}) or scale({name}), or a column of the sheet."
                )

    def _with(self, frame: pd.DataFrame, values: Mapping[Any, Any]) -> pd.DataFrame:
        kinds = {x: self.formula.data[x].dtype for x in values if x in self.formula.levels}
        return frame.reset_index(drop=True).assign(**values).astype(kinds)
