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
    own = pd.DataFrame(index=_labels(paths, sheet))
    chosen, samples = choose_samples(str(folder), own, sheet, notes)
    first, *others = (paths[k] for k in chosen)
    kind, ids, part, described = _read_sample(first, quantity)
    parts = [part]
    for path in others:
        own_kind, own_ids, part, described = _read_sample(path, quantity)
        if own_kind is not kind or not own_ids.equals(ids):
            raise ValueError(
                f"{path} and {first} list different genes. One is incomplete, or was counted with "
                "another annotation."
            )
        parts.append(part)
    values = np.stack(parts, axis=2)
    if (kind.transcripts is None) != (transcripts is None):
        raise settled_by(
            "transcripts",
            f"{kind.name} counts transcripts, so give a table of each one's gene"
            if transcripts is None
            else f"{folder} holds counts of genes, so leave the table of transcripts out",
        )
    found = TABLE if kind is HTSEQ else Format(kind.name, kind="counts")
    if transcripts is None:
        return RawMatrix(found, values[:, 0], ids, samples, described, notes=notes)
    reads, lengths, tpm = values.transpose(1, 0, 2)
    genes, counts = summed_to_genes(ids, reads, lengths, tpm, transcripts, notes)
    return RawMatrix(found, counts, genes, samples, notes=notes)


def _labels(paths: list[Path], sheet: Sheet | None) -> list[str]:
    """The files' names, or their folders' if files share a name or only those are in the sheet."""
    files, folders = [file_stem(str(x)) for x in paths], [x.parent.name for x in paths]
    has_fixed_name = paths[0].name.startswith(("quant.sf", "abundance.tsv"))
    if has_fixed_name or len({path.name for path in paths}) < len(paths):
        return folders
    if sheet is not None and not sheet.match(files).count and sheet.match(folders).count:
        return folders
    return files


def _read_sample(
    path: Path, quantity: str | None
) -> tuple[SampleFile, Any, Floats, dict[str, Any]]:
    """The file's kind, its ids, its counts with any lengths and TPM, and its descriptions."""
    table = open_table(path)
    kind = _kind_of(table)
    columns = [_counts_column(table, kind, quantity), *(kind.transcripts or ())]
    ids, values, texts = read_cells(table, 0, columns, kind.describes, ".")
    if kind.transcripts and not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"{path} lacks some numbers. Run {kind.name} on it again.")
    described = {table.names[k]: x.to_numpy() for k, x in zip(kind.describes, texts, strict=True)}
    return kind, ids, values, described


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
    visible = (x for x in folder.iterdir() if x.is_file() and not x.name.startswith("."))
    paths = found[programs[0]] if programs else sorted(x for x in visible if x.suffix != ".summary")
    if not paths:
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
    follows_numbers = column > 1 and all(map(is_number, table.first_cells(column - 1)[-9:]))
    is_merged = kind.name == "featureCounts" and column > len(kind.header)
    if column == 0 or is_merged or (kind is HTSEQ and follows_numbers):
        raise ValueError(
            f"{table.name} does not hold the counts of one sample, in a layout that is known."
        )
    return column
