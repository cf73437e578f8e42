"""A factor for the weight of each sample, or group of samples, by REML over all the features."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._base.errors import InputError, Option
from .._data.matrix import Matrix
from .model import Model
from .zeros import without_structural

PRIOR_FEATURES = 10.0
# Plain updates climb towards the maximum. From afar, Broyden's might find a saddle instead.
_STAGES: Any = ("linearmixing", 0.01), ("broyden1", 1e-11)
_MOST_STEPS = 300
# Beyond this range of log weights, some sample is being fitted exactly.
_WIDEST = 25


def estimate_weights(
    matrix: Matrix, model: Model, groups: NDArray[Any] | None = None, prior: float = PRIOR_FEATURES
) -> Floats:
    """What to multiply the model's weights by. The samples of one of the `groups` share a factor.

    Over the samples that have weight, the factors have a geometric mean of 1.
    """
    from scipy.optimize import root

    y, is_used = without_structural(matrix, model), model.sample_weights > 0
    codes = np.arange(len(is_used)) if groups is None else groups

    def update(logs: Floats) -> Floats:
        factors = np.exp(logs.clip(-_WIDEST, _WIDEST))
        weighted = replace(model, sample_weights=model.sample_weights * factors, blocks=None)
        found, expected = _core.residual_shares(y, matrix.weights, weighted, one_thread=False)
        if not expected.any():
            raise ValueError(
                "Sample weights need features that vary, with two residual df or more. Add "
                "replicates, or drop a term."
            )
        # REML's equations make these two sums equal. The 1 settles samples that have no residual.
        wanted = np.bincount(codes, is_used * (expected + prior * factors[is_used].mean())) + 1
        present = np.bincount(codes, is_used * (found + prior * factors)) + 1
        step = np.log(wanted / present)[codes]
        return np.asarray(step - step[is_used].mean())

    logs = np.zeros(len(codes))
    search: Any = {"maxiter": _MOST_STEPS, "line_search": None, "jac_options": {"alpha": 1}}
    for method, tolerance in _STAGES:
        # If the start is the answer already, SciPy's test of the last step is inf/inf.
        with np.errstate(invalid="ignore"):
            result = root(update, logs, method=method, options=search | {"fatol": tolerance})
        logs = result.x
    if not result.success or np.ptp(logs) > _WIDEST:
        raise InputError(
            "The sample weights do not settle. Check that no sample is there twice, or leave ",
            Option("sample_weights"),
            " out. In the function of that name, a larger prior_features may settle them.",
        )
    return np.exp(logs)
