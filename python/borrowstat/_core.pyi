from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._design.model import Model, Solution

_Floats = NDArray[np.float64]
_Indices = NDArray[np.uint32]
_Mask = NDArray[np.bool_]
_Matrix = NDArray[np.floating[Any]]

__version__: str

def set_threads(threads: int) -> None: ...
def get_threads() -> int: ...
def allowed_cores() -> int: ...
def tail(family: str, x: _Floats, df: list[_Floats], *, log: bool, inverse: bool) -> _Floats: ...
def p_adjust(p: _Floats, method: str, *, neg_log10: bool, n_tests: int | None) -> _Floats: ...
def check_p(p: _Floats, name: str, *, neg_log10: bool, of_every_test: bool) -> None: ...
def count_at_least(p: _Floats, cuts: list[float], *, neg_log10: bool) -> list[int]: ...
def design_basis(design: _Matrix) -> list[_Floats]: ...
def lm_fit(
    y: _Matrix, weights: _Matrix | None, model: Model, one_thread: bool
) -> dict[str, NDArray[Any]]: ...
def block_correlation(
    y: _Matrix, weights: _Matrix | None, model: Model, blocks: _Indices, one_thread: bool
) -> _Floats | None: ...
def contrasts(solution: Solution, contrasts: _Floats) -> list[list[_Floats]]: ...
def joint_hypothesis(solution: Solution, contrasts: _Floats) -> tuple[_Floats, _Floats]: ...
def moderate(
    s2: _Floats,
    df: _Floats,
    *,
    likelihood: bool | None,
    covariate: _Floats | None,
    robust: tuple[float, float] | None,
) -> tuple[str, list[_Floats]]: ...
def b_statistic(
    statistics: list[_Floats],
    order: _Indices,
    prior: list[_Floats],
    proportion: float,
    effect_sd: tuple[float, float],
) -> _Floats: ...
def standard_errors(unscaled: _Floats, s2: _Floats) -> _Floats: ...
def t_tests(estimate: _Floats, se: _Floats, df: _Floats, threshold: float) -> list[_Floats]: ...
def f_tests(ss: _Floats, df1: _Floats, s2: _Floats, df2: _Floats) -> list[_Floats]: ...
def rank_and_adjust(p: _Floats, neg_log10_p: _Floats, method: str) -> tuple[_Indices, _Floats]: ...
def gather(columns: list[_Floats], chosen_already: int, rows: _Indices) -> _Floats: ...
def hierarchical_calls(p: _Floats, width: int, method: str, level: float) -> _Mask: ...
def nested_f_calls(
    solution: Solution, contrasts: _Floats, t: _Floats, df: _Floats, level: float
) -> _Mask: ...
def two_groups(
    y: _Matrix, first: list[int], second: list[int], *, paired: bool, pooled: bool
) -> tuple[list[_Floats], NDArray[np.uint8]]: ...
def is_expressed(
    counts: _Matrix, sizes: list[float], least: tuple[float, float, float]
) -> _Mask: ...
def tmm_factors(counts: _Matrix, sizes: list[float]) -> _Floats: ...
def voom(
    counts: _Matrix, sizes: list[float], model: Model, span: float | None
) -> list[_Floats]: ...
def quantile_normalize(y: _Matrix) -> _Floats: ...
def median_center(y: _Matrix) -> _Floats: ...
def normexp(
    y: _Matrix, background: _Matrix | None, *, exact: bool, offset: float
) -> tuple[_Floats, NDArray[np.uint8]]: ...
def group_means(y: _Matrix, groups: _Indices) -> _Floats: ...
def remove_batch(y: _Matrix, kept: _Floats, removed: _Floats) -> _Floats: ...
def sample_summaries(y: _Matrix) -> _Floats: ...
def distances(rows: _Matrix, others: _Matrix | None, metric: str) -> _Floats: ...
def fisher_ln_p(
    rows: list[int], halves: list[list[int]], threshold: float, budget: int
) -> float | None: ...
def cox_fit(
    y: _Matrix, time: _Floats, event: _Mask, covariates: _Floats, *, efron: bool
) -> tuple[list[_Floats], NDArray[np.uint8]]: ...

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
    is_clumped: bool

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
def cfdr_adjust_conjunction(
    neg_log10_v: _Floats, p: _Floats, *, neg_log10: bool, is_clumped: bool
) -> _Floats: ...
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
