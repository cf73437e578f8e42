"""The result of a cFDR analysis."""

import sys
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._arrays import Floats
from .._checks import listing, number_in
from .._result import Result, frozen
from ._null import Null


@dataclass(frozen=True, eq=False, repr=False)
class CfdrResult(Result):
    """v-values for every test, in the order of the input and with its pandas labels, if any.

    >>> pair = bs.simulate.gwas_pair(20_000, seed=1)
    >>> result = bs.cfdr(pair.p, given=pair.given, folds=pair.chromosome)
    >>> result.n_tests, result.n_folds, result.v_value.shape
    (20000, 22, (20000,))
    """

    _neg_log10_v: Floats
    _neg_log10_adj_v: Floats
    _index: Any
    null: Null
    """The null distribution of `given`, fitted or as passed."""
    null_correlation: float
    """The size of the correlation between the z-scores of null tests, estimated or as passed."""
    n_tests: int
    """The tests that have both p-values."""
    n_folds: int | None
    """The folds that were removed in turn, or None for leave-one-out."""
    widened_folds: tuple[Any, ...]
    """Labels of the folds that got a wider null, because their `given` exceed the fitted one.
    For leave-one-out, the only fold is ``"leave-one-out"``."""

    @property
    def v_value(self) -> Any:
        """p-values that take `given` into account. They underflow to 0 below about 1e-308."""
        return self._labelled(self._plain("_neg_log10_v"), "v_value")

    @property
    def neg_log10_v(self) -> Any:
        """-log10 of the v-values, which does not underflow. Rank and plot by this."""
        return self._labelled(self._neg_log10_v, "neg_log10_v")

    @property
    def adj_v_value(self) -> Any:
        """The v-values after Benjamini-Hochberg adjustment."""
        return self._labelled(self._plain("_neg_log10_adj_v"), "adj_v_value")

    @property
    def neg_log10_adj_v(self) -> Any:
        """-log10 of the adjusted v-values."""
        return self._labelled(self._neg_log10_adj_v, "neg_log10_adj_v")

    def hits(self, fdr: float = 0.05) -> Any:
        """A mask of the discoveries at this false discovery rate. A missing test is no hit.

        >>> pair = bs.simulate.gwas_pair(20_000, seed=1)
        >>> hits = bs.cfdr(pair.p, given=pair.given, folds=pair.chromosome).hits(0.05)
        >>> bool(pair.associated[hits].mean() > 0.9)
        True
        """
        level = number_in(fdr, "fdr", 0, 1, "(]")
        return self._labelled(self._plain("_neg_log10_adj_v") <= level, "hit")

    def _plain(self, field: str) -> Floats:
        cached = f"{field}_plain"
        if cached not in vars(self):
            vars(self)[cached] = frozen(_core.cfdr_plain(getattr(self, field)))
        values: Floats = vars(self)[cached]
        return values

    def _labelled(self, values: Any, name: str) -> Any:
        if self._index is None:
            return values
        return sys.modules["pandas"].Series(values, self._index, name=name, copy=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.endswith("_plain")}

    def __repr__(self) -> str:
        missing = len(self._neg_log10_v) - self.n_tests
        tests = f"{self.n_tests:,} tests" + (f" ({missing:,} more are NaN)" if missing else "")
        mode = "leave-one-out" if self.n_folds is None else f"{self.n_folds} folds"
        lines = [
            f"CfdrResult: {tests}, {mode}",
            f"  hits at FDR 0.05: {self.hits(0.05).sum():,}",
            f"  null of given: pi0 {self.null.pi0:.5g}, sigma {self.null.sigma:.3g}",
            f"  null correlation: {self.null_correlation:.2f}",
        ]
        if self.widened_folds:
            lines.append(f"  null widened for: {listing(self.widened_folds)}")
        return "\n".join(lines)
