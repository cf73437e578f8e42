"""Matches the per-test arguments to each other by their pandas labels."""

from typing import Any

from .._base.arrays import is_pandas
from .._base.checks import listing
from .labels import Matching, repeated


def aligned(**arguments: Any) -> tuple[Any, list[Any]]:
    """The index of the first Series, or None, and the arguments with each Series in its order.

    Anything else is matched by position, and must then not sit beside a Series that had to move.
    """
    series = {name: value for name, value in arguments.items() if is_pandas(value, "Series")}
    if not series:
        return None, list(arguments.values())
    first = next(iter(series))
    index = series[first].index
    for name, value in series.items():
        if value.index.equals(index):
            continue
        arguments[name] = _reordered(value, name, index, first)
        for other, unlabelled in arguments.items():
            if other not in series and unlabelled is not None and not isinstance(unlabelled, str):
                raise ValueError(
                    f"{first} and {name} list their labels in different orders, and {other} has "
                    f"none to say which it follows. Make {other} a Series too."
                )
    return index, list(arguments.values())


def require_same_length(p: Any, **others: Any) -> None:
    for name, values in others.items():
        if values is not None and len(values) != len(p):
            raise ValueError(
                f"p has {len(p)} values and {name} has {len(values)}. Give one of each for every "
                "test, in one order."
            )


def _reordered(value: Any, name: str, index: Any, first: str) -> Any:
    matching = Matching.of(index, value.index)
    if matching.is_one_to_one:
        return value.iloc[matching.positions]
    for own, labels in ((first, index), (name, value.index)):
        if twice := repeated(labels):
            raise ValueError(
                f"The labels of {first} and {name} differ, and cannot be matched because {own} "
                f"repeats some ({listing(twice)}). Join the two in one table first."
            )
    unmatched = {first: matching.absent, name: matching.spare}
    faults = [f"{len(x)} only in {own} ({listing(x)})" for own, x in unmatched.items() if len(x)]
    raise ValueError(
        f"The labels of {first} and {name} differ: {'; '.join(faults)}. Keep the tests that both "
        f"have, as {first}.align({name}, join='inner') does."
    )
