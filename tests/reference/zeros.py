"""Structural zeros by linear programming, and voom without them, feature by feature."""

import numpy as np
from scipy.optimize import linprog

from . import smooth


def structural(is_zero, design, held=None):
    """The zeros that can be lowered while the positive counts, and any `held` contrasts, stay."""
    zeros, columns = design[is_zero], design.shape[1]
    fixed = np.vstack([design[~is_zero], np.zeros((1, columns)) if held is None else held])
    # Each zero is lowered by at least its slack, which is at most 1.
    best = linprog(
        np.r_[np.zeros(columns), -np.ones(len(zeros))],
        np.hstack([zeros, np.eye(len(zeros))]),
        np.zeros(len(zeros)),
        np.hstack([fixed, np.zeros((len(fixed), len(zeros)))]),
        np.zeros(len(fixed)),
        [(None, None)] * columns + [(0, 1)] * len(zeros),
    )
    found = np.zeros(len(design), bool)
    found[is_zero] = best.x[columns:] > 0.5
    return found


def compares_zeros(is_zero, design, contrast):
    found = structural(is_zero, design)
    rest, rank = design[~found], np.linalg.matrix_rank
    is_unobserved = rank(np.vstack([rest, contrast])) > (rank(rest) if len(rest) else 0)
    return is_unobserved and (structural(is_zero, design, contrast[None]) == found).all()


def voom_weights(counts, design, sizes):
    y, shift = np.log2(1e6 * (counts + 0.5) / (sizes + 1)), np.log2((sizes + 1) / 1e6)
    points = []
    for row, is_zero in zip(y, counts == 0, strict=True):
        rest = ~structural(is_zero, design)
        if rest.any() and (df := rest.sum() - np.linalg.matrix_rank(design[rest])):
            residuals = row[rest] - design[rest] @ np.linalg.pinv(design[rest]) @ row[rest]
            points.append(
                (row[rest].mean() + shift.mean(), (residuals @ residuals / df) ** 0.25, df)
            )
    trend = smooth.weighted_lowess(*np.transpose(points), 0.5, passes=3)
    return trend(y @ design @ np.linalg.pinv(design) + shift) ** -4
