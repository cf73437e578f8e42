"""Reads the matrices that are not one table: h5ad files, and folders with a file per sample."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._base.checks import choice, listing
from ..._base.errors import settled_by
from ..._data.cells import refuse_cells
from ..._data.h5ad import open_h5ad, read_frame
from .._tables.cells import is_number
from .._tables.opening import open_table
from .formats import TABLE, Format
from .matrix_table import RawMatrix, note_ignored, pick_samples, read_cells
from .sheet import Sheet, file_stem, refuse_repeats

_MOST_VALUES = 4 * 10**9
_STRANDS = ("unstranded", "forward", "reverse")


def _samples(
    name: str, labels: list[str], own: pd.DataFrame, sheet: Sheet | None, notes: list[str]
) -> tuple[list[int], pd.DataFrame]:
    if sheet is None:
        refuse_repeats(own.index.tolist(), name)
        return list(range(len(labels))), own
    chosen, samples = pick_samples(sheet, sheet.match(labels), name, labels, notes)
    note_ignored(notes, np.delete(labels, chosen).tolist(), "sample")
    return chosen, samples


def read_folder(folder: Path, sheet: Sheet | None, quantity: str | None) -> RawMatrix:
    """The counts that STAR or HTSeq wrote, one file without a header for each sample."""
    paths = sorted(folder.rglob("*ReadsPerGene.out.tab*")) or sorted(
        path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")
    )
    if not paths:
        raise ValueError(f"The folder {folder} has no files of counts.")
    labels, notes = [file_stem(str(path)) for path in paths], list[str]()
    chosen, samples = _samples(str(folder), labels, pd.DataFrame(index=labels), sheet, notes)
    ids = None
    columns: list[Any] = []
    for path in (paths[k] for k in chosen):
        table = open_table(path)
        table.set_header(-1)
        column = len(table.names) - 1
        if table.head[0][0] == "N_unmapped" and column == len(_STRANDS):
            if quantity is None:
                raise settled_by(
                    "quantity",
                    f"STAR counted {path} in three ways: {listing(_STRANDS)}. Choose the one that "
                    "fits the library",
                )
            column = 1 + _STRANDS.index(choice(quantity, "quantity", _STRANDS))
        elif not column or (column > 1 and all(map(is_number, table.first_cells(column - 1)[-9:]))):
            raise ValueError(f"{path} does not hold the counts of one sample from STAR or HTSeq.")
        own, values, _ = read_cells(table, 0, [column], [], ".")
        if ids is not None and not own.equals(ids):
            raise ValueError(
                f"{path} and {paths[chosen[0]]} list different genes. One is incomplete, or was "
                "counted with another annotation."
            )
        ids = own
        columns.append(values)
    return RawMatrix(TABLE, np.hstack(columns), ids, samples, notes=notes)


def read_h5ad(path: Path, sheet: Sheet | None, layer: str | None, allow_cells: bool) -> RawMatrix:
    notes: list[str] = []
    with open_h5ad(path) as file:
        layers = list(file.get("layers", ()))
        if layer not in layers if layer else "X" not in file:
            raise settled_by(
                "quantity",
                f"{path} has no matrix {layer or 'X'!r}. Its layers are: "
                f"{listing(layers) or 'none'}. Choose one",
            )
        node = file["layers"][layer] if layer else file["X"]
        if not allow_cells:
            refuse_cells(node, str(path), samples_in_rows=True)
        obs, var = read_frame(file["obs"]), read_frame(file["var"])
        chosen, samples = _samples(str(path), obs.index.tolist(), obs, sheet, notes)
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
    if "shape" in node.attrs:
        from scipy import sparse

        layout = sparse.csr_array if "csr" in node.attrs["encoding-type"] else sparse.csc_array
        parts = (node["data"][()], node["indices"][()], node["indptr"][()])
        values = layout(parts, shape=tuple(node.attrs["shape"]))[chosen].toarray()
    else:
        values = node[()] if len(chosen) == len(node) else node[chosen]
    return values if values.dtype in (np.float32, np.float64) else values.astype(np.float64)
