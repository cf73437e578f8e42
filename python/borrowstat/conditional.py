"""What goes with `bs.cfdr`: `conjunction`, and the steps of the method for inspection and plots.

`fit_null`, `l_curves` and `integrate` do the jobs of ``fit.2g``, ``vl`` and ``il`` in the R package
cfdr. Like `estimated_cfdr` and `stratified_qq`, they make no correction for shared samples, extreme
folds or linked variants: to test, use `bs.cfdr`.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core, tails
from ._base.arrays import Floats, as_vector
from ._base.checks import listing, number_in
from ._base.results import Result
from ._base.types import FloatVector, Number, VectorLike, pd
from ._cfdr.conjunction import Conjunction, conjunction
from ._cfdr.null import Null, parameters
from ._cfdr.oracle import Oracle
from ._cfdr.views import estimated_cfdr, stratified_qq
from ._data.labels import labelled_vector
from ._data.vectors import aligned
from ._inference.p_values import neg_log10_p_of_z

__all__ = [
    "Conjunction",
    "LCurves",
    "Null",
    "Oracle",
    "conjunction",
    "estimated_cfdr",
    "fit_null",
    "integrate",
    "l_curves",
    "stratified_qq",
]

_LN_10 = math.log(10)


@dataclass(frozen=True, eq=False, repr=False)
class LCurves(Result):
    """The edges of L-regions, as step functions of `given`.

    Row j holds the tests whose `given` is at most ``given[j]`` and above ``given[j + 1]``. There,
    region i holds those whose p-value is at most ``p[i, j]``.

    Attributes:
        z_given: The z-score of `given` at which each row starts.
        labels: The pandas labels of the tests that the curves pass through, or None.

    >>> pair = bs.simulate.gwas_pair(5000, seed=1)
    >>> curves = bs.conditional.l_curves(pair.p, given=pair.given, at=[0.01, 0.1])
    >>> curves.p.shape == (2, len(curves.given))
    True
    """

    z_given: Floats
    _ln_level: Floats
    _ln_p: Floats
    labels: "pd.Index[Any] | None"

    @property
    def level(self) -> Floats:
        """The estimated cFDR along each curve. It is not a v-value."""
        return np.exp(self._ln_level)

    @property
    def p(self) -> Floats:
        """The edge of each curve (first axis) in each row (second axis)."""
        return np.exp(self._ln_p)

    @property
    def given(self) -> Floats:
        """The largest `given` in each row."""
        return 2 * tails.norm_sf(self.z_given)

    @property
    def neg_log10_level(self) -> Floats:
        """-log10 of `level`, which does not underflow."""
        return 0.0 - self._ln_level / _LN_10

    @property
    def neg_log10_p(self) -> Floats:
        """-log10 of `p`."""
        return 0.0 - self._ln_p / _LN_10

    @property
    def neg_log10_given(self) -> Floats:
        """-log10 of `given`."""
        return neg_log10_p_of_z(self.z_given)

    def __len__(self) -> int:
        return len(self._ln_level)

    def __repr__(self) -> str:
        return f"LCurves: {len(self):,} curves over {len(self.z_given):,} rows"


def fit_null(given: VectorLike, *, df: float = math.inf, neg_log10: bool = False) -> Null:
    """Fit the null distribution by maximum likelihood to the `given` of tests whose p exceeds 0.5.

    With a finite `df`, its wide part has t tails: 1 is Cauchy.

    >>> pair = bs.simulate.gwas_pair(200_000, given_only=0.1, seed=1)
    >>> null = bs.conditional.fit_null(pair.given[pair.p > 0.5])
    >>> round(null.pi0, 1), round(null.sigma)
    (0.9, 3)
    """
    df = number_in(df, "df", 1, math.inf)
    return Null(*_core.cfdr_fit_null(as_vector(given, "given"), neg_log10=bool(neg_log10), df=df))


def l_curves(
    p: VectorLike,
    *,
    given: VectorLike,
    through: "int | VectorLike | None" = None,
    at: "Number | VectorLike | None" = None,
    leave_out: 'int | VectorLike | Literal["each"] | None' = None,
    neg_log10: bool = False,
) -> LCurves:
    """Contours of the estimated cFDR, either `through` chosen tests or `at` chosen levels.

    Args:
        p, given: The p-values of every test, as for `bs.cfdr`.
        through: The tests to draw a curve through: positions from 0, or a boolean mask.
        at: Levels of the estimated cFDR.
        leave_out: The tests that do not shape the curves: none by default, a fold as positions or a
            mask, or ``"each"`` to leave each test of `through` out of its own curve. The integral
            of a curve is a valid v-value only for a test that was left out.
        neg_log10: Whether `p`, `given` and `at` are all on the -log10 scale.

    >>> pair = bs.simulate.gwas_pair(5000, seed=1)
    >>> fold = pair.chrom == 1
    >>> len(bs.conditional.l_curves(pair.p, given=pair.given, through=[0, 1], leave_out=fold))
    2
    """
    if (through is None) == (at is None):
        raise ValueError("Give either through (tests) or at (levels of the cFDR), and not both.")
    each = isinstance(leave_out, str)
    if isinstance(leave_out, str) and (leave_out != "each" or through is None):
        raise ValueError(
            "leave_out must be positions, a boolean mask or, together with through, 'each'; "
            f"here it is {leave_out!r}."
        )
    chosen = {"through": through, "leave_out": None if each else leave_out}
    masks = {name: value for name, value in chosen.items() if np.asarray(value).dtype == bool}
    index, (p, given, *matched) = aligned(p=p, given=given, **masks)
    chosen.update(zip(masks, matched, strict=True))
    p, given = as_vector(p, "p"), as_vector(given, "given")

    points = None if through is None else _positions(chosen["through"], "through", len(p))
    removed = None
    if chosen["leave_out"] is not None:
        removed = np.zeros(len(p), np.uint8)
        removed[_positions(chosen["leave_out"], "leave_out", len(p))] = 1
    z, ln_level, ln_p = _core.cfdr_curves(
        p,
        given,
        neg_log10=bool(neg_log10),
        points=points,
        levels=None if at is None else _ln_levels(at, neg_log10),
        removed=removed,
        each=each,
    )
    labels = None if index is None or points is None else index[points]
    return LCurves(z, ln_level, ln_p.reshape(len(ln_level), len(z)), labels)


def integrate(curves: LCurves, null: Null, *, neg_log10: bool = False) -> FloatVector:
    """The probability of each L-region under `null`, or its -log10.

    For a curve through a test that was left out, this is the test's v-value.

    >>> pair = bs.simulate.gwas_pair(5000, seed=1)
    >>> null = bs.conditional.fit_null(pair.given[pair.p > 0.5])
    >>> curves = bs.conditional.l_curves(pair.p, given=pair.given, through=[7], leave_out="each")
    >>> result = bs.cfdr(pair.p, given=pair.given, folds="leave-one-out", null=null,
    ...                  null_correlation=0)
    >>> np.allclose(bs.conditional.integrate(curves, null), result.v_value[7], rtol=0.01, atol=0)
    True
    """
    if not isinstance(curves, LCurves):
        raise TypeError(f"curves must come from l_curves, not be a {type(curves).__name__}.")
    ln_v = _core.cfdr_integrate(curves.z_given, curves._ln_p.ravel(), parameters(null))
    values = 0.0 - ln_v / _LN_10 if neg_log10 else np.exp(ln_v)
    labelled: FloatVector = labelled_vector(values, curves.labels)
    return labelled


def _positions(chosen: Any, name: str, n: int) -> NDArray[np.uintp]:
    array = np.atleast_1d(chosen)
    if array.ndim > 1 or (array.size and array.dtype.kind not in "biu"):
        raise TypeError(f"{name} must be a list of whole positions, or a boolean mask.")
    if array.dtype == bool:
        if len(array) != n:
            raise ValueError(f"The mask {name} has {len(array)} values for {n} tests.")
        array = np.flatnonzero(array)
    if len(outside := array[(array < 0) | (array >= n)]):
        raise ValueError(f"{name} must hold positions from 0 to {n - 1}, not {listing(outside)}.")
    return array.astype(np.uintp)


def _ln_levels(at: "Number | VectorLike", neg_log10: bool) -> Floats:
    levels = as_vector(np.atleast_1d(np.asanyarray(at)), "at")
    is_valid = (levels >= 0) & (levels < 1e299) if neg_log10 else (levels > 0) & (levels <= 1)
    if not is_valid.all():
        wanted = "finite and not negative" if neg_log10 else "in (0, 1]"
        raise ValueError(f"The levels in at must be {wanted}, not {listing(levels[~is_valid])}.")
    return -_LN_10 * levels if neg_log10 else np.log(levels)
