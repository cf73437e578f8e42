"""Structural zeros: the zero counts that a design fits exactly, as when a whole group is zero."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Mask
from .._base.statuses import LINEAR
from .._data.matrix import Matrix
from .model import Model, Solution, orthonormal_span


def find_structural(is_zero: Mask | None, model: Model) -> Mask | None:
    """Which of the zeros are structural, if any are."""
    if is_zero is None:
        return None
    found = _core.structural_zeros(is_zero.ravel(), model).reshape(is_zero.shape)
    return found if found.any() else None


def without_structural(matrix: Matrix, model: Model) -> NDArray[np.floating[Any]]:
    """The values that say something of the variance, with NaN for the others."""
    found = find_structural(matrix.is_zero, model)
    return matrix.values if found is None else np.where(found, np.nan, matrix.values)


def with_structural(
    solution: Solution, matrix: Matrix, weights: NDArray[np.floating[Any]] | None
) -> Solution:
    """The fit with variances and df from the other counts (Lun and Smyth 2017).

    The estimates keep the zeros, or a gene that is off in one group could not be tested.
    """
    found = find_structural(matrix.is_zero, solution.model)
    if found is None:
        return solution
    rows = np.flatnonzero(found.any(axis=1))
    rest = solution.model.solve(
        np.where(found[rows], np.nan, matrix.values[rows]),
        None if weights is None else weights[rows],
    )
    s2, df, status = solution.s2.copy(), solution.df.copy(), solution.status.copy()
    s2[rows], df[rows] = rest.s2, rest.df
    status[rows[rest.df == 0]] = LINEAR.code("no_residual_df")
    status[rows[rest.s2 == 0]] = LINEAR.code("zero_variance")
    return marking_structural(replace(solution, s2=s2, df=df, status=status), found)


def only_zeros_compared(is_zero: Mask | None, model: Model, rows: Floats) -> NDArray[np.intp]:
    """The features for which a hypothesis only sets structural zeros against each other."""
    if (found := find_structural(is_zero, model)) is None:
        return np.empty(0, np.intp)
    partial = np.flatnonzero(found.any(axis=1))
    return partial[_compares_zeros(found[partial], model, [rows])]


def marking_structural(solution: Solution, found: Mask | None) -> Solution:
    if found is None:
        return solution
    rows = np.flatnonzero(found.any(axis=1))
    return SolutionWithZeros(**vars(solution), partial=rows, is_structural=found[rows])


@dataclass(frozen=True, eq=False)
class SolutionWithZeros(Solution):
    """A fit of counts. Between two groups of zeros, log-CPM differs by the library sizes alone."""

    partial: NDArray[np.intp]
    """The features that have structural zeros."""
    is_structural: Mask
    """A row for each of those."""

    def compares_zeros(self, hypotheses: Sequence[Floats]) -> NDArray[np.intp]:
        """The features for which any hypothesis only sets structural zeros against each other."""
        return self.partial[_compares_zeros(self.is_structural, self.model, hypotheses)]

    def estimates(self, rows: Floats) -> list[list[Floats]]:
        pairs = super().estimates(rows)
        for row, (estimate, se) in zip(rows, pairs, strict=True):
            untested = self.compares_zeros([row[None]])
            estimate[untested] = se[untested] = np.nan
        return pairs

    def joint(self, rows: Floats) -> tuple[Floats, Floats]:
        ss, df = super().joint(rows)
        untested = self.compares_zeros([rows])
        ss[untested], df[untested] = np.nan, 0
        return ss, df


def _compares_zeros(is_structural: Mask, model: Model, hypotheses: Sequence[Floats]) -> Mask:
    spans = [orthonormal_span(rows).ravel().tolist() for rows in hypotheses]
    return _core.compares_zeros(is_structural.ravel(), model, spans)
