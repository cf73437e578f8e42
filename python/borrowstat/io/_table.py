"""A table in a text file, workbook or Parquet file, read in blocks on several threads.

No type is guessed: text arrives as text, and the reader that knows a column converts it.
"""

import csv
import io
import os
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from datetime import date
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .._checks import listing
from .._threads import get_threads
from ._bytes import first_bytes, line_blocks, open_bytes
from ._cells import decimal_mark, is_number
from ._source import counted

T = TypeVar("T")
PathLike = str | os.PathLike[str]

BLOCK_BYTES = 1 << 22
_HEAD_ROWS = 200
_LONGEST_LINE = 1 << 27
_COMMENT = re.compile(r'"?(##|# |![A-Za-z]+_|```|sep=.\s*$)')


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
        if given not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {given!r}.")
        cells = (cell for column in columns[:200] for cell in self.first_cells(column))
        return given or decimal_mark(cells, self.separator, self.name)

    def map(self, columns: Sequence[int], convert: Callable[[dict[int, Any]], T]) -> list[T]:
        """`convert` of each block of rows, in order. A block maps positions to Arrow arrays."""
        wanted, threads = sorted(set(columns)), get_threads()

        def work(block: Any) -> T:
            arrays = (column.combine_chunks() for column in self._parse(block, wanted).columns)
            return convert(dict(zip(wanted, arrays, strict=True)))

        if threads == 1:
            return [work(block) for block in self._blocks(wanted)]
        done: list[T] = []
        pending: deque[Future[T]] = deque()
        # The pool lives only as long as the call, so a fork inherits no threads from it.
        with ThreadPoolExecutor(threads) as pool:
            for block in self._blocks(wanted):
                pending.append(pool.submit(work, block))
                if len(pending) > min(threads, 16):
                    done.append(pending.popleft().result())
            return done + [future.result() for future in pending]

    def _blocks(self, columns: list[int]) -> Iterator[Any]:
        raise NotImplementedError

    def _parse(self, block: Any, columns: list[int]) -> Any:
        raise NotImplementedError


def open_table(path: PathLike, worksheet: str | None = None) -> Table:
    start = first_bytes(Path(path))
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(Path(path), worksheet)
    if worksheet is not None:
        raise ValueError(f"{path} is not a workbook, so it has no worksheet {worksheet!r}.")
    if start.startswith(b"PAR1"):
        return _Parquet(Path(path))
    return _Text(str(path), lambda: open_bytes(Path(path)))


