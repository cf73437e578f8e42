"""A table in text: its separator, comments, header and quotes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._base.checks import counted
from .cells import is_id_heading, is_number
from .compression import line_blocks
from .table import HEAD_ROWS, Table

BLOCK_BYTES = 1 << 22
_LONGEST_LINE = 1 << 27
_COMMENT = re.compile(r'"?(##|# |![A-Za-z]+_|```|sep=.\s*$)')


class TextTable(Table):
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
            while len(lines) < HEAD_ROWS and (len(lines) < 12 or offset < BLOCK_BYTES):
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
    if not (len(names) == len(cells) > 1 and all(names)) or is_id_heading(cells[0]):
        return False
    # Whole numbers after a word may be a header of numbered samples.
    numbers = list(filter(is_number, cells))
    is_data = numbers == cells or not all(map(str.isdecimal, numbers))
    return is_data or (bool(numbers) and is_id_heading(names[0]))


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
