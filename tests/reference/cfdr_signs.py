"""The sign of the null correlation between two covariates, from the trivariate normal density."""

from itertools import product

import numpy as np
from scipy import stats

EDGES = 0.2 * np.arange(16)
CENTRES = EDGES[:-1] + 0.1


def log_likelihood(z, with_p, among):
    """Of |z_p| given the two covariates' |z|, in bins. `z` holds those three, with p's last."""
    covariance = np.array([[1, among, with_p[0]], [among, 1, with_p[1]], [*with_p, 1]])
    explained = with_p @ np.linalg.solve(covariance[:2, :2], with_p)
    covariance[2, 2] = explained + max(1 - explained, 0.05)
    normal = stats.multivariate_normal(cov=covariance)

    grid = np.stack(np.meshgrid(CENTRES, CENTRES, CENTRES, indexing="ij"), axis=-1)
    density = sum(normal.pdf(grid * signs) for signs in product([-1, 1], repeat=3))
    chance = density / density.sum(axis=2, keepdims=True)
    counts = np.histogramdd(z[:, (z < 3).all(axis=0)].T, [EDGES] * 3)[0]
    return (counts * np.log(chance + 1e-3)).sum()


def is_negative(z, with_p, size):
    return log_likelihood(z, with_p, -size) - log_likelihood(z, with_p, size) > 1
