"""Preprocessing, distances, Fisher's test and Cox models, straight from their definitions."""

import itertools
from fractions import Fraction
from math import factorial, prod

import numpy as np
from scipy import linalg, optimize, special, stats


def quantile_normalize(y):
    grid, result = np.linspace(0, 1, len(y)), np.full(y.shape, np.nan)
    used = [j for j in range(y.shape[1]) if not np.isnan(y[:, j]).all()]
    for j in used:
        target = np.mean([np.nanquantile(y[:, k], grid) for k in used], axis=0)
        has = ~np.isnan(y[:, j])
        at = (stats.rankdata(y[has, j]) - 1) / (has.sum() - 1) if has.sum() > 1 else 0.5
        result[has, j] = np.interp(at, grid, target)
    return result


def saddlepoint_log_density(x, mu, sigma, alpha):
    b = alpha * (x - mu) - sigma**2
    root = np.sqrt(b**2 + 4 * alpha**2 * sigma**2)
    h = np.where(b > 0, 2 * alpha**2 / (np.abs(b) + root), (root - b) / (2 * sigma**2))
    theta = (1 - h) / alpha
    k2, k3, k4 = sigma**2 + (alpha / h) ** 2, 2 * (alpha / h) ** 3, 6 * (alpha / h) ** 4
    first = (mu - x) * theta + (sigma * theta) ** 2 / 2 - np.log(h) - np.log(2 * np.pi * k2) / 2
    return first + k4 / (8 * k2**2) - 5 * k3**2 / (24 * k2**3)


def normexp(x, method, start):
    def loss(p):
        mu, sigma, alpha = start[0] + p[0] * start[1], *(np.exp(p[1:]) * start[1:])
        if method == "saddle":
            return -saddlepoint_log_density(x, mu, sigma, alpha).mean()
        return -stats.exponnorm.logpdf(x, alpha / sigma, mu, sigma).mean()

    options = {"xatol": 1e-7, "fatol": 1e-13, "initial_simplex": 0.1 * np.eye(4, 3)}
    p = optimize.minimize(loss, np.zeros(3), method="Nelder-Mead", options=options).x
    mu, sigma, alpha = start[0] + p[0] * start[1], *(np.exp(p[1:]) * start[1:])
    z = (x - mu) / sigma - sigma / alpha
    return sigma * (z + np.exp(stats.norm.logpdf(z) - special.log_ndtr(z)))


def remove_batch(y, kept, removed):
    result = y.copy()
    for row in result:
        if (has := ~np.isnan(row)).any():
            basis = linalg.orth(kept[has], 1e-9)
            rest = removed[has] - basis @ (basis.T @ removed[has])
            row -= removed @ (linalg.pinv(rest, atol=1e-8) @ row[has])
    return result


def distance(a, b, name):
    both = np.isfinite(a) & np.isfinite(b)
    x, y = a[both], b[both]
    if name == "correlation":
        return 1 - np.corrcoef(x, y)[0, 1]
    power = 2 if name == "euclidean" else 1
    return (np.mean(np.abs(x - y) ** power) * len(a)) ** (1 / power)


def tables(rows, columns):
    if len(rows) == 1:
        yield list(columns)
        return
    for first in itertools.product(*(range(min(n, rows[0]) + 1) for n in columns)):
        if sum(first) == rows[0]:
            for rest in tables(rows[1:], [n - k for n, k in zip(columns, first, strict=True)]):
                yield [*first, *rest]


def fisher(table):
    def weight(cells):
        return Fraction(1, prod(map(factorial, cells)))

    weights = [weight(t) for t in tables(table.sum(axis=1).tolist(), table.sum(axis=0).tolist())]
    observed = weight(table.ravel().tolist())
    return float(sum(w for w in weights if w <= observed) / sum(weights))


def partial_likelihood(beta, x, time, event, ties):
    """Its log, score and information."""
    value, score, information = x[event].sum(axis=0) @ beta, x[event].sum(axis=0), 0
    for t in np.unique(time[event]):
        tied = event & (time == t)
        for k in range(tied.sum()):
            w = np.exp(x @ beta) * ((time >= t) - tied * (ties == "efron") * k / tied.sum())
            mean = w @ x / w.sum()
            value, score = value - np.log(w.sum()), score - mean
            information = information + (x - mean).T @ ((x - mean) * w[:, None]) / w.sum()
    return value, score, information


def cox(x, time, event, ties):
    """The coefficients, their covariance and the log likelihood."""
    beta = np.zeros(x.shape[1])
    for _ in range(40):
        value, score, information = partial_likelihood(beta, x, time, event, ties)
        step = np.linalg.solve(information, score)
        if np.abs(step).max(initial=0) < 1e-11:
            return beta, np.linalg.inv(information), value
        beta += step / max(1, np.abs(step).max())
    raise ArithmeticError("no maximum")


def unbounded_directions(x, time, event):
    """In how many directions the first coefficient can run off without lowering the likelihood."""
    gaps = (x[event, None] - x)[time[event, None] <= time]
    goals = np.outer([1, -1], np.eye(x.shape[1])[0])
    best = [optimize.linprog(c, -gaps, np.zeros(len(gaps)), bounds=(-1, 1)).fun for c in goals]
    return sum(value < -1e-9 for value in best)
