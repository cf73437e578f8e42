"""Joins a table that describes features, such as their symbols, to a matrix's ids."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._base.checks import listing
from ..._base.errors import InputError
from ..._base.source import Source
from ..._data.missing import NO_NUMBER
from .._tables.cells import are_whole, is_id_heading, is_number, parse_numbers
from .._tables.opening import open_table
from .._tables.table import PathLike, Table

Spelling = Callable[[str], str]


def key_column(
    ids: Sequence[str], columns: Mapping[int, list[str]], spellings: Sequence[Spelling]
) -> tuple[int, Spelling, int]:
    """The first column and spelling that find most of the ids, and how many they find."""
    options = []
    for spell in spellings:
        wanted = set(map(spell, ids))
        for column, cells in columns.items():
            options.append((column, spell, len(wanted.intersection(map(spell, set(cells))))))
    return max(options, key=lambda option: option[2])


def _without_version(name: str) -> str:
    return re.sub(r"^(ENS\w+\d)\.\d+$", r"\1", name)


def annotated(features: pd.DataFrame, path: PathLike) -> tuple[pd.DataFrame, Source]:
    """`features` with the file's columns. The one that holds most of their ids is the key."""
    table = open_table(path)
    table.set_header(table.likely_header())
    places = [k for k, name in enumerate(table.names) if name or not k]
    columns = dict(zip(places, table.text_columns(places), strict=True))
    ids = [str(name) for name in features.index]
    key, spell, count = key_column(list(filter(None, ids)), columns, [str, _without_version])
    rows = sum(map(any, zip(*columns.values(), strict=True)))
    if not count or 2 * count < min(len(set(ids)), len(set(columns[key]))):
        starts = (f"{table.names[k]} ({listing(columns[k][:2])})" for k in columns)
        raise ValueError(
            f"No column of {table.name} holds the matrix's ids, such as {listing(ids[:3])}: at "
            f"most {count:,} are found. Its columns are: {listing(starts, 8)}."
        )
    keys, wanted = pd.Index([spell(x) for x in columns.pop(key)]), pd.Index([spell(x) for x in ids])
    joined, notes = features.copy(), list(table.notes)
    for k, cells in columns.items():
        if name := table.names[k]:
            own = _one_for_each(pd.Series(cells, keys, dtype=object)).reindex(wanted, fill_value="")
            values = typed(name, own.tolist(), table)
            if name not in joined:
                joined[name] = values
            elif not joined[name].equals(pd.Series(values, joined.index)):
                joined[f"{name}_features"] = values
    if lacking := int((~wanted.isin(keys)).sum()):
        notes.append(f"{lacking:,} of the matrix's {len(ids):,} features are not in it.")
    return joined, Source(str(path), "annotation", rows, {}, {"id": table.names[key]}, tuple(notes))


def _one_for_each(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """An id on several rows gets all its different values, between semicolons."""
    cells = cells[(cells != "") & (cells != "NA") & (cells.index != "")]
    is_repeated = cells.index.duplicated(keep=False)
    several = cells[is_repeated].groupby(level=0).agg(lambda x: ";".join(dict.fromkeys(x)))
    return pd.concat([cells[~is_repeated], several]) if len(several) else cells


def typed(name: str, cells: Sequence[str], table: Table) -> Any:
    """Measures as numbers. Ids, and numbers that could be read in two ways, stay text."""
    filled = [cell for cell in set(cells) if cell.lower() not in NO_NUMBER]
    is_text = is_id_heading(name) or any(not is_number(x) or re.match(r"0\d", x) for x in filled)
    if filled and not is_text:
        with suppress(InputError):
            mark = table.decimal(range(len(table.names)), None)
            numbers, bad = parse_numbers(pa.array(cells), mark)
            if bad is None:
                is_whole = are_whole(numbers[~np.isnan(numbers)])
                return pd.Series(numbers).astype("Int64").array if is_whole else numbers.copy()
    return np.array(cells, dtype=object)
