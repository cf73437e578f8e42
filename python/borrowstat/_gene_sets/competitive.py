"""Whether a set's features change more than the others do (Wu and Smyth 2012)."""

import numpy as np

from .._base.arrays import Floats
from .._data.sets import Lists
from .._linear.scatter import Scatter


def estimated_correlations(
    sets: Lists, residuals: Floats, scatter: Scatter, *, centred: bool
) -> tuple[Floats, Floats]:
    """Each set's mean correlation between features, and the df of that estimate.

    What all features share, such as one array's offset, cancels between a set and the rest. If
    `centred`, it is taken out here too, or it would make every set seem correlated.
    """
    size, rest = sets.sizes, len(residuals) - sets.sizes
    means = sets.means(residuals)
    if centred:
        overall = residuals.mean(axis=0)
        means -= overall
    se, df = scatter.standard_errors(means)
    inflation = size * se**2
    if centred:
        own_share = 1 - np.nan_to_num(scatter.standard_errors(overall[None])[0][0]) ** 2
        inflation = inflation * (len(residuals) / rest) ** 2 / own_share - size / rest
    return np.where(size > 1, (inflation - 1) / (size - 1), np.nan), df


def by_means(sets: Lists, z: Floats, correlation: Floats) -> Floats:
    """The two-sample t of a set's scores against the rest, with its variance inflated."""
    difference, pooled, plain = _two_samples(sets, z)
    return np.asarray(difference / np.sqrt(pooled * (plain + (1 - 1 / sets.sizes) * correlation)))


def by_means_of_noise(
    sets: Lists, z: Floats, correlation: Floats, df: Floats
) -> tuple[Floats, Floats]:
    """As `by_means`, with only the scores' noise taken as correlated; and Satterthwaite's df.

    Noise gives a score a variance of 1. The rest is true change, of which residuals say nothing. To
    inflate that too would leave no power where thousands of features change.
    """
    difference, pooled, plain = _two_samples(sets, z)
    noise = np.minimum(pooled, 1) * (plain + (1 - 1 / sets.sizes) * correlation)
    change = np.maximum(pooled - 1, 0) * plain
    total = noise + change
    change_df = np.maximum(sets.sizes - 1, 1)
    return difference / np.sqrt(total), total**2 / (noise**2 / df + change**2 / change_df)


def _two_samples(sets: Lists, z: Floats) -> tuple[Floats, Floats, Floats]:
    """Each set's mean less that of the rest, their pooled variance, and 1/m + 1/k."""
    size, count = sets.sizes, len(z)
    rest, z = count - size, z - z.mean()
    difference = sets.means(z) * count / rest
    pooled = (z @ z - difference**2 * size * rest / count) / (count - 2)
    return difference, pooled, 1 / size + 1 / rest


def by_ranks(sets: Lists, statistic: Floats, correlation: Floats) -> Floats:
    """The rank-sum statistic, with a correction for continuity, for ties and for correlation."""
    _, position, ties = np.unique(statistic, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - (ties - 1) / 2)[position]
    size, count = sets.sizes, float(len(statistic))
    rest, excess = count - size, size * (sets.means(ranks) - (count + 1) / 2)
    pairs = (rest - 1) * np.arcsin(correlation / 2) + np.arcsin((1 + correlation) / 2)
    variance = size * rest / (2 * np.pi) * (np.pi / 2 + (rest - 1) * np.pi / 6 + (size - 1) * pairs)
    variance *= 1 - np.sum(ties**3.0 - ties) / (count**3 - count)
    return np.asarray(np.sign(excess) * (np.abs(excess) - 0.5).clip(0) / np.sqrt(variance))
