"""Tells numbers that label groups, such as batches 1, 2 and 3, from numbers that measure.

A slope does not adjust for such groups, and does not find their differences. The name of a column
cannot settle which it is, so the features do, by the classical F-test of lack of fit.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._base.checks import listing
from .._data.matrix import FeatureSample
from .design import Design
from .formula_text import quoted
from .model import MOST_COLUMNS, Model

# The column is no slope if this share of the features departs from one, at this FDR. Benjamini–
# Hochberg keeps the chance of a needless question below that rate, also if features are correlated.
_SHARE, _FDR = 0.01, 0.05
# These bound the cost.
_MOST_CODES, _MOST_VALUES, _FEWEST_FEATURES = 40, 2_000_000, 100
# A measure with many values, such as age, may bend. Its curve gets a degree for every four values.
_VALUES_PER_DEGREE, _HIGHEST_DEGREE = 4, 6


def require_true_slopes(
    design: Design | None, sample: FeatureSample, model: Model | None = None
) -> None:
    """Stops if a column that looks like codes is fitted as a slope, and the features are far from
    linear in it. `model` is all that is fitted; by default, the design and a constant."""
    if design is None:
        return
    for name, codes in design.possible_codes().items():
        model = model or Model.of(np.column_stack([np.ones(len(codes)), design.matrix]))
        if (share := _share_unlike_a_slope(codes, sample, model)) >= _SHARE:
            values = listing((f"{code:.0f}" for code in np.unique(codes)), 4)
            raise ValueError(
                f"{name!r} holds numbers ({values}), which would be fitted as a slope, but "
                f"{share:.0%} of the features that were tried are far from linear in it. Write "
                f"C({quoted(name)}) for groups, or I({quoted(name)}) if you mean a slope."
            )


def _share_unlike_a_slope(codes: Floats, sample: FeatureSample, model: Model) -> float:
    used, blocks = _samples_to_try(codes, model)
    levels, ranks = np.unique(codes[used], return_inverse=True)
    if len(levels) < 3:
        return 0.0
    degree = min(len(levels) // _VALUES_PER_DEGREE, _HIGHEST_DEGREE)
    curve = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(levels)), degree)[ranks]
    # A line in the ranks would excuse batches 1, 2 and 9, so only a bending curve is added.
    smooth = np.column_stack([model.vectors.T[used], curve if degree > 1 else curve[:, :1]])
    if smooth.shape[1] + len(levels) > MOST_COLUMNS:
        return 0.0
    groups = np.column_stack([smooth, np.equal.outer(ranks, np.arange(len(levels)))])
    reduced, full = (Model.of(x, model.sample_weights[used]) for x in (smooth, groups))
    if not reduced.rank < full.rank < len(used):
        return 0.0
    full = replace(full, blocks=blocks, correlation=model.correlation)

    step = -(-len(sample.values) // max(_MOST_VALUES // len(used), _FEWEST_FEATURES))
    weights = None if sample.weights is None else sample.weights[::step, used]
    fit = full.solve(sample.values[::step, used], weights)
    ss, df = _core.joint_hypothesis(fit, full.beyond(reduced, "the slope").ravel())
    _, (_, _, s2, df_total) = _core.moderate(
        fit.s2, fit.df, likelihood=False, covariate=None, robust=None
    )
    adjusted = _core.p_adjust(
        _core.f_tests(ss, df, s2, df_total)[1], "bh", neg_log10=False, n_tests=None
    )
    return float(np.sum(adjusted <= _FDR)) / max(int(np.sum(~np.isnan(adjusted))), 1)


def _samples_to_try(
    codes: Floats, model: Model
) -> tuple[NDArray[np.intp], NDArray[np.uint32] | None]:
    """The samples of some neighbouring codes, and their blocks if those still matter."""
    used, blocks = np.flatnonzero(model.sample_weights > 0), model.blocks
    if blocks is not None:
        _, firsts, own = np.unique(blocks[used], return_index=True, return_inverse=True)
        # Samples of one donor share an age, and much else. Only donors are replicates of an age.
        if np.array_equal(codes[used], codes[used[firsts]][own]):
            used, blocks = used[firsts], None
    levels, sizes = np.unique(codes[used], return_counts=True)
    # A code with one sample could not be told from an outlier.
    levels = levels[sizes > 1]
    middle = levels[max(len(levels) - _MOST_CODES, 0) // 2 :][:_MOST_CODES]
    used = used[np.isin(codes[used], middle)]
    return used, None if blocks is None else blocks[used]
