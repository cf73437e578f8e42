"""Reads a matrix from a table: finds its header, ids and samples, and parses the numbers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress, zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._base.checks import listing
from ..._base.errors import InputError, Option, settled_by
from .._tables.cells import (
    counts_rows,
    is_id_heading,
    is_number,
    is_numeric,
    key,
    may_be_row_numbers,
)
from .._tables.table import Table
from . import formats
from .annotation import typed
from .formats import TABLE, Format, GctShape
from .long_table import named_format, read_long, refuse_long
from .raw import RawMatrix, choose_samples, note_ignored, note_warnings, pick_samples, read_cells
from .sheet import Match, Sheet, file_stem, refuse_repeats

TextColumns = dict[str, list[str]]

_INTENSITY = re.compile("(?i)intensity|ibaq|top3|quantity")
_OLINK_FOOTER = re.compile(
    r"(?i)(max |plate )?LOD$|Missing Data|Normali[sz]ation|[LU]LOQ|Assay warning"
)


def read_matrix_table(
    table: Table,
    sheet: Sheet | None,
    id_column: str | None,
    quantity: str | None,
    decimal: str | None,
    long: Sequence[str] | None,
) -> RawMatrix:
    """Features may be rows or columns, or each value may have a row."""
    if olink := _olink_wide(table, sheet, decimal):
        return olink
    geo, gct = formats.geo_samples(table), formats.gct_shape(table)
    table.set_header(2 if gct else _header(table, None if long else sheet))
    if long is not None:
        found = named_format(table, long)
    else:
        found = formats.GCT if gct else formats.GEO if geo else formats.by_columns(table.names)
    if found.samples:
        return read_long(table, found, sheet, id_column, quantity, decimal)
    if found is TABLE and table.head:
        _move_names_over_samples(table, sheet)
    sample_rows = _take_sample_rows(table, gct)
    if not table.head:
        hint = " GEO keeps sequencing results in the series' supplementary files." if geo else ""
        raise ValueError(f"{table.name} has no data rows.{hint}")

    labels = _sample_labels(table, found, quantity, sheet)
    if gct:
        labels[: 1 + gct.annotation_columns] = [""] * (1 + gct.annotation_columns)
    wide = _WideTable(table, found, labels, id_column)
    if sheet is None:
        own = wide.choose_all(geo, sample_rows)
        samples = Sheet(table.name, own, table.notes, table.separator, decimal).frame("sample")
    else:
        match = sheet.match(labels, *_titles(labels, geo))
        if found is TABLE and not match.count:
            refuse_long(table, sheet)
        may_be_turned = found is TABLE and match.count < len(sheet)
        if may_be_turned and (turned := _turned(table, sheet, match, decimal)):
            return turned
        samples = wide.choose_from(sheet, match)
    raw = wide.read(samples, decimal)
    if gct:
        gct.check(table.name, len(raw.ids), sum(map(bool, labels)))
    if geo and len(raw.ids) < (promised := formats.geo_row_count(table)):
        raw.notes.append(f"The header promises {promised:,} rows: the file may be incomplete.")
    if found.quantities and quantity and not _INTENSITY.search(quantity):
        raw.format = replace(found, kind="unknown")
    return raw


class _WideTable:
    """A table with a row for each feature. First its columns of samples and ids are chosen."""

    chosen: list[int]
    ids: int | None

    def __init__(self, table: Table, found: Format, labels: list[str], id_column: str | None):
        self.table, self.found, self.labels, self.id_column = table, found, labels, id_column
        self.is_numeric, self.has_number = table.numeric_columns()
        if id_column is not None:
            labels[table.position(id_column)] = ""

    def choose_all(self, geo: TextColumns | None, sample_rows: list[list[str]]) -> TextColumns:
        """Chooses every column that looks like a sample, and gives what the file says of them."""
        table, found, labels = self.table, self.found, self.labels
        if found is TABLE:
            refuse_long(table, None)
            labels[:] = ["" if is_id_heading(name) else name for name in labels]
        places = range(len(table.names))
        self.ids = _id_column(table, found, self.id_column, places)
        is_known = found in (formats.GEO, formats.GCT) or found.quantities
        candidates = places if is_known else compress(places, self.is_numeric)
        self.chosen = [k for k in candidates if labels[k] and k != self.ids]
        if not self.chosen:
            raise ValueError(f"{table.name} has no columns of numbers: {listing(table.names)}.")
        own = {"sample": [file_stem(labels[k]) if found.ids else labels[k] for k in self.chosen]}
        refuse_repeats(own["sample"], table.name)
        if geo and geo["geo_accession"] == own["sample"]:
            own |= {name: cells for name, cells in geo.items() if name != "geo_accession"}
        for row in sample_rows:
            if row[0] != "sample":
                own[row[0]] = _without_nulls((row[k] for k in self.chosen), found)
        return own

    def choose_from(self, sheet: Sheet, match: Match) -> pd.DataFrame:
        """Chooses the sheet's samples, and gives the sheet in their order."""
        table, labels, names = self.table, self.labels, self.table.names
        likely = [match.labels[k] for k in range(1, len(names)) if self.is_numeric[k] and labels[k]]
        self.chosen, samples = pick_samples(sheet, match, table.name, likely or names, table.notes)
        free = sorted(set(range(len(names))) - set(self.chosen))
        ids = self.ids = _id_column(table, self.found, self.id_column, free)
        if ids is not None and ids > self.chosen[0]:
            may_be_sample = labels[ids] and self.is_numeric[ids] and not is_id_heading(names[ids])
            if may_be_sample:
                raise settled_by(
                    "id_column",
                    f"In {table.name}, {names[ids]!r} could hold ids or a sample, and the header "
                    "could lack a name. Give every column a heading, or name that of the ids",
                )
        note_ignored(table.notes, [names[k] for k in self._spare() if labels[k]], "column")
        return samples

    def read(self, samples: pd.DataFrame, decimal: str | None) -> RawMatrix:
        table, found = self.table, self.found
        descriptions, measures = self._feature_columns()
        columns = sorted([*descriptions, *measures])
        ids, values, texts = read_cells(table, self.ids, self.chosen, columns, decimal, found.nulls)
        features: dict[str, Any] = {}
        for k, text in zip(columns, texts, strict=True):
            name, cells = table.names[k] or "row_name", text.to_pandas().array
            features[name] = (
                np.array(_without_nulls(cells, found), object) if found.nulls else cells
            )
        for name in (table.names[k] for k in measures):
            features[name] = typed(name, list(features[name]), table)
        roles = {} if self.ids is None else {"id": table.names[self.ids]}
        return RawMatrix(found, values, ids, samples, features, roles, table.notes)

    def _spare(self) -> list[int]:
        used = {*self.chosen, self.ids}
        return [k for k, name in enumerate(self.table.names) if name and k not in used]

    def _feature_columns(self) -> tuple[list[int], list[int]]:
        """Those of text, and those of numbers that are no sample's, such as counts of peptides."""
        names, flags = self.table.names, set(map(key, self.found.flags))
        samples = {self.labels[k] for k in self.chosen}
        descriptions, measures = [], []
        for k in self._spare():
            is_text = not (self.is_numeric[k] and self.has_number[k])
            if is_text or key(names[k]) in flags or is_id_heading(names[k]):
                descriptions.append(k)
            elif not self.labels[k] and not any(_mentions(names[k], x) for x in samples):
                measures.append(k)
        has_row_names = self.ids and not names[0] and 0 not in self.chosen
        if has_row_names and not counts_rows(self.table.first_cells(0)):
            descriptions.append(0)
        return descriptions, measures


