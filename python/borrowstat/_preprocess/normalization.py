"""Makes the samples of a matrix comparable."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from .. import _core
from .._base.arrays import Floats
from .._base.types import Array, Frame, MatrixLike, SameAnnData
from .values import as_arrays, like

if TYPE_CHECKING:
    import pandas as pd


@overload
def quantile_normalize(y: Array, *, layer: str | None = None) -> Floats: ...
@overload
def quantile_normalize(y: pd.Series[Any], *, layer: str | None = None) -> pd.Series[float]: ...
@overload
def quantile_normalize(y: Frame, *, layer: str | None = None) -> pd.DataFrame: ...
@overload
def quantile_normalize(y: SameAnnData, *, layer: str | None = None) -> SameAnnData: ...
def quantile_normalize(y: MatrixLike, *, layer: str | None = None) -> Any:
    """Give every sample the same distribution: the mean of their quantiles.

    Tied values get the target at their mean rank. A sample with missing values is stretched over
    the whole target, which assumes that they are missing at random.

    >>> bs.quantile_normalize([[1, 2], [2, np.nan], [3, 4], [4, 6]]).round(3).T
    array([[1.5  , 2.667, 3.833, 5.   ],
           [1.5  ,   nan, 3.25 , 5.   ]])
    """
    matrix = as_arrays(y, layer)
    return like(y, matrix, _core.quantile_normalize(matrix.values))


@overload
def median_center(y: Array, *, layer: str | None = None) -> Floats: ...
@overload
def median_center(y: pd.Series[Any], *, layer: str | None = None) -> pd.Series[float]: ...
@overload
def median_center(y: Frame, *, layer: str | None = None) -> pd.DataFrame: ...
@overload
def median_center(y: SameAnnData, *, layer: str | None = None) -> SameAnnData: ...
def median_center(y: MatrixLike, *, layer: str | None = None) -> Any:
    """Subtract each sample's median from its log values.

    >>> bs.median_center([[1, 10], [2, 30], [6, np.nan]]).T
    array([[ -1.,   0.,   4.],
           [-10.,  10.,  nan]])
    """
    matrix = as_arrays(y, layer)
    return like(y, matrix, _core.median_center(matrix.values))
