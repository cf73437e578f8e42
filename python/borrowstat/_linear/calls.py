"""Up and down calls across several contrasts."""

from __future__ import annotations

from typing import Any, Literal, get_args

import numpy as np

from .. import _core
from .._base.checks import choice, number_in
from .._base.types import pd
from .._design.model import Hypothesis
from .._inference.adjustment import Adjustment, adjustment, p_adjust
from .testing import Tester

Strategy = Literal["separate", "global", "hierarchical", "nested_f"]


def make_calls(
    tests: Tester,
    hypothesis: Hypothesis,
    features: pd.Index[Any] | None,
    strategy: Strategy,
    adjust: Adjustment,
    level: float,
    min_estimate: float,
) -> pd.DataFrame:
    strategy = choice(strategy, "strategy", get_args(Strategy))
    adjust = adjustment(adjust, "adjust")
    level = number_in(level, "max_adj_p", 0, 1, "()")
    min_estimate = number_in(min_estimate, "min_estimate", 0, np.inf, "[)")
    if not hypothesis.labels:
        raise ValueError(f"{hypothesis.name} has no direction to call. Choose contrasts instead.")
    each = tests.each(hypothesis)
    p = np.column_stack([one.p_value for one in each])
    estimates = np.column_stack([one.estimate for one in each])

    if strategy == "separate":
        is_called = np.column_stack([p_adjust(one.p_value, adjust) for one in each]) <= level
    elif strategy == "global":
        is_called = p_adjust(p, adjust) <= level
    else:
        f_test = tests.f_test(hypothesis.name, hypothesis.rows, {})
        joint = p_adjust(f_test.p_value, adjust)
        is_selected = joint <= level
        inner = _inner_level(level, adjust, int(is_selected.sum()), int((~np.isnan(joint)).sum()))
        if strategy == "hierarchical":
            flat = _core.hierarchical_calls(p[is_selected].ravel(), len(each), adjust, inner)
            is_called = np.zeros(p.shape, dtype=bool)
            is_called[is_selected] = flat.reshape(-1, len(each))
        else:
            t = np.where(is_selected[:, None], np.column_stack([one.t for one in each]), np.nan)
            rows = hypothesis.rows.ravel()
            flat = _core.nested_f_calls(tests.solution, rows, t.ravel(), f_test.df2, inner)
            is_called = flat.reshape(p.shape)

    is_called &= np.abs(estimates) >= min_estimate
    signs = np.where(is_called, np.sign(estimates), 0).astype(np.int8)
    columns = {
        one.term: pd.arrays.IntegerArray(signs[:, k].copy(), np.isnan(one.p_value))
        for k, one in enumerate(each)
    }
    return pd.DataFrame(columns, index=features)


def _inner_level(level: float, adjust: str, selected: int, tested: int) -> float:
    """The level that `adjust` applied to the least significant of the selected features."""
    tested = max(tested, 1)
    if adjust in ("bh", "by"):
        penalty = np.reciprocal(np.arange(1.0, tested + 1)).sum() if adjust == "by" else 1
        return float(level * selected / tested / penalty)
    if adjust == "sidak":
        return float(-np.expm1(np.log1p(-level) / tested))
    return level / (tested if adjust == "bonferroni" else tested - selected + 1)
