"""The sample sheet as an analysis needs it, with each compared column as groups."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .._base.checks import require_column
from .._base.log import Log
from .._data.factors import as_levels
from .._data.samples import Samples
from .design import Design
from .formula_text import quoted

Comparison = tuple[str, object, object]
"""A column, a level, and the level to compare it with."""


def design_of(formula: str, sheet: pd.DataFrame, *, may_be_mixed: bool = True) -> Design:
    samples = Samples.labelled(sheet.index, len(sheet), sheet)
    return Design.of(formula, samples, may_be_mixed=may_be_mixed)


def with_groups(
    samples: pd.DataFrame, comparisons: Sequence[Comparison], log: Log
) -> tuple[pd.DataFrame, list[Comparison]]:
    """The sheet with each compared column as a factor, and the comparisons in its spelling."""
    grouped, numbered = samples.copy(), set()
    for column in dict.fromkeys(column for column, *_ in comparisons):
        require_column(samples, column)
        groups = as_levels(samples[column], repr(column))
        if samples[column].dtype.kind in "iuf":
            numbered.add(column)
            groups = groups.rename_categories(_as_text)
            count = len(groups.categories)
            log.notes.append(f"The numbers in {column!r} were taken as {count} groups.")
        grouped[column] = groups.as_ordered()
    return grouped, [
        (column, _as_text(a), _as_text(b)) if column in numbered else (column, a, b)
        for column, a, b in comparisons
    ]


def _as_text(number: Any) -> Any:
    with suppress(ValueError):
        return repr(float(number)).removesuffix(".0")
    return number


def tested_terms(design: Design, compared: Sequence[str], terms: Sequence[str]) -> list[str]:
    """The terms that comparisons and named terms test. If a name is no term, all of them."""
    assert design.formula is not None
    variables = design.formula.variables
    tested = [term for term in design.terms if set(variables[term]) & set(compared)]
    tested += map(design.spelling, terms)
    return tested if tested and set(tested) <= set(design.terms) else list(design.terms)


def columns_in(design: Design) -> list[str]:
    fixed = [] if design.formula is None else list(design.formula.data.columns)
    return [*fixed, *(column for columns in design.random for column in columns)]


def note_slopes(design: Design, log: Log) -> None:
    """Points out the slopes that a reader might take for groups."""
    for name, codes in design.possible_codes().items():
        sizes = np.unique(codes, return_counts=True)[1]
        if len(sizes) <= 12 or np.ptp(sizes) == 0:
            log.notes.append(
                f"{name!r} was fitted as a slope. If it numbers groups, write C({quoted(name)})."
            )
