"""From two sets of p-values to v-values."""

from typing import Any

from numpy.typing import ArrayLike

from .. import _core
from .._arrays import as_vector
from .._checks import number_in
from ._align import aligned
from ._folds import LEAVE_ONE_OUT, fold_codes
from ._null import Null, parameters
from ._result import CfdrResult


def cfdr(
    p: ArrayLike,
    *,
    given: ArrayLike,
    folds: Any,
    neg_log10: bool = False,
    null: Null | None = None,
    null_correlation: float | None = None,
) -> CfdrResult:
    """Test one trait while borrowing strength from a related one (Liley and Wallace 2021).

    Each pair of p-values becomes a v-value: a p-value that is smaller where `given` suggests
    enrichment. Benjamini-Hochberg on the v-values controls the false discovery rate.

    Parameters
    ----------
    p, given
        Two-sided p-values for the trait of interest and for the related trait. Give every test,
        not only the significant ones. A test with NaN in either gets NaN. Series are matched by
        label.
    folds
        A label for each test, such that correlated tests share one: in a GWAS, the chromosome.
        Each fold is scored by the tests outside it, and more than 100 are pooled into 100.
        ``"leave-one-out"`` is for independent tests only.
    neg_log10
        Whether `p` and `given` are both -log10 p.
    null
        The distribution of `given` among null tests, used as it is. By default it is fitted, and
        widened for any fold with more extreme values than it allows, such as the MHC's.
    null_correlation
        The correlation of the two z-scores among null tests, which shared samples cause. By
        default it is estimated, from 1,000 tests or more. Pass 0 for disjoint cohorts. Its sign
        does not matter.

    Examples
    --------
    >>> pair = bs.simulate.gwas_pair(50_000, p_only=0, shared=0.05, seed=1)
    >>> result = bs.cfdr(pair.p, given=pair.given, folds=pair.chromosome)
    >>> bool(result.hits(0.05).sum() > (bs.p_adjust(pair.p) <= 0.05).sum())
    True
    """
    if null_correlation is not None:
        most = _core.CFDR_MAX_CORRELATION
        null_correlation = number_in(null_correlation, "null_correlation", -most, most)
    index, (p, given, folds) = aligned(p=p, given=given, folds=folds)
    p, given = as_vector(p, "p"), as_vector(given, "given")
    codes, members = fold_codes(folds)
    analysis = _core.cfdr_analyse(
        p,
        given,
        codes,
        neg_log10=bool(neg_log10),
        null=None if null is None else parameters(null),
        correlation=null_correlation,
    )
    if codes is None:
        widened = [LEAVE_ONE_OUT for _ in analysis["widened"]]
    else:
        widened = [label for code in analysis["widened"] for label in members[code].tolist()]
    return CfdrResult(
        analysis["neg_log10_v"],
        analysis["neg_log10_adj_v"],
        index,
        null=Null(*analysis["null"]),
        null_correlation=analysis["correlation"],
        n_tests=analysis["n_tests"],
        n_folds=None if codes is None else analysis["n_folds"],
        widened_folds=tuple(widened),
    )
