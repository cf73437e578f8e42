"""camera and fry from a full QR of the design, as in Wu and Smyth (2012) and Wu et al. (2010)."""

import numpy as np
from scipy import stats


def effects(y, design):
    """The last coefficient's effect, and then the residual ones."""
    q, r = np.linalg.qr(design, "complete")
    last = design.shape[1] - 1
    return (y @ q[:, last:]) * np.r_[np.sign(r[last, last]), np.ones(len(q) - last - 1)]


def camera(y, design, moderated_t, df_total, members, centred):
    u = effects(y, design)[:, 1:]
    u = u / np.sqrt((u**2).mean(axis=1, keepdims=True))
    z = np.sign(moderated_t) * stats.norm.isf(stats.t.sf(np.abs(moderated_t), df_total))
    inside = np.isin(np.arange(len(z)), members)
    m, k = inside.sum(), (~inside).sum()
    if centred:
        difference = u[inside].mean(axis=0) - u[~inside].mean(axis=0)
        variance = np.mean(difference**2) / np.mean((u - u.mean(axis=0)) ** 2)
    else:
        variance = np.mean(u[inside].mean(axis=0) ** 2) + 1 / k
    plain, df = stats.ttest_ind(z[inside], z[~inside]).statistic, min(u.shape[1], len(z) - 2)
    inflation = max(variance / (1 / m + 1 / k), 1) if m > 1 else 1
    if centred:
        pooled = (m * z[inside].var() + k * z[~inside].var()) / (m + k - 2)
        noise, change = min(pooled, 1) * inflation, max(pooled - 1, 0)
        inflation = (noise + change) / pooled
        df = (noise + change) ** 2 / (noise**2 / df + change**2 / max(m - 1, 1))
    return 2 * stats.t.sf(abs(plain) / np.sqrt(inflation), df)


def fry(y, design, members, prior_squares=None):
    """Without a prior's sum of squares, the effects are not standardised."""
    u = effects(y, design)
    if prior_squares is not None:
        u = u / np.sqrt(prior_squares + (u**2).sum(axis=1, keepdims=True))
    mean = u[members].mean(axis=0)
    return 2 * stats.t.sf(abs(mean[0]) / np.sqrt(np.mean(mean[1:] ** 2)), len(mean) - 1)
