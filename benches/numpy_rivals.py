"""The best that we could do in NumPy and SciPy alone."""

import numpy as np
import pandas as pd
from scipy import optimize, special


def fit(y, design, rows=512):
    """One shared QR and cache-sized blocks. Gives coefficient 1, its unscaled SE, s² and means."""
    q, r = np.linalg.qr(design)
    with_mean = np.column_stack([q, np.full(len(q), 1 / len(q))])
    back = np.ascontiguousarray(np.column_stack([q, np.zeros(len(q))]).T)
    effects, rss = np.empty((len(y), len(back))), np.empty(len(y))
    buffer = np.empty((rows, len(q)))
    for start in range(0, len(y), rows):
        block, at = y[start : start + rows], slice(start, start + rows)
        residuals = buffer[: len(block)]
        np.matmul(np.matmul(block, with_mean, out=effects[at]), back, out=residuals)
        residuals -= block
        np.einsum("ij,ij->i", residuals, residuals, out=rss[at])
    row = np.linalg.inv(r)[1]
    return effects[:, :-1] @ row, np.linalg.norm(row), rss / (len(q) - len(r)), effects[:, -1]


def moderated_t(estimate, unscaled, s2, df):
    """The prior by moments. Gives the SE, t, p, total df and prior variance."""
    e = np.log(s2)
    excess = e.var(ddof=1) - special.zeta(2, df / 2)
    half = optimize.brentq(lambda b: special.zeta(2, b) - excess, 1e-3, 1e9)
    bias = np.log(df / 2) - special.digamma(df / 2) - np.log(half) + special.digamma(half)
    s2_prior, total = np.exp(e.mean() + bias), df + 2 * half
    se = unscaled * np.sqrt((2 * half * s2_prior + df * s2) / total)
    t = estimate / se
    return se, t, 2 * special.stdtr(total, -np.abs(t)), total, s2_prior


def full_table(y, design):
    estimate, unscaled, s2, mean = fit(y, design)
    se, t, p, df, s2_prior = moderated_t(estimate, unscaled, s2, len(design) - design.shape[1])
    order = np.argsort(p)
    columns = {"estimate": estimate, "se": se, "ave_expr": mean, "t": t, "p_value": p}
    columns = {name: values[order] for name, values in columns.items()}
    t, p, rank = columns["t"], columns["p_value"], np.arange(1.0, len(y) + 1)
    columns["adj_p_value"] = np.minimum.accumulate((p * (len(p) / rank))[::-1])[::-1]
    columns["neg_log10_p"] = -np.log10(p)

    top = int(np.ceil(0.005 * len(p)))
    true_tail = np.maximum(((rank[:top] - 0.5) / len(p) - 0.99 * p[:top]) / 0.01, p[:top])
    v0 = unscaled**2 * ((t[:top] / special.stdtrit(df, true_tail / 2)) ** 2 - 1)
    ratio, square = 1 + np.clip(v0, 0.01 / s2_prior, 16 / s2_prior).mean() / unscaled**2, t * t
    kernel = (1 + df) / 2 * np.log((square + df) / (square / ratio + df))
    columns["b"] = kernel + (np.log(0.01 / 0.99) - np.log(ratio) / 2)
    return pd.DataFrame(columns, order, copy=False)


def batched_fit(y, design, weights=None, rows=1024):
    """Each feature's own normal equations, solved in batches. Gives as `fit` does, less means."""
    count = design.shape[1]
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    estimate, unscaled, s2 = np.empty((3, len(y)))
    sides = np.zeros((rows, count, 2))
    sides[:, 1, 1] = 1
    for start in range(0, len(y), rows):
        block, at = y[start : start + rows], slice(start, start + rows)
        if weights is None:
            seen = block == block
            w, block = seen.astype(float), np.where(seen, block, 0)
            weighted, df = block, w @ np.ones(len(design)) - count
        else:
            w = weights[at]
            weighted, df = w * block, len(design) - count
        sides[: len(w), :, 0] = weighted @ design
        solved = np.linalg.solve((w @ products).reshape(-1, count, count), sides[: len(w)])
        residuals = block - solved[:, :, 0] @ design.T
        estimate[at], unscaled[at] = solved[:, 1, 0], np.sqrt(solved[:, 1, 1])
        s2[at] = np.einsum("ij,ij,ij->i", w, residuals, residuals) / df
    return estimate, unscaled, s2


def small_t_and_p(y, design):
    q, r = np.linalg.qr(design)
    effects, row, df = y @ q, np.linalg.inv(r)[1], len(q) - len(r)
    residuals = y - effects @ q.T
    s2 = np.einsum("ij,ij->i", residuals, residuals) / df
    return moderated_t(effects @ row, np.sqrt(row @ row), s2, df)[1:3]
