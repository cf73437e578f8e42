"""The types of cFDR's arguments and results."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.types import LabelsLike, VectorLike, pd

EstimatorName = Literal["empirical", "parametric", "kernel", "local-parametric", "local-kernel"]
Inflation = float | Literal["median"]
Rows = NDArray[np.intp]
Signs = NDArray[np.int8]

Traits: TypeAlias = "VectorLike | Mapping[Any, VectorLike] | pd.DataFrame"
"""One vector of numbers, or several by name."""
Annotations: TypeAlias = "LabelsLike | Mapping[Any, LabelsLike] | pd.DataFrame"
Folds: TypeAlias = 'LabelsLike | Literal["leave-one-out"]'
ByTrait = float | dict[Any, float] | None
"""A dict if `given` was a dict or DataFrame, and None if there was no `given`."""

SignVector: TypeAlias = "NDArray[np.int8] | pd.Series[int]"
