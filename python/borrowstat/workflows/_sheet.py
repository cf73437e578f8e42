"""The sample sheet as a model needs it: compared columns as groups, and events as 0 and 1."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from .._base.checks import listing
from .._base.errors import InputError, Option, settled_by
from .._data.samples import Samples
from .._design.design import Design
from .._design.formula_text import quoted
from ._log import Log

Comparison = tuple[str, object, object]
"""A column, a level, and the level to compare it with."""


def require_column(table: pd.DataFrame, name: str, what: str = "The sample sheet") -> None:
    if name not in table:
        known = listing(table.columns, 30) or "none"
        raise ValueError(f"{what} has no column {name!r}. Its columns are: {known}.")


def design_of(formula: str, sheet: pd.DataFrame, *, may_be_mixed: bool = True) -> Design:
    samples = Samples.labelled(sheet.index, len(sheet), sheet)
    return Design.of(formula, samples, may_be_mixed=may_be_mixed)


def default_design(design: str | None, compared: Sequence[str]) -> str:
    if design is None and not compared:
        raise InputError(
            "Say what to test: give ", Option("compare"), " or ", Option("design"), "."
        )
    return design or "~ " + " + ".join(map(quoted, dict.fromkeys(compared)))


def with_groups(
    samples: pd.DataFrame, comparisons: Sequence[Comparison], log: Log
) -> tuple[pd.DataFrame, list[Comparison]]:
    """The sheet with each compared column as a factor, and the comparisons in its spelling."""
    grouped, spelt = samples.copy(), []
    if not all(len(x) == 3 and not isinstance(x, str) for x in comparisons):
        raise ValueError('Give comparisons as a list, as in [("group", "treated", "control")].')
    for column, level, reference in comparisons:
        require_column(samples, column)
        values = samples[column]
        if values.dtype.kind in "iuf":
            order = [_as_text(x) for x in sorted(values.dropna().unique())]
            grouped[column] = pd.Categorical([_as_text(x) for x in values], order)
            level, reference = _as_text(level), _as_text(reference)
            note = f"The numbers in {column!r} were taken as {len(order)} groups."
            log.notes += [note] * (note not in log.notes)
        elif values.dtype.kind == "O" and values.dtype != "category":
            order = sorted(values.dropna().unique(), key=lambda x: str(x).casefold())
            grouped[column] = pd.Categorical(values, order, ordered=True)
        elif values.dtype == "category":
            grouped[column] = values.cat.as_ordered()
        spelt.append((column, level, reference))
    return grouped, spelt


def _as_text(number: Any) -> Any:
    with suppress(ValueError):
        return None if pd.isna(number) else repr(float(number)).removesuffix(".0")
    return number


def as_events(values: "pd.Series[Any]", mark: object) -> "pd.Series[Any]":
    """1 for the value that is the `mark` of an event, and 0 for the one other value."""
    levels = {str(x).removesuffix(".0"): x for x in values.dropna().unique()}
    holds = f"{values.name!r} holds {listing(levels)}."
    if mark is None and {level.upper() for level in levels} <= {"0", "1", "TRUE", "FALSE"}:
        events = [x for level, x in levels.items() if level.upper() in ("1", "TRUE")]
    elif len(levels) > 2:
        raise ValueError(
            f"{holds} Recode it to two values, one for an event and one for censoring, and leave "
            "out the samples with neither."
        )
    elif mark is not None and (name := str(mark).removesuffix(".0")) in levels:
        events = [levels[name]]
    else:
        raise settled_by("event_value", f"{holds} Say which of them marks an event")
    return values.isin(events).astype(int).where(values.notna())
