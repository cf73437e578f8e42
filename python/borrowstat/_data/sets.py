"""Named sets of ids, and which features are in each."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._base.checks import counted, listing
from .._base.errors import InputError, Option
from .._base.results import Result
from .._base.types import pd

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
    _descriptions: tuple[str, ...] = ()

    @classmethod
    def of(cls, sets: SetsLike) -> GeneSets:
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
        own = pd.Series(as_ids(ids), dtype=object)
        is_list = own.str.contains(";|///") & (self._ids.get_indexer(pd.Index(own)) < 0)
        if is_list.any():
            own = pd.concat([own[~is_list], own[is_list].str.split(_SEPARATORS).explode()])
        places = self._ids.get_indexer(pd.Index(own))
        is_found = (places >= 0) & (own != "").to_numpy()
        return own.index.to_numpy()[is_found], places[is_found]

    def _members(self, units: NDArray[np.object_], ids: NDArray[np.object_]) -> Lists:
        """Each set's members among the tested `units`. `ids` are those of all the features."""
        features, places = self._pairs(ids)
        found = int(np.count_nonzero(np.bincount(places, minlength=1)))
        shares = found / max(len(self._ids), 1), len(np.unique(features)) / len(ids)
        if max(shares) < _LEAST_MATCH:
            raise self._mismatch(ids, found)
        if 2 * len(stray := set(filter(None, self._descriptions)) & set(ids)) > len(self):
            raise ValueError(
                f"The sets' descriptions are ids of features ({listing(sorted(stray), 3)}). A GMT "
                f"file has one set on each line: its name, a description, and then its ids. Add "
                f"the descriptions, or turn the table round."
            )
        features, places = (features, places) if len(units) == len(ids) else self._pairs(units)
        sizes = np.bincount(places, minlength=len(self._ids))
        features_of = Lists.of(sizes, features[np.argsort(places, kind="stable")])
        return Lists(*_core.set_members(self._lists, features_of, len(units)))

    def _found(self, ids: Any) -> tuple[int, int]:
        """How many of the ids here are among `ids`: exactly, and without regard to case."""
        folded = {name.casefold() for name in as_ids(ids)} & {name.casefold() for name in self._ids}
        return len(np.unique(self._pairs(ids)[1])), len(folded)

    def _mismatch(self, ids: NDArray[np.object_], found: int) -> InputError:
        is_case = self._found(ids)[1] > 2 * found
        return InputError(
            f"Only {found:,} of the sets' {len(self._ids):,} ids are among the features'. The sets "
            f"have {listing(self._ids[:3])}, and the features "
            f"{listing([name for name in ids if name][:3])}. "
            + "More agree but for their case, so the sets may be for another species. " * is_case
            + "Use sets with the features' kind of id, or give the features the sets' kind (",
            Option("ids"),
            ").",
        )


def as_ids(values: Any) -> NDArray[np.object_]:
    """As text, with 7157 for 7157.0, and nothing for a missing value."""
    values = np.asarray(values, dtype=object)
    if pd.api.types.infer_dtype(values, skipna=False) == "string":
        return np.asarray(values)
    text = [str(x).removesuffix(".0") if isinstance(x, float) else str(x) for x in values]
    return np.where(pd.isna(values), "", np.array(text, dtype=object))


def best_id_column(sets: GeneSets, features: Any) -> str | None:
    """The column of an annotation that the sets match best, or ``None`` for its index."""
    texts = (name for name, x in features.items() if x.dtype.kind not in "fb")
    options = {None: features.index} | {str(name): features[name] for name in texts}
    # Small counts are Entrez ids too, by chance, but few different ones.
    return max(options, key=lambda name: sets._found(options[name])[::-1])