def _mentions(heading: str, sample: str) -> bool:
    """A short name must be a word of its own."""
    return sample in heading if len(sample) > 3 else f" {sample} " in f" {heading} "


def _without_nulls(cells: Iterable[str], found: Format) -> list[str]:
    return ["" if cell.removesuffix(".0") in found.nulls else cell for cell in cells]


def _take_sample_rows(table: Table, gct: GctShape | None) -> list[list[str]]:
    rows = table.take_rows(gct.annotation_rows if gct else 0)
    if short := next((row for row in rows if len(row) < len(table.names)), None):
        raise ValueError(f"The row {short[0]!r} of {table.name} lacks some samples. Complete it.")
    return rows


def _titles(labels: list[str], geo: TextColumns | None) -> list[list[str]]:
    """The samples under GEO's titles, if there are any."""
    if not geo or "title" not in geo:
        return []
    title = dict(zip(geo["geo_accession"], geo["title"], strict=True))
    return [[title.get(label, label) for label in labels]]


def _move_names_over_samples(table: Table, sheet: Sheet | None) -> None:
    """Moves the names along by one if they are R's, with a separator after the last."""
    *names, last = table.names
    has_last_values = any(map(is_number, table.first_cells(len(names))))
    if last or len(names) < 2 or not all(names) or not has_last_values:
        return
    if sheet is not None and sheet.match(names[:1]).count:
        table.names = ["", *names]
    elif sheet is None and not is_id_heading(names[0]):
        raise ValueError(
            f"The header of {table.name} is one name short: either {names[0]!r} heads the ids and "
            "the last column has no name, or it is the first sample. Give every column a heading, "
            "or give the sample sheet."
        )


