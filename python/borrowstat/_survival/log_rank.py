"""The log-rank test of equal survival in groups of samples."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .. import tails
from .._base.results import Result
from .._base.types import ColumnLike, SheetLike, pd
from .outcome import read_groups, risk_sets


class NothingToCompare(ValueError):
    """The events say nothing about any difference between the groups."""


def log_rank(
    group: ColumnLike, samples: SheetLike | None = None, *, time: ColumnLike, event: ColumnLike
) -> LogRank:
    """The log-rank test of equal survival in all groups.

    Args:
        group: A column of the sample sheet, or a label for each sample.
        samples: The sample sheet.
        time: The column, or the values, of the time to the event or to censoring.
        event: The column, or the values, that are 1 for an event and 0 for censoring.

    >>> bs.log_rank(list("aaabbb"), time=[1, 2, 3, 4, 5, 6], event=[1, 1, 1, 1, 1, 0])
    LogRank: chi2 = 5.05 on 1 df, p = 0.0246
    """
    factor, times, ended = read_groups(group, samples, time, event)
    if len(factor.categories) < 2:
        raise ValueError(f"The test needs two groups, not only {factor.categories[0]!r}.")
    _, at_risk, events, _ = risk_sets(factor, times, ended)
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
