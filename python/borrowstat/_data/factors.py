"""Values of the samples as factors: their levels, and which are missing."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from .._base.arrays import Mask
from .._base.checks import listing
from .._base.types import pd


def is_missing(values: Any) -> Mask:
    """NaN, None, masked or blank."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return np.asarray(np.ma.filled(np.isnan(values), True))
    blank = [isinstance(value, str) and not value.strip() for value in values]
    return np.asarray(np.asarray(pd.isna(values)) | np.array(blank, dtype=bool))


def as_levels(values: Any, name: str) -> pd.Categorical:
    """Values as a factor. A categorical keeps its order; text is sorted without regard to case."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        factor = pd.Categorical(values).remove_unused_categories()
    else:
        levels = pd.Series(values).dropna().unique().tolist()
        levels.sort(key=lambda x: (1, x.casefold(), x.swapcase()) if isinstance(x, str) else (0, x))
        factor = pd.Categorical(values, categories=levels)
    spellings = Counter(str(level).strip() for level in factor.categories)
    if alike := [level for level in factor.categories if spellings[str(level).strip()] > 1]:
        raise ValueError(
            f"{name} has levels that differ only in spaces or type: {listing(map(repr, alike))}. "
            "Spell each level in one way."
        )
    return factor


def find_level(levels: Any, level: object, name: str) -> int:
    """The position of `level`, which may be given as text, among the `levels` of a factor."""
    for position, candidate in enumerate(levels):
        if candidate == level or str(candidate) == str(level):
            return position
    raise ValueError(f"{name!r} has no level {level!r}. Its levels are: {listing(levels, 30)}.")
