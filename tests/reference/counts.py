"""TMM and voom, formula by formula."""

import math

import numpy as np
from scipy.stats import rankdata

from . import smooth

# Rounding decides which counts tie, and NumPy's vectorised logarithm rounds in its own way.
_log2 = np.vectorize(math.log2, otypes=[float])


def tmm_factors(counts):
    counts = counts[counts.any(axis=1)]
    sizes = counts.sum(axis=0)
    quartiles = np.quantile(counts, 0.75, axis=0) / sizes
    r = np.abs(quartiles - quartiles.mean()).argmin()
    if np.median(quartiles) < 1e-20:
        r = np.sqrt(counts).sum(axis=0).argmax()
    logs = []
    for j, size in enumerate(sizes):
        y, reference = counts[(counts[:, [j, r]] > 0).all(axis=1)][:, [j, r]].T
        m = _log2((y / size) / (reference / sizes[r]))
        a = (_log2(y / size) + _log2(reference / sizes[r])) / 2
        v = (size - y) / size / y + (sizes[r] - reference) / sizes[r] / reference
        keep = np.ones(len(m), dtype=bool)
        for values, cut in ((m, int(0.3 * len(m))), (a, int(0.05 * len(m)))):
            keep &= (rankdata(values) >= cut + 1) & (rankdata(values) <= len(m) - cut)
        logs.append(np.average(m[keep], weights=1 / v[keep]) if keep.any() else 0)
    return np.exp2(logs - np.mean(logs))


def voom(counts, design, sizes, span):
    y = np.log2(1e6 * (counts + 0.5) / (sizes + 1))
    fitted = y @ design @ np.linalg.pinv(design)
    sd = np.sqrt(np.sum((y - fitted) ** 2, axis=1) / (len(design) - design.shape[1]))
    shift, seen = np.log2((sizes + 1) / 1e6), counts.any(axis=1)
    trend = smooth.lowess((y + shift).mean(axis=1)[seen], np.sqrt(sd[seen]), span, 3)
    return y, trend(fitted + shift) ** -4
