"""The prior that the features' variances estimate together (Smyth 2004)."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _core
from .._base.arrays import Floats
from .._base.results import frozen
from .._base.summary import Fact

Estimator = Literal["moments", "likelihood"]


def limmas_estimator(s2: Floats, df: Floats) -> Estimator:
    """Moments if all the features that have a variance have the same df, as since limma 3.62."""
    return "moments" if len(np.unique(df[(df > 0) & (s2 > 0)])) <= 1 else "likelihood"


class StratumPrior(NamedTuple):
    """The prior of one error stratum. Its fields are as those of `ModeratedFit`."""

    estimator: Estimator | Literal["none"]
    s2_prior: float | Floats
    df_prior: float | Floats

    def fact(self, name: str) -> Fact:
        if self.estimator == "none":
            return Fact(
                name, None, f"{name}: none, since fewer than three features have a variance"
            )
        df, s2 = _range(self.df_prior), _range(self.s2_prior)
        words = f"{name}: {_in_words(df)} df, variance {_in_words(s2)}, by {self.estimator}"
        return Fact(name, {"df": df, "variance": s2, "estimator": self.estimator}, words)


@dataclass(frozen=True)
class Shrinkage:
    """How a prior is estimated."""

    estimator: Estimator
    covariate: Floats | None
    winsor_tails: tuple[float, float] | None
    """``None`` unless it is robust."""

    def apply(self, s2: Floats, df: Floats) -> tuple[StratumPrior, Floats, Floats]:
        """The prior of these variances, and their moderated values and df."""
        is_likelihood = self.estimator == "likelihood"
        used, (s2_prior, df_prior, s2_post, df_total) = _core.moderate(
            s2, df, likelihood=is_likelihood, covariate=self.covariate, robust=self.winsor_tails
        )
        is_shared = self.covariate is None and used != "none"
        prior = StratumPrior(
            used,
            float(s2_prior[0]) if is_shared else frozen(s2_prior),
            frozen(np.resize(df_prior, len(s2))) if self.winsor_tails else float(df_prior[0]),
        )
        return prior, s2_post, df_total


def _range(values: Any) -> list[float]:
    return [float(np.nanmin(values)), float(np.nanmax(values))]


def _in_words(ends: list[float]) -> str:
    return " to ".join(f"{end:.3g}" for end in dict.fromkeys(ends))
