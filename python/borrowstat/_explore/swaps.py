"""Finds samples that fit another group far better than their own."""

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats

Groups = NDArray[np.intp]

# In robust standard deviations of the margins.
_FENCE = 4.0
# Chance splits few samples into clusters. Two groups of n samples in all must differ by this over
# n², as a share of the squared distance between replicates: 2 for 2 v 2, and 0.22 for 6 v 6.
_SEPARATION = 32.0


def without_covariates(distances: Floats, groups: Groups, covariates: Floats) -> Floats:
    """The squared distances left when covariates are fitted beside the groups, and removed."""
    cells = np.equal.outer(groups, np.unique(groups)).astype(float)
    covariates = covariates - covariates.mean(axis=0)
    covariates = covariates / np.linalg.norm(covariates, axis=0).clip(1e-300)
    free = covariates - cells @ (cells.T @ covariates / cells.sum(axis=0)[:, None])
    left, sizes, right = np.linalg.svd(free, full_matrices=False)
    real = sizes > 1e-8
    removed, solver = covariates @ (right[real].T / sizes[real]), left[:, real].T
    gram = -distances / 2
    gram -= removed @ (solver @ gram)
    gram -= gram @ solver.T @ removed.T
    return np.asarray(np.add.outer(gram.diagonal(), gram.diagonal()) - 2 * gram)


def better_groups(distances: Floats, groups: Groups) -> Groups:
    """For each sample, the group that it clearly belongs to instead of its own, or -1.

    A sample's margin is its squared distance to its own group less that to the other. Its own noise
    cancels, so the margins of two distinct groups lie close to -Δ, and a swapped sample's at +Δ.
    """
    result, sizes = np.full(len(groups), -1), np.bincount(groups)
    if np.count_nonzero(sizes > 1) < 2:
        return result
    distances = np.where(np.eye(len(groups), dtype=bool), np.inf, distances)
    typical, scatter = np.full((len(groups), len(sizes)), np.inf), np.zeros(len(sizes))
    for group in np.flatnonzero(sizes > 1):
        # Lower medians, so that one stranger in a group of three does not move it.
        own = groups == group
        middle = (sizes[group] - 1 - own) // 2
        typical[:, group] = np.sort(distances[:, own])[np.arange(len(groups)), middle]
        scatter[group] = np.sort(typical[own, group])[(sizes[group] - 1) // 2]
    # Half of the distance between members is their own noise.
    excess = typical - scatter / 2
    best = typical.argmin(axis=1)
    is_astray = (best != groups) & (sizes[groups] > 1)
    if np.count_nonzero(is_astray) > len(groups) / 2:
        # The groups are not what sets these samples apart.
        return result
    for sample in np.flatnonzero(is_astray):
        own, other = groups[sample], best[sample]
        pair = np.flatnonzero((groups == own) | (groups == other))
        towards = excess[pair, own] - excess[pair, other]
        margins = np.where(groups[pair] == own, towards, -towards)
        # Many strays mean a factor that the sheet lacks. In a group of two, one swap makes strays
        # of both members, so the other groups must vouch for the study.
        if min(sizes[own], sizes[other]) == 2:
            is_rare = np.count_nonzero(is_astray) <= len(groups) / 3
        else:
            is_rare = np.count_nonzero(margins > 0) <= max(2, len(pair) / 4)
        apart = np.median(np.abs(margins))
        spread = 1.4826 * np.median(np.abs(np.abs(margins) - apart))
        replicates = np.median(typical[pair][:, [own, other]].min(axis=1))
        is_clear = apart > max(_FENCE * spread, _SEPARATION / len(pair) ** 2 * replicates)
        if is_rare and is_clear and excess[sample, own] - excess[sample, other] > apart / 2:
            result[sample] = other
    return result
