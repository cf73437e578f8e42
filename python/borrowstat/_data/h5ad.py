"""AnnData's on-disk format, as written by version 0.8 and later. Matrices stay on the disk."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd


class Compressed(NamedTuple):
    """A CSR or CSC matrix, with SciPy's names. Its parts may be in memory or on the disk."""

    format: str
    shape: tuple[int, int]
    data: Any
    indices: Any
    indptr: Any


def as_stored(values: Any) -> Any:
    """Any sparse matrix as a `Compressed`, and a dense one as it is, without reading either."""
    if hasattr(type(values), "tocsr"):
        held = values if values.format == "csc" else values.tocsr()
        return Compressed(held.format, held.shape, held.data, held.indices, held.indptr)
    node = values.group if hasattr(type(values), "to_memory") else values
    if hasattr(type(node), "create_group"):
        rows, columns = map(int, node.attrs["shape"])
        parts = node["data"], node["indices"], node["indptr"][...]
        return Compressed(node.attrs["encoding-type"][:3], (rows, columns), *parts)
    return values


@contextmanager
def open_h5ad(path: str | os.PathLike[str]) -> Iterator[Any]:
    import h5py

    os.stat(path)
    try:
        with h5py.File(path) as file:
            yield file
    except (OSError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} is incomplete, or is not an h5ad file from AnnData 0.8 or later ({error}). "
            "Write it again."
        ) from None


def read_frame(group: Any) -> pd.DataFrame:
    import pandas as pd

    index = pd.Index([str(name) for name in _column(group[group.attrs["_index"]])])
    return pd.DataFrame({name: _column(group[name]) for name in group.attrs["column-order"]}, index)


def _column(node: Any) -> Any:
    import pandas as pd

    encoding = node.attrs["encoding-type"]
    if encoding == "categorical":
        levels, is_ordered = _column(node["categories"]), bool(node.attrs["ordered"])
        return pd.Categorical.from_codes(node["codes"][()], levels, ordered=is_ordered)
    if encoding.startswith("nullable"):
        return pd.Series(_column(node["values"])).mask(node["mask"][()]).to_numpy()
    return node.asstr()[()] if encoding == "string-array" else node[()]
