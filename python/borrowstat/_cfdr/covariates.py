"""From covariates of any type to the levels that the core merges."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Mask, as_vector, is_pandas
from .._base.checks import listing
from .._data.labels import repeated
from .._data.vectors import require_same_length
from .._inference.p_values import is_above_half
from .folds import factorize
from .types import Rows

MAX_CATEGORIES = 256
MAX_COVARIATES = 200
_MISSING = "missing"
# For each cut-off on p: the share of its expected tests that a level must have, if it expects so
# many. Smaller p-values come in fewer clumps, and conservative tests lack them, so less is asked.
_DEPLETION = {0.1: (0.25, 30), 0.01: (0.05, 50), 0.001: (0.05, 200)}


@dataclass(frozen=True)
class Covariate:
    name: Any
    title: str
    """What messages call it."""
    values: Any


@dataclass(frozen=True)
class Levels:
    of_each: NDArray[np.uint8]
    labels: list[str]
    missing: int = 0
    """The tests that had no value."""


def is_table(value: object) -> bool:
    return isinstance(value, Mapping) or is_pandas(value, "DataFrame")


def unpack(value: Any, argument: str) -> list[Covariate]:
    """The covariates in one argument: none, a vector, or named vectors."""
    if value is None:
        return []
    if is_table(value):
        return [Covariate(name, f"{argument}[{name!r}]", x) for name, x in value.items()]
    is_nested = isinstance(value, list | tuple) and any(np.ndim(x) for x in value[:1])
    if is_nested or len(getattr(value, "shape", ())) > 1:
        raise ValueError(
            f"{argument} must be one-dimensional. Pass several covariates by name, as a dict or "
            "a pandas DataFrame."
        )
    return [Covariate(argument, argument, value)]


def require_known(names: Iterable[Any], option: str, traits: list[Covariate]) -> None:
    known = [trait.name for trait in traits]
    if unknown := [name for name in names if name not in known]:
        raise ValueError(
            f"{option} names {listing(unknown)}, but the traits in given are: "
            f"{listing(known) or 'none'}."
        )


def check_names(covariates: list[Covariate]) -> None:
    if not covariates:
        raise TypeError(
            "cfdr needs a covariate: given for the p-values of a related trait, or annotations "
            "for anything else."
        )
    if len(covariates) > MAX_COVARIATES:
        raise ValueError(
            f"{len(covariates)} covariates are too many: the limit is {MAX_COVARIATES}. Pass one "
            "column for each covariate, and one row for each test."
        )
    if len(covariates) > 1 and (twice := repeated([covariate.name for covariate in covariates])):
        raise ValueError(f"Each covariate needs a name of its own, but {listing(twice)} repeat.")


def levels_of(
    p: Floats, given: list[Covariate], annotations: list[Covariate], neg_log10: bool
) -> tuple[Floats, list[Levels]]:
    """p with NaN wherever a given trait is missing, and the levels of each covariate."""
    p, levels = p.copy(), []
    for covariate in given:
        require_same_length(p, **{covariate.title: covariate.values})
        p[np.isnan(covariate.values)] = np.nan
    for covariate in given:
        values = covariate.values if neg_log10 else -covariate.values
        codes, ranges = _core.cfdr_levels(values, p, both_ends=False)
        ends = [(10**-b, 10**-a) if neg_log10 and a >= 0 else (-b, -a) for a, b in ranges]
        levels.append(Levels(codes, [span(*pair) for pair in ends]))
    if not annotations:
        return p, levels
    untested = np.flatnonzero(np.isnan(p))
    below = [np.flatnonzero(p > -np.log10(x) if neg_log10 else p < x) for x in _DEPLETION]
    for covariate in annotations:
        # Only one covariate at a time is held as floats.
        numbers = _numbers(covariate)
        level, is_missing = (
            _categories(covariate) if numbers is None else _cut(covariate, numbers, p)
        )
        require_same_length(p, **{covariate.title: is_missing})
        if missing := int(np.count_nonzero(is_missing)):
            refuse_shortlist(covariate, p[~is_missing], neg_log10)
        _refuse_circular(covariate, level, untested, below)
        levels.append(replace(level, missing=missing))
    return p, levels


def _cut(annotation: Covariate, numbers: Floats, p: Floats) -> tuple[Levels, Mask]:
    """A test without a value is ranked below the rest."""
    require_same_length(p, **{annotation.title: numbers})
    is_missing = np.isnan(numbers)
    filled = np.where(is_missing, -np.inf, numbers) if is_missing.any() else numbers
    codes, ranges = _core.cfdr_levels(filled, p, both_ends=True)
    labels = [span(*pair) for pair in ranges]
    if filled is not numbers and ranges and ranges[0][0] == -np.inf:
        labels[0] = _MISSING if ranges[0][1] == -np.inf else f"{_MISSING} to {ranges[0][1]:.3g}"
    return Levels(codes, labels), is_missing


def refuse_shortlist(covariate: Covariate, listed: Floats, neg_log10: bool) -> None:
    """To lack a value is itself a covariate, so it must not follow from p."""
    listed = listed[~np.isnan(listed)]
    if not len(listed):
        raise ValueError(f"{covariate.title} has no value for any test. Leave it out.")
    if len(listed) >= 20 and is_above_half(listed, neg_log10).mean() < 0.05:
        raise ValueError(
            f"Next to no test with a value of {covariate.title} has p > 0.5, so they seem to have "
            "been chosen by p. Give it for tests whatever their p."
        )


def _refuse_circular(
    annotation: Covariate, levels: Levels, untested: Rows, below: list[Rows]
) -> None:
    """Null tests give every level its share of small p-values, unless it was made from them."""

    def count(rows: Rows | slice) -> NDArray[np.intp]:
        return np.bincount(levels.of_each[rows], minlength=MAX_CATEGORIES)

    tests = count(slice(None)) - count(untested)
    for (cut, (least_ratio, least_expected)), rows in zip(_DEPLETION.items(), below, strict=True):
        low = count(rows)
        is_large = (tests * cut >= least_expected) & (tests >= 0.05 * tests.sum())
        expected = tests * min(cut, low.sum() / max(tests.sum(), 1))
        is_depleted = is_large & (low < least_ratio * expected)
        if is_depleted.any():
            level = int(is_depleted.argmax())
            raise ValueError(
                f"Where {annotation.title} is {levels.labels[level]}, only {low[level]:,} of "
                f"{tests[level]:,} p-values are below {cut:g}. An annotation must say nothing of p "
                "among null tests, as an effect size or a list of hits does. Leave it, or those "
                "tests, out."
            )


def span(low: float, high: float) -> str:
    return f"{low + 0:g}" if low == high else f"{low + 0:.3g} to {high + 0:.3g}"


def _numbers(covariate: Covariate) -> Floats | None:
    """The values, unless they are categories or text."""
    if str(getattr(covariate.values, "dtype", "")) == "category":
        return None
    try:
        return as_vector(covariate.values, covariate.title)
    except TypeError:
        return None


def _categories(covariate: Covariate) -> tuple[Levels, Mask]:
    codes, labels, ranked = factorize(covariate.values, covariate.title)
    level = np.full(len(labels) + 1, len(ranked), np.int32)
    level[ranked] = np.arange(len(ranked))
    of_each = level[codes]
    is_missing = of_each == len(ranked)
    names = [str(x) for x in labels[ranked[: MAX_CATEGORIES + 1]]]
    if is_missing.any():
        names.append(_MISSING)
    if len(names) > MAX_CATEGORIES:
        raise ValueError(
            f"{covariate.title} has {len(ranked)} categories ({listing(names[:3])}, ...), and the "
            f"limit is {MAX_CATEGORIES}, with missing values as one. Pool the rare ones or, if "
            "they are numbers stored as text, convert them."
        )
    return Levels(of_each.astype(np.uint8), names), is_missing
