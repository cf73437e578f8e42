"""Checks of options, and the wording that error messages share."""

from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any, TypeVar

Word = TypeVar("Word", bound=str)


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, separated by commas."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def choice(value: object, name: str, options: Collection[Word]) -> Word:
    """The option that `value` names, in any letter case."""
    if isinstance(value, str) and value.lower() in options:
        return value.lower()  # type: ignore[return-value]
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def whole_number(value: object, name: str, lowest: int) -> int:
    """`value` as an int. A float such as 1e6 is accepted."""
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if is_whole and not isinstance(value, bool):
        number = int(value)  # type: ignore[call-overload]
        if lowest <= number < 2**63:
            return int(number)
    raise ValueError(f"{name} must be a whole number, {lowest} or more, not {value!r}.")


def number_in(value: object, name: str, low: float, high: float, ends: str = "[]") -> float:
    """`value` as a float in an interval, whose `ends` are written as in mathematics."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            return number
    interval = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
    raise ValueError(f"{name} must be a number in {interval}, not {value!r}.")


def counted(count: int, noun: str) -> str:
    """As "1 row" or "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def require_column(table: Any, name: str, what: str = "The sample sheet") -> None:
    if name not in table:
        known = listing(table.columns, 30) or "none"
        raise ValueError(f"{what} has no column {name!r}. Its columns are: {known}.")
