"""A weight for each sample, from how well it fits across all the features."""

from __future__ import annotations

import numpy as np

from .._base.checks import number_in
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
from .._data.matrix import FeatureSample, as_matrix
from .._data.samples import Samples
from .._data.scale import Scale, require_logs
from .._design.design import Design
from .._design.model import Model
from .._design.variance_factors import PRIOR_FEATURES, estimate_weights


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