class _Text(Table):
    def __init__(
        self, name: str, opener: Callable[[], AbstractContextManager[Any]], separator: str = ""
    ) -> None:
        super().__init__(name)
        self._open, self._start = opener, 0
        lines, ends = self._first_lines()
        self.separator = separator or _separator(
            [line for line in lines if line.strip() and not _COMMENT.match(line)]
        )
        if _is_header(self.comments[-1:], lines[:1], self.separator):
            lines, ends = [self.comments.pop()[2:], *lines], [self._start, *ends]
        self._refuse_no_break_spaces(re.sub(r'"[^"]*"', "", line) for line in lines)
        self._ends: list[int] = []
        reader = _split(lines, self.separator)
        try:
            for row in reader:
                self.head.append([cell.strip() for cell in row])
                self._ends.append(ends[reader.line_num - 1])
        except csv.Error:
            raise self._open_quote(lines[len(self.head)]) from None
        if not any(map(any, self.head)):
            raise ValueError(f"{name} is empty: it has no table. Export it again.")

    def _first_lines(self) -> tuple[list[str], list[int]]:
        """The first lines after the comments, and the offset in bytes at which each ends."""
        lines: list[str] = []
        ends: list[int] = []
        offset, has_started = 0, False
        with self._open() as stream:
            text = io.TextIOWrapper(stream, "utf-8", newline="")
            while len(lines) < _HEAD_ROWS and (len(lines) < 12 or offset < BLOCK_BYTES):
                try:
                    line = text.readline(_LONGEST_LINE)
                except UnicodeDecodeError:
                    raise self._not_utf8() from None
                if len(line) == _LONGEST_LINE or "\0" in line:
                    raise ValueError(
                        f"{self.name} is not a table of UTF-8 text: it has NUL bytes, or a line "
                        "of over 128 MB. Save it again as CSV UTF-8."
                    )
                if not line:
                    break
                offset += len(line.encode())
                line = line.removeprefix("\ufeff")
                is_blank = not line.strip(" \t,;\r\n")
                if not has_started and (is_blank or _COMMENT.match(line)):
                    self.comments.append(line.rstrip("\r\n"))
                    self._start = offset
                else:
                    has_started = True
                    lines.append(line)
                    ends.append(offset)
        return lines, ends

    def set_header(self, row: int) -> None:
        above = [cells for cells in self.head[: max(row, 0)] if any(cells)]
        names, rows = self.head[row] if row >= 0 else [], self.head[row + 1 :]
        is_data = [any(cells) and not _COMMENT.match(cells[0]) for cells in rows]
        data = list(compress(rows, is_data))
        width = Counter(map(len, data)).most_common(1)[0][0] if data else len(names)
        named = max((k + 1 for k, name in enumerate(names) if name), default=0)
        used = max(
            (k + 1 for cells in data for k in range(named, len(cells)) if cells[k]), default=0
        )
        if row >= 0 and used == named + 1 and width == len(names) + 1:
            names = ["", *names]  # R gives its row names no heading.
        elif row >= 0 and (named > width or used > len(names)):
            longest = max(data, key=len)
            raise self._ragged(len(names), longest if used > len(names) else min(data, key=len))
        self.names = (names + [""] * width)[:width]
        self.head = data
        self._start = self._ends[row] if row >= 0 else self._start
        self._ends = list(compress(self._ends[row + 1 :], is_data))
        if above and not above[0][0].startswith("#1."):
            self.notes.append(f"Skipped {counted(len(above), 'line')} above the header.")

    def take_rows(self, count: int) -> list[list[str]]:
        rows = super().take_rows(count)
        self._start = self._ends[len(rows) - 1] if rows else self._start
        return rows

    def _blocks(self, columns: list[int]) -> Iterator[bytes]:
        with self._open() as stream:
            stream.read(self._start)
            # Each column costs a little in each block, so wide tables take larger ones.
            yield from line_blocks(stream, BLOCK_BYTES * min(1 + len(self.names) // 2000, 32))

    def _parse(self, block: bytes, columns: list[int]) -> Any:
        if self.separator == " ":
            block = _single_spaces(block)
        try:
            table = self._parse_regular(block, columns)
        except pa.ArrowInvalid:
            block = self._regular(block)
            table = self._parse_regular(block, columns)
        if b'"' in block and len(table) < block.count(b"\n"):
            for cells in self._parse_regular(block, range(len(self.names))).columns:
                # A cell that holds a whole row began with a quote that was meant as text.
                breaks = cells.filter(pc.match_substring(cells, "\n")).to_pylist()
                for cell in breaks:
                    if cell.count(self.separator) >= len(self.names) - 1:
                        raise self._open_quote(cell)
        return table

    def _parse_regular(self, block: bytes, columns: Sequence[int]) -> Any:
        wanted = [str(column) for column in columns]
        return pyarrow.csv.read_csv(
            pa.BufferReader(block or b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=[str(k) for k in range(len(self.names))],
                use_threads=False,
                block_size=len(block) + 2,
            ),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
            ),
        )

    def _regular(self, block: bytes) -> bytes:
        """The block without the blank lines, comments and spare separators that Arrow refuses."""
        try:
            lines = io.StringIO(block.decode(), newline="").readlines()
        except UnicodeDecodeError:
            raise self._not_utf8() from None
        width, out = len(self.names), io.StringIO()
        writer = csv.writer(out, delimiter=self.separator)
        reader = _split([line for line in lines if not _COMMENT.match(line)], self.separator)
        try:
            for row in reader:
                if len(row) >= width and not "".join(row[width:]).strip():
                    writer.writerow(row[:width])
                elif "".join(row).strip() and [c for c in row if c] != [c for c in self.names if c]:
                    raise self._ragged(width, row)
        except csv.Error:
            raise self._open_quote(next(line for line in lines if line.count('"') % 2)) from None
        return out.getvalue().encode()

    def _ragged(self, width: int, row: list[str]) -> ValueError:
        shown = " ".join(row)
        self._refuse_no_break_spaces([shown])
        if any("\n" in cell for cell in row):
            return self._open_quote(shown)
        return ValueError(
            f"{self.name} has {width} columns, but the row {shown[:80]!r} has "
            f"{counted(len(row), 'field')}. The file may be incomplete. Correct or remove that row."
        )

    def _refuse_no_break_spaces(self, lines: Iterable[str]) -> None:
        """Where spaces separate cells, these could either do so too or be part of a cell."""
        for line in lines if self.separator == " " else ():
            if re.search("[\u00a0\u2007\u202f]", line) and not _COMMENT.match(line):
                raise ValueError(
                    f"{self.name} is separated by spaces, but has no-break spaces too, as in "
                    f"{line.strip()[:60]!r}. Replace them with ordinary spaces, or use tabs."
                )

    def _open_quote(self, text: str) -> ValueError:
        return ValueError(
            f"{self.name} has a quotation mark that its cell does not close, at {text[:60]!r}. "
            "Remove or close it."
        )

    def _not_utf8(self) -> ValueError:
        return ValueError(f"{self.name} is not UTF-8 text. Save it again as CSV UTF-8.")


def _split(lines: list[str], separator: str) -> Any:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _is_header(comment: list[str], first: list[str], separator: str) -> bool:
    """Whether the last comment names the columns of the data below, as `numpy.savetxt` has it."""
    if not (comment and first and comment[0].startswith("# ")):
        return False
    names, cells = (x.strip().split(separator.strip(" ") or None) for x in (comment[0][2:], *first))
    return len(names) == len(cells) > 1 and all(names) and any(map(is_number, cells))


def _separator(lines: list[str]) -> str:
    """Tab if most lines have one, or else what gives most lines the same number of fields."""
    if 2 * sum("\t" in line.strip("\r\n") for line in lines) > len(lines):
        return "\t"
    bare = [re.sub(r'"[^"]*"', "x", line) for line in lines]

    def agreement(separator: str) -> int:
        counts = Counter(len(line.split(separator.strip() or None)) for line in bare)
        # A header may be one field short.
        return max((counts[n] + (n > 2 and n - 1 in counts) for n in counts if n > 1), default=0)

    scores = {separator: agreement(separator) for separator in ";, "}
    # Titles and names have spaces too, so a space must win clearly, or fit every line.
    return max(
        scores, key=lambda s: scores[s] * (0.6 if s == " " and scores[s] < len(lines) else 1)
    )


def _single_spaces(block: bytes) -> bytes:
    """Each run of blanks as one space, and none at either end of a line."""
    if not (block[:1] == b" " or block[-1:] == b" " or b"\t" in block):
        data = np.frombuffer(block, np.uint8)
        is_gap, is_space = data <= 32, data == 32
        if not (is_gap[1:] & is_gap[:-1] & (is_space[1:] | is_space[:-1])).any():
            return block
    data = np.frombuffer(b"\n" + block.replace(b"\t", b" ") + b"\n", np.uint8)
    is_blank = data == 32
    if b'"' in block:
        is_blank &= ~np.logical_xor.accumulate(data == 34)
    is_blank[:-1] &= data[1:] <= 32
    data = data[~is_blank]
    is_indent = (data[1:] == 32) & (data[:-1] < 32)
    return bytes(data[1:][~is_indent])


class _Parquet(Table):
    def __init__(self, path: Path) -> None:
        from pyarrow.parquet import ParquetFile

        super().__init__(str(path))
        self._open = partial(ParquetFile, path)
        try:
            with self._open() as file:
                schema = file.schema_arrow
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None
        # pandas stores its index last.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self._fields = sorted(schema.names, key=lambda name: name not in index)
        first = next(self._blocks(list(range(len(self._fields))), _HEAD_ROWS), None)
        columns = [] if first is None else [column.to_pylist() for column in first.columns]
        self.head = [["" if name.startswith("__index_level_") else name for name in self._fields]]
        self.head += [[_cell_text(cell) for cell in row] for row in zip(*columns, strict=True)]

    def set_header(self, row: int) -> None:
        super().set_header(0)

    def _blocks(self, columns: list[int], rows: int = 1 << 16) -> Iterator[Any]:
        names = [self._fields[column] for column in columns]
        try:
            with self._open() as file:
                for batch in file.iter_batches(rows, columns=names, use_threads=False):
                    yield batch.select(names)
        except (pa.ArrowException, OSError, KeyError) as error:
            raise self._damaged(error) from None

    def _parse(self, block: Any, columns: list[int]) -> Any:
        return pa.Table.from_batches([block])

    def _damaged(self, error: Exception) -> ValueError:
        return ValueError(f"{self.name} is incomplete or damaged ({error}). Export it again.")


def _workbook(path: Path, worksheet: str | None) -> Table:
    """One worksheet, as tab-separated text: by default the first that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        if worksheet is not None and worksheet not in names:
            raise ValueError(f"{path} has no worksheet {worksheet!r}. It has: {listing(names)}.")
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        sheets = map(load, [worksheet] if worksheet else names)
        tables = (sheet for sheet in sheets if min(sheet.height, sheet.width) > 1)
        sheet = next(tables, None) or load(worksheet or names[0])
        rows = sheet.to_python()
    except CalamineError as error:
        raise ValueError(
            f"{path} cannot be read as a workbook ({error}). If it is a zip archive, unpack it."
        ) from None
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows([_cell_text(cell) for cell in row] for row in rows)
    content = text.getvalue().encode()
    name = f"{path} (worksheet {sheet.name!r})" if len(names) > 1 else str(path)
    table = _Text(name, lambda: io.BytesIO(content), "\t")
    if len(names) > 1 and worksheet is None:
        table.notes.append(f"Read the worksheet {sheet.name!r}, out of {listing(names)}.")
    return table


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, date):
        return cell.isoformat().removesuffix("T00:00:00")
    return "" if cell is None else str(cell).strip()
