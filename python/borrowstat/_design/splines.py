"""R's ns(), for formulas."""

from typing import Any

import numpy as np
from formulaic.utils.stateful_transforms import stateful_transform

from .._base.arrays import Floats


def _natural_spline(
    x: Any, df: int | None = None, knots: Any = None, _state: Any = None
) -> dict[int, Floats]:
    """A natural cubic spline, with R's knots and so R's fitted curves.

    Column k is 1 at knot k and 0 at the others, so its coefficient is the change since the first.
    """
    from scipy.interpolate import CubicSpline

    x = np.asarray(x, dtype=float)
    if "knots" not in _state:
        if knots is None and not (isinstance(df, int) and 1 <= df < len(x)):
            raise TypeError("ns() needs df, a whole number below that of the samples, or knots.")
        if knots is None:
            knots = np.nanquantile(x, np.arange(1, df or 1) / (df or 1))
        own = np.array([np.nanmin(x), *np.sort(np.ravel(knots)), np.nanmax(x)])
        if not (np.diff(own) > 0).all():
            raise TypeError(f"ns() needs distinct knots, not {own.tolist()}. Lower its df.")
        _state["knots"] = own
    own = _state["knots"]
    curve = CubicSpline(own, np.eye(len(own))[:, 1:], bc_type="natural")
    inside = np.clip(x, own[0], own[-1])
    columns = curve(inside) + curve(inside, 1) * (x - inside)[:, None]
    return dict(enumerate(columns.T, start=1))


FUNCTIONS = {"ns": stateful_transform(_natural_spline)}
