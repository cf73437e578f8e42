"""The share ε of an F-test's numerator df that counts, if its contrasts differ in variance.

The numerator is then a sum of χ²(1) with weights λ of mean 1. Box (1954) takes ε = 1/mean(λ²),
which matches its variance but leaves the far tail too light. ε = Σλ²/Σλ³ has the scale that matches
its skewness, and holds there. The functions give both: Box's for the denominator, and then this.
"""

import numpy as np

from .._base.arrays import Floats
from .._design.model import Model

Epsilons = tuple[Floats | float, Floats | float]


def between_samples(model: Model, span: Floats, variances: Floats) -> Epsilons:
    """For independent contrasts, and samples whose relative `variances` all features share."""
    inverse = np.linalg.pinv(model.vectors * np.sqrt(model.sample_weights))
    axes = np.linalg.qr(inverse @ span.T)[0]
    weights = np.linalg.eigvalsh(axes.T * variances @ axes)
    second, third = (float(np.mean((weights / weights.mean()) ** k)) for k in (2, 3))
    return 1 / second, second / third


def within_subjects(nonsphericity: Floats, df: Floats, count: int) -> Epsilons:
    """From each feature's estimate of mean(λ²) for `count` contrasts.

    An estimate above the mean is shrunk towards it: by chance, each has a relative standard
    deviation of about 2 over the subjects' df (John 1972). One below is raised to it, since a drift
    that looks small by chance also makes the variance look small. The third moment is that of one
    large λ, as when subjects drift apart, which is the most that it can be.
    """
    is_known = np.isfinite(nonsphericity) & (df > 0)
    second = np.ones(len(is_known))
    if (own := nonsphericity[is_known]).size:
        chance = (2 * max(own.mean(), 1) * count / df[is_known]) ** 2
        real = max(own.var() - chance.mean(), 0)
        second[:] = own.mean()
        second[is_known] += real / (real + chance) * np.maximum(own - own.mean(), 0)
    excess = np.maximum(second - 1, 0)
    third = 1 + 3 * excess + (count - 2) * excess * np.sqrt(excess / (count - 1))
    return 1 / (1 + excess), (1 + excess) / third
