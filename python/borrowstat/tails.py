"""Upper tails and quantiles of the t, F, chi-square and normal distributions.

``*_sf`` is Pr(X > x) and ``*_logsf`` its natural logarithm, which stays accurate long after the
probability has underflowed. ``*_isf`` inverts the first or, with ``log=True``, the second.
Arguments broadcast as in NumPy, pandas labels are kept, and NaN gives NaN.
"""

# Numbers alone give a number, although they also fit the overloads that give an array.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np

from . import _core
from ._base.arrays import Floats, as_floats, is_pandas, labelled_like
from ._base.types import Array, Number, NumbersLike, pd, typed_as

__all__ = [
    "chi2_isf",
    "chi2_logsf",
    "chi2_sf",
    "f_isf",
    "f_logsf",
    "f_sf",
    "norm_isf",
    "norm_logsf",
    "norm_sf",
    "t_isf",
    "t_logsf",
    "t_sf",
]

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    # The result is a Series or DataFrame if an argument is one, and otherwise an array.
    _Form = TypeVar("_Form", Floats, pd.Series[Any], pd.DataFrame, default=Floats)
    _Plain: TypeAlias = Number | Array

_LEAST_DF = 1e-3
# Near the mean, a chi-square or F tail takes about sqrt(df) terms.
_MOST_DF = {"t": [np.inf], "chi2": [1e10], "f": [1e10, np.inf], "norm": []}


@overload
def t_sf(t: Number, df: Number) -> float: ...
@overload
def t_sf(t: _Plain | _Form, df: _Plain | _Form) -> _Form: ...
def t_sf(t: NumbersLike, df: NumbersLike) -> NumbersLike:
    """Upper tail of Student's t. The two-sided p-value is ``2 * t_sf(abs(t), df)``.

    >>> print(f"{bs.tails.t_sf(2.0, 10):.6f}")
    0.036694
    """
    return _evaluate("t", t, [df])


@typed_as(t_sf)
def t_logsf(t: NumbersLike, df: NumbersLike) -> NumbersLike:
    """Logarithm of the upper tail of Student's t.

    >>> print(f"{bs.tails.t_logsf(40, 1e4):.2f}")
    -746.63
    """
    return _evaluate("t", t, [df], log=True)


@overload
def t_isf(p: Number, df: Number, *, log: bool = False) -> float: ...
@overload
def t_isf(p: _Plain | _Form, df: _Plain | _Form, *, log: bool = False) -> _Form: ...
def t_isf(p: NumbersLike, df: NumbersLike, *, log: bool = False) -> NumbersLike:
    """The t whose upper tail is `p`.

    >>> print(f"{bs.tails.t_isf(0.025, 10):.4f}")
    2.2281
    """
    return _evaluate("t", p, [df], log=log, inverse=True)


@overload
def f_sf(f: Number, df1: Number, df2: Number) -> float: ...
@overload
def f_sf(f: _Plain | _Form, df1: _Plain | _Form, df2: _Plain | _Form) -> _Form: ...
def f_sf(f: NumbersLike, df1: NumbersLike, df2: NumbersLike) -> NumbersLike:
    """Upper tail of F.

    >>> print(f"{bs.tails.f_sf(3.0, 2, 2):.2f}")
    0.25
    """
    return _evaluate("f", f, [df1, df2])


@typed_as(f_sf)
def f_logsf(f: NumbersLike, df1: NumbersLike, df2: NumbersLike) -> NumbersLike:
    """Logarithm of the upper tail of F.

    >>> print(f"{bs.tails.f_logsf(1000, 2, np.inf):.1f}")
    -1000.0
    """
    return _evaluate("f", f, [df1, df2], log=True)


@overload
def f_isf(p: Number, df1: Number, df2: Number, *, log: bool = False) -> float: ...
@overload
def f_isf(
    p: _Plain | _Form, df1: _Plain | _Form, df2: _Plain | _Form, *, log: bool = False
) -> _Form: ...
def f_isf(p: NumbersLike, df1: NumbersLike, df2: NumbersLike, *, log: bool = False) -> NumbersLike:
    """The F whose upper tail is `p`.

    >>> print(f"{bs.tails.f_isf(0.25, 2, 2):.1f}")
    3.0
    """
    return _evaluate("f", p, [df1, df2], log=log, inverse=True)


