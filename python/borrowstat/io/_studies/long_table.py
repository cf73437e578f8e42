"""Pivots a long table, which has a row for each feature in each sample."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.arrays import Floats, Mask
from ..._base.checks import listing
from ..._base.errors import InputError, Option
from .._tables.cells import as_mask, is_number, key
from .._tables.table import Table
from .formats import Format
from .raw import RawMatrix, choose_samples, note_warnings, read_cells
from .sheet import Sheet, file_stem

_MOST_VALUES = 2 * 10**9
_SAMPLE_WORDS = "sample", "run", "subject"


def named_format(table: Table, columns: Any) -> Format:
    if isinstance(columns, str) or len(set(columns)) != 3:
        raise ValueError("long must name three columns: of features, of samples and of values.")
    feature, sample, value = (table.names[table.position(name)] for name in columns)
    return Format("long table", ids=(feature,), samples=(sample,), quantities=(value,))


def refuse_long(table: Table, sheet: Sheet | None) -> None:
    """Stops at a table of an unknown format in which a column names each sample many times."""
    if len(table.names) > 60 or len(table.head) < 4:
        return
    columns = {name: table.first_cells(k) for k, name in enumerate(table.names)}
    if sheet is None:
        naming = [x for x in _crossed(columns, len(table.head)) if key(x).startswith(_SAMPLE_WORDS)]
    else:
        repeating = [x for x, cells in columns.items() if len(set(cells)) < len(cells)]
        text = [x for x in repeating if not all(map(is_number, columns[x]))]
        naming = [x for x in text if sheet.match(sorted(set(columns[x]))).count]
    if naming:
        raise InputError(
            f"{table.name} is a long table: {naming[0]!r} names the samples, each on several "
            f"rows. To pivot it, name its columns of features, samples and values, among "
            f"{listing(table.names, 20)} (",
            Option("long"),
            ").",
        )


def _crossed(columns: dict[str, list[str]], rows: int) -> list[str]:
    """The columns of text that repeat their cells, if two together tell all the rows apart."""
    text = [x for x, cells in columns.items() if not any(map(is_number, cells))]
    repeats = [x for x in text if 2 * len(set(columns[x])) <= len(columns[x])]
    for a, b in product(repeats, text):
        may_cross = a != b and (b in repeats or len(set(columns[a])) == 1)
        if may_cross and len(set(zip(columns[a], columns[b], strict=False))) == rows:
            return repeats
    return []


def read_long(
    table: Table,
    found: Format,
    sheet: Sheet | None,
    id_column: str | None,
    quantity: str | None,
    decimal: str | None,
) -> RawMatrix:
    feature = _first_of(table, found.ids if id_column is None else (id_column,))
    sample = _first_of(table, found.samples)
    value = _first_of(table, found.quantities if quantity is None else (quantity,))
    limited = [name for name in found.most if name in table.names]
    numeric = [value, *map(table.names.index, limited)]
    others = [k for k, name in enumerate(table.names) if name and k not in (feature, sample, value)]
    text = [k for k in others if not any(map(is_number, table.first_cells(k)))]
    ids, numbers, (names, *texts) = read_cells(
        table, feature, numeric, [sample, *text], decimal, found.nulls
    )
    described = dict(zip((table.names[k] for k in text), texts, strict=True))

    notes = table.notes
    notes.append(f"Pivoted {table.names[value]!r} by {table.names[sample]!r}.")
    is_unnamed = as_mask(pc.or_(pc.equal(ids, ""), pc.equal(names, "")))
    scores = dict(zip(limited, numbers.T[1:], strict=True))
    keep = _rows_to_keep(found, is_unnamed, scores, described, notes)
    note_warnings(notes, names, described.items())

    labels = names.filter(~is_unnamed).unique().to_pylist()
    own = [file_stem(x) for x in labels] if found.signature and sheet is None else labels
    chosen, samples = choose_samples(table.name, pd.DataFrame(index=own), sheet, notes)
    places = pc.index_in(names, pa.array([labels[k] for k in chosen], pa.string()))
    columns = places.fill_null(-1).to_numpy()
    used = np.flatnonzero(keep & (columns >= 0))
    rows, features = _coded(ids.take(used))
    columns, shape = columns[used], (len(features), len(chosen))
    values, clashes = _pivoted(table.name, numbers[used, 0], rows, columns, shape)
    if len(clashes):
        raise InputError(
            f"{table.name} has different values of {table.names[value]!r} for "
            f"{features[rows[clashes[0]]]} in {samples.index[columns[clashes[0]]]}. Keep one, or "
            f"name the column that tells them apart (",
            Option("id_column" if found.signature else "long"),
            ").",
        )
    if quantity is not None and quantity not in found.quantities:
        found = replace(found, kind="unknown")
    ids, roles = pa.array(features, pa.string()), {"id": table.names[feature]}
    return RawMatrix(found, values, ids, samples, _of_features(described, used, rows), roles, notes)


def _first_of(table: Table, names: tuple[str, ...]) -> int:
    """The place of the first of these that the table has, best of all in the same spelling."""
    for name in names:
        if alike := [x for x in table.names if key(x) == key(name)]:
            return table.position(name if name in alike else alike[0])
    return table.position(names[0])


def _rows_to_keep(
    found: Format, is_unnamed: Mask, scores: dict[str, Floats], described: Any, notes: list[str]
) -> Mask:
    """Those that pass the format's rules. Each other row is counted under the first it fails."""
    rules = {"no feature or no sample": is_unnamed}
    for name, score in scores.items():
        rules[f"{name} above {found.most[name]:g}"] = score > found.most[name]
    for name, only in found.only.items():
        if name in described:
            rules[f"{name} other than {only}"] = as_mask(pc.not_equal(described[name], only))
    for name, never in found.never.items():
        if name in described:
            rules[f"{name} {never}"] = as_mask(pc.equal(pc.ascii_lower(described[name]), never))
    keep = np.ones(len(is_unnamed), bool)
    for reason, is_out in rules.items():
        if count := (is_out & keep).sum():
            notes.append(f"Left out {count:,} rows with {reason}.")
        keep &= ~is_out
    return keep


def _pivoted(
    name: str, given: Floats, rows: Any, columns: Any, shape: tuple[int, int]
) -> tuple[Floats, Any]:
    """The matrix, and the places of the `given` values that another has overwritten."""
    if shape[0] * shape[1] > _MOST_VALUES:
        raise ValueError(
            f"{name} would pivot to {shape[0]:,} by {shape[1]:,} values. Check which columns name "
            "features and samples."
        )
    values, has = np.full(shape, np.nan), ~np.isnan(given)
    values[rows[has], columns[has]] = given[has]
    return values, np.flatnonzero(has & (values[rows, columns] != given))


def _of_features(described: dict[str, Any], used: Any, rows: Any) -> dict[str, Any]:
    """The columns that are the same in all `used` rows of a feature, with a cell for each."""
    firsts, annotation = np.unique(rows, return_index=True)[1], {}
    for name, cells in described.items():
        codes, levels = _coded(cells.take(used))
        if (codes == codes[firsts][rows]).all() and any(levels):
            annotation[name] = np.array(levels, object)[codes[firsts]]
    return annotation


def _coded(cells: Any) -> tuple[Any, list[str]]:
    """Each cell's place among the distinct ones, which keep their order."""
    coded = cells.combine_chunks().dictionary_encode()
    return coded.indices.to_numpy(), coded.dictionary.to_pylist()
