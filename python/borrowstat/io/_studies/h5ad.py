"""Reads the matrix of an h5ad file."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base.checks import listing
from ..._base.errors import settled_by
from ..._data.h5ad import Compressed, as_stored, open_h5ad, read_frame
from .formats import Format
from .raw import RawMatrix, choose_samples
from .sheet import Sheet

_MOST_VALUES = 4 * 10**9


def read_h5ad(path: Path, sheet: Sheet | None, layer: str | None) -> RawMatrix:
    notes: list[str] = []
    with open_h5ad(path) as file:
        layers = list(file.get("layers", ()))
        has_matrix = layer in layers if layer else "X" in file
        if not has_matrix:
            raise settled_by(
                "quantity",
                f"{path} has no matrix {layer or 'X'!r}. Its layers are: "
                f"{listing(layers) or 'none'}. Choose one",
            )
        node = file["layers"][layer] if layer else file["X"]
        obs, var = read_frame(file["obs"]), read_frame(file["var"])
        chosen, samples = choose_samples(str(path), obs, sheet, notes)
        if len(chosen) * len(var) > _MOST_VALUES:
            raise ValueError(
                f"{path} has {len(chosen):,} samples by {len(var):,} features, over the limit "
                f"of {_MOST_VALUES:,} values. Sum the cells of each sample first."
            )
        values = _rows(node, chosen)
    if layers and not layer:
        notes.append(f"Used X, not the layers {listing(layers)}.")
    features = {str(name): column.array for name, column in var.items()}
    ids = pa.array(var.index, pa.string())
    return RawMatrix(Format("h5ad"), values.T, ids, samples, features, notes=notes)


def _rows(node: Any, chosen: list[int]) -> Any:
    if isinstance(held := as_stored(node), Compressed):
        from scipy import sparse

        layout = sparse.csr_array if held.format == "csr" else sparse.csc_array
        matrix = layout((held.data[()], held.indices[()], held.indptr), shape=held.shape)
        values = matrix[chosen].toarray()
    else:
        values = node[()] if len(chosen) == len(node) else node[chosen]
    return values if values.dtype in (np.float32, np.float64) else values.astype(np.float64)
