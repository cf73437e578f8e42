"""One correlation within blocks, such as donors, for all the features."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats
from .._base.checks import choice, number_in
from .._base.errors import InputError, Option
from .._data.matrix import Matrix
from .model import Model
from .random_terms import Levels
from .zeros import without_structural

Correlation = float | Literal["consensus"]


def with_blocks(
    model: Model,
    matrix: Matrix,
    weights: NDArray[Any] | None,
    blocks: Levels,
    correlation: Correlation,
) -> tuple[Model, Floats | None]:
    """The model with correlated blocks and, if that was estimated, each feature's correlation."""
    if not isinstance(correlation, str):
        # Below -1/(m - 1), the mean of a block of m would have a negative variance.
        largest = np.bincount(blocks[model.sample_weights > 0]).max()
        given = number_in(correlation, "correlation", -1 / max(largest - 1, 1), 1, "()")
        return replace(model, blocks=blocks, correlation=given), None
    choice(correlation, "correlation", ("consensus",))
    each = feature_correlations(model, matrix, weights, blocks)
    if (shared := consensus(each)) is None:
        raise InputError(
            "No feature can estimate the correlation within blocks. That needs two blocks or "
            "more, two more samples than blocks, and three residual df. Leave ",
            Option("correlation"),
            " out, give it as a number, or put the block in the design.",
        )
    return replace(model, blocks=blocks, correlation=shared), each


def feature_correlations(
    model: Model, matrix: Matrix, weights: NDArray[Any] | None, blocks: Levels
) -> Floats | None:
    return model.block_correlations(without_structural(matrix, model), weights, blocks)


def consensus(correlations: Floats | None) -> float | None:
    """The mean on Fisher's scale, less 15% at each end (Smyth, Michaud and Scott 2005).

    It is 0 if the blocks leave nothing to estimate, and ``None`` if no feature has an estimate.
    """
    if correlations is None:
        return 0.0
    known = np.sort(np.arctanh(correlations[~np.isnan(correlations)]))
    dropped = int(0.15 * len(known))
    return float(np.tanh(known[dropped : len(known) - dropped].mean())) if known.size else None
