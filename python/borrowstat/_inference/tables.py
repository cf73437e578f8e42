"""One term's test for every feature, and the ranked table that it gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from .. import _core, tails
from .._base.arrays import Floats
from .._base.checks import choice, number_in, whole_number
from .._base.results import Result, frozen
from .._base.statuses import LINEAR, Codes, Statuses
from .._base.summary import Fact, Summarised
from .._base.types import pd
from .adjustment import Adjustment, adjustment

Term = str | int | Sequence[str | int] | None
Order = NDArray[np.uint32]
Names = Literal["borrowstat", "limma"]

_LIMMA_NAMES = {
    "estimate": "logFC",
    "ci_low": "CI.L",
    "ci_high": "CI.R",
    "ave_expr": "AveExpr",
    "t": "t",
    "f": "F",
    "p_value": "P.Value",
    "adj_p_value": "adj.P.Val",
    "b": "B",
}


@dataclass(frozen=True, eq=False, repr=False)
class Statistics(Result):
    """One term's test, as arrays in the order of the features."""

    term: str
    p_value: Floats
    neg_log10_p: Floats

    def _columns(self, ave_expr: Floats, confidence: float | None) -> dict[str, Floats]:
        """The table's columns before the p-values."""
        raise NotImplementedError

    def __repr__(self) -> str:
        tested = np.count_nonzero(~np.isnan(self.p_value))
        arrays = [name for name in vars(self) if name != "term" and not name.startswith("_")]
        return (
            f"{type(self).__name__} for {self.term}: {tested:,} of {len(self.p_value):,} features "
            f"tested\n  arrays: {', '.join(arrays)}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class TStatistics(Statistics):
    """A t-test of one contrast, as arrays in the order of the features."""

    estimate: Floats
    se: Floats
    t: Floats
    df: Floats
    unscaled_se: Floats | None = None

    def _columns(self, ave_expr: Floats, confidence: float | None) -> dict[str, Floats]:
        columns = {"estimate": self.estimate, "se": self.se}
        if confidence is not None:
            df, position = np.unique(np.where(self.se > 0, self.df, np.nan), return_inverse=True)
            margin = self.se * tails.t_isf((1 - confidence) / 2, df)[position]
            columns |= {"ci_low": self.estimate - margin, "ci_high": self.estimate + margin}
        return columns | {"ave_expr": ave_expr, "t": self.t}


@dataclass(frozen=True, eq=False, repr=False)
class FStatistics(Statistics):
    """An F-test of several contrasts at once, as arrays in the order of the features.

    `df1` counts the independent contrasts that a feature can estimate, and `ss` is the sum of
    squares that they explain.
    """

    estimates: Mapping[str, Floats]
    ss: Floats
    df1: Floats
    df2: Floats
    f: Floats

    def __setstate__(self, state: dict[str, Any]) -> None:
        estimates = {name: frozen(values) for name, values in state["estimates"].items()}
        super().__setstate__(state | {"estimates": estimates})

    def _columns(self, ave_expr: Floats, confidence: float | None) -> dict[str, Floats]:
        if confidence is not None:
            raise ValueError(f"An interval needs one contrast, but {self.term} has several.")
        columns = {f"estimate:{name}": values for name, values in self.estimates.items()}
        return columns | {"ave_expr": ave_expr, "ss": self.ss, "df1": self.df1, "f": self.f}


def f_test(
    term: str, estimates: Mapping[str, Floats], ss: Floats, df1: Floats, s2: Floats, df2: Floats
) -> FStatistics:
    """Tests sums of squares against the variances `s2`."""
    f, p, neg_log10_p = _core.f_tests(ss, df1, s2, df2)
    return FStatistics(term, p, neg_log10_p, estimates, ss, df1, df2, f)


if TYPE_CHECKING:

    class TOrFStatistics(TStatistics, FStatistics):
        """Only the design says which of the two a name gives, so a checker allows either."""


class Ranked(Summarised):
    """A result whose features can be ranked."""

    if TYPE_CHECKING:

        @property
        def features(self) -> pd.Index[Any] | None: ...
        @property
        def ave_expr(self) -> Floats: ...

    def statistics(self, term: Term = None) -> Statistics:
        raise NotImplementedError

    def _last_columns(self, statistics: Statistics, order: Order) -> dict[str, Floats]:
        """The table's columns after the p-values, given the features by significance."""
        return {}

    def top_table(
        self,
        term: Term = None,
        *,
        n: int | None = 10,
        adjust: Adjustment = "bh",
        max_adj_p: float | None = None,
        min_estimate: float | None = None,
        confidence: float | None = None,
        sort: bool = True,
        names: Names = "borrowstat",
    ) -> pd.DataFrame:
        """The features, ranked by p, with their statistics. Untested features come last.

        Args:
            term: A term, coefficient or contrast; it may be left out if there is only one besides
                the intercept. A term of several columns, or a list, is tested by F.
            n: The most rows to give, or ``None`` for all.
            adjust: A method of `p_adjust`. It covers all tested features, before any filter.
            max_adj_p: Keep the rows whose adjusted p is at most this.
            min_estimate: Keep the rows with an estimate of at least this size, of either sign.
            confidence: Add ``ci_low`` and ``ci_high`` at this level, such as 0.95.
            sort: ``False`` keeps the chosen rows in the order of the matrix.
            names: ``"limma"`` gives the columns of limma's ``topTable``.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> table = bs.lm_fit(study.values, "~ group", study.samples).e_bayes().top_table(n=3)
        >>> list(table)
        ['estimate', 'se', 'ave_expr', 't', 'p_value', 'adj_p_value', 'neg_log10_p', 'b']
        """
        most = None if n is None else whole_number(n, "n", 0)
        method = adjustment(adjust, "adjust")
        is_limma = choice(names, "names", get_args(Names)) == "limma"
        if confidence is not None:
            confidence = number_in(confidence, "confidence", 0, 1, "()")
        statistics = self.statistics(term)
        if is_limma and not isinstance(statistics, TStatistics | FStatistics):
            raise ValueError("limma has no such table, so leave names= out.")
        order, adjusted = _core.rank_and_adjust(statistics.p_value, statistics.neg_log10_p, method)
        columns = statistics._columns(self.ave_expr, confidence) | {
            "p_value": statistics.p_value,
            "adj_p_value": adjusted,
            "neg_log10_p": statistics.neg_log10_p,
        }
        columns |= self._last_columns(statistics, order)

        ranks = _chosen_ranks(columns, order, most, max_adj_p, min_estimate)
        if not sort:
            ranks = np.arange(len(order))[ranks]
            ranks = ranks[np.argsort(order[ranks])]
        rows = order[ranks]
        columns["adj_p_value"] = adjusted[ranks]
        table = _core.gather(list(columns.values()), list(columns).index("adj_p_value"), rows)
        table = table.reshape(len(columns), len(rows))
        index = rows.astype(np.intp) if self.features is None else self.features.take(rows)
        frame = pd.DataFrame(table.T, index, list(columns), copy=False)
        return _as_limma(frame) if is_limma else frame


@dataclass(frozen=True, eq=False, repr=False)
class OwnResult(Ranked):
    """A ranked result that holds its own arrays, rather than those of a linear fit."""

    features: pd.Index[Any] | None
    """The feature ids, if the matrix had any."""
    ave_expr: Floats
    """The mean of each feature's values."""
    _status: Codes
    _own_facts: tuple[Fact, ...]
    _statuses: ClassVar[Statuses] = LINEAR

    @property
    def status(self) -> NDArray[np.object_]:
        """``"ok"``, or why a feature could not be fitted in full."""
        return self._statuses.names(self._status)

    def _facts(self) -> list[Fact]:
        size = Fact("size", {"features": len(self._status)}, f"{len(self._status):,} features")
        return [size, *self._own_facts, *self._statuses.facts(self._status)]


S = TypeVar("S", bound=Statistics)


@dataclass(frozen=True, eq=False, repr=False)
class SingleTest(OwnResult, Generic[S]):
    """A result with one term, which need not be named."""

    _statistics: S

    def statistics(self, term: Term = None) -> S:
        """The test as arrays in the order of the features."""
        if term not in (None, self._statistics.term):
            raise ValueError(f"The only term here is {self._statistics.term!r}, not {term!r}.")
        return self._statistics


def _chosen_ranks(
    columns: Mapping[str, Floats],
    order: Order,
    most: int | None,
    max_adj_p: float | None,
    min_estimate: float | None,
) -> slice | NDArray[np.intp]:
    if max_adj_p is None and min_estimate is None:
        return slice(most)
    keep = np.ones(len(order), dtype=bool)
    if max_adj_p is not None:
        keep &= columns["adj_p_value"] <= number_in(max_adj_p, "max_adj_p", 0, 1)
    if min_estimate is not None:
        least = number_in(min_estimate, "min_estimate", 0, np.inf)
        estimates = [values for name, values in columns.items() if name.startswith("estimate")]
        if not estimates:
            raise ValueError("This test has no estimates, so min_estimate cannot apply.")
        keep &= np.any([np.abs(values) >= least for values in estimates], axis=0)[order]
    return np.flatnonzero(keep)[:most]


def _as_limma(frame: pd.DataFrame) -> pd.DataFrame:
    several = {n: n.removeprefix("estimate:") for n in frame.columns if n.startswith("estimate:")}
    names = several | {name: limma for name, limma in _LIMMA_NAMES.items() if name in frame}
    return frame[list(names)].rename(columns=names)
