"""Opens a table by its content: text, a workbook or Parquet."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..._base.checks import listing
from .compression import as_utf8, first_bytes, open_bytes
from .r_data import as_table, is_r_data, load_r_data
from .table import HEAD_ROWS, Block, PathLike, Table
from .text import TextTable


def open_table(path: PathLike, worksheet: str | None = None) -> Table:
    start = first_bytes(Path(path))
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(Path(path), worksheet)
    refuse_worksheet(path, worksheet)
    if start.startswith(b"PAR1"):
        return _Parquet(Path(path))
    if is_r_data(Path(path)):
        return as_table(Path(path), load_r_data(Path(path)))
    return TextTable(str(path), as_utf8(lambda: open_bytes(Path(path)), str(path)))


def refuse_worksheet(path: PathLike, worksheet: str | None) -> None:
    if worksheet is not None:
        raise ValueError(f"{path} is not a workbook, so it has no worksheet {worksheet!r}.")


class Columnar(Table):
    """A table whose blocks come from Arrow, with its header and types known."""

    def read_head(self, names: list[str]) -> None:
        first = next(self._blocks(list(range(len(names))), HEAD_ROWS), None)
        columns = [] if first is None else [column.to_pylist() for column in first.columns]
        rows = zip(*columns, strict=True)
        self.head = [names, *([_cell_text(cell) for cell in row] for row in rows)]

    def set_header(self, row: int) -> None:
        super().set_header(0)

    def _blocks(self, columns: list[int], rows: int = ...) -> Iterator[Any]:
        raise NotImplementedError


class _Parquet(Columnar):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        with self._open() as file:
            schema = file.schema_arrow
        # pandas stores its index last.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self._fields = sorted(schema.names, key=lambda name: name not in index)
        self.read_head(["" if name.startswith("__index_level_") else name for name in self._fields])

    def _blocks(self, columns: list[int], rows: int = 1 << 16) -> Iterator[Any]:
        names = [self._fields[column] for column in columns]
        with self._open() as file:
            for batch in file.iter_batches(rows, columns=names, use_threads=False):
                yield batch.select(names)

    def _parse(self, block: Any, columns: list[int]) -> Block:
        return Block(columns, block.columns)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        try:
            with ParquetFile(Path(self.name)) as file:
                yield file
        except (pa.ArrowException, OSError, KeyError) as error:
            message = f"{self.name} is incomplete or damaged ({error}). Export it again."
            raise ValueError(message) from None


def _workbook(path: Path, worksheet: str | None) -> Table:
    """One worksheet, as tab-separated text: by default the first visible one with a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        if not names:
            raise ValueError(f"{path} has no worksheets, so it may be damaged. Save it again.")
        if worksheet is not None and worksheet not in names:
            raise ValueError(f"{path} has no worksheet {worksheet!r}. It has: {listing(names)}.")
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        shown = [x.name for x in book.sheets_metadata if x.visible == SheetVisibleEnum.Visible]
        sheets = map(load, [worksheet] if worksheet else shown)
        tables = (sheet for sheet in sheets if min(sheet.height, sheet.width) > 1)
        sheet = next(tables, None) or load(worksheet or (shown or names)[0])
        rows = sheet.to_python()
    except CalamineError as error:
        raise ValueError(
            f"{path} cannot be read as a workbook ({error}). If it is a zip archive, unpack it."
        ) from None
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows([_cell_text(cell) for cell in row] for row in rows)
    content = text.getvalue().encode()
    name = f"{path} (worksheet {sheet.name!r})" if len(names) > 1 else str(path)
    table = TextTable(name, lambda: io.BytesIO(content), "\t")
    if len(names) > 1 and worksheet is None:
        table.notes.append(f"Read the worksheet {sheet.name!r}, out of {listing(names)}.")
    return table


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, date):
        return cell.isoformat().removesuffix("T00:00:00")
    return "" if cell is None else str(cell).strip()
