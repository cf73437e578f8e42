"""What every reader of a matrix gives, and the steps that they share."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.arrays import Floats
from ..._base.checks import counted, listing
from .._tables.cells import as_mask, as_text, key, not_a_number, parse_numbers
from .._tables.table import Block, Table
from .formats import Format
from .sheet import Match, Sheet, refuse_repeats


@dataclass
class RawMatrix:
    """A file's numbers for the samples wanted, before any row is dropped."""

    format: Format
    values: Floats
    ids: Any
    """An Arrow array of text."""
    samples: pd.DataFrame
    features: dict[str, Any] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def pick_samples(
    sheet: Sheet, match: Match, name: str, candidates: Sequence[str], notes: list[str]
) -> tuple[list[int], pd.DataFrame]:
    """The places of the sheet's samples in the matrix, ascending, and the sheet in that order."""
    places = sheet.places(match, name, candidates)
    if match.spelling:
        notes.append(f"Sample names were matched {match.spelling}.")
    return sorted(places), sheet.frame(match.column).iloc[np.argsort(places)]


def note_ignored(notes: list[str], names: Sequence[str], noun: str) -> None:
    if names:
        notes.append(
            f"Left out {counted(len(names), noun)} not in the sheet: {listing(names, 12)}."
        )


def note_warnings(notes: list[str], samples: Any, columns: Iterable[tuple[str, Any]]) -> None:
    """Names the samples that Olink's checks doubt. Olink leaves it to the user to drop them."""
    flags = (cells for name, cells in columns if key(name) in ("qcwarning", "sampleqc"))
    doubted = (samples.filter(pc.starts_with(x, "warn", ignore_case=True)) for x in flags)
    if names := dict.fromkeys(name for own in doubted for name in own.unique().to_pylist()):
        notes.append(f"Kept {counted(len(names), 'sample')} with a QC warning: {listing(names)}.")


def choose_samples(
    name: str, own: pd.DataFrame, sheet: Sheet | None, notes: list[str]
) -> tuple[list[int], pd.DataFrame]:
    """As `pick_samples`, among the rows of the file's `own` table. Without a sheet, that serves."""
    labels = own.index.tolist()
    if sheet is None:
        refuse_repeats(labels, name)
        return list(range(len(labels))), own
    chosen, samples = pick_samples(sheet, sheet.match(labels), name, labels, notes)
    note_ignored(notes, np.delete(labels, chosen).tolist(), "sample")
    return chosen, samples


def read_cells(
    table: Table,
    first: int | None,
    numeric: Sequence[int],
    described: Sequence[int],
    decimal: str | None,
    nulls: Sequence[str] = (),
    only: Collection[str] | None = None,
) -> tuple[Any, Floats, list[Any]]:
    """The ids, numbers and descriptions in all rows but the empty ones, or `only` in those with
    these ids. Text is in Arrow arrays."""
    mark = table.decimal(numeric, decimal)
    textual = [numeric[0] if first is None else first, *described]
    wanted = None if only is None else pa.array(list(only), pa.string())

    def convert(block: Block) -> tuple[list[Any], Floats]:
        texts, rows = [as_text(block[k]) for k in textual], None
        if wanted is not None:
            rows = np.flatnonzero(as_mask(pc.is_in(texts[0], wanted)))
            texts = [cells.take(rows) for cells in texts]
        size, parts = len(texts[0]), list[Floats]()
        for cells in block.joined(numeric, rows):
            values, bad = parse_numbers(cells, mark, nulls)
            if bad is not None:
                column = table.names[numeric[len(parts) + bad // size]]
                place = f"row {texts[0][bad % size].as_py()!r}, column {column!r}"
                raise not_a_number(table.name, str(cells[bad]), place)
            parts.append(values)
        values = np.concatenate(parts).reshape(len(numeric), size).T
        is_filled = as_mask(pc.not_equal(texts[0], "")) | ~np.isnan(values).all(axis=1)
        return [cells.filter(is_filled) for cells in texts], values[is_filled]

    blocks = table.map([*textual, *numeric], convert)
    ids, *texts = (
        pa.chunked_array([own[k] for own, _ in blocks], pa.string()) for k in range(len(textual))
    )
    # Each block is freed as it is copied, so the matrix is never held twice.
    values, end = np.empty((len(ids), len(numeric))), len(ids)
    while blocks:
        part = blocks.pop()[1]
        values[end - len(part) : end] = part
        end -= len(part)
    if first is None:
        ids = as_text(pa.array(np.arange(1, len(ids) + 1)))
    return ids, values, texts
