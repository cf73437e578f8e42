"""Tells numbers that label groups, such as batches 1, 2 and 3, from numbers that measure.

A slope does not adjust for such groups, and does not find their differences. The name of a column
cannot settle which it is, so the features do, by the classical F-test of lack of fit.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._base.checks import listing
from .._base.errors import InputError, Option
from .._data.matrix import FeatureSample
from .design import Design
from .formula_text import quoted
from .model import MOST_COLUMNS, Model
from .random_terms import Levels

# A column is no slope if some share of the features departs from one at some FDR. Benjamini–
# Hochberg keeps the chance of a needless question below that rate, also if features are correlated.
# A few codes are refused for a mild departure of many features, or a clear one of a few. Many
# values may well be ages, and a code with one sample may be an outlier, so those take more.
_FOR_FEW_CODES = ((0.01, 0.05), (0.001, 0.001))
_FOR_MANY_CODES = ((0.01, 0.001),)
_FOR_LONE_SAMPLES = ((0.1, 0.05),)
# These bound the cost.
_MOST_CODES, _MOST_VALUES, _FEWEST_FEATURES = 40, 2_000_000, 100
# A measure with many values, such as age, may bend. Its curve gets a degree for every four values.
_VALUES_PER_DEGREE, _HIGHEST_DEGREE = 4, 6


def require_true_slopes(
    design: Design | None,
    sample: FeatureSample,
    model: Model | None = None,
    factors: Sequence[Levels] = (),
) -> None:
    """Stops if a column that looks like codes is fitted as a slope, and the features are far from
    linear in it. `model` is all that is fitted; by default, the design and a constant.
    `factors` are the random ones, finest first."""
    if design is None:
        return
    for name, codes in design.possible_codes().items():
        model = model or Model.of(np.column_stack([np.ones(len(codes)), design.matrix]))
        units = [levels for levels in factors if _is_constant_within(codes, levels)]
        if doubt := _doubt(codes, sample, replace(model, blocks=units[-1]) if units else model):
            values = listing((f"{code:.0f}" for code in np.unique(codes)), 4)
            raise InputError(
                f"{name!r} holds numbers ({values}), which would be fitted as a slope, but "
                f"{doubt}. Write C({quoted(name)}) for groups, or I({quoted(name)}) if you mean a "
                "slope. If it repeats because donors gave several samples, name them too (",
                Option("block"),
                ").",
            )


def _doubt(codes: Floats, sample: FeatureSample, model: Model) -> str:
    used, blocks = _independent_samples(codes, model)
    levels, sizes = np.unique(codes[used], return_counts=True)
    shared = levels[sizes > 1]
    trials: list[tuple[Floats, tuple[tuple[float, float], ...]]]
    if len(levels) >= 2 * _VALUES_PER_DEGREE:
        middle = shared[max(len(shared) - _MOST_CODES, 0) // 2 :][:_MOST_CODES]
        # Codes are shared by design. Where many values stand alone, the rest are ties by chance.
        trials = [(middle, _FOR_MANY_CODES)] * (len(shared) >= 0.75 * len(levels))
    elif len(levels) > 2 and _is_confounded(codes, model):
        return "another term is confounded with its groups, and would be tested through that slope"
    else:
        trials = [(shared, _FOR_FEW_CODES)]
        trials += [(levels, _FOR_LONE_SAMPLES)] * (len(shared) < len(levels))
    for tried, limits in trials:
        chosen = used[np.isin(codes[used], tried)]
        adjusted = _lack_of_fit(codes, chosen, blocks, sample, model)
        for least_share, fdr in limits:
            # One discovery or two at a mild rate may be chance.
            count = np.count_nonzero(adjusted <= fdr)
            if count >= max(least_share * len(adjusted), 3 if fdr > 0.01 else 1):
                return f"{count:,} of {len(adjusted):,} features are far from linear in it"
    return ""


def _is_confounded(codes: Floats, model: Model) -> bool:
    """Whether a design of full rank already has a mean for each code, so nothing can check it."""
    groups = np.equal.outer(np.unique(codes), codes) * (model.sample_weights > 0)
    rest = groups - groups @ model.vectors.T @ model.vectors
    return not model.aliases.size and bool(np.abs(rest).max() < 1e-8)


def _lack_of_fit(
    codes: Floats,
    used: NDArray[np.intp],
    blocks: Levels | None,
    sample: FeatureSample,
    model: Model,
) -> Floats:
    """The adjusted p-values of a mean for each code against the model, on the samples `used`."""
    levels, ranks = np.unique(codes[used], return_inverse=True)
    if len(levels) < 3:
        return np.empty(0)
    degree = min(len(levels) // _VALUES_PER_DEGREE, _HIGHEST_DEGREE)
    curve = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(levels)), degree)[ranks]
    # A line in the ranks would excuse batches 1, 2 and 9, so only a bending curve is added.
    smooth = np.column_stack([model.vectors.T[used], curve if degree > 1 else curve[:, :1]])
    if smooth.shape[1] + len(levels) > MOST_COLUMNS:
        return np.empty(0)
    groups = np.column_stack([smooth, np.equal.outer(ranks, np.arange(len(levels)))])
    reduced, full = (Model.of(x, model.sample_weights[used]) for x in (smooth, groups))
    if not reduced.rank < full.rank < len(used):
        return np.empty(0)
    full = replace(
        full, blocks=None if blocks is None else blocks[used], correlation=model.correlation
    )

    step = -(-len(sample.values) // max(_MOST_VALUES // len(used), _FEWEST_FEATURES))
    fit = full.solve(*sample.dense(np.s_[::step, used]).values())
    ss, df = fit.joint(full.beyond(reduced, "the slope"))
    _, (_, _, s2, df_total) = _core.moderate(
        fit.s2, fit.df, likelihood=False, covariate=None, robust=None
    )
    adjusted = _core.p_adjust(
        _core.f_tests(ss, df, s2, df_total)[1], "bh", neg_log10=False, n_tests=None
    )
    return adjusted[~np.isnan(adjusted)]


def _independent_samples(codes: Floats, model: Model) -> tuple[NDArray[np.intp], Levels | None]:
    """The samples to try, and the blocks if those still matter."""
    used, blocks = np.flatnonzero(model.sample_weights > 0), model.blocks
    # Samples of one donor share an age, and much else. Only donors are replicates of an age.
    if blocks is not None and _is_constant_within(codes[used], blocks[used]):
        return used[np.unique(blocks[used], return_index=True)[1]], None
    return used, blocks


def _is_constant_within(codes: Floats, blocks: Levels) -> bool:
    _, firsts, own = np.unique(blocks, return_index=True, return_inverse=True)
    return np.array_equal(codes, codes[firsts][own])
