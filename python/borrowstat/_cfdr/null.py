"""The null distribution of the conditioning p-values."""

import math
from dataclasses import dataclass

from .._base.checks import number_in


@dataclass(frozen=True)
class Null:
    """The distribution of `given` among tests that are null for the trait of interest.

    Its z-score is N(0, 1) with probability `pi0`, and otherwise N(0, `sigma`²). With a finite `df`,
    it is otherwise `sigma` times Student's t, which for 1 is Cauchy.

    >>> bs.conditional.Null(pi0=0.98, sigma=3), bs.conditional.Null(0.98, 2, df=1)
    (Null(pi0=0.98, sigma=3), Null(pi0=0.98, sigma=2, df=1))
    """

    pi0: float
    sigma: float
    df: float = math.inf

    def __post_init__(self) -> None:
        vars(self).update(
            pi0=number_in(self.pi0, "pi0", 0, 1),
            sigma=number_in(self.sigma, "sigma", 1, math.inf, "[)"),
            df=number_in(self.df, "df", 1, math.inf),
        )

    def __repr__(self) -> str:
        df = f", df={self.df:g}" if self.df < math.inf else ""
        return f"Null(pi0={self.pi0:.5g}, sigma={self.sigma:.5g}{df})"


def parameters(null: object) -> tuple[float, float, float]:
    if not isinstance(null, Null):
        raise TypeError(
            f"null must be a conditional.Null, not {type(null).__name__}. "
            "Use conditional.fit_null(given[p > 0.5]) or conditional.Null(pi0, sigma)."
        )
    return null.pi0, null.sigma, null.df
