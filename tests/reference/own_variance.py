"""The sandwich with whole covariance matrices, and its prior by a general optimiser."""

import numpy as np
from scipy import linalg, optimize, stats


def sandwich(y, design, covariance, contrasts, units):
    """V, its df, the sum of squares that it uses, and the expectation of that. Then the residual
    of each estimate in each unit, scaled so that their squares add up to V."""
    root = linalg.inv(linalg.sqrtm(covariance).real)
    x = root @ design
    residual = np.eye(len(y)) - x @ linalg.pinv(x)
    a = linalg.orth((contrasts @ linalg.pinv(x)).T)
    e, parts = residual @ root @ y, []
    for unit in np.unique(units):
        own = a * (units == unit)[:, None]
        products, expected = own.T @ own, np.trace(own.T @ residual @ own)
        if expected > 1e-8 * np.trace(products) > 1e-60:
            parts.append((own.T @ e, np.trace(products), np.sum(products**2), expected))
    if sum(part[1] for part in parts) < 1e-8:
        return None
    scores, size, square, expected = map(np.array, zip(*parts, strict=True))
    weight = size / expected / size.sum()
    df = max(1 / np.sum(weight * square / size.sum()), 1)
    used = np.minimum(df * weight, size / square)
    squares = (scores**2).sum(axis=1)
    sums = weight @ squares, df, used @ squares, used @ expected
    return sums, scores * np.sqrt(weight)[:, None]


def moderated(variance, df, used_squares, used_df, pooled, pooled_df):
    """Each test's variance and df, where ν is well below the residual df."""
    rest = ((pooled_df + 0.05) * pooled - used_squares) / (pooled_df + 0.05 - used_df)

    def cost(point):
        prior_df = 1 / (1 / (pooled_df - df) + point[1] + 1e-3)
        return -stats.f.logpdf(variance / rest, df, prior_df, scale=np.exp(point[0])).mean()

    options = {"xatol": 1e-9, "fatol": 1e-15, "initial_simplex": [[0, 0.3], [0.5, 0.3], [0, 0.6]]}
    # The bound at zero is a fold, so that the simplex cannot collapse on it.
    found = optimize.minimize(
        lambda x: cost([x[0], min(abs(x[1]), 2)]), [0, 0.3], method="Nelder-Mead", options=options
    ).x
    scale, prior_df = max(np.exp(found[0]), 1), 1 / (1 / (pooled_df - df) + min(abs(found[1]), 2))
    return (prior_df * scale * rest + df * variance) / (prior_df + df), prior_df + df
