"""REML's equations for the sample weights, feature by feature."""

import numpy as np


def score(y, design, weights, prior):
    """At the estimate, this is the same for every sample."""
    total = prior * (weights - 1)
    for row in y:
        seen = ~np.isnan(row)
        x = design[seen] * np.sqrt(weights[seen])[:, None]
        rest = np.eye(len(x)) - x @ np.linalg.pinv(x)
        residuals = rest @ (row[seen] * np.sqrt(weights[seen]))
        if (df := round(np.trace(rest))) > 0:
            total[seen] += residuals**2 / (residuals @ residuals / df) - np.diag(rest)
    return total
