"""A known joint distribution, for the oracle score."""

import math
from dataclasses import dataclass

from .._base.checks import number_in


@dataclass(frozen=True, kw_only=True)
class Oracle:
    """The truth behind a simulation. As the `estimator` of `bs.cfdr`, it gives the oracle score.

    A variant affects only the trait of interest, only the other, or both, with the chances
    `p_only`, `given_only` and `shared`. Its z-scores are normal effects plus unit noise. The
    effects on the other trait are as large as `effect_sd`, unless `given_effect_sd` says otherwise.

    >>> pair = bs.simulate.gwas_pair(20_000, seed=1)
    >>> truth = bs.conditional.Oracle(p_only=0.01, given_only=0.01, shared=0.01, effect_sd=3)
    >>> bs.cfdr(pair.p, given=pair.given, folds=pair.chrom, estimator=truth).estimator
    'oracle'
    """

    p_only: float
    given_only: float
    shared: float
    effect_sd: float
    given_effect_sd: float | None = None

    def __post_init__(self) -> None:
        total = sum(number_in(vars(self)[x], x, 0, 1) for x in ("p_only", "given_only", "shared"))
        if total > 1 + 1e-12:
            raise ValueError(f"p_only, given_only and shared add up to {total:g}, more than 1.")
        number_in(self.effect_sd, "effect_sd", 0, 1e6)
        if self.given_effect_sd is not None:
            number_in(self.given_effect_sd, "given_effect_sd", 0, 1e6)


def groups(model: Oracle) -> list[list[float]]:
    """The shares of neither, p only, given only and both; then their scales of each z-score."""
    shares = [model.p_only, model.given_only, model.shared]
    given_sd = model.effect_sd if model.given_effect_sd is None else model.given_effect_sd
    p, q = math.hypot(1, model.effect_sd), math.hypot(1, given_sd)
    return [[max(0, 1 - sum(shares)), *shares], [1, p, 1, p], [1, 1, q, q]]
