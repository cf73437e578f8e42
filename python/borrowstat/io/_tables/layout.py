"""The ways in which a text table can be laid out, and which of them its first lines fit.

There are two questions: what separates the cells, and how the header lines up with the rows. Each
has a few possible answers. If the lines fit exactly one, it is taken; if not, the error says what
settles it.
"""

import re
from collections import Counter
from dataclasses import dataclass

from .cells import is_id_heading, is_number, key

Row = list[str]

_SEPARATORS = ";, "
_NAMES_OF_IDS = ("snp", "rsid", "rs", "marker", "markername", "variant", "sample", "name", "symbol")


def find_separator(lines: list[str], comments: list[str], name: str) -> str:
    """Tab if most lines have one, or else what gives most lines the same number of fields."""
    for comment in comments:
        if stated := re.match(r'"?sep=([;,\t])', comment):
            return stated[1]
    if 2 * sum("\t" in line for line in lines) > len(lines):
        return "\t"
    bare = [re.sub(r'"[^"]*"', "x", line) for line in lines]

    def fitting_lines(separator: str) -> float:
        counts = Counter(len(line.split(separator.strip() or None)) for line in bare)
        # A header may be one field short.
        most = max((counts[n] + (n > 2 and n - 1 in counts) for n in counts if n > 1), default=0)
        # Titles and names have spaces too, so a space must win clearly, or fit every line.
        return most * (0.6 if separator == " " and most < len(lines) else 1)

    fits = {separator: fitting_lines(separator) for separator in _SEPARATORS}
    if fits[";"] == fits[","] == len(lines) and all("," in line and ";" in line for line in bare):
        raise ValueError(
            f"{name} fits both commas and semicolons as its separator. Add a first line sep=; or "
            "sep=, to say which, or save it with tabs."
        )
    return max(fits, key=fits.__getitem__)


def is_header(comment: str, first: Row, separator: str) -> bool:
    """Whether a comment names the columns of the row below it, as `numpy.savetxt` has it."""
    names = comment[2:].strip().split(separator.strip(" ") or None)
    if not (comment.startswith("# ") and len(names) == len(first) > 1 and all(names)):
        return False
    # Whole numbers after a word may be a header of numbered samples.
    numbers = list(filter(is_number, first))
    is_data = numbers == first or not all(map(str.isdecimal, numbers))
    return not is_id_heading(first[0]) and (is_data or (bool(numbers) and is_id_heading(names[0])))


def is_spaced_header(row: Row, below: Row) -> bool:
    """Whether a row is a header in spaces over data in tabs, rather than a title over a header."""
    is_data = any(map(is_number, below)) and bool(below[0]) and not is_id_heading(below[0])
    return is_data and len(row) + 1 < len(below) == len(" ".join(row).split())


@dataclass(frozen=True)
class Columns:
    names: Row
    is_trimmed: bool = False
    """Whether rows leave out their trailing empty cells."""


def line_up(header: Row, rows: list[Row], separator: str) -> Columns | None:
    """The names of the rows' fields, if one layout fits."""
    widths = Counter(map(len, rows)) or Counter([len(header)])
    usual = widths.most_common(1)[0][0]
    named, used = _filled(header), max(map(_filled, rows), default=0)
    if used == named + 1 and usual == len(header) + 1:
        return Columns(["", *header]) if _has_row_names(header, rows) else None
    if used > len(header):
        return None
    short = sum(count for width, count in widths.items() if width < named)
    has_gaps = short > 1 or any("" in row[:named] for row in rows)
    # Rows that are all equally short could as well lack a column in their middle.
    may_be_trimmed = all(row[-1] for row in rows) and (len(widths) > 1 or not short)
    if separator != " " and has_gaps and may_be_trimmed:
        return Columns(header[: max(named, used)], is_trimmed=True)
    return Columns((header + [""] * usual)[:usual]) if named <= usual else None


def _filled(row: Row) -> int:
    return next((len(row) - k for k, cell in enumerate(reversed(row)) if cell), 0)


def _has_row_names(header: Row, rows: list[Row]) -> bool:
    """R gives its row names no heading. But the unnamed field could also lie anywhere else."""
    first, second = ([row[k] for row in rows if len(row) > len(header)] for k in (0, 1))
    if len(set(first)) < len(first):
        return False
    if not (is_id_heading(header[0]) or key(header[0]) in _NAMES_OF_IDS):
        return True
    # A heading of ids must stand over ids.
    return (
        first == second
        or all(map(str.isdecimal, first))
        or not any(is_number(x) or len(x) < 3 for x in second)
    )
