"""Linear models for one feature at a time, by the textbook."""

import numpy as np
from scipy import linalg, optimize


def whitened(y, design, weights=None, blocks=None, correlation=0.0):
    """The observed values and design, with independent errors of equal variance."""
    weights = np.ones(len(y)) if weights is None else weights
    seen = np.isfinite(y) & (weights > 0)
    gamma = np.eye(seen.sum())
    if blocks is not None:
        gamma = np.where(gamma == 1, 1, correlation * np.equal.outer(blocks[seen], blocks[seen]))
    covariance = gamma / np.sqrt(np.outer(weights[seen], weights[seen]))
    inverse_root = np.linalg.inv(np.linalg.cholesky(covariance))
    return inverse_root @ y[seen], inverse_root @ design[seen]


def rank(x):
    return np.linalg.matrix_rank(x, 1e-9) if x.size else 0


def pinv(x):
    return linalg.pinv(x, atol=1e-9) if x.size else x.T


def rss(y, x):
    return np.sum((y - x @ pinv(x) @ y) ** 2)


def variance(y, x):
    """The residual variance and its df."""
    df = len(y) - rank(x)
    return rss(y, x) / df if df else np.nan, df


def contrast(y, x, c):
    """The estimate and its unscaled standard error, if `c` is in the row space."""
    if rank(np.vstack([x, c])) > rank(x):
        return np.nan, np.nan
    return c @ pinv(x) @ y, np.linalg.norm(c @ pinv(x))


def joint(y, x, contrasts):
    """The extra sum of squares and its df, from the fit that sets the contrasts to zero."""
    reduced = x @ linalg.null_space(contrasts)
    df = rank(x) - rank(reduced)
    return rss(y, reduced) - rss(y, x) if df else np.nan, df


def block_deviance(y, design, weights, blocks):
    """The REML deviance as a function of the correlation, with the scale profiled out."""
    seen = np.isfinite(y) & (weights > 0)
    y, x = whitened(y, design, weights)
    residual_space = linalg.null_space(x.T)
    same = residual_space.T @ np.equal.outer(blocks[seen], blocks[seen]) @ residual_space
    z = residual_space.T @ y

    def deviance(correlation):
        covariance = (1 - correlation) * np.eye(len(z)) + correlation * same
        return (
            len(z) * np.log(z @ np.linalg.solve(covariance, z)) + np.linalg.slogdet(covariance)[1]
        )

    return deviance


def block_correlation(y, design, weights, blocks):
    lowest = 0.01 - 1 / (np.bincount(blocks).max() - 1)
    deviance = block_deviance(y, design, weights, blocks)
    return optimize.minimize_scalar(deviance, bounds=(lowest, 0.99), options={"xatol": 1e-8}).x


def scored_block_correlation(y, design, weights, blocks):
    """The same by damped Fisher scoring, which stops short of the optimum as limma's does."""
    seen = np.isfinite(y) & (weights > 0)
    y, x = whitened(y, design, weights)
    space = linalg.null_space(x.T)
    values, vectors = np.linalg.eigh(space.T @ np.equal.outer(blocks[seen], blocks[seen]) @ space)
    z, x = (y @ space @ vectors) ** 2, np.column_stack([np.ones(len(values)), values])

    def deviance(theta):
        return np.sum(z / (x @ theta) + np.log(x @ theta)) if (x @ theta > 0).all() else np.inf

    theta, damping = np.linalg.lstsq(x, z, rcond=None)[0], None
    if np.isinf(deviance(theta)):
        theta = np.array([z.mean(), 0])
    for _ in range(21):
        scaled = x.T / np.maximum((x @ theta) ** 2, 1e-3 * np.max(x @ theta) ** 2)
        information, score = scaled @ x, scaled @ (z - x @ theta)
        damping = start = damping or information.trace() / 4
        while True:
            step = np.linalg.solve(information + damping * np.eye(2), score)
            if deviance(theta + step) <= deviance(theta):
                break
            damping *= 2
        theta = theta + step
        if score @ step < 1e-6:
            break
        damping /= 10 if damping == start else 1
    return np.clip(theta[1] / theta.sum(), 0.01 - 1 / (np.bincount(blocks).max() - 1), 0.99)
