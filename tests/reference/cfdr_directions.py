"""cFDR with effect directions: both signs are written out, and the optimiser is a general one."""

import numpy as np
from scipy import optimize, stats

from . import cfdr, cfdr_smooth
from .cfdr_smooth import Z_P

SDS = [0, 1.5, 3, 6, 12]
COMPONENTS = np.array(
    [(a, b, r) for a in SDS for b in SDS for r in ([-0.98, -0.7, 0, 0.7, 0.98] if a * b else [0])]
)


def component_masses(z_q):
    """By row of z(q), sign (-1, unknown, 1), column of z(p) and component."""
    a, b, r = COMPONENTS.T
    sd_p, sd_q = np.hypot(1, a), np.hypot(1, b)
    correlation = r * a * b / (sd_p * sd_q)
    middle = (z_q[:-1] + z_q[1:])[:, None, None] / 2
    mean, sd = correlation * sd_p / sd_q * middle, sd_p * np.sqrt(1 - correlation**2)
    rows = -np.diff(2 * stats.norm.sf(z_q[:, None, None] / sd_q), axis=0)
    minus, plus = (
        rows * -np.diff(stats.norm.sf(Z_P[:, None], sign * mean, sd), axis=1, append=0)
        for sign in (-1, 1)
    )
    return np.stack([minus, (minus + plus) / 2, plus], axis=1)


def weights_by_em(masses, rows, signs, p):
    """Thirty steps over the tests, each known to within 3 rows and 12 columns."""
    columns = cfdr_smooth.place(Z_P, cfdr.z_score(p))
    pooled = np.add.reduceat(masses, np.arange(0, len(masses), 3))
    pooled = np.add.reduceat(pooled, np.arange(0, len(Z_P), 12), axis=2)
    likelihood = pooled[rows // 3, signs + 1, columns // 12]
    a, b, _ = COMPONENTS.T
    weights = np.where(a > 0, 1e-4, np.where(b > 0, 0.1, 1))
    for _ in range(30):
        joint = likelihood * weights
        weights = (joint / joint.sum(axis=1, keepdims=True)).sum(axis=0) + 0.5
        weights /= weights.sum()
    return weights


class RegionsByClass:
    def __init__(self, each):
        self.each = each

    def score(self, p, row):
        return self.each[row % len(self.each)].score(p, row // len(self.each))

    def edge(self, level):
        levels = np.broadcast_to(level, len(self.each) * len(self.each[0].denominators))
        levels = levels.reshape(-1, len(self.each)).T
        return np.transpose([x.edge(own) for x, own in zip(self.each, levels, strict=True)]).ravel()


def v_values(p, q, signs, folds, trains, tests, classes=None):
    """v for some tests of the one fold that `trains` leaves out, if the noise is independent."""
    rows, masses = cfdr.graded_rows(q, 0.05), component_masses(cfdr.graded_edges(q, 0.05))
    signs = -signs if signs.sum() < 0 else signs
    weights = weights_by_em(masses, rows[trains], signs[trains], p[trains])
    masses, is_null = masses.reshape(-1, len(Z_P), len(weights)) / 1.5, COMPONENTS[:, 0] == 0
    null, signal = masses @ (weights * is_null), masses @ (weights * ~is_null)
    factors = [1] if classes is None else np.exp(0.6 * np.arange(-5, 6))
    regions = RegionsByClass(
        [
            cfdr_smooth.Regions(null + factor * signal, null.sum(axis=1), trains.sum(), local=True)
            for factor in factors
        ]
    )
    rows = (3 * rows + signs + 1) * len(factors) + (0 if classes is None else classes)
    return [cfdr.v_in_own_fold(regions, p, rows, folds, trains, i, len(factors)) for i in tests]


def null_fit(p, q, signs, rho=None, null_share=0.5):
    """The likeliest size of the null correlation, unless it is given, and the likeliest kappa."""
    weights = cfdr.scale_weights(q, null_share)
    z_p, z_q = cfdr.z_score(p), cfdr.z_score(q) * cfdr.stretch(q)
    p_edges, q_edges = np.linspace(0, 2, 21), np.linspace(0, 3, 31)
    counts = {
        sign: np.histogram2d(z_q[signs == sign], z_p[signs == sign], [q_edges, p_edges])[0]
        for sign in (-1, 0, 1)
    }

    def best_kappa(size):
        plus, minus = (
            -np.diff(np.exp(cfdr.log_upper_tail(p_edges, z, size, weights)))
            for z in (q_edges[:-1, None] + 0.05, -q_edges[:-1, None] - 0.05)
        )
        inside = (plus + minus).sum(axis=1, keepdims=True)

        def loss(kappa):
            return -sum(
                (n * np.log(((1 + s * kappa) * plus + (1 - s * kappa) * minus) / inside)).sum()
                for s, n in counts.items()
            )

        return optimize.minimize_scalar(loss, bounds=(-1, 1), options={"xatol": 1e-9})

    if rho is None:
        rho = optimize.minimize_scalar(lambda x: best_kappa(x).fun, bounds=(0, 0.9)).x
    return rho, best_kappa(rho).x


def within_side(tail, z_p):
    return np.minimum(1, tail(z_p) / tail(np.zeros_like(z_p)))


def conditioned(p, q, signs, rho, kappa):
    """Pr(|Z_p| >= z(p) | z(q), sign) under the null."""
    weights, z_q = cfdr.scale_weights(q), cfdr.z_score(q) * cfdr.stretch(q)
    own = np.where(signs * kappa < 0, 0.8, 1) * signs * kappa

    def tail(z):
        sides = (
            (1 + s * own) * np.exp(cfdr.log_upper_tail(z, s * z_q, rho, weights)) for s in (1, -1)
        )
        return sum(sides)

    return within_side(tail, cfdr.z_score(p))


def conditioned_on_two(p, traits, signs, rhos, among, kappa):
    """p given two traits that are oriented to have the positive correlations `rhos` with it."""
    shifts, sd = cfdr.regression_on_two(traits, rhos, among)
    known, most = (signs * shifts).sum(axis=0), np.abs(shifts).sum(axis=0)
    unknown = np.abs(shifts * (signs == 0)).sum(axis=0)
    kappa = np.where((signs * shifts < 0).any(axis=0), 0.8, 1) * kappa

    def tail(z):
        return sum(
            kappa * stats.norm.sf(z, known + s * unknown, sd)
            + (1 - kappa) * stats.norm.sf(z, s * most, sd)
            for s in (1, -1)
        )

    return within_side(tail, cfdr.z_score(p))
