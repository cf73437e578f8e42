from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

CFDR_NO_FOLD: int
CFDR_MAX_CORRELATION: float

class _CfdrAnalysis(TypedDict):
    neg_log10_v: _Floats
    neg_log10_adj_v: _Floats
    null: tuple[float, float]
    correlation: float
    n_tests: int
    n_folds: int
    widened: list[int]

def cfdr_analyse(
    p: _Floats,
    q: _Floats,
    folds: NDArray[np.uint8] | None,
    *,
    neg_log10: bool,
    null: tuple[float, float] | None,
    correlation: float | None,
) -> _CfdrAnalysis: ...
def cfdr_fit_null(q: _Floats, *, neg_log10: bool) -> tuple[float, float]: ...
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
def cfdr_integrate(z: _Floats, ln_p: _Floats, pi0: float, sigma: float) -> _Floats: ...
def cfdr_encode(
    records: NDArray[np.uint8], width: int
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
def cfdr_plain(neg_log10: _Floats) -> _Floats: ...
