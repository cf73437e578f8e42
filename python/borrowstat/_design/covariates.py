"""Designs for models in which a constant is implied."""

from typing import Any

import numpy as np

from .._base.arrays import Floats, is_pandas
from .._data.samples import Samples
from .design import Design
from .model import Model


def read_covariates(given: Any, samples: Samples) -> Design | None:
    """As `Design.of`, but one vector is one covariate."""
    if is_pandas(given, "Series"):
        given = given.to_frame()
    elif np.ndim(given) == 1:
        given = np.asanyarray(given)[:, None]
    return None if given is None else Design.of(given, samples)


def standardised(design: Design | None, samples: Samples) -> Floats:
    """Uncorrelated columns of mean 0 and variance 1 that, with a constant, span the design."""
    if design is None:
        return np.empty((samples.count, 0))
    vectors = Model.of(np.column_stack([np.ones(samples.count), design.matrix])).vectors
    # A reflection takes the constant to the first place. If it is there, nothing else moves.
    rest = np.linalg.qr(vectors.sum(axis=1, keepdims=True), "complete")[0][:, 1:]
    return np.ascontiguousarray(vectors.T @ rest * np.sqrt(samples.count))
