"""Lowess and natural splines, one point at a time."""

import numpy as np
from scipy.interpolate import CubicSpline


def _line(x, y, w, at, has_slope):
    mean_x, mean_y = np.average(x, weights=w), np.average(y, weights=w)
    spread = np.sum(w * (x - mean_x) ** 2)
    if not has_slope(spread):
        return mean_y
    return mean_y + (at - mean_x) * np.sum(w * (x - mean_x) * y) / spread


def _rounded(share, weight):
    return np.where(share <= 0.001, 1, np.where(share > 0.999, 0, weight))


def lowess(x, y, span, passes):
    """The smooth, as a function."""
    neighbours, width = min(len(x), max(2, int(span * len(x) + 1e-7))), np.ptp(x)
    anchors = [x.min()]
    while anchors[-1] < x.max():
        later = x[x > anchors[-1]]
        anchors.append(max(later[later <= anchors[-1] + 0.01 * width], default=later.min()))
    trust = np.ones(len(x))
    for _ in range(passes + 1):
        fitted = []
        for at in anchors:
            share = np.abs(x - at) / max(np.sort(np.abs(x - at))[neighbours - 1], 1e-90)
            w = trust * _rounded(share, (1 - np.minimum(share, 1) ** 3) ** 3)
            least = w.sum() * (0.001 * width) ** 2
            fitted.append(_line(x, y, w, at, least.__lt__) if w.any() else y[x == at][-1])
        errors = np.abs(y - np.interp(x, anchors, fitted))
        if 6 * np.median(errors) <= 1e-7 * errors.mean():
            break
        share = errors / (6 * np.median(errors))
        trust = _rounded(share, (1 - share**2) ** 2)
    return lambda at: np.interp(at, anchors, fitted)


def weighted_lowess(x, y, weights, span, passes=0):
    """With `passes` for outliers, the weights must be whole numbers."""
    ordered, step = np.sort(x), 0
    if len(x) > 200:
        gaps = np.sort(np.diff(ordered))[::-1]
        step = min(gaps[k:].sum() / (200 - k) for k in range(200))
    anchors = [ordered[0]]
    for at in ordered:
        if at - anchors[-1] > step or anchors[-1] < at == ordered[-1]:
            anchors.append(at)
    trust = np.ones(len(x))
    for _ in range(passes + 1):
        fitted = []
        for at in anchors:
            distance = np.abs(x - at)
            reach = min(h for h in distance if weights[distance <= h].sum() >= span * weights.sum())
            w = trust * weights * (1 - np.minimum(distance / max(reach, 1e-90), 1) ** 3) ** 3
            fitted.append(_line(x, y, w, at, lambda spread: spread >= 1e-7))
        if passes:
            errors = np.abs(y - np.interp(x, anchors, fitted))
            middle = np.median(np.repeat(errors, weights.astype(int)))
            trust = (1 - np.minimum(errors / (6 * middle), 1) ** 2) ** 2
    return lambda at: np.interp(at, anchors, fitted)


def natural_spline(x, y, dimension):
    """The fitted values."""
    knots = np.quantile(x, np.linspace(0, 1, dimension))
    basis = CubicSpline(knots, np.eye(dimension), bc_type="natural")(x)
    return basis @ np.linalg.lstsq(basis, y, rcond=None)[0]
