"""Weights and blocks: what the user says about the errors."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, as_vector, is_pandas
from .._base.checks import number_in
from .._base.errors import InputError, Option
from .._data.factors import as_levels
from .._data.labels import feature_order
from .._data.matrix import Matrix, as_matrix, is_anndata
from .._data.samples import Samples
from .._design.model import Model

Weights = NDArray[np.floating[Any]] | None
# The estimate takes an eigendecomposition of this size.
_MOST_BLOCKS = 2000


def read_weights(
    weights: Any, y: Any, matrix: Matrix, samples: Samples
) -> tuple[Floats | None, Weights]:
    """The weight of each sample and of each value, lined up with `matrix`, which came from `y`."""
    if weights is None:
        return None, matrix.weights
    if isinstance(weights, str) and is_anndata(y) and weights in y.layers:
        return None, as_matrix(y, "y", weights, lazy=True).values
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
        weights.T if is_anndata(y) and hasattr(weights, "T") else weights, "weights", lazy=True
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


def with_blocks(
    model: Model, matrix: Matrix, weights: Weights, block: Any, correlation: float | None
) -> tuple[Model, Floats | None]:
    """The model with correlated blocks and, if that was estimated, each feature's correlation."""
    blocks = as_levels(block, "block").codes.astype(np.uint32)
    each = None
    if correlation is None:
        if blocks.max() >= _MOST_BLOCKS:
            raise InputError(
                f"The correlation can be estimated from up to {_MOST_BLOCKS:,} blocks, not "
                f"{blocks.max() + 1:,}. Estimate it on a part of them, and pass ",
                Option("correlation", ...),
                ".",
            )
        each = model.block_correlations(matrix.values, weights, blocks)
        correlation = 0.0 if each is None else _consensus(each)
    else:
        # Below -1/(m - 1), the mean of a block of m would have a negative variance.
        largest = np.bincount(blocks[model.sample_weights > 0]).max()
        correlation = number_in(correlation, "correlation", -1 / max(largest - 1, 1), 1, "()")
    return replace(model, blocks=blocks, correlation=correlation), each


def _consensus(correlations: Floats) -> float:
    """The mean on Fisher's scale, less 15% at each end (Smyth, Michaud and Scott 2005)."""
    known = np.sort(np.arctanh(correlations[~np.isnan(correlations)]))
    if not known.size:
        raise InputError(
            "No feature can estimate the correlation within blocks. That needs two blocks or "
            "more, two more samples than blocks, and three residual df. Pass ",
            Option("correlation", ...),
            ", or put the block in the design.",
        )
    dropped = int(0.15 * len(known))
    return float(np.tanh(known[dropped : len(known) - dropped].mean()))
