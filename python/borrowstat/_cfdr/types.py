"""The types of cFDR's arguments and results."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import pandas as pd

EstimatorName = Literal["empirical", "parametric", "kernel", "local-parametric", "local-kernel"]
Inflation = float | Literal["median"]
Signs = NDArray[np.int8]

Covariates: TypeAlias = "ArrayLike | Mapping[Any, ArrayLike] | pd.DataFrame"
"""One vector, or several by name."""
Folds: TypeAlias = 'ArrayLike | pd.Categorical | Literal["leave-one-out"]'
ByTrait = float | dict[Any, float] | None
"""A dict if `given` was a dict or DataFrame, and None if there was no `given`."""

FloatVector: TypeAlias = "NDArray[np.float64] | pd.Series[float]"
MaskVector: TypeAlias = "NDArray[np.bool_] | pd.Series[bool]"
SignVector: TypeAlias = "NDArray[np.int8] | pd.Series[int]"
