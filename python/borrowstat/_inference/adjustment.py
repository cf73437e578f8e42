"""Adjustment of p-values for multiple testing."""

from typing import Any

from numpy.typing import ArrayLike

from .. import _core
from .._base.arrays import as_floats, labelled_like
from .._base.checks import choice, whole_number

ADJUSTMENTS = ("bh", "by", "bonferroni", "sidak", "holm", "hochberg", "hommel")


def p_adjust(
    p: ArrayLike, method: str = "bh", *, neg_log10: bool = False, n_tests: int | None = None
) -> Any:
    """Adjust p-values for multiple testing. All the values given form one family.

    Args:
        p: The p-values. NaN is no test, and stays NaN. pandas labels are kept.
        method: For the false discovery rate, ``"bh"`` (Benjamini–Hochberg) or ``"by"``
            (Benjamini–Yekutieli, under any dependence). For the family-wise error rate,
            ``"bonferroni"``, ``"sidak"``, ``"holm"``, ``"hochberg"`` or ``"hommel"``.
        neg_log10: Take and give −log₁₀ p, which does not underflow.
        n_tests: The number of tests in all, if `p` holds only some. The others count as p = 1.

    >>> bs.p_adjust([0.01, float("nan"), 0.04], "bh")
    array([0.02,  nan, 0.04])
    """
    values = as_floats(p, "p")
    adjusted = _core.p_adjust(
        values.ravel(),
        choice(method, "method", ADJUSTMENTS),
        neg_log10=neg_log10,
        n_tests=None if n_tests is None else whole_number(n_tests, "n_tests", 0),
    )
    return labelled_like(adjusted.reshape(values.shape), p)
