"""How the steps that transform a matrix take it, and give it back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Extremes, is_pandas, labelled_like
from .._base.types import pd
from .._data.matrix import Matrix, as_matrix, is_anndata

Test = Callable[[Any], Any]


def as_arrays(y: Any, layer: str | None, name: str = "y", *, for_plots: bool = False) -> Matrix:
    """As `as_matrix`, but one vector is one array, and infinite values are refused."""
    matrix = as_matrix(y, name, layer)
    if matrix.weights is not None and not for_plots:
        raise ValueError(
            "This step would lose voom's weights. Do it to the counts first, or pass the result's "
            ".values to go on without weights."
        )
    if _is_vector(y, matrix):
        matrix = Matrix(matrix.values.T, features=matrix.samples)
    fault = f"of {name} are infinite or beyond 1e300"
    refuse(
        matrix,
        lambda x: np.abs(x, dtype=float) > 1e300,
        fault,
        "Set them to NaN if they are missing.",
    )
    return matrix


def refuse(matrix: Matrix, is_bad: Test, fault: str, way_out: str) -> None:
    """Stops if any value `is_bad`. All values must pass if the least and the greatest do."""
    values = matrix.values
    lowest, highest, *_ = Extremes.of(values)
    if lowest <= highest and is_bad(np.array([lowest, highest], values.dtype)).any():
        bad = is_bad(values)
        feature, sample = divmod(int(bad.argmax()), bad.shape[1])
        raise ValueError(
            f"{np.count_nonzero(bad):,} values {fault} (the first is {values[feature, sample]:g}, "
            f"at {matrix.cell(feature, sample)}). {way_out}"
        )


def like(y: Any, matrix: Matrix, values: NDArray[Any], features: Any = None) -> Any:
    """`values` in the form of `y`, which `matrix` was read from, with any new `features`.

    Flat values are taken to be columns, one after another.
    """
    if values.ndim == 1:
        values = values.reshape(matrix.values.shape[1], -1).T
    if is_anndata(y):
        var = y.var.copy() if features is None else features.to_frame()[[]]
        return type(y)(values.T, obs=y.obs.copy(), var=var)
    if _is_vector(y, matrix):
        if features is None:
            return labelled_like(values.ravel(), y)
        return pd.Series(values.ravel(), features, name=getattr(y, "name", None))
    return (matrix if features is None else replace(matrix, features=features)).labelled(values)


def _is_vector(y: Any, matrix: Matrix) -> bool:
    may_be = 1 in matrix.values.shape and not is_anndata(y) and not is_pandas(y, "DataFrame")
    return may_be and np.ndim(y) == 1