def _header(table: Table, sheet: Sheet | None) -> int:
    """The first row that names most of the samples, or else the first that is no title."""
    likely = table.likely_header()
    rows = range(min(likely + 8, len(table.head)))
    for row in rows:
        if formats.by_columns(table.head[row]) is not TABLE:
            return row
    if sheet is not None:
        for row in sorted(rows, key=lambda row: row != likely):
            cells = table.head[row][:20_000]
            # Below the likely header, a row of counts could equal samples named 1, 2, 3.
            is_data = row > likely and is_numeric(cells[1:200])
            if not is_data and sheet.match(cells).count > max(1, len(sheet) // 2):
                return row
    return likely


def _sample_labels(
    table: Table, found: Format, quantity: str | None, sheet: Sheet | None
) -> list[str]:
    """For each column, the sample that it would hold, or "" if the format says that it is none."""
    labels = list(table.names)
    if found is not TABLE or sheet is None:
        others = set(map(key, (*found.ids, *found.others, *found.signature)))
        labels = ["" if key(name) in others else name for name in labels]
    for part in [quantity] if quantity else found.quantities:
        # A longer name of a quantity may hold this one, as MaxLFQ Intensity holds Intensity.
        longer = [key(x) for x in found.quantities if x != part and part.lower() in x.lower()]
        own = [
            "" if any(x in key(name) for x in longer) else _without(name, part) for name in labels
        ]
        if not any(own):
            continue
        if sheet is not None and sheet.match(labels).count == len(sheet) > sheet.match(own).count:
            return labels  # The sheet names whole columns.
        table.notes.append(f"Used the {part!r} columns.")
        return own
    if quantity:
        raise ValueError(
            f"No column of {table.name} starts or ends with {quantity!r}: {listing(labels, 30)}."
        )
    return labels


def _without(name: str, quantity: str) -> str:
    """The sample in a column's name, less the quantity at either end and Spectronaut's [1]."""
    pattern = re.escape(quantity)
    match = re.fullmatch(rf"{pattern}(.*)|(?:\[\d+\] )?(.*?)[ ._]{pattern}", name, re.IGNORECASE)
    is_other = match and re.search(rf" (Unique|Total) {pattern}$", name)
    return "" if is_other or not match else (match[1] or match[2] or "").strip(" ._")


def _id_column(table: Table, found: Format, named: str | None, free: Sequence[int]) -> int | None:
    if named is not None:
        return table.position(named)
    keys = [key(name) for name in table.names] if found.ids else []
    for name in found.ids:
        if key(name) in keys:
            return keys.index(key(name))

    def could_name(column: int) -> bool:
        cells = table.first_cells(column)
        are_measures = all(map(is_number, cells)) and not all(cell.isdecimal() for cell in cells)
        return any(cells) and not are_measures

    first = next(filter(could_name, free), None)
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
    names, is_headed = table.first_cells(following), is_id_heading(table.names[following])
    if is_numeric(names):
        return is_headed and all(map(str.isdecimal, filter(None, names)))
    # Numbers with gaps may be Entrez ids, with their symbols beside them.
    return is_headed or counts_rows(cells)


def _turned(table: Table, sheet: Sheet, in_header: Match, decimal: str | None) -> RawMatrix | None:
    """The matrix, if a column at its left names more of the samples than its header does."""
    left = table.text_columns(range(min(2, len(table.names))))
    cells = [list(filter(None, column)) for column in left]

    def evidence(k: int) -> tuple[bool, bool, bool, int]:
        match, heading = sheet.match(cells[k]), table.names[k]
        is_text = not all(map(str.isdecimal, cells[k]))
        is_named = not may_be_row_numbers(heading, cells[k])
        # Numbers match by chance: those of many features hold those of a few samples.
        is_chosen = key(heading) == key(match.column) or match.column == sheet.sample_column
        is_sure = is_text or (
            2 * in_header.count <= len(sheet)
            and ((is_named and is_chosen) or len(cells[k]) <= 2 * len(sheet))
            and not _gives_way(table, k)
        )
        is_enough = match.count > max(in_header.count, len(sheet) // 2)
        return is_enough and is_sure, is_text, is_named, match.count

    first = max(range(len(cells)), key=evidence)
    if not evidence(first)[0]:
        return None
    table.notes.append("The samples are in rows, so the matrix was transposed.")
    columns = _columns_of_features(table, first + 1, sheet)
    return _by_rows(table, TABLE, first, columns, cells[first], sheet, decimal)


def _columns_of_features(table: Table, start: int, sheet: Sheet) -> list[int]:
    """Those from `start` on that have numbers. Words among these are an error later."""
    is_mostly_numbers, has_number = table.numeric_columns()
    named = {k: name for k, name in enumerate(table.names) if k >= start and name}
    columns = [k for k in named if is_mostly_numbers[k] or has_number[k]]
    columns = [k for k in columns if named[k] not in sheet.columns]
    if others := [named[k] for k in sorted(named.keys() - columns)]:
        table.notes.append(f"Left out columns that describe the samples: {listing(others)}.")
    if not columns:
        raise InputError(
            f"{table.name} has no columns of numbers. Is it the sample sheet? If one workbook "
            "holds both, say where each is: (",
            Option("matrix_worksheet"),
            ") and (",
            Option("sheet_worksheet"),
            ").",
        )
    return columns


def _olink_wide(table: Table, sheet: Sheet | None, decimal: str | None) -> RawMatrix | None:
    """Rows that describe the assays, then a row for each sample, and a footer."""
    headings = {key(row[0]): k for k, row in enumerate(table.head[:12]) if len(row) > 1}
    if not {"assay", "olinkid"} <= headings.keys():
        return None
    header = headings["olinkid"]
    if not table.head[header][1].startswith("OID"):
        return None
    above = [row for row in table.head[:header] if key(row[0]) in ("panel", "assay", "uniprotid")]
    # The columns that follow the assays are named only in that row.
    named = zip_longest(table.head[header], table.head[headings["assay"]])
    table.head[header] = [own or other or "-" for own, other in named]
    table.set_header(header)
    columns = [k for k, name in enumerate(table.names) if name.startswith("OID")]
    labels = [x for x in table.text_columns([0])[0] if x and not _OLINK_FOOTER.match(x)]
    raw = _by_rows(table, formats.OLINK_WIDE, 0, columns, labels, sheet, decimal)
    checks = [k for k, name in enumerate(table.names) if key(name) == "qcwarning"]
    ids, _, flags = read_cells(table, 0, columns[:1], checks, decimal, raw.format.nulls, labels)
    note_warnings(raw.notes, ids, (("qcwarning", cells) for cells in flags))
    raw.features = {row[0]: np.array([row[k] for k in columns], object) for row in above}
    return raw


def _by_rows(
    table: Table,
    found: Format,
    first: int,
    columns: list[int],
    labels: list[str],
    sheet: Sheet | None,
    decimal: str | None,
) -> RawMatrix:
    """The matrix of a table whose rows are the samples `labels`. Only chosen rows are parsed."""
    chosen, samples = choose_samples(table.name, pd.DataFrame(index=labels), sheet, table.notes)
    wanted = [labels[k] for k in chosen]
    _, values, _ = read_cells(table, first, columns, [], decimal, found.nulls, wanted)
    ids = pa.array([table.names[k] for k in columns])
    return RawMatrix(found, values.T, ids, samples, notes=table.notes)
