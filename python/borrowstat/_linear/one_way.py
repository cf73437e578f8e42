"""Notices when nearly all features move together, as they do if samples were loaded unequally."""

import warnings
from itertools import islice

import numpy as np

from .._base.arrays import Floats
from .._base.errors import BorrowstatWarning
from .._data.scale import sampling_step
from .chosen import ChosenContrasts

_FEWEST_FEATURES = 100
# This bounds the cost. The largest terms, which are mostly of subjects or batches, come last.
_MOST_COEFFICIENTS = 20


def one_way_shift(estimates: Floats, term: str) -> str | None:
    """What to tell the user if the median estimate is over one robust standard deviation from 0.

    Then five in six of the bulk have one sign. The plain share would not do: true changes in the
    other direction can bring it down to what chance gives.
    """
    known = estimates[np.isfinite(estimates)]
    # Counting signs is quick, and settles most calls.
    lean = abs(np.count_nonzero(known > 0) - len(known) / 2)
    if len(known) < _FEWEST_FEATURES or lean < 0.1 * len(known):
        return None
    median = np.median(known)
    if abs(median) <= max(1.4826 * np.median(np.abs(known - median)), 1e-9 * np.abs(known).max()):
        return None
    share, sign = np.mean(known * median > 0), "positive" if median > 0 else "negative"
    return (
        f"{share:.0%} of the estimates of {term} are {sign}, with a median of {median:.2g}. Unless "
        "nearly all features truly change, the samples differ in their overall level, and many "
        "hits will be false."
    )


def warn_of_one_way_shift(chosen: ChosenContrasts) -> None:
    """Looks at a sample of the features, and names the first coefficient that has such a shift."""
    design, solution, model = chosen.design, chosen.solution, chosen.solution.model
    some = np.s_[:: sampling_step(len(solution.s2))]
    effects = solution.effects.reshape(-1, model.rank + 1)[some, :-1][solution.status[some] == 0]
    constant = model.constant
    terms = design.terms
    by_size = sorted((term for term in terms if terms[term]), key=lambda term: len(terms[term]))
    coefficients = (pair for term in by_size for pair in zip(*design.term(term), strict=True))
    for label, contrast in islice(coefficients, _MOST_COEFFICIENTS):
        row = model.combinations @ contrast
        # A group's mean, unlike a difference, is expected to have one sign.
        is_difference = abs(row @ constant) < 1e-7 * np.linalg.norm(row)
        words = one_way_shift(effects @ row, label)
        if words and is_difference and model.can_estimate(contrast):
            words += " Use bs.differential, or bs.normalize before the fit."
            warnings.warn(words, BorrowstatWarning, stacklevel=3)
            return
