"""What differs between the kinds of fit: how a feature's values vary about its fixed terms."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from .._base.arrays import Floats
from .._base.results import Result
from .._base.summary import Fact
from .._design.model import Model, Solution
from .own_variance import Denominator, Units
from .prior import Shrinkage, StratumPrior


class Moderation(NamedTuple):
    solution: Solution
    errors: Errors
    priors: dict[str, StratumPrior]
    """By stratum, from ``"residual"``."""
    s2: Floats
    df: Floats


@dataclass(frozen=True, eq=False)
class Errors(Result):
    """One variance for each feature. `Components` has the same methods for random intercepts."""

    df_columns: ClassVar[tuple[str, ...]] = ()
    """The df that differ from test to test, and so go in its table."""

    def within_blocks(self) -> tuple[float | None, Floats | None]:
        """With one factor of blocks, the correlation, and each feature's estimate of it."""
        return None, None

    def random_variances(self) -> dict[str, Floats]:
        return {}

    def unexplained(self) -> dict[str, Floats]:
        """The variance components that share what the fixed terms leave."""
        raise ValueError("This fit has no variance components. Use anova(...).variance_shares().")

    def facts(self) -> list[Fact]:
        return []

    def moderated(self, solution: Solution, shrinkage: Shrinkage) -> Moderation:
        prior, s2, df = shrinkage.apply(solution.s2, solution.df)
        return Moderation(solution, self, {"residual": prior}, s2, df)

    def of_test(
        self, solution: Solution, pooled: Denominator, name: str, rows: Floats, effect: Floats
    ) -> tuple[Denominator, Iterable[Units]]:
        """What the model tests the `effect` of some contrasts against, and what can check that."""
        model = solution.model
        levels = np.empty(0, np.uint32) if model.blocks is None else model.blocks
        effects = solution.effects.reshape(-1, model.rank + 1)
        fitted = {"s2": solution.s2, "df": solution.df, "effects": effects}
        return pooled, [Units(rows, levels, fitted)]

    def fit_alike(self, y: Floats, model: Model) -> tuple[Solution, Errors]:
        """A fit of other values with errors of this kind."""
        return model.solve(y), self


@dataclass(frozen=True, eq=False)
class SharedCorrelation(Errors):
    """As in limma, all features have one correlation within blocks. The model holds it."""

    correlation: float
    estimates: Floats | None

    def within_blocks(self) -> tuple[float | None, Floats | None]:
        return self.correlation, self.estimates

    def facts(self) -> list[Fact]:
        words = f"correlation within blocks: {self.correlation:.3f}"
        return [Fact("correlation", self.correlation, words)]
