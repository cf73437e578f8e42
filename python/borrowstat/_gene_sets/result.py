"""The tests of all the sets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._base.checks import number_in, whole_number
from .._base.summary import Fact, Summarised
from .._base.types import pd
from .._data.sets import GeneSets, Lists
from .._inference.adjustment import Adjustment, p_adjust


@dataclass(frozen=True, eq=False, repr=False)
class SetTests(Summarised):
    """The result of `gene_sets`.

    Attributes:
        term: The contrast.
        test: ``"competitive"`` or ``"self-contained"``.
    """

    term: str
    test: str
    _sets: GeneSets
    _members: Lists
    _statistic: pd.Series[float]
    """Of each feature that took part."""
    _columns: dict[str, Floats]

    def top_table(
        self,
        *,
        n: int | None = 10,
        adjust: Adjustment = "bh",
        max_adj_p: float | None = None,
        sort: bool = True,
    ) -> pd.DataFrame:
        """The sets, ranked by p. The options are those of a fit's `top_table`.

        ``n`` counts a set's tested features, and ``estimate`` is the mean of theirs. A set with
        none, or a competitive one with all, has no test. ``df`` belongs to ``t``, and is as low as
        the set's size less one if its features differ widely.

        >>> t = dict(zip("abcdef", [3, 4, 0, 1, -1, 0]))
        >>> result = bs.gene_sets(None, t, {"first": ["a", "b"]}, correlation=0)
        >>> result.top_table()[["n", "direction"]].to_numpy().tolist()
        [[2, 'up']]
        """
        table = pd.DataFrame(self._columns, self._sets._names.rename("set"), copy=True)
        signs = np.nan_to_num(np.sign(self._columns["t"])).astype(int)
        table.insert(0, "n", self._members.sizes)
        table.insert(1, "direction", pd.Index([None, "up", "down"], dtype="string")[signs])
        adjusted = p_adjust(self._columns["neg_log10_p"], adjust, neg_log10=True)
        table.insert(len(table.columns) - 1, "adj_p_value", 10**-adjusted)
        table["neg_log10_adj_p"] = adjusted
        order = np.argsort(-self._columns["neg_log10_p"], kind="stable")
        if max_adj_p is not None:
            order = order[10 ** -adjusted[order] <= number_in(max_adj_p, "max_adj_p", 0, 1)]
        order = order[: None if n is None else whole_number(n, "n", 0)]
        return table.iloc[order if sort else np.sort(order)]

    def members(self, name: str) -> pd.Series[float]:
        """The statistics of one set's tested features, from the highest to the lowest.

        >>> t = dict(zip("abcdef", [3, 4, 0, 1, -1, 0]))
        >>> bs.gene_sets(None, t, {"first": ["a", "b"]}, correlation=0).members("first").to_dict()
        {'b': 4.0, 'a': 3.0}
        """
        own: Any = self._statistic.iloc[self._members.get(self._sets._position(name))]
        return own.sort_values(ascending=False, kind="stable")  # type: ignore[no-any-return]

    def _facts(self) -> list[Fact]:
        sets, features = len(self._sets), len(self._statistic)
        tested = int(np.count_nonzero(~np.isnan(self._columns["t"])))
        size = {"sets": sets, "tested": tested, "features": features}
        return [
            Fact("size", size, f"{tested:,} of {sets:,} sets tested, among {features:,} features"),
            Fact("test", self.test, f"test: {self.test}, of {self.term}"),
        ]
