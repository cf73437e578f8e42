"""Names for what users pass, and get back. They are text, so that pandas is not imported.

The forms that overloads tell apart must share no type. Arrays and Series have `Any` among their
parameters, and mypy answers `Any` if such an argument matches two overloads. So overloads take
these names, not NumPy's `ArrayLike`.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Never,
    ParamSpec,
    Protocol,
    TypeAlias,
    TypeVar,
    overload,
)

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats

if TYPE_CHECKING:
    import pandas as pd
    from pandas.api.extensions import ExtensionArray

    # To a checker a Series has every attribute, so each protocol that overloads tell from it has a
    # member that a Series declares with another type.

    class Shaped(Protocol):
        """A NumPy, sparse, dask or zarr array."""

        @property
        def shape(self) -> tuple[int, ...]: ...
        @property
        def dtype(self) -> np.dtype[Any]: ...

    class OtherSeries(Protocol):
        """A column without labels, such as polars has."""

        @property
        def name(self) -> str: ...
        def to_numpy(self) -> NDArray[Any]: ...

    class OtherFrame(Protocol):
        """A table of polars or pyarrow."""

        @property
        def shape(self) -> tuple[int, int]: ...
        def to_pandas(self) -> pd.DataFrame: ...

    class AnnDataLike(Protocol):
        @property
        def shape(self) -> tuple[int, int]: ...
        @property
        def layers(self) -> object: ...
        def var_names_make_unique(self) -> None: ...

    class VoomLike(Protocol):
        @property
        def values(self) -> Floats | pd.DataFrame: ...
        @property
        def library_sizes(self) -> Floats: ...

else:

    class _Pandas:
        """Stands for the module, which is imported when one of its names is first used."""

        def __getattr__(self, name):
            return getattr(importlib.import_module("pandas"), name)

    pd = _Pandas()

__all__ = ["pd"]  # Lets checkers import it from here, like the names that are defined here.


Number: TypeAlias = "float | np.floating[Any] | np.integer[Any]"
Array: TypeAlias = """(
    Shaped | OtherSeries | ExtensionArray | pd.Index[Any]
    | Sequence[Number | Sequence[Number | None] | NDArray[Any] | None]
)"""
"""Numbers without labels, which come back as a NumPy array."""
Frame: TypeAlias = "pd.DataFrame | OtherFrame"

VectorLike: TypeAlias = "Array | pd.Series[Any]"
"""A number for each test or feature."""
NumbersLike: TypeAlias = "Number | VectorLike | pd.DataFrame"
"""Numbers of any shape."""
LabelsLike: TypeAlias = "VectorLike | Sequence[object]"
"""A value of any kind for each sample, feature or test."""
ColumnLike: TypeAlias = "str | LabelsLike"
"""The name of a column, or the values themselves."""
MatrixLike: TypeAlias = "VectorLike | Frame | AnnDataLike | VoomLike"
SheetLike: TypeAlias = "Frame | pd.Series[Any] | Mapping[str, object]"
DesignLike: TypeAlias = "str | VectorLike | Frame"
"""A formula, or numbers with a row for each sample."""
WeightsLike: TypeAlias = "str | VectorLike | Frame"
"""The name of a column or layer, or a weight for each sample or each value."""

FloatVector: TypeAlias = "Floats | pd.Series[float]"
"""A result that is a Series if the input had labels. So are the next two."""
MaskVector: TypeAlias = "NDArray[np.bool_] | pd.Series[bool]"
IntVector: TypeAlias = "NDArray[np.intp] | pd.Series[int]"
FloatMatrix: TypeAlias = "Floats | pd.DataFrame"

Labelled = TypeVar("Labelled", "pd.Series[Any]", "pd.DataFrame")
SameAnnData = TypeVar("SameAnnData", bound="AnnDataLike")


# Each pattern of overloads is stated once, for functions whose first parameter is called `y`.
# The decorators return the function itself, so only checkers see them.
P = ParamSpec("P")
Other = TypeVar("Other", bound="VoomLike", contravariant=True)
Function = TypeVar("Function", bound=Callable[..., Any])


class KeepsForm(Protocol[P, Other]):
    """A function whose result has the form of `y`. It may take one `Other` kind of matrix."""

    @overload
    def __call__(self, y: Array, *a: P.args, **k: P.kwargs) -> Floats: ...
    @overload
    def __call__(self, y: pd.Series[Any], *a: P.args, **k: P.kwargs) -> pd.Series[float]: ...
    @overload
    def __call__(self, y: Frame, *a: P.args, **k: P.kwargs) -> pd.DataFrame: ...
    @overload
    def __call__(self, y: SameAnnData, *a: P.args, **k: P.kwargs) -> SameAnnData: ...
    @overload
    def __call__(self, y: Other, *a: P.args, **k: P.kwargs) -> FloatMatrix: ...


class GivesVector(Protocol[P]):
    """A function whose result is a Series if `y` has labels."""

    @overload
    def __call__(self, y: Array, *a: P.args, **k: P.kwargs) -> Floats: ...
    @overload
    def __call__(self, y: Frame | AnnDataLike, *a: P.args, **k: P.kwargs) -> pd.Series[float]: ...
    @overload
    def __call__(self, y: VoomLike, *a: P.args, **k: P.kwargs) -> FloatVector: ...


def keeps_form(function: Callable[Concatenate[Any, P], object]) -> KeepsForm[P, Never]:
    return function  # type: ignore[return-value]


def keeps_form_or_takes_voom(
    function: Callable[Concatenate[Any, P], object],
) -> KeepsForm[P, VoomLike]:
    return function  # type: ignore[return-value]


def gives_vector(function: Callable[Concatenate[Any, P], object]) -> GivesVector[P]:
    return function  # type: ignore[return-value]


def typed_as(other: Function) -> Callable[[Callable[..., object]], Function]:
    """Gives a function the overloads of an `other` with the same parameters."""
    return lambda function: function  # type: ignore[return-value]
