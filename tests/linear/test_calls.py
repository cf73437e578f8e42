import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import borrowstat as bs
from reference import multitest
from studies import allow_statuses, seeds

pytestmark = allow_statuses
DESIGN = np.eye(3)[np.arange(12) % 3]
CONTRASTS = np.array([[-1.0, 1, 0], [-1, 0, 1], [0, -1, 1]])


def adjusted(p, method):
    result, known = p.copy(), ~np.isnan(p)
    result[known] = multitest.adjust(p[known], method)
    return result


def nested_f(t, weights, df, level):
    known, calls = ~np.isnan(t), np.zeros(3, dtype=bool)
    covariance = CONTRASTS[known] @ np.linalg.pinv(DESIGN.T * weights @ DESIGN) @ CONTRASTS[known].T
    correlation = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    rank = np.linalg.matrix_rank(correlation, 1e-8)
    for k in np.argsort(-np.abs(t))[: known.sum()]:
        shrunk = np.clip(t[known], -abs(t[k]), abs(t[k]))
        if (
            stats.f.sf(shrunk @ np.linalg.pinv(correlation, 1e-8) @ shrunk / rank, rank, df)
            >= level
        ):
            break
        calls[k] = True
    return calls


@pytest.mark.parametrize("strategy", ["separate", "global", "hierarchical", "nested_f"])
@given(seeds, st.sampled_from(["bh", "holm", "bonferroni"]), st.booleans(), st.sampled_from([0, 2]))
def test_calls_match_their_definition(strategy, seed, method, is_weighted, least):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=(25, 12)) + rng.normal(0, 1.5, (25, 3)) @ DESIGN.T
    y[:2, ::3] = np.nan
    weights = rng.lognormal(0, is_weighted, y.shape)
    fit = bs.lm_fit(y, DESIGN, weights=weights if is_weighted else None)
    tests = fit.contrasts(dict(zip("xyz", CONTRASTS, strict=True))).e_bayes(equal_variances=True)
    t, p, estimate = (
        np.column_stack([getattr(tests.statistics(term), name) for term in "xyz"])
        for name in ("t", "p_value", "estimate")
    )
    chosen = np.flatnonzero(adjusted(tests.statistics(list("xyz")).p_value, method) < 0.05)
    inner = (
        0.05
        * {"bh": len(chosen) / 25, "holm": 1 / (26 - len(chosen)), "bonferroni": 1 / 25}[method]
    )
    called = np.zeros(p.shape, dtype=bool)
    if strategy == "separate":
        called = np.column_stack([adjusted(column, method) for column in p.T]) < 0.05
    elif strategy == "global":
        called = adjusted(p.ravel(), method).reshape(p.shape) < 0.05
    for g in chosen:
        if strategy == "hierarchical":
            called[g] = adjusted(p[g], method) < inner
        elif strategy == "nested_f":
            called[g] = nested_f(t[g], weights[g] * np.isfinite(y[g]), tests.df_total[g], inner)
    ours = tests.calls(strategy=strategy, adjust=method, min_estimate=least).astype(float)
    np.testing.assert_array_equal(ours, np.sign(estimate) * (called & (np.abs(estimate) > least)))
