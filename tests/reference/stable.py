"""Normalisation on stable features, by dense least squares and by integrating step functions."""

import numpy as np


def weights(y):
    counts, squares = np.isfinite(y).sum(axis=1), np.nanvar(y, axis=1) * np.isfinite(y).sum(axis=1)
    typical = np.median(np.nanvar(y, axis=1, ddof=1))
    return (1 + (squares + 2 * typical) / (counts + 1) / typical) ** -4


def shifts(y):
    medians = result = np.nanmedian(y, axis=0)
    y = y[np.isfinite(y).sum(axis=1) > 1]
    rows, columns = np.nonzero(np.isfinite(y))
    design = np.hstack([np.eye(y.shape[1])[columns], np.eye(len(y))[rows]])
    for _ in range(12):
        root = np.sqrt(weights(y - result))[rows]
        result = np.linalg.lstsq(design * root[:, None], y[rows, columns] * root)[0][: y.shape[1]]
    return result - result.mean() + medians.mean()


def slice_means(values, weights, slices):
    order = np.argsort(values)
    mass, area = (np.r_[0, np.cumsum(x[order])] for x in (weights, weights * values))
    edges = np.linspace(0, mass[-1], slices + 1)
    return np.diff(np.interp(edges, mass, area)) / np.diff(edges)
