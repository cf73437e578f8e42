"""Storey's q-values: Benjamini–Hochberg, times the estimated share of true nulls."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, get_args, overload

import numpy as np

from .. import _core
from .._base.arrays import Floats, as_floats, labelled_like
from .._base.checks import choice, number_in
from .._base.results import Result
from .._base.types import Array, Labelled, VectorLike, pd
from .adjustment import p_adjust

if TYPE_CHECKING:
    import typing_extensions

    # The default lets `QValues` be named bare. Python has such defaults from 3.13.
    Form = typing_extensions.TypeVar(
        "Form", covariant=True, default=Floats | pd.Series[Any] | pd.DataFrame
    )
else:
    Form = TypeVar("Form", covariant=True)

Pi0Method = Literal["smoother", "bootstrap", "fixed"]

_FEWEST_TESTS = 300
_CUTS = np.arange(1, 20) / 20


@dataclass(frozen=True, eq=False, repr=False)
class QValues(Result, Generic[Form]):
    """The result of `q_values`.

    Attributes:
        pi0: The share of tests whose null hypothesis is true.
    """

    pi0: float
    _q_value: Floats
    _labels: Any

    @property
    def q_value(self) -> Form:
        """The q-values, with the labels and on the scale of the p-values."""
        values: Form = labelled_like(self._q_value, self._labels)
        return values

    def __repr__(self) -> str:
        return f"QValues: {np.count_nonzero(~np.isnan(self._q_value)):,} tests, pi0 {self.pi0:.3f}"


@overload
def q_values(
    p: Array,
    *,
    pi0: Pi0Method | float | None = None,
    cut: float = 0.5,
    neg_log10: bool = False,
    n_tests: int | None = None,
) -> QValues[Floats]: ...
@overload
def q_values(
    p: Labelled,
    *,
    pi0: Pi0Method | float | None = None,
    cut: float = 0.5,
    neg_log10: bool = False,
    n_tests: int | None = None,
) -> QValues[Labelled]: ...
def q_values(
    p: VectorLike | pd.DataFrame,
    *,
    pi0: Pi0Method | float | None = None,
    cut: float = 0.5,
    neg_log10: bool = False,
    n_tests: int | None = None,
) -> QValues:
    """Storey's q-values, with π₀ (Storey and Tibshirani 2003).

    Args:
        p: The p-values. NaN is no test, and stays NaN.
        pi0: How to estimate π₀ from the p-values above a cut: ``"smoother"`` extrapolates over
            cuts from 0.05 to 0.95, ``"bootstrap"`` picks the one with least error, and
            ``"fixed"`` uses `cut`. A number is taken as π₀ itself. By default it is
            the smoother's or, with under 300 tests, 1: there its noise would raise the FDR.
        cut: The cut, known as λ, for ``"fixed"``.
        neg_log10: Take and give −log₁₀ p.
        n_tests: The number of tests in all, if `p` holds only some. The others count as p = 1.

    >>> result = bs.q_values([0.001, 0.002, 0.2, 0.9], pi0="fixed")
    >>> result.pi0, result.q_value.round(3)
    (0.5, array([0.002, 0.002, 0.133, 0.45 ]))
    """
    values = as_floats(p, "p")
    adjusted = p_adjust(values, "bh", neg_log10=neg_log10, n_tests=n_tests)
    if pi0 is None or isinstance(pi0, str):
        method = choice(pi0 or "smoother", "pi0", get_args(Pi0Method))
        given = int(np.count_nonzero(~np.isnan(values)))
        total = given if n_tests is None else int(n_tests)
        is_few = pi0 is None and total < _FEWEST_TESTS
        # Even with few tests, an estimate at one cut shows whether they were filtered.
        method = "fixed" if is_few else method
        cuts = np.array([number_in(cut, "cut", 0, 1, "[)")]) if method == "fixed" else _CUTS
        counts = _core.count_at_least(values.ravel(), cuts.tolist(), neg_log10=neg_log10)
        estimate = _estimate_pi0(method, cuts, np.array(counts, float) + (total - given), total)
        share = 1.0 if is_few else estimate
    else:
        share = number_in(pi0, "pi0", 0, 1, "(]")
    q_value = np.asarray(adjusted - np.log10(share) if neg_log10 else adjusted * share)
    return QValues(share, q_value, labelled_like(q_value, p))


def _estimate_pi0(method: str, cuts: Floats, counts: Floats, total: int) -> float:
    estimate = 0.0
    if counts[-1] > 0:
        shares = counts / (total * (1 - cuts))
        if method == "smoother":
            estimate = _smoothing_spline(cuts, shares, df=3)[-1]
        else:
            variances = counts * (1 - counts / total) / (total * (1 - cuts)) ** 2
            estimate = shares[np.argmin(variances + (shares - np.quantile(shares, 0.1)) ** 2)]
    if estimate <= 0:
        raise ValueError(
            f"pi0 cannot be estimated: {counts[-1]:.0f} of {total} p-values are at least "
            f"{cuts[-1]:g}. If they were filtered, pass them all; if they are few, use pi0=1, "
            "which is Benjamini-Hochberg."
        )
    return min(float(estimate), 1.0)


def _smoothing_spline(x: Floats, y: Floats, df: float) -> Floats:
    """Fitted values of the natural cubic smoothing spline, for evenly spaced `x`."""
    from scipy.optimize import brentq

    # The penalty is Dᵀ R⁻¹ D for second differences D (Green and Silverman 1994, section 2.1).
    second = np.diff(np.eye(len(x)), 2, axis=0)
    inner = sum(weight * np.eye(len(second), k=k) for k, weight in ((-1, 1), (0, 4), (1, 1)))
    roughness, modes = np.linalg.eigh(second.T @ np.linalg.solve(inner, second))
    penalty = brentq(lambda penalty: (1 / (1 + penalty * roughness)).sum() - df, 0, 1e9)
    return np.asarray(modes @ (modes.T @ y / (1 + penalty * roughness)))
