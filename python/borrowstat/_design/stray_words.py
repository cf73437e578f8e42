"""Tells a column of numbers that some text has spoilt from a factor."""

import re
from collections import Counter
from collections.abc import Sequence

from .._base.checks import listing
from .formula_text import quoted

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
# A number with any unit. Leading zeros, or ten digits, make it a code.
_MEASURE = re.compile(r"[-+]?(?!0\d|\d{10})\d[\d.,]*\s*(\D*)")
_FEWEST_NUMBERS = 5
# A categorical is more likely meant, but saving an AnnData makes one of any column of text.
_FEWEST_IN_A_CATEGORICAL = 10


def refuse_numbers_as_text(
    name: str, levels: Sequence[object], samples: int, is_categorical: bool
) -> None:
    """Stops where a level for each distinct value was surely not meant."""
    way_out = f"or write C({quoted(name)}) if it is a factor."
    words = [x for x in levels if isinstance(x, str) and not _NUMBER.fullmatch(x)]
    fewest = _FEWEST_IN_A_CATEGORICAL if is_categorical else _FEWEST_NUMBERS
    if words and len(levels) - len(words) >= max(fewest, len(words) / 2):
        raise ValueError(
            f"{name!r} holds numbers, but also {listing(map(repr, words))}. Correct that, {way_out}"
        )
    units = Counter(match[1] for x in levels if (match := _MEASURE.fullmatch(str(x))))
    if not is_categorical and max(units.values(), default=0) > max(9, 0.55 * samples):
        raise ValueError(
            f"{name!r} holds numbers as text ({listing(map(repr, levels), 3)}). Remove any unit or "
            f"word to fit a slope, {way_out}"
        )
