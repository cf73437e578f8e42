"""The result of a cFDR analysis."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._base.arrays import Floats, Mask
from .._base.checks import listing, number_in
from .._base.results import frozen
from .._base.summary import Fact, Summarised
from .._data.labels import labelled_vector
from .._inference.adjustment import p_adjust
from . import diagnostics
from .null import Null

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class VValues(Summarised):
    """v-values for every test, in the order of the input and with its pandas labels, if any.

    Attributes:
        n_tests: The tests that have p and every given trait.
        n_folds: The folds that were removed in turn, or None for leave-one-out.
        is_clumped: Whether the hits come in clumps, as linked variants do. Each then needs a small
            p.
    """

    _neg_log10_v: Floats
    _neg_log10_adj_v: Floats
    _index: Any
    _p: Floats
    _is_neg_log10: bool
    n_tests: int
    n_folds: int | None
    is_clumped: bool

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
        """The v-values after Benjamini-Hochberg adjustment.

        If `is_clumped`, one that is below a p of over 0.001 is raised to it.
        """
        return self._labelled(self._plain("_neg_log10_adj_v"), "adj_v_value")

    @property
    def neg_log10_adj_v(self) -> Any:
        """-log10 of the adjusted v-values."""
        return self._labelled(self._neg_log10_adj_v, "neg_log10_adj_v")

    def hits(self, fdr: float = 0.05) -> Any:
        """A mask of the discoveries at this false discovery rate. A missing test is no hit.

        >>> pair = bs.simulate.gwas_pair(20_000, seed=1)
        >>> hits = bs.cfdr(pair.p, given=pair.given, folds=pair.chrom).hits(0.05)
        >>> bool(pair.associated[hits].mean() > 0.9)
        True
        """
        return self._labelled(self._hits(fdr), "hit")

    def gained(self, fdr: float = 0.05) -> Any:
        """A mask of the discoveries that Benjamini-Hochberg on the same tests' p alone misses.

        >>> pair = bs.simulate.gwas_pair(20_000, seed=1)
        >>> result = bs.cfdr(pair.p, given=pair.given, folds=pair.chrom)
        >>> np.array_equal(result.gained(0.1), result.hits(0.1) & (bs.p_adjust(pair.p) > 0.1))
        True
        """
        return self._labelled(self._hits(fdr) & ~self._hits_of_p(fdr), "gained")

    def lost(self, fdr: float = 0.05) -> Any:
        """A mask of the discoveries that only p alone makes.

        >>> pair = bs.simulate.gwas_pair(20_000, seed=1)
        >>> result = bs.cfdr(pair.p, given=pair.given, folds=pair.chrom)
        >>> np.array_equal(result.lost(0.1), ~result.hits(0.1) & (bs.p_adjust(pair.p) <= 0.1))
        True
        """
        return self._labelled(~self._hits(fdr) & self._hits_of_p(fdr), "lost")

    def _hits(self, fdr: float) -> Mask:
        return self._plain("_neg_log10_adj_v") <= number_in(fdr, "fdr", 0, 1, "(]")

    def _hits_of_p(self, fdr: float) -> Mask:
        if "_adj_p_plain" not in vars(self):
            p = np.where(np.isnan(self._neg_log10_v), np.nan, self._p)
            adjusted = p_adjust(p, neg_log10=self._is_neg_log10)
            vars(self)["_adj_p_plain"] = (
                _core.cfdr_plain(adjusted) if self._is_neg_log10 else adjusted
            )
        adjusted_p: Floats = vars(self)["_adj_p_plain"]
        return adjusted_p <= float(fdr)

    def _plain(self, field: str) -> Floats:
        cached = f"{field}_plain"
        if cached not in vars(self):
            vars(self)[cached] = frozen(_core.cfdr_plain(getattr(self, field)))
        values: Floats = vars(self)[cached]
        return values

    def _labelled(self, values: Any, name: str) -> Any:
        return labelled_vector(values, self._index, name)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.endswith("_plain")}

    def _facts(self) -> list[Fact]:
        missing = len(self._neg_log10_v) - self.n_tests
        tests = f"{self.n_tests:,} tests" + (f" ({missing:,} more are NaN)" if missing else "")
        mode = "leave-one-out" if self.n_folds is None else f"{self.n_folds} folds"
        size = {"tests": self.n_tests, "missing": missing, "folds": self.n_folds}
        hits, gained, lost = (int(mask(0.05).sum()) for mask in (self.hits, self.gained, self.lost))
        found = f"hits at FDR 0.05: {hits:,} (against p alone, {gained:,} gained and {lost:,} lost)"
        clumps = Fact("is_clumped", True, "hits come in clumps, so each needs a small p of its own")
        return [
            Fact("size", size, f"{tests}, {mode}"),
            Fact("hits", {"fdr": 0.05, "hits": hits, "gained": gained, "lost": lost}, found),
            *[clumps] * self.is_clumped,
        ]


@dataclass(frozen=True, eq=False, repr=False)
class CfdrResult(VValues):
    """v-values for every test, in the order of the input and with its pandas labels, if any.

    Attributes:
        estimator: The estimator's name, or ``"oracle"``.
        null: The null distribution of `given`, fitted or as passed. It is None if each fold's own
            tests stood for the null: with annotations or several traits, or if the model fitted
            badly.
        null_correlation: The size of the correlation between the z-scores of null tests, estimated
            or as passed: a dict if `given` was a dict or DataFrame, and None if there was no
            `given`.
        missing_annotations: For each annotation that some tests lack, their number.
        widened_folds: Labels of the folds that got a wider null, because their covariate exceeds
            the expected one. For leave-one-out, the only fold is ``"leave-one-out"``.
        p_alone_folds: Labels of the folds whose training tests showed no enrichment. Their v-values
            are their p-values.

    >>> pair = bs.simulate.gwas_pair(20_000, seed=1)
    >>> result = bs.cfdr(pair.p, given=pair.given, folds=pair.chrom)
    >>> result.n_tests, result.n_folds, result.v_value.shape
    (20000, 22, (20000,))
    """

    _null_fit: diagnostics.NullFit | None
    _strata: diagnostics.Strata
    estimator: str
    null: Null | None
    null_correlation: Any
    missing_annotations: dict[str, int]
    widened_folds: tuple[Any, ...]
    p_alone_folds: tuple[Any, ...]

    def enrichment(self) -> "pd.DataFrame":
        """For each stratum of each covariate: its `tests`, those with p <= 0.001 (`small_p`), and
        their `enrichment` over the share among all tests. p is first corrected for shared samples.

        >>> pair = bs.simulate.gwas_pair(50_000, seed=1)
        >>> table = bs.cfdr(pair.p, given=pair.given, folds=pair.chrom).enrichment()
        >>> table.stratum[0], bool(table.enrichment[0] < 1 < table.enrichment[4])
        ('0.317 to 1', True)
        """
        return diagnostics.enrichment(self._strata)

    def null_fit(self) -> "pd.DataFrame":
        """The tests with p > 0.5 beyond each threshold of a single `given`: as `observed`, and as
        `expected` under the null model, whether or not it fitted well enough to be used.

        >>> pair = bs.simulate.gwas_pair(50_000, seed=1)
        >>> table = bs.cfdr(pair.p, given=pair.given, folds=pair.chrom).null_fit()
        >>> round(float(table.observed[2.0] / table.expected[2.0]), 1)
        1.0
        """
        if self._null_fit is None:
            raise ValueError(
                "No null was fitted: with annotations or several traits, each fold's own tests "
                "stand for it. enrichment() describes the covariates."
            )
        return self._null_fit.table()

    def _facts(self) -> list[Fact]:
        size, *rest = super()._facts()
        null, rho = self.null, self.null_correlation
        facts = [replace(size, text=f"{size.text}, {self.estimator} estimator"), *rest]
        words = f"null: {null or 'the tests of each fold with p > 0.5'}"
        facts.append(Fact("null", null and asdict(null), words))
        if isinstance(rho, float):
            facts.append(Fact("null_correlation", rho, f"null correlation: {rho:.2f}"))
        elif rho:
            each = listing(f"{name} {value:.2f}" for name, value in rho.items())
            facts.append(Fact("null_correlation", dict(rho), f"null correlation: {each}"))
        if gaps := self.missing_annotations:
            each = listing(f"{name} {count:,}" for name, count in gaps.items())
            facts.append(Fact("missing_annotations", dict(gaps), f"kept without a value: {each}"))
        for name, folds, words in (
            ("widened_folds", self.widened_folds, "null widened for"),
            ("p_alone_folds", self.p_alone_folds, "no enrichment seen, so p alone, for"),
        ):
            facts += [Fact(name, list(folds), f"{words}: {listing(folds)}")] * bool(folds)
        return facts
