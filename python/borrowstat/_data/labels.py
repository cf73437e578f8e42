"""The one matcher of labels, for samples, features and tests alike."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.checks import listing
from .._base.types import pd

Key = TypeVar("Key", bound=Hashable)

_NAME_HEADING = re.compile(r"(?i)(.*symbol|genes?|(external[\W_]?)?gene[\W_]?names?|name)$")


@dataclass(frozen=True)
class Matching:
    """Where the wanted labels are among the given ones, and whatever stands in the way."""

    wanted: pd.Index[Any]
    given: pd.Index[Any]
    positions: NDArray[np.intp]
    """The first place of each wanted label, or −1."""

    @classmethod
    def of(cls, wanted: Any, given: Any) -> Matching:
        wanted, given = (x if isinstance(x, pd.Index) else pd.Index(x) for x in (wanted, given))
        if given.is_unique:
            return cls(wanted, given, given.get_indexer(wanted))
        firsts = np.flatnonzero(~given.duplicated())
        return cls(wanted, given, np.append(firsts, -1)[given[firsts].get_indexer(wanted)])

    @property
    def absent(self) -> pd.Index[Any]:
        return self.wanted[self.positions < 0]

    @property
    def spare(self) -> pd.Index[Any]:
        return self.given[~self.given.isin(self.wanted)]

    @property
    def is_one_to_one(self) -> bool:
        is_whole = len(self.wanted) == len(self.given) and (self.positions >= 0).all()
        return bool(is_whole and self.wanted.is_unique)


def repeated(labels: Any) -> list[Any]:
    """The labels that occur more than once."""
    index = pd.Index(labels)
    return list(index[index.duplicated()].unique())


def feature_order(
    given: pd.Index[Any] | None, features: pd.Index[Any] | None, name: str
) -> NDArray[np.intp] | slice:
    """Where each feature is among the `given` labels. Without labels, the order is as it comes."""
    if given is None or features is None or given.equals(features):
        return slice(None)
    matching = Matching.of(features, given)
    if len(matching.absent) and (is_default_index(given) or is_default_index(features)):
        return slice(None)
    if twice := repeated(given):
        raise ValueError(
            f"Feature ids repeat in {name} ({listing(twice)}), so they cannot be matched. Put its "
            "rows in the order of the matrix."
        )
    if len(matching.absent):
        raise ValueError(f"{name} lacks these features: {listing(matching.absent)}.")
    return matching.positions


def best_naming(columns: Mapping[Key, Sequence[str]], known: Collection[str]) -> tuple[Key, int]:
    """The first of the columns that name the most `known` samples, and how many it names.

    Only distinct names count, or a column of groups could pass for one of samples.
    """
    counts = {key: len(set(names).intersection(known)) for key, names in columns.items()}
    best = max(counts, key=counts.__getitem__)
    return best, counts[best]


def rival_namings(
    columns: Mapping[Key, Sequence[str]], chosen: Key, known: Collection[str], enough: int
) -> list[Key]:
    """The columns of distinct names that name `enough` samples, and pair them otherwise."""
    return [
        key
        for key, names in columns.items()
        if names != columns[chosen]
        and len(distinct := set(names)) == len(names)
        and len(distinct.intersection(known)) >= enough
    ]


def is_default_index(index: pd.Index[Any]) -> bool:
    """Whether the labels are only the numbers 0, 1, 2, … that pandas gives when there are none."""
    if isinstance(index, pd.RangeIndex):
        return index.equals(pd.RangeIndex(len(index)))
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def labels_or_positions(given: pd.Index[Any] | None, count: int) -> pd.Index[Any]:
    return pd.RangeIndex(count) if given is None else given


def labelled_vector(
    values: NDArray[Any], labels: pd.Index[Any] | None, name: str | None = None
) -> NDArray[Any] | pd.Series[Any]:
    """`values` as a Series if there are labels."""
    if labels is None:
        return values
    return pd.Series(values, labels, name=name, copy=False)


def name_column(features: pd.DataFrame) -> str | None:
    """The column of an annotation that holds symbols or names, if any does."""
    return next((x for x in features.columns if _NAME_HEADING.match(str(x))), None)
