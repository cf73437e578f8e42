"""Survival times, events and groups, and the numbers at risk that they give."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._base.arrays import Floats, Mask, as_vector, is_pandas, require_squarable
from .._base.checks import listing
from .._base.types import pd
from .._data.factors import as_levels
from .._data.labels import is_default_index
from .._data.samples import Samples, as_sheet

MOST_GROUPS = 100


def read_outcome(samples: Samples, time: Any, event: Any) -> tuple[Floats, Mask]:
    """Each sample's time, and whether it ended in the event."""
    times, given = samples.column(time, "time"), samples.column(event, "event")
    if np.asarray(times).dtype.kind in "mM":
        raise TypeError("time holds dates or durations. Convert them to numbers, such as days.")
    times = as_vector(times, "time")
    samples.require(np.isfinite(times) & (times >= 0), "a negative or infinite time")
    require_squarable(times, "time")
    if not (found := set(np.asarray(given).tolist())) <= {0, 1}:
        raise ValueError(
            "event must be 1 or True for an event and 0 or False for censoring, but it holds: "
            f"{listing(sorted(map(repr, found)))}. Convert it, as in sheet['status'] == 'dead'."
        )
    return times, np.array(given, dtype=bool)


def read_groups(
    group: Any, sheet: Any, time: Any, event: Any
) -> tuple[pd.Categorical, Floats, Mask]:
    sheet = None if sheet is None else as_sheet(sheet)
    given = [x for x in (sheet, group, time, event) if x is not None and not isinstance(x, str)]
    if not given:
        raise ValueError("time and event name columns, so pass the sample sheet too.")
    indexes = [x.index for x in given if is_pandas(x, "Series") or x is sheet]
    # A sheet that was sorted has shuffled row numbers, so names come first.
    labels = min(indexes, key=lambda x: (is_default_index(x), x.dtype.kind in "iu"), default=None)
    samples = Samples.labelled(labels, len(given[0] if labels is None else labels), sheet)
    if not samples.count:
        raise ValueError("There are no samples.")
    group = np.full(samples.count, "all") if group is None else group
    factor = as_levels(samples.column(group, "group"), "group")
    if len(factor.categories) > MOST_GROUPS:
        raise ValueError(
            f"group has {len(factor.categories):,} levels, and the limit is {MOST_GROUPS}. For a "
            "number, use cox_fit."
        )
    return factor, *read_outcome(samples, time, event)


def risk_sets(factor: pd.Categorical, time: Floats, event: Mask) -> tuple[Floats, Any, Any, Any]:
    """The distinct times and, by time and group, those at risk, the events and the censored."""
    times, row = np.unique(time, return_inverse=True)
    shape = len(times), len(factor.categories)
    cell = row * shape[1] + factor.codes
    events, censored = (
        np.bincount(cell[chosen], minlength=math.prod(shape)).reshape(shape)
        for chosen in (event, ~event)
    )
    return times, (events + censored)[::-1].cumsum(axis=0)[::-1], events, censored
