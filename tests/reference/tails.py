"""Log tails in arbitrary precision, by integrating each density."""

import mpmath as mp

mp.mp.dps = 35


def _log_sf(log_density, slope, x, mode_width):
    """From the density of u = ln x, which is log-concave with its mode at u = 0."""
    u = mp.log(x)
    side = 1 if u >= 0 else -1
    unit = 1 / (abs(slope(u)) + 1 / mode_width)
    peak = log_density(u)

    def height(k):
        return log_density(u + side * unit * k) - peak

    ends = [0, 1]
    while height(ends[-1]) > -70:
        ends.append(2 * ends[-1])
    small = peak + mp.log(
        unit * mp.quad(lambda k: mp.exp(height(k)), ends, method="gauss-legendre")
    )
    return small if side == 1 else mp.log1p(-mp.exp(small))


def f_logsf(f, df1, df2):
    a, b = mp.mpf(df1) / 2, mp.mpf(df2) / 2
    constant = a * mp.log(a / b) - mp.loggamma(a) - mp.loggamma(b) + mp.loggamma(a + b)
    return _log_sf(
        lambda u: constant + a * u - (a + b) * mp.log1p(a / b * mp.exp(u)),
        lambda u: a - (a + b) / (1 + b / a * mp.exp(-u)),
        mp.mpf(f),
        mp.sqrt(1 / a + 1 / b),
    )


def chi2_logsf(x, df):
    a = mp.mpf(df) / 2
    constant = a * mp.log(a) - mp.loggamma(a)
    return _log_sf(
        lambda u: constant + a * (u - mp.exp(u)),
        lambda u: a * (1 - mp.exp(u)),
        mp.mpf(x) / df,
        1 / mp.sqrt(a),
    )


def _from_square(log_two_sided, x):
    return log_two_sided - mp.log(2) if x > 0 else mp.log1p(-mp.exp(log_two_sided) / 2)


def t_logsf(t, df):
    return _from_square(f_logsf(mp.mpf(t) ** 2, 1, df), t)


def norm_logsf(z):
    return _from_square(mp.log(mp.erfc(abs(z) / mp.sqrt(2))), z)
