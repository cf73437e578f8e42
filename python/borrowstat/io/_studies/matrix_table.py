"""Reads a matrix from a table: finds its header, ids and samples, and parses the numbers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, zip_longest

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
from .formats import Format
from .long_table import named_format, read_long, refuse_long
from .raw import RawMatrix, choose_samples, note_ignored, note_warnings, pick_samples, read_cells
from .sheet import Match, Sheet, file_stem, refuse_repeats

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
    names, notes = table.names, table.notes
    found = formats.GCT if gct else formats.GEO if geo else formats.by_columns(names)
    found = found if long is None else named_format(table, long)
    if found.samples:
        return read_long(table, found, sheet, id_column, quantity, decimal)
    if found is formats.TABLE and table.head:
        names = table.names = _over_ids(table, sheet)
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
    if quantity and not re.search("intensity|ibaq|top3|quantity", quantity, re.IGNORECASE):
        found = replace(found, kind="unknown") if found.quantities else found
    is_numeric_column, has_number = table.numeric_columns()
    numeric = list(compress(range(len(names)), is_numeric_column))
    if sheet is None:
        if found is formats.TABLE:
            refuse_long(table, None)
            labels = ["" if is_id_heading(name) else name for name in labels]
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
        own |= {
            row[0]: ["" if _is_null(row[k], found) else row[k] for k in chosen]
            for row in sample_rows
            if row[0] != "sample"
        }
        samples = Sheet(table.name, own, notes, table.separator, decimal).frame("sample")
    else:
        namings = [labels]
        if geo and "title" in geo:
            title = dict(zip(geo["geo_accession"], geo["title"], strict=True))
            namings.append([title.get(label, label) for label in labels])
        match = sheet.match(*namings)
        if found is formats.TABLE and match.count < len(sheet):
            if not match.count:
                refuse_long(table, sheet)
            if turned := _turned(table, sheet, match, decimal):
                return turned
        candidates = [match.labels[k] for k in numeric if k and labels[k]] or names
        chosen, samples = pick_samples(sheet, match, table.name, candidates, notes)
        first = _id_column(table, found, id_column, sorted(set(range(len(names))) - set(chosen)))
        is_among_samples = id_column is None and first and first > chosen[0] and labels[first]
        if (
            first
            and is_among_samples
            and is_numeric_column[first]
            and not is_id_heading(names[first])
        ):
            raise settled_by(
                "id_column",
                f"In {table.name}, {names[first]!r} could hold ids or a sample, and the header "
                "could lack a name. Give every column a heading, or name that of the ids",
            )
    used, flags = {*chosen, first}, set(map(key, found.flags))
    spare = [k for k in range(len(names)) if k not in used and names[k]]

    def describes_features(k: int) -> bool:
        is_flag = bool(flags) and key(names[k]) in flags
        return not (is_numeric_column[k] and has_number[k]) or is_flag or is_id_heading(names[k])

    # A number that the format knows to be no sample's, such as a count of peptides.
    own_names = {labels[k] for k in chosen}
    described = list(filter(describes_features, spare))
    measures = [
        k
        for k in spare
        if not (
            labels[k]
            or k in described
            or any(f" {x} " in f" {names[k]} " or (x in names[k] and len(x) > 3) for x in own_names)
        )
    ]
    described = sorted([*described, *measures])
    if first and not names[0] and 0 not in used and not counts_rows(table.first_cells(0)):
        described.insert(0, 0)
    if sheet is not None:
        note_ignored(notes, [names[k] for k in spare if labels[k]], "column")
    ids, values, texts = read_cells(table, first, chosen, described, decimal, found.nulls)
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
    for name, cells in features.items() if found.nulls else ():
        features[name] = np.array(["" if _is_null(x, found) else x for x in cells], object)
    for name in (names[k] for k in measures):
        features[name] = typed(name, list(features[name]), table)
    return RawMatrix(found, values, ids, samples, features, roles, notes)


def _is_null(cell: str, found: Format) -> bool:
    return cell.removesuffix(".0") in found.nulls


def _over_ids(table: Table, sheet: Sheet | None) -> list[str]:
    """The names, moved along by one if they are R's with a separator after the last."""
    names = table.names
    last = table.first_cells(len(names) - 1)
    if (
        names[-1]
        or not names[0]
        or len(names) < 3
        or not all(names[:-1])
        or not any(map(is_number, last))
    ):
        return names
    if sheet is not None:
        return ["", *names[:-1]] if sheet.match(names[:1]).count else names
    if is_id_heading(names[0]):
        return names
    raise ValueError(
        f"The header of {table.name} is one name short: either {names[0]!r} heads the ids and the "
        f"last column has no name, or it is the first sample. Give every column a heading, or "
        f"give the sample sheet."
    )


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
            is_data = row > likely and is_numeric(cells[1:200])
            if not is_data and sheet.match(cells).count > max(1, len(sheet) // 2):
                return row
    return likely


def _sample_labels(
    table: Table, found: Format, quantity: str | None, sheet: Sheet | None
) -> list[str]:
    """For each column, the sample that it would hold, or "" if the format says that it is none."""
    others = set(map(key, (*found.ids, *found.others, *found.signature)))
    if found is formats.TABLE and sheet is not None:
        others = set()
    labels = (
        ["" if key(name) in others else name for name in table.names] if others else [*table.names]
    )
    options = []
    for part in [quantity] if quantity else found.quantities:
        # A longer name of a quantity may hold this one, as MaxLFQ Intensity holds Intensity.
        longer = [x for x in found.quantities if x != part and part.lower() in x.lower()]
        own = [
            "" if any(key(x) in key(name) for x in longer) else _without(name, part)
            for name in labels
        ]
        if any(own):
            options.append((part, own))
    if quantity and not options:
        raise ValueError(
            f"No column of {table.name} starts or ends with {quantity!r}: {listing(labels, 30)}."
        )
    if not options:
        return labels
    prefix, own = options[0]
    if sheet is not None and sheet.match(labels).count == len(sheet) > sheet.match(own).count:
        return labels  # The sheet names whole columns.
    table.notes.append(f"Used the {prefix!r} columns.")
    return own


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
    cells = _left_columns(table, len(left))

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
    (is_numeric_column, has_number), described = table.numeric_columns(), {"", *sheet.columns}
    # Words among numbers are an error later.
    columns = [
        k
        for k in rest
        if table.names[k] not in described and (is_numeric_column[k] or has_number[k])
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
    return _by_rows(table, formats.TABLE, first, columns, cells[first], sheet, decimal)


def _olink_wide(table: Table, sheet: Sheet | None, decimal: str | None) -> RawMatrix | None:
    """Rows that describe the assays, then a row for each sample, and a footer."""
    headings = {key(row[0]): k for k, row in enumerate(table.head[:12]) if len(row) > 1}
    if (
        "assay" not in headings
        or "olinkid" not in headings
        or not table.head[headings["olinkid"]][1].startswith("OID")
    ):
        return None
    above = {
        row[0]: row
        for row in table.head[: headings["olinkid"]]
        if key(row[0]) in ("panel", "assay", "uniprotid")
    }
    # The columns that follow the assays are named only in that row.
    named = zip_longest(table.head[headings["olinkid"]], table.head[headings["assay"]])
    table.head[headings["olinkid"]] = [own or other or "-" for own, other in named]
    table.set_header(headings["olinkid"])
    columns = [k for k, name in enumerate(table.names) if name.startswith("OID")]
    labels = [x for x in _left_columns(table, 1)[0] if not _OLINK_FOOTER.match(x)]
    raw = _by_rows(table, formats.OLINK_WIDE, 0, columns, labels, sheet, decimal)
    checks = [k for k, name in enumerate(table.names) if key(name) == "qcwarning"]
    ids, _, flags = read_cells(table, 0, columns[:1], checks, decimal, raw.format.nulls, labels)
    note_warnings(raw.notes, ids, (("qcwarning", cells) for cells in flags))
    raw.features = {
        name: np.array([row[k] for k in columns], object) for name, row in above.items()
    }
    return raw


def _left_columns(table: Table, count: int) -> list[list[str]]:
    return [list(filter(None, cells)) for cells in table.text_columns(range(count))]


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
    chosen, samples = choose_samples(
        table.name, labels, pd.DataFrame(index=labels), sheet, table.notes
    )
    values = read_cells(
        table, first, columns, [], decimal, found.nulls, [labels[k] for k in chosen]
    )[1]
    ids = pa.array([table.names[k] for k in columns])
    return RawMatrix(found, values.T, ids, samples, notes=table.notes)
