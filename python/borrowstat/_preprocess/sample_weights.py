"""A weight for each sample, from how well it fits across all the features."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._base.checks import number_in
from .._base.errors import InputError, Option
from .._base.types import (
    ColumnLike,
    DesignLike,
    FloatVector,
    MatrixLike,
    SheetLike,
    gives_vector,
)
from .._data.factors import as_levels
from .._data.labels import labelled_vector
from .._data.matrix import FeatureSample, Matrix, as_matrix
from .._data.samples import Samples
from .._data.scale import Scale, require_logs
from .._design.design import Design
from .._design.model import Model
from .._design.zeros import without_structural

PRIOR_FEATURES = 10.0
_MOST_STEPS = 300
# The most samples whose whole information matrix is worth solving at each step.
_MOST_COUPLED = 2000
Solver = Callable[[Floats], Floats]


@gives_vector
def sample_weights(
    y: MatrixLike,
    design: DesignLike,
    samples: SheetLike | None = None,
    *,
    by: ColumnLike | None = None,
    prior_features: float = PRIOR_FEATURES,
    values: Scale | None = None,
    layer: str | None = None,
) -> FloatVector:
    """Each sample's inverse variance by REML (Ritchie et al. 2006), for ``lm_fit(weights=)``.

    The weights have a geometric mean of 1. For counts, ``voom(..., sample_weights=True)`` also
    lets them into its trend.

    Args:
        y: Log-scale values with features in rows, an AnnData, or the result of `voom`.
        design: The design, as for `lm_fit`.
        samples: The sample sheet.
        by: The column, or the labels, of groups whose samples share one weight.
        prior_features: Shrink the weights towards 1, as this many well-fitting features would.
        values: As for `lm_fit`.
        layer: The layer of an AnnData to use instead of ``X``.

    >>> y = np.random.default_rng(1).normal(8, [1, 1, 1, 1, 1, 1, 1, 3], (2000, 8))
    >>> weights = bs.sample_weights(y, "~ group", {"group": list("aaaabbbb")})
    >>> int(weights.argmin()), round(float(weights[7]), 1)
    (7, 0.2)
    """
    matrix = as_matrix(y, "y", layer)
    known = Samples(matrix, samples)
    model = Model.of(Design.of(design, known, may_be_mixed=True).matrix)
    if matrix.weights is None:
        require_logs(FeatureSample.of(matrix.values).values, values)
    groups = None if by is None else as_levels(known.column(by, "by"), "by").codes
    prior = number_in(prior_features, "prior_features", 0, np.inf, "[)")
    return labelled_vector(estimate_weights(matrix, model, groups, prior), matrix.samples)


def estimate_weights(
    matrix: Matrix, model: Model, groups: NDArray[Any] | None = None, prior: float = PRIOR_FEATURES
) -> Floats:
    """Makes the score of the log weights equal for all `groups`, by BFGS steps."""
    y, count = without_structural(matrix, model), matrix.values.shape[1]
    codes = np.arange(count) if groups is None else groups

    def projected(vector: Floats) -> Floats:
        return np.asarray((np.bincount(codes, vector) / np.bincount(codes))[codes] - vector.mean())

    log_weights, previous = np.zeros(count), None
    history: list[tuple[Floats, Floats]] = []
    for _ in range(_MOST_STEPS):
        weights = np.exp(log_weights)
        weighted = replace(model, sample_weights=weights, blocks=None)
        found, expected = _core.residual_shares(y, matrix.weights, weighted)
        if not expected.any():
            raise ValueError(
                "Sample weights need features that vary, with two residual df or more. Add "
                "replicates, or drop a term."
            )
        score = projected(found - expected + prior * (weights - 1))
        if previous is not None and previous[0] @ (change := score - previous[1]) > 0:
            history.append((previous[0], change))
        solve = _inverse_information(weighted, expected, prior * weights + 1)
        step = -projected(_bfgs(score, solve, history))
        if (largest := np.abs(step).max()) < 1e-10:
            return weights
        previous = step / max(largest, 1), score
        log_weights = log_weights + previous[0]
        if np.ptp(log_weights) > 25:
            break
    raise InputError(
        "The sample weights do not settle. Check that no sample is there twice, or raise ",
        Option("prior_features", ...),
        ".",
    )


def _inverse_information(model: Model, expected: Floats, ridge: Floats) -> Solver:
    """The first guess at the inverse Hessian. A complete feature's information is the square of
    each entry of I − H. The diagonal does unless samples share a residual, as pairs do."""
    from scipy.linalg import cho_factor, cho_solve

    if len(expected) > min(_MOST_COUPLED, 10 * model.rank):
        return lambda score: score / (expected + ridge)
    basis = np.linalg.qr(model.vectors.T * np.sqrt(model.sample_weights)[:, None])[0]
    residual = np.eye(len(basis)) - basis @ basis.T
    scales = np.sqrt(expected.clip(0) / residual.diagonal().clip(1e-9))
    factor = cho_factor(residual**2 * np.outer(scales, scales) + np.diag(ridge))
    return lambda score: cho_solve(factor, score)


def _bfgs(score: Floats, solve: Solver, history: list[tuple[Floats, Floats]]) -> Floats:
    """The inverse Hessian times `score`, by two loops over past steps and changes of the score."""
    shares = []
    for step, change in reversed(history):
        shares.append(step @ score / (step @ change))
        score = score - shares[-1] * change
    score = solve(score)
    for (step, change), share in zip(history, reversed(shares), strict=True):
        score = score + (share - change @ score / (step @ change)) * step
    return score
