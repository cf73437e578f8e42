"""Named sets of ids, and which features are in each."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._base.checks import counted, listing
from .._base.errors import InputError, Option
from .._base.results import Result

if TYPE_CHECKING:
    import pandas as pd

SetsLike = Mapping[Any, Iterable[Any]]

# Either a small collection must be found among the features, or a small panel in the collection.
_LEAST_MATCH = 0.2
_SEPARATORS = r"\s*(?:;|///)\s*"


class Lists(NamedTuple):
    """Lists of numbers, one after another."""

    starts: NDArray[np.int64]
    items: NDArray[np.uint32]

    @classmethod
    def of(cls, sizes: Any, items: Any) -> Lists:
        return cls(np.cumsum(np.r_[0, sizes], dtype=np.int64), np.asarray(items, dtype=np.uint32))

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def get(self, position: int) -> NDArray[np.uint32]:
        return self.items[self.starts[position] : self.starts[position + 1]]

    def means(self, rows: Floats) -> Floats:
        """Each list's mean of the values, or of the rows, that it numbers."""
        means = _core.set_means(self, rows.ravel(), rows.size // len(rows))
        return means.reshape(-1, *rows.shape[1:])


@dataclass(frozen=True, eq=False, repr=False)
class GeneSets(Result, Mapping[str, list[str]]):
    """The result of `io.read_gene_sets`: a mapping from each set's name to its ids, as text."""

    _names: pd.Index[str]
    _ids: pd.Index[str]
    _lists: Lists

    @classmethod
    def of(cls, sets: SetsLike) -> GeneSets:
        import pandas as pd

        if isinstance(sets, GeneSets):
            return sets
        if not isinstance(sets, Mapping) or any(isinstance(x, str) for x in sets.values()):
            raise TypeError(
                "Give the sets as {'name': ['id', ...]}, or as the result of bs.io.read_gene_sets."
            )
        names, lists = pd.Index([str(name) for name in sets]), [list(x) for x in sets.values()]
        if not len(names) or names.has_duplicates:
            raise ValueError("Give one set or more, each with a name of its own.")
        flat = np.fromiter(itertools.chain.from_iterable(lists), object)
        codes, given = pd.factorize(flat, use_na_sentinel=False)
        same, ids = pd.factorize(as_ids(given))
        return cls(names, pd.Index(ids), Lists.of([len(x) for x in lists], same[codes]))

    def __getitem__(self, name: str) -> list[str]:
        return self._ids[self._lists.get(self._position(name))].tolist()

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"GeneSets: {counted(len(self), 'set')} of {counted(len(self._ids), 'id')}"

    def _position(self, name: str) -> int:
        if name not in self._names:
            raise KeyError(f"There is no set {name!r}. They are: {listing(self._names)}.")
        return int(np.argmax(self._names == name))

    def _pairs(self, ids: Any) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The features, and the places of their ids here. A feature may list several."""
        import pandas as pd

        own = pd.Series(as_ids(ids), dtype=object)
        is_list = own.str.contains(";|///") & (self._ids.get_indexer(pd.Index(own)) < 0)
        if is_list.any():
            own = pd.concat([own[~is_list], own[is_list].str.split(_SEPARATORS).explode()])
        places = self._ids.get_indexer(pd.Index(own))
        is_found = (places >= 0) & (own != "").to_numpy()
        return own.index.to_numpy()[is_found], places[is_found]

    def _match(self, ids: Any) -> float:
        """The share of the features, or of the ids here, that are in both: whichever is larger."""
        features, places = self._pairs(ids)
        return max(
            len(set(features.tolist())) / len(ids),
            len(set(places.tolist())) / max(len(self._ids), 1),
        )

    def _members(self, ids: Any, kept: NDArray[np.intp]) -> Lists:
        """Each set's members, as places among the `kept` features."""
        features, places = self._pairs(ids)
        found = int(np.count_nonzero(np.bincount(places, minlength=1)))
        if (found < _LEAST_MATCH * len(self._ids) and self._match(ids) < _LEAST_MATCH) or not found:
            raise self._mismatch(as_ids(ids), found)
        renumbered = np.full(len(ids), -1)
        renumbered[kept] = np.arange(len(kept))
        is_kept = renumbered[features] >= 0
        features, places = renumbered[features[is_kept]], places[is_kept]
        sizes = np.bincount(places, minlength=len(self._ids))
        features_of = Lists.of(sizes, features[np.argsort(places, kind="stable")])
        return Lists(*_core.set_members(self._lists, features_of, len(kept)))

    def _mismatch(self, ids: NDArray[np.object_], found: int) -> InputError:
        folded = {name.casefold() for name in ids} & {name.casefold() for name in self._ids}
        is_case = len(folded) > 2 * found
        return InputError(
            f"Only {found:,} of the sets' {len(self._ids):,} ids are among the features'. The sets "
            f"have {listing(self._ids[:3])}, and the features {listing(ids[:3])}. "
            + "More agree but for their case, so the sets may be for another species. " * is_case
            + "Use sets with the features' kind of id, or give the features the sets' kind (",
            Option("ids"),
            ").",
        )


def as_ids(values: Any) -> NDArray[np.object_]:
    """As text, with 7157 for 7157.0, and nothing for a missing value."""
    import pandas as pd

    values = np.asarray(values, dtype=object)
    if pd.api.types.infer_dtype(values, skipna=False) == "string":
        return np.asarray(values)
    text = [str(x).removesuffix(".0") if isinstance(x, float) else str(x) for x in values]
    return np.where(pd.isna(values), "", np.array(text, dtype=object))
