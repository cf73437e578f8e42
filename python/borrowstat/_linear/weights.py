"""Weights: what the user says about the errors."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, as_vector, is_pandas
from .._data.labels import feature_order
from .._data.matrix import Matrix, as_matrix, is_anndata, is_dask
from .._data.samples import Samples

Weights = NDArray[np.floating[Any]] | None


def read_weights(
    weights: Any, y: Any, matrix: Matrix, samples: Samples
) -> tuple[Floats | None, Weights]:
    """The weight of each sample and of each value, lined up with `matrix`, which came from `y`."""
    if weights is None:
        return None, matrix.weights
    if isinstance(weights, str) and is_anndata(y) and weights in y.layers:
        return None, as_matrix(y, "y", weights, lazy=is_dask(y.layers[weights])).values
    if isinstance(weights, str) or np.ndim(weights) < 2:
        values = as_vector(samples.column(weights, "weights"), "weights")
        samples.require(np.isfinite(values) & (values >= 0), "a negative or infinite weight")
        is_in_range = (values == 0) | ((values >= 1e-100) & (values <= 1e100))
        samples.require(is_in_range, "a weight outside 1e-100 to 1e100")
        return values.copy(), matrix.weights
    if matrix.weights is not None:
        raise ValueError("y has voom's weights already. Only a weight per sample can be added.")
    # Weights that go with an AnnData are turned as it is.
    given = as_matrix(
        weights.T if is_anndata(y) and hasattr(weights, "T") else weights,
        "weights",
        lazy=is_dask(weights),
    )
    table = given.values
    if table.shape != matrix.values.shape and not is_pandas(weights, "DataFrame"):
        expected = matrix.values.shape[::-1] if is_anndata(y) else matrix.values.shape
        raise ValueError(
            f"weights must have one value for each sample, or the shape of y, {expected}, but "
            f"its shape is {np.shape(weights)}."
        )
    if given.samples is not None:
        order = samples.order(given.samples, "the weights")
        table = table if np.array_equal(order, np.arange(len(order))) else table[:, order]
    table = table[feature_order(given.features, matrix.features, "weights")]
    if len(table) != len(matrix.values):
        raise ValueError(f"y has {len(matrix.values)} features, but weights has {len(table)}.")
    return None, table
