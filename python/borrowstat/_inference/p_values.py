"""p-values on the one scale that does not underflow."""

import math
from typing import Any

import numpy as np

from .. import _core, tails
from .._base.arrays import Floats, as_vector


def as_neg_log10(p: Any, name: str, neg_log10: bool, *, of_every_test: bool = False) -> Floats:
    """-log10 of checked p-values. Those `of_every_test` of a study show which scale they are on."""
    values = as_vector(p, name)
    _core.check_p(values, name, neg_log10=bool(neg_log10), of_every_test=of_every_test)
    if neg_log10:
        return values
    logs = values.copy()
    with np.errstate(divide="ignore"):
        return np.subtract(0.0, np.log10(logs, out=logs), out=logs)


def neg_log10_p_of_z(z: Any) -> Floats:
    """-log10 of the two-sided p-value of normal z-scores."""
    ln_p = tails.norm_logsf(np.abs(z)) + math.log(2)
    return np.asarray(np.maximum(ln_p / -math.log(10), 0.0) + 0.0)
