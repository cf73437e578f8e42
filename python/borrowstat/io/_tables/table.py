"""A table in a text file, workbook or Parquet file, read in blocks on several threads.

No type is guessed: text arrives as text, and the reader that knows a column converts it.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeVar, get_args

from ..._base.checks import listing
from ..._base.threads import ordered_map
from .cells import decimal_mark

T = TypeVar("T")
PathLike = str | os.PathLike[str]
DecimalMark = Literal[".", ","]

HEAD_ROWS = 200


class Table:
    """The first rows of a file. Once one is chosen as the header, the rest can be read."""

    separator = "\t"

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: list[str] = []
        self.comments: list[str] = []
        """The lines of comment or metadata at the top."""
        self.head: list[list[str]] = []
        """The first rows, trimmed, less the header and what is above it once that is chosen."""
        self.names: list[str] = []

    def set_header(self, row: int) -> None:
        """Takes the names from a row of the head. With -1, there are none."""
        self.names, self.head = self.head[row], self.head[row + 1 :]

    def take_rows(self, count: int) -> list[list[str]]:
        """The first rows below the header, which will then not be read as data."""
        rows, self.head = self.head[:count], self.head[count:]
        return rows

    def likely_header(self) -> int:
        """The first row that is about as full as the data: titles are shorter."""
        filled = [sum(map(bool, row)) for row in self.head]
        most = max(filled)
        for row, count in enumerate(filled[:20]):
            following = filled[row + 1 : row + 6]
            ends_title = 0 in following and count < most and any(following[following.index(0) :])
            if count and 2 * count >= most and not (ends_title and count <= 2):
                return row
        return filled.index(most)

    def first_cells(self, column: int) -> list[str]:
        return [row[column] for row in self.head if len(row) > column and any(row)]

    def position(self, name: str) -> int:
        """Where the column is that the user named."""
        found = [k for k, own in enumerate(self.names) if own == name] or [
            k for k, own in enumerate(self.names) if own.lstrip("#").lower() == name.lower()
        ]
        if len(found) != 1:
            raise ValueError(
                f"{self.name} must have one column named {name!r}, but has {len(found)}. "
                f"Its columns are: {listing(self.names, 40)}."
            )
        return found[0]

    def decimal(self, columns: Sequence[int], given: str | None) -> str:
        if given not in (None, *get_args(DecimalMark)):
            raise ValueError(f"decimal must be '.' or ',', not {given!r}.")
        cells = (cell for column in columns[:200] for cell in self.first_cells(column))
        return given or decimal_mark(cells, self.separator, self.name)

    def map(self, columns: Sequence[int], convert: Callable[[dict[int, Any]], T]) -> list[T]:
        """`convert` of each block of rows, in order. A block maps positions to Arrow arrays."""
        wanted = sorted(set(columns))

        def work(block: Any) -> T:
            arrays = (column.combine_chunks() for column in self._parse(block, wanted).columns)
            return convert(dict(zip(wanted, arrays, strict=True)))

        return list(ordered_map(work, self._blocks(wanted)))

    def _blocks(self, columns: list[int]) -> Iterator[Any]:
        raise NotImplementedError

    def _parse(self, block: Any, columns: list[int]) -> Any:
        raise NotImplementedError