@overload
def chi2_sf(x: Number, df: Number) -> float: ...
@overload
def chi2_sf(x: _Plain | _Form, df: _Plain | _Form) -> _Form: ...
def chi2_sf(x: NumbersLike, df: NumbersLike) -> NumbersLike:
    """Upper tail of chi-square.

    >>> print(f"{bs.tails.chi2_sf(3.841, 1):.3f}")
    0.050
    """
    return _evaluate("chi2", x, [df])


@typed_as(chi2_sf)
def chi2_logsf(x: NumbersLike, df: NumbersLike) -> NumbersLike:
    """Logarithm of the upper tail of chi-square.

    >>> print(f"{bs.tails.chi2_logsf(5000, 2):.1f}")
    -2500.0
    """
    return _evaluate("chi2", x, [df], log=True)


@typed_as(t_isf)
def chi2_isf(p: NumbersLike, df: NumbersLike, *, log: bool = False) -> NumbersLike:
    """The chi-square whose upper tail is `p`.

    >>> print(f"{bs.tails.chi2_isf(0.05, 1):.3f}")
    3.841
    """
    return _evaluate("chi2", p, [df], log=log, inverse=True)


@overload
def norm_sf(z: Number) -> float: ...
@overload
def norm_sf(z: _Plain | _Form) -> _Form: ...
def norm_sf(z: NumbersLike) -> NumbersLike:
    """Upper tail of the standard normal.

    >>> print(f"{bs.tails.norm_sf(1.96):.3f}")
    0.025
    """
    return _evaluate("norm", z, [])


@typed_as(norm_sf)
def norm_logsf(z: NumbersLike) -> NumbersLike:
    """Logarithm of the upper tail of the standard normal.

    >>> print(f"{bs.tails.norm_logsf(100):.2f}")
    -5005.52
    """
    return _evaluate("norm", z, [], log=True)


@overload
def norm_isf(p: Number, *, log: bool = False) -> float: ...
@overload
def norm_isf(p: _Plain | _Form, *, log: bool = False) -> _Form: ...
def norm_isf(p: NumbersLike, *, log: bool = False) -> NumbersLike:
    """The z whose upper tail is `p`.

    >>> print(f"{bs.tails.norm_isf(-5005.52, log=True):.2f}")
    100.00
    """
    return _evaluate("norm", p, [], log=log, inverse=True)


def _evaluate(
    family: str, x: Any, dfs: list[Any], *, log: bool = False, inverse: bool = False
) -> NumbersLike:
    labelled = [a for a in (x, *dfs) if is_pandas(a, "Series") or is_pandas(a, "DataFrame")]
    if any(not a.index.equals(labelled[0].index) for a in labelled[1:]):
        raise ValueError("The arguments have different labels. Put them in the same order.")
    values = as_floats(x, "p" if inverse else "The statistic")
    if inverse:
        _check_range(values, *(("log p", -np.inf, 0) if log else ("p", 0, 1)))
    degrees = [as_floats(df, "df") for df in dfs]
    for df, most in zip(degrees, _MOST_DF[family], strict=True):
        _check_range(df, "df", _LEAST_DF, most)
    shape = np.broadcast_shapes(values.shape, *(df.shape for df in degrees))
    result = _core.tail(
        family,
        np.broadcast_to(values, shape).ravel(),
        [(df if df.size == 1 else np.broadcast_to(df, shape)).ravel() for df in degrees],
        log=log,
        inverse=inverse,
    )
    shaped: NumbersLike = labelled_like(result.reshape(shape), labelled[0] if labelled else None)
    return shaped


def _check_range(values: Floats, name: str, low: float, high: float) -> None:
    outside = values[(values < low) | (values > high)]
    if outside.size:
        raise ValueError(f"{name} must lie in [{low:g}, {high:g}], but {outside[0]:g} was given.")
