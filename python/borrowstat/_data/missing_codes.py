"""Finds a number, such as -9 or a Ct of 40, that stands for missing values among measurements."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating[Any]]

# log2(x + 1) of a count goes from 0 to 1. A wider gap than this sets a value apart.
WIDEST_GAP = 2
_FEWEST_CELLS = 10
# Rounding and small counts repeat many values alike. A code is this much commoner than any near it.
_SPIKE = 5


def find_code(sample: Values, largest: float) -> tuple[float, float] | None:
    """A code other than zero and its share of the cells, among logs of at most `largest`."""
    values, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    is_whole = values % 1 == 0
    # Most of a qPCR panel may be undetected, so the highest value is no sign of whole numbers.
    whole_cells = counts[:-1][(is_whole & (values != 0))[:-1]].sum()
    if whole_cells >= counts[~is_whole].sum():
        return None
    if counts[~is_whole & (np.abs(values) > largest)].sum() > counts.sum() / 100:
        return None
    candidates = np.flatnonzero(is_whole & (values != 0) & (counts >= _FEWEST_CELLS))
    for k in candidates[np.argsort(-counts[candidates])][:5]:
        near = np.abs(values - values[k]) <= 1
        near[k] = False
        if k == 0:
            is_code = _is_below_any_floor(sample, float(values[0]), float(values[1]))
        elif k == len(values) - 1:
            # Where a scanner saturates, or values were clipped, many others come close.
            is_code = counts[k] > _SPIKE * counts[:k][values[:k] >= values[k] - WIDEST_GAP].sum()
        else:
            is_code = counts[k] > _SPIKE * counts[near].max(initial=1)
        if is_code:
            return float(values[k]), float(counts[k] / sample.size)
    return None


def _is_below_any_floor(sample: Values, lowest: float, following: float) -> bool:
    """A floor has values right down to it, or is log(0 + c), which the faint features reach."""
    if following - lowest <= 0.5:
        return False
    for base in (2, 10) if following < 4 else ():
        if abs(base**following - base**lowest - 1) < 1e-3:
            return False
    if following - lowest > WIDEST_GAP:
        return True
    is_other = np.isfinite(sample) & (sample != lowest)
    levels = np.where(is_other, sample - lowest, 0).sum(axis=1) / is_other.sum(axis=1).clip(1)
    cells = (sample == lowest).sum(axis=1)
    return bool(cells[levels > np.median(levels)].sum() > cells.sum() / 4)
