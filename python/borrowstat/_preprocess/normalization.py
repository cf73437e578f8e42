"""Makes the samples of a matrix comparable."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, get_args, overload

import numpy as np

from .. import _core
from .._base.arrays import Floats
from .._base.checks import choice
from .._base.types import Array, Frame, MatrixLike, SameAnnData
from .._data.scale import LARGEST_LOG, Census, Values
from .stable import stable_quantiles, stable_shifts
from .values import as_arrays, like

if TYPE_CHECKING:
    import pandas as pd

Using = Literal["stable", "observed"]
"""What samples are compared on: the stable features that they share, or all that each has."""


@overload
def quantile_normalize(
    y: Array, *, using: Using | None = None, layer: str | None = None
) -> Floats: ...
@overload
def quantile_normalize(
    y: pd.Series[Any], *, using: Using | None = None, layer: str | None = None
) -> pd.Series[float]: ...
@overload
def quantile_normalize(
    y: Frame, *, using: Using | None = None, layer: str | None = None
) -> pd.DataFrame: ...
@overload
def quantile_normalize(
    y: SameAnnData, *, using: Using | None = None, layer: str | None = None
) -> SameAnnData: ...
def quantile_normalize(
    y: MatrixLike, *, using: Using | None = None, layer: str | None = None
) -> Any:
    """Give every sample the same distribution: the mean of their quantiles.

    Tied values get the target at their mean rank. If values are missing, each sample's map is
    learned from the stable features that it shares with others. ``using="stable"`` does that for
    complete data too. ``using="observed"`` stretches each sample over the whole target, as limma
    does, which is right only if values are missing at random.

    >>> bs.quantile_normalize([[1, 2], [2, np.nan], [3, 4], [4, 5]]).round(3).T
    array([[1.5, 2.5, 3.5, 4.5],
           [1.5, nan, 3.5, 4.5]])
    """
    matrix = as_arrays(y, layer)
    values = matrix.values
    if not _uses_stable(values, using):
        return like(y, matrix, _core.quantile_normalize(values))
    census = Census.of(values)
    if census.highest > LARGEST_LOG:
        # Raw intensities differ by factors. What has no logarithm stays as it is, below the rest.
        logs = np.log2(np.where(values > 0, values, np.nan), dtype=np.float64)
        return like(y, matrix, np.where(values > 0, np.exp2(stable_quantiles(logs)), values))
    result = stable_quantiles(values)
    if census.lowest >= 0 and census.highest <= 1:
        result = result.clip(census.lowest, census.highest)
    return like(y, matrix, result)


@overload
def median_center(y: Array, *, using: Using | None = None, layer: str | None = None) -> Floats: ...
@overload
def median_center(
    y: pd.Series[Any], *, using: Using | None = None, layer: str | None = None
) -> pd.Series[float]: ...
@overload
def median_center(
    y: Frame, *, using: Using | None = None, layer: str | None = None
) -> pd.DataFrame: ...
@overload
def median_center(
    y: SameAnnData, *, using: Using | None = None, layer: str | None = None
) -> SameAnnData: ...
def median_center(y: MatrixLike, *, using: Using | None = None, layer: str | None = None) -> Any:
    """Subtract each sample's median from its log values.

    If values are missing, a sample's own median depends on what it lacks. Its centre is then found
    from the stable features that it shares with others. ``using="stable"`` does that for complete
    data too, and ``using="observed"`` never.

    >>> bs.median_center([[1, np.nan], [2, 12], [6, 16], [7, 17]]).round(3).T
    array([[-4., -3.,  1.,  2.],
           [nan, -3.,  1.,  2.]])
    """
    matrix = as_arrays(y, layer)
    if _uses_stable(matrix.values, using):
        return like(y, matrix, matrix.values - stable_shifts(matrix.values))
    return like(y, matrix, _core.median_center(matrix.values))


def has_gaps(values: Values) -> bool:
    """Whether samples differ in the features that they have, empty rows and samples aside."""
    if not np.isnan(values.min()):
        return False
    is_seen = ~np.isnan(values)
    return bool(is_seen.sum() < is_seen.any(axis=0).sum() * is_seen.any(axis=1).sum())


def _uses_stable(values: Values, using: Using | None) -> bool:
    if using is None:
        return has_gaps(values)
    return bool(choice(using, "using", get_args(Using)) == "stable")
