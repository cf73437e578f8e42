"""A SciPy sparse matrix, which is made dense only a part at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, as_numbers

Lines = tuple[NDArray[Any], NDArray[Any] | None, NDArray[np.int64]]
"""The values of rows or columns, their positions if they are sparse, and where each line starts."""
NATIVE = tuple(map(np.dtype, ("f4", "f8", "i4", "i8")))


def native(values: Any, otherwise: str) -> NDArray[Any]:
    """An array that the core can read in place. Other types are converted to `otherwise`."""
    array = np.ascontiguousarray(values, values.dtype if values.dtype in NATIVE else otherwise)
    return array if array.flags.aligned else array.copy()


@dataclass(frozen=True, eq=False)
class Sparse:
    """Some rows and columns, each in ascending order. Indexing narrows them and reads nothing."""

    lines: Lines
    by_row: bool
    rows: NDArray[np.uint32]
    columns: NDArray[np.uint32]

    @classmethod
    def of(cls, matrix: Any, name: str) -> Sparse:
        held = matrix if matrix.format == "csc" else matrix.tocsr()
        if not held.has_canonical_format:
            held = held.copy()
            held.sum_duplicates()
        values = held.data if held.data.dtype in NATIVE else as_numbers(held.data, name)
        lines = native(values, "f8"), native(held.indices, "i8"), held.indptr.astype(np.int64)
        rows, columns = (np.arange(size, dtype=np.uint32) for size in held.shape)
        return cls(lines, held.format == "csr", rows, columns)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def T(self) -> Sparse:
        return Sparse(self.lines, not self.by_row, self.columns, self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> Sparse:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        return replace(self, rows=self.rows[rows].copy(), columns=self.columns[columns].copy())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        if not self.by_row:
            return self.T.__array__().T
        return _core.dense_lines(self.lines, self.rows, self.columns).reshape(self.shape)

    def copy(self) -> Sparse:
        values, positions, starts = self.lines
        return replace(self, lines=(values.copy(), np.array(positions), starts))
