"""A column of the sheet that marks events in the user's own words."""

from typing import Any

import pandas as pd

from .._base.checks import listing
from .._base.errors import settled_by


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
