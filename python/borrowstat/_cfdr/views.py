"""Descriptions of the data that test nothing: the estimated cFDR, and a stratified Q-Q."""

from __future__ import annotations

import math

import numpy as np

from .. import _core
from .._base.arrays import as_floats, as_vector
from .._base.types import FloatVector, VectorLike, pd
from .._data.labels import labelled_vector
from .._data.vectors import aligned, require_same_length
from .._inference.p_values import as_neg_log10
from .folds import fold_codes
from .types import Folds

# A Q-Q curve keeps this many of its smallest p-values, and as many more at ranks that grow evenly.
_QQ_POINTS = 1000


def estimated_cfdr(
    p: VectorLike,
    *,
    given: VectorLike,
    folds: Folds = "leave-one-out",
    adjusted: bool = True,
    neg_log10: bool = False,
) -> FloatVector:
    """Each test's estimate of Pr(null | P <= p, Given <= given), made monotone in p.

    It is not a v-value, and a threshold on it does not control the false discovery rate. It makes
    no correction for shared samples. To test, use `bs.cfdr`.

    Args:
        p, given: The p-values of every test, as for `bs.cfdr`.
        folds: As for `bs.cfdr`. By default all tests count, each once, which is the classical
            estimate.
        adjusted: Whether to estimate Pr(null | Given <= given). If not, it is taken to be 1.
        neg_log10: Whether `p`, `given` and the answer are on the -log10 scale.

    >>> pair = bs.simulate.gwas_pair(5000, seed=1)
    >>> estimate = bs.conditional.estimated_cfdr(pair.p, given=pair.given, adjusted=False)
    >>> chosen = estimate < 0.01
    >>> int(chosen.sum()), int((chosen & ~pair.associated).sum())  # far more than 1% are false
    (31, 4)
    """
    index, (p, given, folds) = aligned(p=p, given=given, folds=folds)
    ln_estimate = _core.cfdr_estimates(
        as_vector(p, "p"),
        as_vector(given, "given"),
        fold_codes(folds)[0],
        adjusted=bool(adjusted),
        neg_log10=bool(neg_log10),
    ).clip(max=0)
    values = 0.0 - ln_estimate / math.log(10) if neg_log10 else np.exp(ln_estimate)
    labelled: FloatVector = labelled_vector(values, index, "estimated_cfdr")
    return labelled


def stratified_qq(
    p: VectorLike, *, given: VectorLike, at: VectorLike | None = None, neg_log10: bool = False
) -> pd.DataFrame:
    """The points of a Q-Q plot of `p` among the tests whose `given` is at most each of `at`.

    Curves that rise as `given` falls show enrichment, or shared samples. The columns are `given`
    (the threshold, as in `at`), `tests` (how many pass it), and `expected` and `observed` as
    -log10 p. A curve has at most 2,000 points, among them its 1,000 smallest p-values. By default
    the thresholds are 1, 0.1, 0.01, 0.001 and 0.0001. With `neg_log10`, they are -log10 too.

    >>> pair = bs.simulate.gwas_pair(50_000, seed=1)
    >>> points = bs.conditional.stratified_qq(pair.p, given=pair.given, at=[1, 0.01])
    >>> points.given.unique().tolist(), int(points.tests[0])
    ([1.0, 0.01], 50000)
    """
    _, (p, given) = aligned(p=p, given=given)
    p, given = (
        as_neg_log10(values, name, neg_log10, of_every_test=True)
        for name, values in (("p", p), ("given", given))
    )
    require_same_length(p, given=given)
    if at is None:
        at = [0, 1, 2, 3, 4] if neg_log10 else [1, 0.1, 0.01, 0.001, 0.0001]
    thresholds = as_vector(np.atleast_1d(as_floats(at, "at")), "at")

    curves, is_tested = [np.empty((0, 4))], ~np.isnan(p)
    for threshold, least in zip(thresholds, as_neg_log10(thresholds, "at", neg_log10), strict=True):
        chosen = p[is_tested & (given >= least)]
        chosen.sort()
        if n := len(chosen):
            first = np.arange(1, min(n, _QQ_POINTS) + 1)
            ranks = np.union1d(first, np.geomspace(first[-1], n, _QQ_POINTS).round().astype(int))
            columns = threshold, n, np.log10((n + 1) / ranks), chosen[n - ranks]
            curves.append(np.column_stack(np.broadcast_arrays(*columns)))
    table = pd.DataFrame(np.vstack(curves), columns=["given", "tests", "expected", "observed"])
    # An exact 0 was too small to store: it ties with the smallest p that was not.
    if (is_zero := np.isinf(table["observed"])).any():
        table.loc[is_zero, "observed"] = p.max(initial=0, where=np.isfinite(p))
    return table.astype({"tests": int})
