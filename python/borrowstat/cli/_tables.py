"""Writes large tables as TSV or Parquet, a block of rows at a time."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip

import borrowstat as bs

_BLOCK_ROWS = 1 << 16
_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^\s*([+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-])$"
# Spreadsheets may also split at commas and semicolons, but not within quotes.
_NEEDS_QUOTES = r'["\t\r\n]|[,;]\s*[=+\-@]'


@dataclass(frozen=True)
class Probabilities:
    """A column of p-values that is made from their logarithms, so that none is written as 0."""

    neg_log10: Any


def write_table(path: Path, columns: Mapping[str, Any], done: Callable[[float], None]) -> None:
    """The format is that of the path's ending. `done` is told the share written so far."""
    sources = [_source(values) for values in columns.values()]
    is_probability = [isinstance(values, Probabilities) for values in columns.values()]
    rows = len(sources[0])

    def blocks() -> Iterator[list[Any]]:
        for start in range(0, rows or 1, _BLOCK_ROWS):
            yield [pa.array(x[start : start + _BLOCK_ROWS], from_pandas=True) for x in sources]
            done(start / (rows or 1))

    if path.suffix == ".parquet":
        return _write_parquet(path, list(columns), is_probability, blocks())

    def encode(cells: list[Any]) -> bytes:
        cells[-1] = pc.binary_join_element_wise(
            cells[-1], "", "\n", null_handling="replace", null_replacement="NA"
        )
        lines = pc.binary_join_element_wise(
            *cells, "\t", null_handling="replace", null_replacement="NA"
        )
        text = memoryview(lines.buffers()[2] or b"")[: pc.sum(pc.binary_length(lines)).as_py() or 0]
        # A gzip file may be many members in a row, so each block is compressed by itself.
        return bytes(igzip.compress(text, 1, mtime=0) if path.suffix == ".gz" else text)

    def work(block: list[Any]) -> bytes:
        pairs = zip(block, is_probability, strict=True)
        return encode([_probability_text(x) if is_p else _text(x) for x, is_p in pairs])

    threads, pending = min(bs.get_threads(), 16), deque[Future[bytes]]()
    with path.open("wb") as file, ThreadPoolExecutor(threads) as pool:
        file.write(encode([_text(pa.array([name])) for name in columns]))
        for block in blocks():
            pending.append(pool.submit(work, block))
            if len(pending) > threads:
                file.write(pending.popleft().result())
        for future in pending:
            file.write(future.result())


def _source(values: Any) -> Any:
    """Something that slices by position, and that Arrow converts as one array of one type."""
    values = values.neg_log10 if isinstance(values, Probabilities) else values
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return np.asarray(values)
    if values.dtype == object:
        values = pd.Series(values).astype("string")
    array = pa.array(values, from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _write_parquet(
    path: Path, names: list[str], is_probability: list[bool], blocks: Iterator[list[Any]]
) -> None:
    from pyarrow.parquet import ParquetWriter

    def plain(cells: Any, is_p: bool) -> Any:
        if is_p:
            return pc.power(10.0, pc.negate(cells))
        return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells

    tables = (pa.table(list(map(plain, block, is_probability)), names) for block in blocks)
    first = next(tables)
    with path.open("wb") as file, ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _text(cells: Any) -> Any:
    if pa.types.is_dictionary(cells.type):
        if len(cells.dictionary) > len(cells):
            return _text(cells.dictionary_decode())
        return _text(cells.dictionary).take(cells.indices)
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "TRUE", "FALSE")
    text = cells.cast(pa.string())
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return text
    if pc.any(pc.match_substring_regex(text, f"{_FORMULA}|{_NEEDS_QUOTES}")).as_py():
        is_formula = pc.and_not(*(pc.match_substring_regex(text, x) for x in (_FORMULA, _HARMLESS)))
        text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, _NEEDS_QUOTES), quoted, text)
    return text


def _probability_text(neg_log10: Any) -> Any:
    """Twelve digits or more, to any depth. Further ones would be the logarithm's rounding."""
    logs = neg_log10.to_numpy(zero_copy_only=False)
    text = pa.array(np.round(10.0**-logs, 14), from_pandas=True).cast(pa.string())
    is_small = (logs > 3) & (logs < 1e18)
    power = np.ceil(logs[is_small])
    digits = np.round(10 ** (power - logs[is_small]), 11)
    power, digits = power - (digits == 10), np.where(digits == 10, 1, digits)
    parts = (pa.array(x).cast(pa.string()) for x in (digits, power.astype(np.int64)))
    return pc.replace_with_mask(text, is_small, pc.binary_join_element_wise(*parts, "e-"))
