"""Samples that are correlated within blocks, such as donors."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats
from .._base.checks import number_in
from .._base.errors import InputError, Option
from .._data.factors import as_levels
from .._data.matrix import Matrix
from .model import Model
from .zeros import without_structural

# The estimate takes an eigendecomposition of this size.
_MOST_BLOCKS = 2000


def with_blocks(
    model: Model,
    matrix: Matrix,
    weights: NDArray[Any] | None,
    block: Any,
    correlation: float | None,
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
        each = model.block_correlations(without_structural(matrix, model), weights, blocks)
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
