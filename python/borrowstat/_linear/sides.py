"""The two groups of samples that a contrast compares, and what each has of every feature."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Mask
from .._base.types import pd
from .._design.design import Design
from .._design.model import Hypothesis, Solution


@dataclass(frozen=True, eq=False)
class Sides:
    """The level, and then its reference: their names, and masks of their samples."""

    names: tuple[str, str]
    members: tuple[Mask, Mask]

    @classmethod
    def of(cls, design: Design, solution: Solution, hypothesis: Hypothesis) -> Sides | None:
        """``None`` unless one contrast sets some levels of one factor against others."""
        if (formula := design.formula) is None or hypothesis.joint is not None:
            return None
        # The estimate is a weighted sum of the samples. A cell's total is its part in the contrast.
        parts = pd.Series(hypothesis.rows[0] @ solution.model.vectors)

        def signs(names: tuple[str, ...]) -> Floats:
            cells = parts.groupby([formula.data[name] for name in names], observed=True)
            totals = cells.transform("sum").to_numpy()
            return np.asarray(np.sign(totals) * (np.abs(totals) > 1e-7 * parts.abs().sum()))

        factors = [name for name in formula.levels if np.ptp(signs((name,))) == 2]
        if not factors:
            return None
        terms = [x for x in formula.variables.values() if set(x) <= set(formula.levels)]
        factor = min(factors, key=lambda name: len(formula.levels[name]))
        side = signs(max((x for x in terms if factor in x), key=len, default=(factor,)))
        side = side * (solution.model.sample_weights > 0)
        first, second = (
            ", ".join(map(str, formula.data[factor][side == sign].unique())) for sign in (1, -1)
        )
        return cls((first, second), (side > 0, side < 0))

    def in_one_only(self, solution: Solution) -> Mask:
        """A group was seen if and only if the fitted value of one of its samples is estimable."""
        seen = solution.estimates_any([solution.model.vectors.T[x] for x in self.members])
        return np.asarray(seen[:, 0] != seen[:, 1])

    def observed(self, y: NDArray[Any], features: pd.Index[Any] | None) -> pd.DataFrame:
        first, second = (
            _core.shifted_moments(y, np.where(members, 0.0, np.nan))[::3].astype(np.int64)
            for members in self.members
        )
        only = np.select([(first > 0) & (second == 0), (second > 0) & (first == 0)], [0, 1], 2)
        names = pd.array([*self.names, None], dtype="string")[only]
        return pd.DataFrame({"n_level": first, "n_reference": second, "only_in": names}, features)


def one_group_order(observed: pd.DataFrame, means: Floats) -> NDArray[np.intp]:
    """The rows that one group alone has: those seen in most samples first, then the brightest."""
    rows = np.flatnonzero(observed["only_in"].notna())
    counts = (observed["n_level"] + observed["n_reference"]).to_numpy(float, na_value=0)
    return rows[np.lexsort((-means[rows], -counts[rows]))]
