"""A table in memory, which gives the readers the same Arrow blocks as a Parquet file does."""

import os
from collections.abc import Iterator
from typing import Any, Protocol

import pandas as pd
import pyarrow as pa

from .._tables.opening import Columnar, open_table
from .._tables.table import Block, PathLike, Table

UNNAMED = "the table"


class ArrowTable(Protocol):
    """A table of polars, pyarrow or any other library that exports Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


TableLike = PathLike | pd.DataFrame | ArrowTable


def as_table(data: TableLike) -> Table:
    if isinstance(data, str | os.PathLike):
        return open_table(data)
    if isinstance(data, pd.DataFrame):
        return _InMemory(_from_pandas(data))
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return _InMemory(pa.table(data))
    raise TypeError(
        f"Pass a path, or a table of pandas, polars or pyarrow, not a {type(data).__name__}."
    )


def _from_pandas(frame: pd.DataFrame) -> Any:
    """A named index is a column too. One of text without a name holds ids, as in `write_table`."""
    columns: list[tuple[Any, Any]] = []
    for level, name in enumerate(frame.index.names):
        labels = frame.index.get_level_values(level)
        if name is None and labels.inferred_type == "string":
            name = "id"
        if name is not None and name not in frame.columns:
            columns.append((name, labels))
    columns += frame.items()
    return pa.table([_as_arrow(x) for _, x in columns], [str(name) for name, _ in columns])


def _as_arrow(column: Any) -> Any:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        # An Arrow column has one type, but pandas may hold chromosomes as 1, 2 and "X".
        return pa.array(column.astype("string"))


class _InMemory(Columnar):
    def __init__(self, table: Any) -> None:
        super().__init__(UNNAMED)
        self._table = table
        self.read_head(table.column_names)

    def _blocks(self, columns: list[int], rows: int = 1 << 16) -> Iterator[Any]:
        for start in range(0, len(self._table), rows):
            yield self._table.select(columns).slice(start, rows)

    def _parse(self, block: Any, columns: list[int]) -> Block:
        return Block(columns, [_plain(column.combine_chunks()) for column in block.columns])


def _plain(cells: Any) -> Any:
    """Numbers or plain text. Arrow cannot select rows of the views that polars keeps text in."""
    if pa.types.is_dictionary(cells.type):
        return _plain(cells.dictionary).take(cells.indices)
    is_number = pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)
    return cells if is_number else cells.cast(pa.string())
