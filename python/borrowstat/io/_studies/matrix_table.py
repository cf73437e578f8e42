"""Reads a matrix from a table: finds its header, ids and samples, and parses the numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.arrays import Floats
from ..._base.checks import counted, listing
from ..._base.errors import InputError, Option
from .._tables.cells import (
    as_mask,
    as_text,
    counts_rows,
    is_id_heading,
    is_number,
    is_numeric,
    key,
    may_be_row_numbers,
    not_a_number,
    parse_numbers,
)
from .._tables.table import Table
from . import formats
from .annotation import typed
from .formats import Format
from .sheet import Match, Sheet, file_stem, refuse_repeats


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


def read_matrix_table(
    table: Table,
    sheet: Sheet | None,
    id_column: str | None,
    quantity: str | None,
    decimal: str | None,
) -> RawMatrix:
    geo, gct = formats.geo_samples(table), formats.gct_shape(table)
    table.set_header(2 if gct else _header(table, sheet))
    names, notes = table.names, table.notes
    found = formats.GCT if gct else formats.GEO if geo else formats.by_columns(names)
    sample_rows = table.take_rows(gct[3] if gct else 0)
    if short := next((row for row in sample_rows if len(row) < len(names)), None):
        raise ValueError(f"The row {short[0]!r} of {table.name} lacks some samples. Complete it.")
    if not table.head:
        hint = " GEO keeps sequencing results in the series' supplementary files." if geo else ""
        raise ValueError(f"{table.name} has no data rows.{hint}")
    labels = _sample_labels(table, found, quantity, sheet)
    if gct:
        labels[: 1 + gct[2]] = [""] * (1 + gct[2])
    if id_column is not None:
        labels[table.position(id_column)] = ""
    if quantity and not re.search("intensity|ibaq|top3", quantity, re.IGNORECASE):
        found = replace(found, kind="unknown") if found.quantities else found
    numeric = [k for k in range(len(names)) if is_numeric(table.first_cells(k)[:50])]
    if sheet is None:
        first = _id_column(table, found, id_column, range(len(names)))
        is_known = geo or gct or found.quantities
        chosen = [
            k for k in (range(len(names)) if is_known else numeric) if labels[k] and k != first
        ]
        own = {"sample": [file_stem(labels[k]) if found.ids else labels[k] for k in chosen]}
        refuse_repeats(own["sample"], table.name)
        if not chosen:
            raise ValueError(f"{table.name} has no columns of numbers: {listing(names)}.")
        if geo and geo["geo_accession"] == own["sample"]:
            own |= {name: cells for name, cells in geo.items() if name != "geo_accession"}
        own |= {row[0]: [row[k] for k in chosen] for row in sample_rows if row[0] != "sample"}
        samples = Sheet(table.name, own, notes, table.separator, decimal).frame("sample")
    else:
        namings = [labels]
        if geo and "title" in geo:
            title = dict(zip(geo["geo_accession"], geo["title"], strict=True))
            namings.append([title.get(label, label) for label in labels])
        match = sheet.match(*namings)
        is_plain = found is formats.TABLE
        if (
            is_plain
            and match.count < len(sheet)
            and (turned := _turned(table, sheet, match, decimal))
        ):
            return turned
        candidates = [match.labels[k] for k in numeric if k and labels[k]] or names
        chosen, samples = pick_samples(sheet, match, table.name, candidates, notes)
        first = _id_column(table, found, id_column, sorted(set(range(len(names))) - set(chosen)))
    used, flags = {*chosen, first}, set(map(key, found.flags))
    spare = [k for k in range(len(names)) if k not in used and names[k]]

    def describes_features(k: int) -> bool:
        has_numbers = k in numeric and any(map(is_number, table.first_cells(k)[:50]))
        return not has_numbers or key(names[k]) in flags or is_id_heading(names[k])

    # A number that the format knows to be no sample's, such as a count of peptides.
    own_names = [labels[k] for k in chosen]
    measures = [
        k
        for k in spare
        if not (
            labels[k]
            or describes_features(k)
            or any(x in names[k].split() or names[k].endswith(f" {x}") for x in own_names)
        )
    ]
    described = [k for k in spare if describes_features(k) or k in measures]
    if first and not names[0] and 0 not in used and not counts_rows(table.first_cells(0)):
        described.insert(0, 0)
    if sheet is not None:
        note_ignored(notes, [names[k] for k in spare if labels[k]], "column")
    ids, values, texts = read_cells(table, first, chosen, described, decimal)
    if gct and (len(ids), sum(map(bool, labels))) != gct[:2]:
        raise ValueError(
            f"{table.name} declares {gct[0]} features and {gct[1]} samples, but has {len(ids)} and "
            f"{sum(map(bool, labels))}. It is incomplete, or its second line needs correcting."
        )
    if geo and len(ids) < (promised := formats.geo_row_count(table)):
        notes.append(f"The header promises {promised:,} rows: the file may be incomplete.")
    roles = {} if first is None else {"id": names[first]}
    features = {
        names[k] or "row_name": x.to_pandas().array for k, x in zip(described, texts, strict=True)
    }
    for name in (names[k] for k in measures):
        features[name] = typed(name, list(features[name]), table)
    return RawMatrix(found, values, ids, samples, features, roles, notes)


def _header(table: Table, sheet: Sheet | None) -> int:
    """The first row that names most of the samples, or else the first that is no title."""
    likely = table.likely_header()
    rows = range(min(likely + 8, len(table.head)))
    for row in rows:
        if formats.by_columns(table.head[row]) is not formats.TABLE:
            return row
    if sheet is not None:
        for row in sorted(rows, key=lambda row: row != likely):
            cells = table.head[row][:20_000]
            # Below the likely header, a row of counts could equal samples named 1, 2, 3.
            is_data = row > likely and is_numeric(cells[1:])
            if not is_data and sheet.match(cells).count > max(1, len(sheet) // 2):
                return row
    return likely


def _sample_labels(
    table: Table, found: Format, quantity: str | None, sheet: Sheet | None
) -> list[str]:
    """For each column, the sample that it would hold, or "" if the format says that it is none."""
    others = set(map(key, (*found.ids, *found.others, *found.signature)))
    labels = ["" if key(name) in others else name for name in table.names]
    options = []
    for prefix in [quantity] if quantity else found.quantities:
        size, start = len(prefix), prefix.lower()
        own = [n[size:].strip(" ._") if n.lower().startswith(start) else "" for n in labels]
        if any(own):
            options.append((prefix, own))
    if quantity and not options:
        raise ValueError(
            f"No column of {table.name} starts with {quantity!r}: {listing(labels, 30)}."
        )
    if not options:
        return labels
    prefix, own = options[0]
    if sheet is not None and sheet.match(labels).count == len(sheet) > sheet.match(own).count:
        return labels  # The sheet names whole columns.
    table.notes.append(f"Used the {prefix!r} columns.")
    return own


def _id_column(table: Table, found: Format, named: str | None, free: Sequence[int]) -> int | None:
    if named is not None:
        return table.position(named)
    keys = [key(name) for name in table.names]
    for name in found.ids:
        if key(name) in keys:
            return keys.index(key(name))

    def could_name(column: int) -> bool:
        cells = table.first_cells(column)
        are_measures = all(map(is_number, cells)) and not all(cell.isdecimal() for cell in cells)
        return any(cells) and not are_measures

    usable = (column for column in free if could_name(column))
    first = next(usable, None)
    if first is None:
        table.notes.append("No column holds feature ids, so the rows were numbered.")
        return None
    if first + 1 in free and _gives_way(table, first):
        first += 1
    if first:
        table.notes.append(f"Feature ids were taken from column {table.names[first]!r}.")
    return first


def _gives_way(table: Table, column: int) -> bool:
    """Whether the column numbers the rows, and the next one names them."""
    cells, following = table.first_cells(column), column + 1
    if following == len(table.names) or not may_be_row_numbers(table.names[column], cells):
        return False
    # Numbers with gaps may be Entrez ids, with their symbols beside them.
    names = table.first_cells(following)
    if is_numeric(names):
        return is_id_heading(table.names[following]) and all(
            map(str.isdecimal, filter(None, names))
        )
    return is_id_heading(table.names[following]) or counts_rows(cells)


def _turned(table: Table, sheet: Sheet, in_header: Match, decimal: str | None) -> RawMatrix | None:
    """The matrix, if a column at its left names more of the samples than its header does."""
    left = range(min(2, len(table.names)))
    blocks = table.map(left, lambda block: [as_text(c).to_pylist() for c in block.values()])
    cells = [[name for block in blocks for name in block[k] if name] for k in left]

    def evidence(k: int) -> tuple[bool, bool, bool, int]:
        match, heading = sheet.match(cells[k]), table.names[k]
        is_text = not all(map(str.isdecimal, cells[k]))
        is_named = not may_be_row_numbers(heading, cells[k])
        # Numbers match by chance: those of many features hold those of a few samples.
        is_chosen = is_named and (
            key(heading) == key(match.column) or match.column == sheet.sample_column
        )
        is_sure = is_text or (
            2 * in_header.count <= len(sheet)
            and (is_chosen or len(cells[k]) <= 2 * len(sheet))
            and not _gives_way(table, k)
        )
        is_enough = match.count > max(in_header.count, len(sheet) // 2)
        return is_enough and is_sure, is_text, is_named, match.count

    first = max(left, key=evidence)
    if not evidence(first)[0]:
        return None
    notes, rest = table.notes, range(first + 1, len(table.names))
    notes.append("The samples are in rows, so the matrix was transposed.")
    columns = [
        k for k in rest if table.names[k] not in ("", *sheet.columns) and _has_values(table, k)
    ]
    if others := [table.names[k] for k in sorted(set(rest) - set(columns)) if table.names[k]]:
        notes.append(f"Left out columns that describe the samples: {listing(others)}.")
    if not columns:
        raise InputError(
            f"{table.name} has no columns of numbers. Is it the sample sheet? If one workbook "
            "holds both, say where each is: (",
            Option("matrix_worksheet"),
            ") and (",
            Option("sheet_worksheet"),
            ").",
        )
    names, values, _ = read_cells(table, first, columns, [], decimal)
    labels = names.to_pylist()
    chosen, samples = pick_samples(sheet, sheet.match(labels), table.name, labels, notes)
    note_ignored(notes, np.delete(labels, chosen).tolist(), "sample")
    ids = pa.array([table.names[k] for k in columns])
    return RawMatrix(formats.TABLE, values[chosen].T, ids, samples, notes=notes)


def _has_values(table: Table, column: int) -> bool:
    """Whether it has a number, or nothing but gaps. Words among numbers are an error later."""
    cells = table.first_cells(column)
    return any(map(is_number, cells)) or is_numeric(cells)


def read_cells(
    table: Table,
    first: int | None,
    numeric: Sequence[int],
    described: Sequence[int],
    decimal: str | None,
) -> tuple[Any, Floats, list[Any]]:
    """The ids, numbers and descriptions in all rows but the empty ones. Text is in Arrow arrays."""
    mark = table.decimal(numeric, decimal)
    textual = [numeric[0] if first is None else first, *described]

    def convert(block: dict[int, Any]) -> tuple[list[Any], Floats]:
        texts = [as_text(block[k]) for k in textual]
        size, cells = len(texts[0]), [block[k] for k in numeric]
        # One call for all columns, unless a Parquet file gives them different types.
        groups = [cells] if len({c.type for c in cells}) == 1 else [[c] for c in cells]
        parts = []
        for number, group in enumerate(groups):
            values, bad = parse_numbers(pa.concat_arrays(group), mark)
            if bad is not None:
                column, row = number + bad // size, bad % size
                place = f"row {texts[0][row].as_py()!r}, column {table.names[numeric[column]]!r}"
                raise not_a_number(table.name, str(cells[column][row]), place)
            parts.append(values.reshape(len(group), size))
        values = np.concatenate(parts).T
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
