"""Pivots a long table, which has a row for each feature in each sample."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.checks import listing
from ..._base.errors import InputError, Option
from .._tables.cells import as_mask, is_number, key
from .._tables.table import Table
from .formats import Format
from .raw import RawMatrix, choose_samples, note_warnings, read_cells
from .sheet import Sheet, file_stem

_MOST_VALUES = 2 * 10**9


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
    if sheet is not None:
        naming = (x for x, cells in columns.items() if sheet.match(sorted(set(cells))).count)
        is_long = [
            x
            for x in naming
            if len(set(columns[x])) < len(columns[x]) and not all(map(is_number, columns[x]))
        ]
    else:
        text = [x for x, cells in columns.items() if not any(map(is_number, cells))]
        repeats = {x for x in text if 2 * len(set(columns[x])) <= len(columns[x])}
        pairs = ((a, b) for a in repeats for b in text if a != b)
        is_crossed = any(
            len(set(zip(columns[a], columns[b], strict=False))) == len(table.head)
            and (b in repeats or len(set(columns[a])) == 1)
            for a, b in pairs
        )
        is_long = [
            x for x in repeats if is_crossed and key(x).startswith(("sample", "run", "subject"))
        ]
    if is_long:
        raise InputError(
            f"{table.name} is a long table: {is_long[0]!r} names the samples, each on several "
            f"rows. To pivot it, name its columns of features, samples and values, among "
            f"{listing(table.names, 20)} (",
            Option("long"),
            ").",
        )


def read_long(
    table: Table,
    found: Format,
    sheet: Sheet | None,
    id_column: str | None,
    quantity: str | None,
    decimal: str | None,
) -> RawMatrix:
    def first_of(names: tuple[str, ...]) -> int:
        own = (x for name in names for x in (name, *table.names) if key(x) == key(name))
        return table.position(next((x for x in own if x in table.names), names[0]))

    feature = first_of(found.ids if id_column is None else (id_column,))
    sample, value = (
        first_of(found.samples),
        first_of(found.quantities if quantity is None else (quantity,)),
    )
    limits = {table.names.index(x): most for x, most in found.most.items() if x in table.names}
    text = [
        k
        for k, name in enumerate(table.names)
        if name
        and k not in (feature, sample, value)
        and not any(map(is_number, table.first_cells(k)))
    ]
    ids, numbers, (names, *texts) = read_cells(
        table, feature, [value, *limits], [sample, *text], decimal, found.nulls
    )
    described = dict(zip((table.names[k] for k in text), texts, strict=True))

    keep, dropped = np.ones(len(ids), bool), Counter[str]()
    is_unnamed = as_mask(pc.or_(pc.equal(ids, ""), pc.equal(names, "")).combine_chunks())
    rules = {"no feature or no sample": is_unnamed} | {
        f"{table.names[k]} above {most:g}": x > most
        for (k, most), x in zip(limits.items(), numbers.T[1:], strict=True)
    }
    rules |= {
        f"{x} other than {only}": described[x].to_numpy() != only
        for x, only in found.only.items()
        if x in described
    }
    rules |= {
        f"{x} {never}": as_mask(pc.equal(pc.ascii_lower(described[x]).combine_chunks(), never))
        for x, never in found.never.items()
        if x in described
    }
    for reason, is_out in rules.items():
        dropped[reason] = int((is_out & keep).sum())
        keep &= ~is_out
    notes = [*table.notes, f"Pivoted {table.names[value]!r} by {table.names[sample]!r}."]
    notes += [f"Left out {count:,} rows with {reason}." for reason, count in (+dropped).items()]
    note_warnings(notes, names, described.items())

    labels = names.filter(~is_unnamed).unique().to_pylist()
    own = pd.DataFrame(
        index=pd.Index([file_stem(x) for x in labels] if found.signature else labels)
    )
    chosen, samples = choose_samples(table.name, labels, own, sheet, notes)
    places = pc.index_in(names, pa.array([labels[k] for k in chosen], pa.string()))
    columns = places.fill_null(-1).to_numpy()
    used = np.flatnonzero(keep & (columns >= 0))
    (rows, features), columns, given = _coded(ids.take(used)), columns[used], numbers[used, 0]
    if len(features) * len(chosen) > _MOST_VALUES:
        raise ValueError(
            f"{table.name} would pivot to {len(features):,} by {len(chosen):,} values. Check "
            f"which columns name features and samples."
        )
    values, has = np.full((len(features), len(chosen)), np.nan), ~np.isnan(given)
    values[rows[has], columns[has]] = given[has]
    if len(clashes := np.flatnonzero(has & (values[rows, columns] != given))):
        raise InputError(
            f"{table.name} has different values of {table.names[value]!r} for "
            f"{features[rows[clashes[0]]]} in {samples.index[columns[clashes[0]]]}. Keep one, or "
            f"name the column that tells them apart (",
            Option("id_column" if found.signature else "long"),
            ").",
        )
    firsts, annotation = np.unique(rows, return_index=True)[1], {}
    for name, cells in described.items():
        codes, levels = _coded(cells.take(used))
        if (codes == codes[firsts][rows]).all() and any(levels):
            annotation[name] = np.array(levels, object)[codes[firsts]]
    if quantity is not None and quantity not in found.quantities:
        found = replace(found, kind="unknown")
    roles = {"id": table.names[feature]}
    return RawMatrix(
        found, values, pa.array(features, pa.string()), samples, annotation, roles, notes
    )


def _coded(cells: Any) -> tuple[Any, list[str]]:
    """Each cell's place among the distinct ones, which keep their order."""
    coded = cells.combine_chunks().dictionary_encode()
    return coded.indices.to_numpy(), coded.dictionary.to_pylist()
