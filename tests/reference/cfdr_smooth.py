"""The smooth cFDR scores, with dense matrices, a general optimiser, and a region for each test."""

import numpy as np
from scipy import optimize, stats

from .cfdr import z_score

Z_P = 2 * np.sinh(0.0125 * np.arange(192))
LN_P = np.log(2 * stats.norm.sf(Z_P))


def place(edges, z):
    return np.searchsorted(edges, z, side="right") - 1


def histogram(p, q, z_q):
    counts = np.zeros((len(z_q), len(Z_P)))
    np.add.at(counts, (place(z_q, z_score(q)), place(Z_P, z_score(p))), 1)
    return counts


def masses(edges, scale):
    return -np.diff(2 * stats.norm.sf(edges / scale), append=0)


def model_joint(shares, p_scales, q_scales, z_q):
    groups = list(zip(shares, p_scales, q_scales, strict=True))
    joint = sum(w * np.outer(masses(z_q, t), masses(Z_P, s)) for w, s, t in groups)
    null = sum(w * masses(z_q, t) * (1 - 2 * stats.norm.sf(z_score(0.5) / s)) for w, s, t in groups)
    return joint, null / null.sum()


def parametric_joint(p, q, z_q):
    """By maximum likelihood on the tests themselves."""

    def model(x):
        shares, (a, b, c, d) = np.exp([0, *x[:3]]), np.exp(x[3:])
        return shares / shares.sum(), np.array([1, a, 1, b]), np.array([1, 1, c, d])

    z = z_score([p, q])[..., None]

    def loss(x):
        shares, s, t = model(x)
        return -np.log(np.exp(-0.5 * ((z[0] / s) ** 2 + (z[1] / t) ** 2)) @ (shares / s / t)).mean()

    return model_joint(*model(optimize.minimize(loss, [-2, -2, -2, 1, 1, 1, 1]).x), z_q)


def kernel_joint(p, q, z_q, *, ordered):
    def smoother(size, step):
        sd = 0.5 * len(p) ** (-1 / 6) / step
        offsets = np.arange(-np.ceil(4 * sd), np.ceil(4 * sd) + 1).astype(int)
        weights, matrix = stats.norm.pdf(offsets / sd), np.zeros((size, size))
        for source in range(size):
            targets = np.minimum(np.abs(source + 0.5 + offsets).astype(int), size - 1)
            np.add.at(matrix[:, source], targets, weights / weights.sum())
        return matrix

    across, along = smoother(len(z_q), 0.025), smoother(len(Z_P), 0.0125)
    high = histogram(p[p > 0.5], q[p > 0.5], z_q).sum(axis=1)
    joint, null = across @ histogram(p, q, z_q) @ along.T / len(p), across @ high / high.sum()
    if ordered:
        down = null[::-1] + 1e-15
        joint = np.transpose([(falling(x[::-1] / down, down) * down)[::-1] for x in joint.T])
    return joint, null


def falling(density, widths):
    """Antitonic regression, by its min-max formula."""
    is_span = np.triu(np.ones((len(widths),) * 2, bool))
    mass, width = ((is_span * x).cumsum(axis=1) for x in (density * widths, widths))
    means = mass / np.where(is_span, width, 1)
    highest = np.maximum.accumulate(np.where(is_span, means, -np.inf)[:, ::-1], axis=1)[:, ::-1]
    return np.where(is_span, highest, np.inf).min(axis=0)


class Regions:
    """The score and its L-regions, from a fit to `size` training tests."""

    def __init__(self, joint, null_rows, size, *, local):
        unit, marginal = 1 / (1 + size), joint.sum(axis=0)
        above, null_above = (np.cumsum(x[::-1], axis=0)[::-1] for x in (joint, null_rows))
        top = np.flatnonzero(above.sum(axis=1) >= 5 * unit).max()
        widths, lines = np.append(-np.diff(LN_P), 60), []
        for row in np.minimum(np.arange(len(joint)), top):
            is_own = local and row < top
            mass, null = (joint[row], null_rows[row]) if is_own else (above[row], null_above[row])
            mass = (mass + 0.5 * unit * marginal) / (null + 0.5 * unit)
            lines.append(falling(mass / widths, widths) if local else mass[::-1].cumsum()[::-1])
        self.denominators, self.nodes = np.array(lines) + unit, np.exp(LN_P - local * widths / 2)

    def score(self, p, row):
        line = self.denominators[row]
        at_own = line[self.nodes <= p].max(initial=line[-1])
        return (self.nodes / line)[self.nodes > p].min(initial=p / at_own)

    def edge(self, level):
        passes = self.nodes <= np.reshape(level, (-1, 1)) * self.denominators * (1 + 1e-11)
        slopes = np.where(passes, self.denominators, self.denominators[:, -1:]).max(axis=1)
        return np.minimum(1, level * slopes)
