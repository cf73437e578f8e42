"""cFDR straight from its definitions: every row is kept, and no p-value is rounded."""

import numpy as np
from scipy import optimize, special, stats

WIDTH = 0.01
SCALES = np.array([1, 1.25, 1.5, 2, 3, 5, 8, 16, 32])


def z_score(p):
    return stats.norm.isf(np.asarray(p) / 2)


def row_of(q):
    return np.floor(z_score(q) / WIDTH).astype(int)


def null_tails(null, n_rows):
    """The null's mass in each row or above."""
    z = WIDTH * np.arange(n_rows)
    return 2 * (null.pi0 * stats.norm.sf(z) + (1 - null.pi0) * stats.t.sf(z / null.sigma, null.df))


def null_log_likelihood(q, pi0, sigma, df=np.inf):
    z = z_score(q)
    narrow = np.log(pi0) + stats.norm.logpdf(z)
    return np.logaddexp(narrow, np.log1p(-pi0) + stats.t.logpdf(z, df, scale=sigma)).sum()


def fit_null(q, df=np.inf):
    def loss(x):
        return -null_log_likelihood(q, *x, df)

    starts = [(0.5, 1.5), (0.9, 2), (0.99, 4), (0.99, 20)]
    bounds = [(1e-5, 1 - 1e-5), (1, 100)]
    fits = [optimize.minimize(loss, x, method="Nelder-Mead", bounds=bounds) for x in starts]
    return min(fits, key=lambda fit: fit.fun).x


def graded_edges(q, grade=0.025):
    """Where the default's rows start. They widen with z(q), and the last is empty."""
    starts, end = np.round(2 * np.sinh(grade * np.arange(300)) / WIDTH), row_of(q).max() + 1
    return np.append(starts[starts < end], end) * WIDTH


def graded_rows(q, grade=0.025):
    return np.searchsorted(graded_edges(q, grade), (row_of(q) + 0.5) * WIDTH) - 1


class Regions:
    """The score and its L-regions for one set of training tests."""

    def __init__(self, p, rows, n_rows):
        order = np.argsort(p)
        self.p = p[order]
        self.above = rows[order] >= np.arange(n_rows)[:, None]
        self.rank = self.above.cumsum(axis=1)
        size = self.rank[:, -1]
        share = self.above[:, self.p > 0.5].mean(axis=1)
        adjustment = np.minimum.accumulate((1 + len(p) * share) / (1 + size))
        self.scale = adjustment * (1 + size)

    def score(self, p, row):
        training = self.p[self.above[row]]
        larger = np.append(training[training >= p], p)
        counts = np.searchsorted(training, larger, side="right")
        return self.scale[row] * (larger / (1 + counts)).min()

    def edge(self, level):
        unit = np.asarray(level) / self.scale
        passes = self.above & (self.p <= (1 + self.rank) * unit[:, None] * (1 + 1e-11))
        return np.minimum(1, (1 + (self.rank * passes).max(axis=1)) * unit)


def is_enriched(p, rows, trains, counted):
    """The scan for enrichment among `trains`, in strata that halve the `counted` tests."""
    above = (rows[counted] >= rows[trains, None]).sum(axis=1)
    for k in range(1, 20):
        top = above * 2**k <= counted.sum()
        for cut_off in (1e-1, 1e-2, 1e-3, 1e-4, 1e-6):
            small = p[trains] <= cut_off
            seen = np.array([(small & top).sum(), (small & ~top).sum()])
            expected = small.sum() * np.array([top.mean(), 1 - top.mean()])
            if seen[0] > expected[0] and 2 * special.rel_entr(seen, expected).sum() > 7:
                return True
    return False


def clump_size(p, folds):
    """A quarter of the design effect of the counts of p > 1/2, and at least 1."""
    labels = np.unique(folds)
    sizes, highs = np.transpose([((folds == x).sum(), (p[folds == x] > 0.5).sum()) for x in labels])
    chi_square = ((highs - sizes * np.mean(p > 0.5)) ** 2 / (sizes / 4)).sum()
    return max(1, chi_square / (len(labels) - 1) / 4)


def v_in_own_fold(regions, p, rows, folds, trains, i, classes=1):
    """The mean edge of test i's region over its fold's tests with p > 1/2, and its own clump."""
    fold, each = folds == folds[i], np.arange(len(regions.edge(1.0)))[:, None] // classes * classes
    own, training = (rows[fold] >= each).sum(axis=1), (rows[trains] >= each).sum(axis=1)
    crowding = 1 + own * trains.sum() / (~fold).sum() / (1 + training)
    level = max(crowding[rows[i]] * regions.score(p[i], rows[i]), p[i] / 2)
    edge = np.minimum(regions.edge(level / crowding), 2 * level)
    nulls, clump = rows[fold & (p > 0.5)], clump_size(p, folds)
    return (edge[nulls].sum() + clump * edge[rows[i]]) / (len(nulls) + clump)


