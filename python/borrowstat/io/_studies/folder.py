"""Reads a folder with a file of counts for each sample."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..._base.arrays import Floats
from ..._base.checks import choice, listing
from ..._base.errors import settled_by
from .._tables.cells import is_number
from .._tables.opening import open_table
from .._tables.table import PathLike, Table
from .formats import HTSEQ, SAMPLE_FILES, STAR, TABLE, Format, SampleFile
from .raw import RawMatrix, choose_samples, read_cells
from .sheet import Sheet, file_stem
from .transcripts import summed_to_genes


def read_folder(
    folder: Path, sheet: Sheet | None, quantity: str | None, transcripts: PathLike | None
) -> RawMatrix:
    paths, notes = _files(folder), list[str]()
    # Where every file has the same name, their folders are named for the samples.
    is_by_folder = len({path.name for path in paths}) < len(paths) or paths[0].name.startswith(
        ("quant.sf", "abundance.tsv")
    )
    labels = [path.parent.name if is_by_folder else file_stem(str(path)) for path in paths]
    if sheet is not None and not sheet.match(labels).count:
        labels = max(
            [labels, [path.parent.name for path in paths]], key=lambda x: sheet.match(x).count
        )
    chosen, samples = choose_samples(str(folder), labels, pd.DataFrame(index=labels), sheet, notes)
    kind, ids, described = HTSEQ, None, dict[str, Any]()
    parts: list[Floats] = []
    for path in (paths[k] for k in chosen):
        table = open_table(path)
        own_kind = _kind_of(table)
        columns = [_counts_column(table, own_kind, quantity), *(own_kind.transcripts or ())]
        own, values, texts = read_cells(table, 0, columns, own_kind.describes, ".")
        if own_kind.transcripts and not (np.isfinite(values) & (values >= 0)).all():
            raise ValueError(f"{path} lacks some numbers. Run {own_kind.name} on it again.")
        if ids is not None and not (own_kind is kind and own.equals(ids)):
            raise ValueError(
                f"{path} and {paths[chosen[0]]} list different genes. One is incomplete, or was "
                "counted with another annotation."
            )
        kind, ids = own_kind, own
        described = {
            table.names[k]: x.to_numpy() for k, x in zip(kind.describes, texts, strict=True)
        }
        parts.append(values)
    values = np.stack(parts, axis=2)
    if (kind.transcripts is None) != (transcripts is None):
        raise settled_by(
            "transcripts",
            f"{kind.name} counts transcripts, so give a table of each one's gene"
            if transcripts is None
            else f"{folder} holds counts of genes, so leave the table of transcripts out",
        )
    assert ids is not None
    if transcripts is None:
        found = TABLE if kind is HTSEQ else Format(kind.name, kind="counts")
        return RawMatrix(found, values[:, 0], ids, samples, described, notes=notes)
    reads, lengths, tpm = values.transpose(1, 0, 2)
    genes, counts = summed_to_genes(ids, reads, lengths, tpm, transcripts, notes)
    return RawMatrix(Format(kind.name, kind="counts"), counts, genes, samples, notes=notes)


def _files(folder: Path) -> list[Path]:
    found = {
        kind.name: sorted(path for x in kind.patterns for path in folder.rglob(x))
        for kind in SAMPLE_FILES
    }
    if len(programs := [name for name, paths in found.items() if paths]) > 1:
        raise ValueError(
            f"{folder} has files from {listing(programs)}. Put each program's in a folder of its "
            f"own."
        )
    own = (
        x
        for x in folder.iterdir()
        if x.is_file() and not x.name.startswith(".") and x.suffix != ".summary"
    )
    if not (paths := found[programs[0]] if programs else sorted(own)):
        raise ValueError(f"The folder {folder} has no files of counts.")
    return paths


def _kind_of(table: Table) -> SampleFile:
    """Also sets the table's header."""
    first = table.head[0]
    for kind in SAMPLE_FILES:
        if kind.header and tuple(first[: len(kind.header)]) == kind.header:
            table.set_header(0)
            return kind
    # A header may name the sample by a number, but its first cell is then no gene.
    has_header = len(table.head) > 1 and (not is_number(first[-1]) or not first[0])
    table.set_header(0 if has_header else -1)
    return STAR if table.head[0][0] == "N_unmapped" and len(table.names) == 4 else HTSEQ


def _counts_column(table: Table, kind: SampleFile, quantity: str | None) -> int:
    if (name := quantity or kind.default) is None:
        raise settled_by(
            "quantity",
            f"{kind.name} counted {table.name} in three ways: {listing(kind.quantities)}. Choose "
            f"the one that fits the library",
        )
    column = kind.quantities[choice(name, "quantity", tuple(kind.quantities))] % len(table.names)
    before = column > 1 and all(map(is_number, table.first_cells(column - 1)[-9:]))
    if (
        not column
        or (kind is HTSEQ and before)
        or (kind.quantities.get("counts") == -1 and 0 < len(kind.header) < column)
    ):
        raise ValueError(
            f"{table.name} does not hold the counts of one sample, in a layout that is known."
        )
    return column
