"""Adjusted p-values by their definitions."""

import numpy as np


def adjust(p, method, n_tests=None):
    """For p without NaN. The tests that are not given have p = 1."""
    given = len(p)
    p = np.concatenate([p, np.ones((n_tests or given) - given)])
    n, order = len(p), np.argsort(p)
    s, rank = p[order], np.arange(1, n + 1)

    def simes(values):
        return np.min(len(values) * np.sort(values) / rank[: len(values)])

    def hommel(k):
        # Of all the sets of a size that hold a test, the least significant has the largest p.
        others = np.delete(s, k)
        return max(simes([s[k], *others[start:]]) for start in range(n))

    rule = {
        "bh": lambda k: np.min((n * s / rank)[k:]),
        "by": lambda k: np.min((n * s / rank)[k:]) * np.sum(1 / rank),
        "bonferroni": lambda k: n * s[k],
        "sidak": lambda k: s[k] * np.sum((1 - s[k]) ** np.arange(n)),
        "holm": lambda k: np.max(((n + 1 - rank) * s)[: k + 1]),
        "hochberg": lambda k: np.min(((n + 1 - rank) * s)[k:]),
        "hommel": hommel,
    }[method]
    return np.array([min(1.0, rule(k)) for k in np.argsort(order)[:given]])
