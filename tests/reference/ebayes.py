"""The variance prior and B, formula by formula."""

import mpmath
import numpy as np
from scipy import integrate, optimize, special, stats

from . import smooth


def _gap(a):
    return 0.0 if np.all(np.isinf(a)) else np.log(a) - special.digamma(a)


def _f(df, df_prior):
    return stats.chi2(df, scale=1 / df) if np.isinf(df_prior) else stats.f(df, df_prior)


def moments(s2, df, x=None):
    """The prior variance and df."""
    s2 = np.maximum(s2, 1e-5 * np.median(s2))
    e, count = np.log(s2) + _gap(df / 2), len(s2)
    rank = 1 if x is None else 2 + (count >= 6) + (count >= 30)
    centre = e.mean() if x is None else smooth.natural_spline(x, e, rank)
    excess = np.sum((e - centre) ** 2) / (count - rank) - special.polygamma(1, df / 2).mean()
    if excess <= 0:
        return s2.mean() if x is None else np.exp(centre), np.inf
    half = optimize.brentq(lambda b: special.polygamma(1, b) - excess, 1e-4, 1e12, xtol=1e-14)
    return np.exp(centre - _gap(half)), 2 * half


def likelihood(s2, df, x=None, trust=1.0):
    s2, a = np.maximum(s2, 1e-12 * np.median(s2)), df / 2
    e, weights = np.log(s2) + _gap(a), trust / special.polygamma(1, a)
    centre = np.average(e, weights=weights)
    if x is not None:
        span = min(1, 0.3 + 0.7 * (500 / len(s2)) ** (1 / 3))
        weights = np.clip(weights / np.quantile(weights, 0.75), 1e-8, 100)
        if np.ptp(weights):
            centre = smooth.weighted_lowess(x, e, weights, span)(x)
        else:
            centre = smooth.lowess(x, e, span, 0)(x)

    def deviance(share):
        b = share / (1 - share)
        unit = b * np.exp(centre - _gap(b))
        # SciPy's F density and its ratios of gammas both cancel when b is in the thousands.
        steps = {x: float(mpmath.log(mpmath.rf(b, x))) for x in set(a)}
        rising = np.array([steps[x] for x in a])
        return -np.sum(trust * (rising - a * np.log(unit) - (a + b) * np.log1p(a * s2 / unit)))

    share = optimize.fminbound(deviance, 0.5, 0.9998, xtol=2**-13)
    # SciPy's smallest step takes the machine epsilon as 2.2e-16. Make up what that rounds off.
    rounded_off = 3 * share * (2**-26 - np.sqrt(2.2e-16))
    share = optimize.fminbound(deviance, 0.5, 0.9998, xtol=2**-13 + rounded_off)
    return np.exp(centre - _gap(share / (1 - share))), 2 * share / (1 - share)


def robust_likelihood(s2, df, x=None):
    s2_prior, df_prior = likelihood(s2, df, x)
    f, first = s2 / s2_prior, stats.f(df, df_prior)
    q = stats.false_discovery_control(np.minimum(1, 2 * np.minimum(first.sf(f), first.cdf(f))))
    if q.min() > 0.3:
        return s2_prior, df_prior
    s2_prior, df_prior = likelihood(s2, df, x, np.where(q <= 0.3, q, 1))
    return s2_prior, own_df(f, first.sf(f), df, df_prior)


def robust_moments(s2, df, x=None, tails=(0.05, 0.1)):
    plain, most = moments(s2, df, x), df.max()
    upper = _f(df, plain[1]).sf(s2 / plain[0])
    z = np.log(np.where(df == most, s2, plain[0] * _f(most, plain[1]).isf(upper)))
    centre = 0 if x is None else smooth.lowess(x, z, 0.4, 3)(x)
    clamped = np.clip(z - centre, *np.quantile(z - centre, [tails[0], 1 - tails[1]]))

    def expected(df_prior):
        f = _f(most, df_prior)
        ends = np.log([f.ppf(tails[0]), f.isf(tails[1])])

        def mean_of(g):
            inside = integrate.fixed_quad(
                lambda z: g(z) * np.exp(z) * f.pdf(np.exp(z)), *ends, n=80
            )
            return inside[0] + g(ends) @ tails

        mean = mean_of(lambda z: z)
        return mean, mean_of(lambda z: (z - mean) ** 2)

    def surplus(share):
        return expected(share / (1 - share) if share < 1 else np.inf)[1] - clamped.var(ddof=1)

    if surplus(1) >= 0:
        df_prior = np.inf
    elif np.isinf(plain[1]):
        return plain
    elif surplus(plain[1] / (1 + plain[1])) <= 0:
        df_prior = plain[1]
    else:
        share = optimize.brentq(surplus, plain[1] / (1 + plain[1]), 1, xtol=1e-14)
        df_prior = share / (1 - share)
    s2_prior = np.exp(centre + clamped.mean() - expected(df_prior)[0])
    f = np.exp(z) / s2_prior
    return s2_prior, own_df(f, _f(most, df_prior).sf(f), np.full(len(f), most), df_prior)


def own_df(f, upper, df, bulk):
    count, order = len(f), np.argsort(upper, kind="stable")
    ordinary = np.minimum(1, upper / ((count - stats.rankdata(f) + 0.5) / count))
    if np.isinf(bulk):
        own = np.where(ordinary < 1, ordinary * count * df, np.inf)[order]
    else:
        first = bulk * np.log(0.5) / np.log(upper.min())
        outlier = first * np.log(0.5) / stats.f.logsf(f[order[0]], df[order[0]], first)
        own = (ordinary * bulk + (1 - ordinary) * outlier)[order]
        means = np.cumsum(own) / np.arange(1, count + 1)
        own[: means.argmin() + 1] = means.min()
    return np.maximum.accumulate(own)[np.argsort(order)]


def log_odds(t, unscaled_se, df, s2_prior, df_prior, proportion):
    count, top = len(t), int(np.ceil(proportion * len(t) / 2))
    share, p = max(proportion, top / count), 2 * stats.t.sf(np.abs(t), df)
    estimates = []
    for rank, g in enumerate(np.argsort(p)[:top]):
        true_tail = ((rank + 0.5) / count - (1 - share) * p[g]) / share
        size, expected = stats.t.isf([p[g] / 2, max(true_tail, p[g]) / 2], df.max())
        estimates.append(unscaled_se[g] ** 2 * (size**2 / expected**2 - 1))
    v0 = np.clip(estimates, *np.array([0.1**2, 4**2]) / np.median(s2_prior)).mean()
    ratio = 1 + v0 / unscaled_se**2
    kernel = (1 + df) / 2 * np.log((t**2 + df) / (t**2 / ratio + df))
    kernel = np.where(df_prior > 1e6, t**2 * (1 - 1 / ratio) / 2, kernel)
    return special.logit(proportion) - np.log(ratio) / 2 + kernel
