"""From what users pass to the arrays that the core takes, and back."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
# The core numbers features and tests with 32 bits.
MOST_VALUES = 2**32 - 1


def is_pandas(value: object, kind: str) -> bool:
    """Whether `value` is a pandas `kind`, without importing pandas to find out."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, kind))


def as_numbers(values: Any, name: str) -> NDArray[np.floating[Any]]:
    """A float32 or float64 array with NaN for what is missing or masked.

    An array that is one already is not copied, whatever its memory layout.
    """
    if values is None:
        raise TypeError(f"{name} must hold numbers, not None.")
    if isinstance(values, np.ma.MaskedArray):
        numbers = as_numbers(values.data, name)
        return np.where(values.mask, np.nan, numbers) if values.mask.any() else numbers
    array = np.asarray(values)
    if max(array.shape, default=0) > MOST_VALUES:
        raise ValueError(
            f"{name} is too long, at {max(array.shape):,}: the limit is {MOST_VALUES:,}."
        )
    if array.dtype in (np.float32, np.float64):
        return array if array.flags.aligned else array.copy()
    if array.dtype.kind not in "biufO":
        kind = "text" if array.dtype.kind in "UST" else array.dtype.name
        raise TypeError(f"{name} must hold real numbers, not {kind}.")
    if array.dtype.kind == "O" and "pandas" in sys.modules:
        array = np.where(sys.modules["pandas"].isna(array), np.nan, array)
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold numbers only ({error}).") from None


def as_floats(values: Any, name: str) -> Floats:
    """A C-ordered float64 array of any shape."""
    return np.asarray(as_numbers(values, name), dtype=np.float64, order="C")


def as_vector(values: Any, name: str) -> Floats:
    """A contiguous one-dimensional float64 array."""
    array = as_floats(values, name)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but its shape is {array.shape}.")
    return array


class Extremes(NamedTuple):
    """The least and greatest value besides NaN, the largest finite size, and the count of NaN."""

    lowest: float
    highest: float
    largest: float
    missing: float

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Extremes":
        return cls(*_core.extremes(np.atleast_2d(values)))

    def require_squarable(self, name: str) -> None:
        """Stops if the finite values are so large, or all so small, that their squares are lost."""
        if self.largest and not 1e-100 <= self.largest <= 1e100:
            raise ValueError(
                f"The largest value of {name} has size {self.largest:.3g}, and the limits are "
                "1e-100 and 1e100. Change its units, or set a code for missing values to NaN."
            )


def require_squarable(values: NDArray[Any], name: str) -> None:
    Extremes.of(values).require_squarable(name)


def labelled_like(values: NDArray[Any], source: object) -> Any:
    """`values` with the labels of `source`, if it is a Series or DataFrame of the same shape."""
    original: Any = source
    if is_pandas(source, "Series") and values.shape == original.shape:
        return sys.modules["pandas"].Series(values, original.index, name=original.name, copy=False)
    if is_pandas(source, "DataFrame") and values.shape == original.shape:
        return sys.modules["pandas"].DataFrame(values, original.index, original.columns, copy=False)
    return values[()]
