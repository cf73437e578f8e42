"""Effect directions: whether each test's effects on two traits agree."""

import numpy as np

from .. import _core
from .._base.arrays import Floats, Mask, as_vector
from .._base.checks import listing
from .._base.log import Log
from .._data.vectors import require_same_length
from .._inference.p_values import is_above_half
from .covariates import Covariate, is_table, refuse_shortlist, require_known, unpack
from .types import Signs

# Even at a null correlation of 0.99, one null test in 22 has the rarer sign.
_ENOUGH_FOR_BOTH = 500
# Null v-values are too small by about this excess of unknown signs among large p.
_MOST_EXCESS = 0.03
_RECIPE = "Pass np.sign(beta * given_beta), with both effects for the same allele."


def unpack_signs(signs: object, traits: list[Covariate]) -> list[Covariate]:
    """The vectors in `signs`, each under the name of its trait."""
    vectors, names = unpack(signs, "signs"), [trait.name for trait in traits]
    if vectors and not traits:
        raise ValueError("signs compare p with a related trait, so they need a given.")
    if vectors and not is_table(signs):
        if len(traits) > 1:
            raise ValueError(
                f"With several traits, signs must be a dict or DataFrame by name: {listing(names)}."
            )
        return [Covariate(names[0], "signs", signs)]
    require_known((vector.name for vector in vectors), "signs", traits)
    return vectors


def usable_signs(
    signs: dict[str, Signs], neg_log10_p: Floats, estimator: str, log: Log, *, is_merged: bool
) -> dict[str, Signs]:
    """For signs that nobody asked for: those that `cfdr` would not refuse."""
    if signs and estimator != "empirical":
        log.notes.append(f"The {estimator} estimator cannot use the directions of effects.")
        return {}
    usable = {}
    for name, values in signs.items():
        vector = Covariate(name, f"the sign of the effects against {name}", values)
        try:
            usable[name] = encoded(vector, neg_log10_p, True, is_merged=is_merged)
        except ValueError as error:
            log.notes.append(f"Some directions of effects were not used: {error}")
    return usable


def encoded(vector: Covariate, p: Floats, neg_log10: bool, *, is_merged: bool) -> Signs:
    """1, -1, or 0 where the sign is unknown."""
    values = as_vector(vector.values, vector.title)
    require_same_length(p, **{vector.title: values})
    signs = _core.cfdr_signs(values)
    if signs is None:
        first = int(np.argmax((np.abs(values) > 0) & (np.abs(values) != 1)))
        raise ValueError(
            f"{vector.title} must hold 1, -1, and 0 or NaN where the sign is unknown, but has "
            f"{values[first]:g} at position {first}. {_RECIPE}"
        )
    known = np.count_nonzero(signs)
    if known >= _ENOUGH_FOR_BOTH and not signs.min() < 0 < signs.max():
        raise ValueError(
            f"All {known:,} known values of {vector.title} are alike, where about half of null "
            f"tests have each sign. {_RECIPE}"
        )
    if 0 < known < len(signs):
        # A sample tells as well as all, at a fraction of the cost.
        step = max(1, known // 100_000)
        p, is_known = p[::step], signs[::step] != 0
        refuse_shortlist(vector, p[is_known], neg_log10)
        if is_merged:
            _refuse_rounded(vector, p, is_known, neg_log10)
    return signs


def _refuse_rounded(vector: Covariate, p: Floats, is_known: Mask, neg_log10: bool) -> None:
    """Merged, an unknown sign is a level like any other, so it must not follow from p."""
    is_high = is_above_half(p, neg_log10)
    halves = is_known[is_high], is_known[~is_high & ~np.isnan(p)]
    if not (least := min(map(len, halves))):
        return
    high, low = (1 - known.mean() for known in halves)
    standard_error = np.sqrt(2 * high * (1 - high) / least)
    if high - low > _MOST_EXCESS + 4 * standard_error:
        raise ValueError(
            f"{vector.title} is unknown for {high:.0%} of the tests with p > 0.5 and {low:.0%} of "
            "the rest, as when effects were rounded to 0. Beside other traits, that adds false "
            "hits. Give effects with more digits, or those tests a random sign."
        )
