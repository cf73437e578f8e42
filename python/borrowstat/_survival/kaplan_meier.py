"""Kaplan–Meier curves of groups of samples."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .. import tails
from .._base.checks import number_in
from .._base.results import Result
from .._base.types import ColumnLike, SheetLike, pd
from .outcome import read_groups, risk_sets


def kaplan_meier(
    group: ColumnLike | None = None,
    samples: SheetLike | None = None,
    *,
    time: ColumnLike,
    event: ColumnLike,
    confidence: float = 0.95,
) -> KaplanMeier:
    """The survival curve of each group, or of all samples. The arguments are those of `log_rank`.

    Intervals are from Greenwood's variance of log survival, as in R's ``survfit``.

    >>> bs.kaplan_meier(time=[1, 2, 3, 4], event=[1, 0, 1, 0]).table.survival.tolist()
    [1.0, 0.75, 0.75, 0.375, 0.375]
    """
    z = float(tails.norm_isf((1 - number_in(confidence, "confidence", 0, 1, "()")) / 2))
    factor, times, ended = read_groups(group, samples, time, event)
    times, *counts = risk_sets(factor, times, ended)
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
            shown = "not reached" if math.isnan(median) else f"{median:g}"
            lines.append(f"{level}: median {shown}")
        return "\n  ".join(lines)
