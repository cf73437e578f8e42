"""Several covariates merged into one order, test by test and with no cells or running products."""

import numpy as np
from scipy import special, stats

from .cfdr import WIDTH, Regions, v_in_own_fold

CUT_OFFS = 10 ** -np.arange(1, 8.5, 0.5)
_STARTS = np.round(2 * np.sinh(0.025 * np.arange(100)) / WIDTH)
# The rank, as a share of all tests, at which each row starts.
ROW_TAILS = 2 * stats.norm.sf(WIDTH * np.append(_STARTS[_STARTS < 650], 650))


def best_cut_off(p):
    passed = (p <= CUT_OFFS[:, None]).sum(axis=1)
    excess = np.maximum(passed - len(p) * CUT_OFFS, 0)
    return CUT_OFFS[np.argmax(excess**2 / np.maximum(passed, 1))]


def shrunken_ratios(seen, expected):
    """Poisson-gamma posterior means, or ones unless the levels differ at the 0.1% level."""
    used = expected > 0
    common, df = seen.sum() / expected.sum(), used.sum() - 1
    fitted = common * expected
    deviance = 2 * special.rel_entr(seen[used], fitted[used]).sum()
    if df < 1 or stats.chi2.sf(deviance, df) > 0.001:
        return np.ones(len(seen))
    pearson = stats.chisquare(seen[used], fitted[used]).statistic
    shape = max(seen.sum() / (max(pearson, deviance) - df), 1)
    return common * (seen + shape) / (fitted + shape)


def fit_odds(p, levels, trains, offset=1.0, ceiling=None):
    """Each test's odds of a small p, from six sweeps of iterative scaling on `trains`, and for each
    sweep and covariate whether it took part. The odds start as `offset` times the mean ones."""
    is_hit = p[trains] <= best_cut_off(p[trains])
    rate = is_hit.mean()
    ceiling = ceiling or (1 + rate) / 2
    factors = [np.ones(level.max() + 1) for level in levels]

    def odds():
        own = [factor[level] for factor, level in zip(factors, levels, strict=True)]
        return offset * rate / (ceiling - rate) * np.prod(own, axis=0)

    takes_part = np.zeros((6, len(levels)), bool)
    for sweep, k in np.ndindex(takes_part.shape):
        chance = ceiling * odds() / (1 + odds())
        seen, expected = (
            np.bincount(levels[k][trains], weights, len(factors[k]))
            for weights in (is_hit, chance[trains])
        )
        factors[k] = shrunken_ratios(seen, expected / factors[k])
        takes_part[sweep, k] = (factors[k] != 1).any()
    return odds(), takes_part


def classes(p, levels, trains):
    """How far the other covariates move the odds from those of the first alone, from 0 to 10."""
    alone, mean = (fit_odds(p, [x], trains, ceiling=1)[0] for x in (levels[0], 0 * levels[0]))
    ratio = fit_odds(p, levels[1:], trains, alone / mean, ceiling=1)[0] / alone
    return np.clip(np.round(np.log(ratio) / 0.6) + 5, 0, 10).astype(int)


def rows_by_rank(odds):
    """The row of each test's mid-rank, as if that were a p-value."""
    share = (stats.rankdata(-odds) - 0.5) / len(odds)
    return (share[:, None] <= ROW_TAILS[1:]).sum(axis=1)


def v_values(p, rows, folds, trains, tests):
    """v for some tests of the one fold that `trains` leaves out."""
    regions = Regions(p[trains], rows[trains], len(ROW_TAILS))
    return [v_in_own_fold(regions, p, rows, folds, trains, i) for i in tests]
