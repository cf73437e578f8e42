"""Survival in groups of samples: Kaplan–Meier curves and the log-rank test."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import tails
from .._arrays import Floats, Mask, as_vector, is_pandas, require_squarable
from .._checks import listing, number_in
from .._matrix import is_default_index
from .._result import Result
from .._samples import Samples, as_levels, as_sheet

if TYPE_CHECKING:
    import pandas as pd

MOST_GROUPS = 100


class NothingToCompare(ValueError):
    """The events say nothing about any difference between the groups."""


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


def _read(group: Any, sheet: Any, time: Any, event: Any) -> tuple[pd.Categorical, Floats, Mask]:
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


def _counts(factor: pd.Categorical, time: Floats, event: Mask) -> tuple[Floats, Any, Any, Any]:
    """The distinct times and, by time and group, those at risk, the events and the censored."""
    times, row = np.unique(time, return_inverse=True)
    shape = len(times), len(factor.categories)
    cell = row * shape[1] + factor.codes
    events, censored = (
        np.bincount(cell[chosen], minlength=math.prod(shape)).reshape(shape)
        for chosen in (event, ~event)
    )
    return times, (events + censored)[::-1].cumsum(axis=0)[::-1], events, censored


def log_rank(group: Any, samples: Any = None, *, time: Any, event: Any) -> LogRank:
    """The log-rank test of equal survival in all groups.

    Args:
        group: A column of the sample sheet, or a label for each sample.
        samples: The sample sheet.
        time: The column, or the values, of the time to the event or to censoring.
        event: The column, or the values, that are 1 for an event and 0 for censoring.

    >>> bs.log_rank(list("aaabbb"), time=[1, 2, 3, 4, 5, 6], event=[1, 1, 1, 1, 1, 0])
    LogRank: chi2 = 5.05 on 1 df, p = 0.0246
    """
    import pandas as pd

    factor, times, ended = _read(group, samples, time, event)
    if len(factor.categories) < 2:
        raise ValueError(f"The test needs two groups, not only {factor.categories[0]!r}.")
    _, at_risk, events, _ = _counts(factor, times, ended)
    total, deaths = at_risk.sum(axis=1), events.sum(axis=1)
    shares = at_risk / total[:, None]
    observed, expected = events.sum(axis=0), deaths @ shares
    spread = deaths * (total - deaths) / np.maximum(total - 1, 1)
    # A group that is never at risk beside another at an event says nothing, and costs no df.
    used = np.flatnonzero(spread @ (shares * (1 - shares)) > 0)[1:]
    if not used.size:
        raise NothingToCompare(
            "No event falls while two groups are at risk and someone survives it, so there is "
            "nothing to compare. Check time= and event=."
        )
    shares, gap = shares[:, used], (observed - expected)[used]
    covariance = np.diag(spread @ shares) - shares.T @ (shares * spread[:, None])
    chi2 = float(gap @ np.linalg.solve(covariance, gap))
    ln_p = float(tails.chi2_logsf(chi2, used.size))
    columns = {"n": at_risk[0], "observed": observed, "expected": expected}
    table = pd.DataFrame(columns, factor.categories.rename("group"))
    return LogRank(chi2, used.size, math.exp(ln_p), abs(ln_p) / math.log(10), table)


@dataclass(frozen=True, eq=False, repr=False)
class LogRank(Result):
    """The result of `log_rank`."""

    chi2: float
    df: int
    p_value: float
    neg_log10_p: float
    _table: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """Each group's size, and its observed and expected events."""
        return self._table.copy()

    def __repr__(self) -> str:
        return f"LogRank: chi2 = {self.chi2:.3g} on {self.df} df, p = {self.p_value:.3g}"


def kaplan_meier(
    group: Any = None, samples: Any = None, *, time: Any, event: Any, confidence: float = 0.95
) -> KaplanMeier:
    """The survival curve of each group, or of all samples. The arguments are those of `log_rank`.

    Intervals are from Greenwood's variance of log survival, as in R's ``survfit``.

    >>> bs.kaplan_meier(time=[1, 2, 3, 4], event=[1, 0, 1, 0]).table.survival.tolist()
    [1.0, 0.75, 0.75, 0.375, 0.375]
    """
    import pandas as pd

    z = float(tails.norm_isf((1 - number_in(confidence, "confidence", 0, 1, "()")) / 2))
    factor, times, ended = _read(group, samples, time, event)
    times, *counts = _counts(factor, times, ended)
    curves, medians = [], []
    for k, level in enumerate(factor.categories):
        at_risk, events, censored = (table[:, k] for table in counts)
        steps = events + censored > 0
        at = np.append(0.0, times[steps])
        at_risk = np.append(at_risk[0], at_risk[steps])
        events, censored = np.append(0, events[steps]), np.append(0, censored[steps])
        survival = np.cumprod(1 - events / at_risk)
        left = np.where(at_risk > events, at_risk - events, np.nan)
        se_of_log = np.sqrt(np.cumsum(events / (at_risk * left)))
        columns = {"group": level, "time": at, "at_risk": at_risk, "events": events}
        columns |= {"censored": censored, "survival": survival, "se": survival * se_of_log}
        columns["ci_low"] = survival * np.exp(-z * se_of_log)
        columns["ci_high"] = np.minimum(survival * np.exp(z * se_of_log), 1)
        curves.append(pd.DataFrame(columns))
        # Where the curve rests at one half, the median is the middle of that stretch.
        reached, passed = at[survival <= 0.5 + 1e-9], at[survival < 0.5 - 1e-9]
        ends = [*reached[:1], *passed[:1]]
        medians.append(float(np.mean(ends)) if ends else math.nan)
    groups = factor.categories.rename("group")
    return KaplanMeier(pd.concat(curves, ignore_index=True), pd.Series(medians, groups))


@dataclass(frozen=True, eq=False, repr=False)
class KaplanMeier(Result):
    """The result of `kaplan_meier`."""

    _table: pd.DataFrame
    _medians: pd.Series[float]

    @property
    def table(self) -> pd.DataFrame:
        """For each group, a row for its start and one for each time, with survival after it."""
        return self._table.copy()

    @property
    def medians(self) -> pd.Series[float]:
        """Each group's median survival time; NaN if it is not reached."""
        return self._medians.copy()

    def __repr__(self) -> str:
        lines = [f"KaplanMeier: {self._table['events'].sum():,} events"]
        for level, median in self._medians.items():
            lines.append(
                f"{level}: median {'not reached' if math.isnan(median) else f'{median:g}'}"
            )
        return "\n  ".join(lines)
