"""p-values on the one scale that does not underflow."""

import math
from typing import Any

import numpy as np

from .. import _core, tails
from .._base.arrays import Floats, Mask, as_vector


def as_neg_log10(p: Any, name: str, neg_log10: bool, *, of_every_test: bool = False) -> Floats:
    """-log10 of checked p-values. Those `of_every_test` of a study show which scale they are on."""
    values = as_vector(p, name)
    _core.check_p(values, name, neg_log10=bool(neg_log10), of_every_test=of_every_test)
    if neg_log10:
        return values
    logs = values.copy()
    with np.errstate(divide="ignore"):
        return np.subtract(0.0, np.log10(logs, out=logs), out=logs)


def is_above_half(p: Floats, neg_log10: bool) -> Mask:
    """Marks the tests with p > 0.5, which stand for the nulls."""
    return p < math.log10(2) if neg_log10 else p > 0.5


def neg_log10_p_of_z(z: Any) -> Floats:
    """-log10 of the two-sided p-value of normal z-scores."""
    ln_p = tails.norm_logsf(np.abs(z)) + math.log(2)
    return np.asarray(np.maximum(ln_p / -math.log(10), 0.0) + 0.0)


def rounded_zero(neg_log10_p: Floats) -> float | None:
    """What a p of 0 stands for, as -log10, if the rest were rounded to fixed decimals.

    It says only that p is below half of the last decimal. A few exact values do not hide that.
    """
    finite = neg_log10_p[np.isfinite(neg_log10_p)]
    smallest = np.partition(finite, -100)[-100:] if len(finite) > 100 else finite
    for decimals in range(1, 11):
        units = 10.0 ** (decimals - smallest)
        is_whole = (np.abs(units - np.rint(units)) < 1e-3) & (units > 0.5)
        if (is_whole & (units < 3.5)).any() and is_whole.mean() >= 0.8:
            return decimals + math.log10(2)
    return None


def without_rounded_zeros(p: Floats, name: str, neg_log10: bool) -> Floats:
    """`p` with each 0 that was rounded, rather than too small to store, at its upper bound."""
    is_zero = p == (np.inf if neg_log10 else 0)
    if not is_zero.any() or (bound := rounded_zero(as_neg_log10(p, name, neg_log10))) is None:
        return p
    return np.where(is_zero, bound if neg_log10 else 10**-bound, p)
