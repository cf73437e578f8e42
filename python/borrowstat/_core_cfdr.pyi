from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

_Codes = NDArray[np.uint8]
_Null = tuple[float, float, float]

CFDR_NO_FOLD: int
CFDR_MAX_CORRELATION: float
CFDR_CELL_WIDTH: float

class CfdrAnalysis(TypedDict):
    neg_log10_v: _Floats
    neg_log10_adj_v: _Floats
    n_tests: int
    n_folds: int
    widened: list[int]
    p_alone: list[int]

class _Single(CfdrAnalysis):
    null: _Null
    is_null_used: bool
    correlation: float
    histogram: list[NDArray[np.uint32]]

class _Several(CfdrAnalysis):
    correlations: list[float]
    strata: list[list[list[int]]]

def cfdr_single(
    p: _Floats,
    q: _Floats,
    folds: _Codes | None,
    *,
    train: NDArray[np.bool_] | None,
    estimator: str | list[list[float]],
    neg_log10: bool,
    null: _Null | None,
    null_df: float | None,
    correlation: float | None,
) -> _Single: ...
def cfdr_several(
    p: _Floats,
    given: list[tuple[str, _Floats, float | None]],
    levels: list[_Codes],
    folds: _Codes,
    *,
    train: NDArray[np.bool_] | None,
    estimator: str | list[list[float]],
    neg_log10: bool,
) -> _Several: ...
def cfdr_levels(
    values: _Floats, p: _Floats, *, both_ends: bool
) -> tuple[_Codes, list[tuple[float, float]]]: ...
def cfdr_fit_null(q: _Floats, *, neg_log10: bool, df: float) -> _Null: ...
def cfdr_null_tails(z: list[float], null: _Null) -> list[float]: ...
def cfdr_estimates(
    p: _Floats, q: _Floats, folds: _Codes | None, *, adjusted: bool, neg_log10: bool
) -> _Floats: ...
def cfdr_curves(
    p: _Floats,
    q: _Floats,
    *,
    neg_log10: bool,
    points: NDArray[np.uintp] | None,
    levels: _Floats | None,
    removed: NDArray[np.uint8] | None,
    each: bool,
) -> tuple[_Floats, _Floats, _Floats]: ...
def cfdr_integrate(z: _Floats, ln_p: _Floats, null: _Null) -> _Floats: ...
def cfdr_encode(
    records: NDArray[np.uint8], width: int
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
def cfdr_plain(neg_log10: _Floats) -> _Floats: ...
