"""Genomic inflation, through SciPy's chi-square."""

import numpy as np
from scipy import stats


def lambda_gc(p):
    return np.nanmedian(stats.chi2.isf(p, 1)) / stats.chi2.median(1)


def divided(p, factor):
    return stats.chi2.sf(stats.chi2.isf(p, 1) / factor, 1)