def v_values(p, q, folds, null, *, tests, train=None):
    """v for the tests at the given positions. `folds` is None for leave-one-out. With a `null`,
    this is the published method, and otherwise the default."""
    rows = graded_rows(q) if null is None else row_of(q)
    n_rows = rows.max() + 2
    allowed = np.ones(len(p), bool) if train is None else train
    values = []
    for i in tests:
        trains = allowed & (np.arange(len(p)) != i if folds is None else folds != folds[i])
        regions = Regions(p[trains], rows[trains], n_rows)
        edge = regions.edge(regions.score(p[i], rows[i]))
        if null is not None:
            values.append(-np.diff(null_tails(null, n_rows), append=0) @ edge)
        elif not is_enriched(p, rows, trains, allowed):
            values.append(p[i])
        elif folds is None:
            values.append(edge[[*rows[p > 0.5], rows.max()]].mean())
        else:
            values.append(v_in_own_fold(regions, p, rows, folds, trains, i))
    return np.array(values)


def stretch(q):
    """What brings the median of a deflated z(q) to its null value. q near 1 is left out."""
    counts = np.bincount(row_of(q))[1:]
    median = np.interp(counts.sum() / 2, [0, *counts.cumsum()], np.arange(1, len(counts) + 2))
    return 1 / np.clip((median - 0.628) * WIDTH / 0.6745, 0.1, 1)


def scale_weights(q, null_share=0.5):
    """EM for the weights of the scale mixture, on a histogram of z(q) with bins 0.1 wide.

    `null_share` of the clear associations are taken to be null for p.
    """
    bins, counts = np.unique(row_of(q) // 10, return_counts=True)
    low, width = 0.1 * stretch(q) * bins[:, None], 0.1 * stretch(q)
    mass = stats.norm.sf(low / SCALES) - stats.norm.sf((low + width) / SCALES)
    weights = np.full(len(SCALES), 1 / len(SCALES))
    for _ in range(1000):
        joint = mass * weights
        weights = np.maximum(counts @ (joint / joint.sum(axis=1, keepdims=True)) / len(q), 1e-100)
    return weights * np.where(SCALES >= 3, null_share, 1)


def log_upper_tail(z_p, z_q, rho, weights, margin=0.0):
    """ln Pr(Z_p >= z_p | z_q) under the null. `margin` is added to rho² in the mean."""
    z_p, z_q = np.asarray(z_p)[..., None], np.asarray(z_q)[..., None]
    posterior = special.log_softmax(np.log(weights) + stats.norm.logpdf(z_q, 0, SCALES), axis=-1)
    mean, sd = np.sqrt(rho**2 + margin) * z_q / SCALES**2, np.sqrt(1 - rho**2 / SCALES**2)
    return special.logsumexp(posterior + special.log_ndtr((mean - z_p) / sd), axis=-1)


def log_conditional_tail(z_p, z_q, rho, weights, margin=0.0):
    """ln Pr(|Z_p| >= z_p | z_q) under the null."""
    return np.logaddexp(*(log_upper_tail(z_p, s * z_q, rho, weights, margin) for s in (1, -1)))


def conditioned(p, q, rho, margin=0.0):
    """p after the correction for shared samples."""
    z_q = z_score(q) * stretch(q)
    log_tail = log_conditional_tail(z_score(p), z_q, rho, scale_weights(q), margin)
    return np.minimum(1, np.exp(log_tail))


def null_correlation(p, q, null_share=0.5):
    weights = scale_weights(q, null_share)
    p_edges, q_edges = np.linspace(0, 2, 21), np.linspace(0, 3, 31)
    counts = np.histogram2d(z_score(q) * stretch(q), z_score(p), [q_edges, p_edges])[0]

    def log_likelihood(rho):
        tails = np.exp(log_conditional_tail(p_edges, q_edges[:-1, None] + 0.05, rho, weights))
        return (counts * np.log(-np.diff(tails) / (1 - tails[:, -1:]))).sum()

    best = max(np.arange(0, 0.85, 0.005), key=log_likelihood)
    return np.sqrt(best**2 + 50 / len(p))


def regression_on_two(traits, rhos, among):
    """For each test: how far each trait's noise shifts z(p), and the standard deviation left."""
    covariance = np.array([[1, among], [among, 1]])
    beta = np.linalg.solve(covariance, rhos)
    means, sds = [], []
    for q in traits:
        z = stretch(q) * z_score(q)[:, None]
        posterior = special.softmax(
            np.log(scale_weights(q, 1)) + stats.norm.logpdf(z, 0, SCALES), 1
        )
        mean = (posterior * z / SCALES**2).sum(axis=1)
        square = (posterior * (1 - SCALES**-2 + (z / SCALES**2) ** 2)).sum(axis=1)
        means.append(mean)
        sds.append(np.sqrt(square - mean**2))
    spreads = beta[:, None] * sds
    residual = 1 - min(beta @ rhos, np.dot(rhos, rhos))
    sd = np.sqrt(residual + np.einsum("ji,jk,ki->i", spreads, covariance, spreads))
    return beta[:, None] * means, sd


def conditioned_on_two(p, traits, rhos, among):
    """p given two covariates, whose noise has correlation `among` and pushes z(p) one way."""
    shifts, sd = regression_on_two(traits, rhos, among)
    mean = np.abs(shifts).sum(axis=0)
    return stats.norm.sf(z_score(p), mean, sd) + stats.norm.cdf(-z_score(p), mean, sd)
