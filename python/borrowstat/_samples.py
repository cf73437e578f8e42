"""Lines sample sheets, designs and other values per sample up with the columns of a matrix."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import is_pandas
from ._checks import listing
from ._matrix import Matrix, is_default_index

if TYPE_CHECKING:
    import pandas as pd


class Samples:
    """The samples of a matrix. Whatever has labels is matched by them; the rest by position."""

    def __init__(self, matrix: Matrix, sheet: Any = None) -> None:
        self.count = matrix.values.shape[1]
        self._features, self._feature_count = matrix.features, len(matrix.values)
        self.labels = matrix.samples
        self._sheet_rows: tuple[pd.Index[Any], NDArray[np.intp]] | None = None
        self.sheet: pd.DataFrame | None = None
        given = matrix.sheet if sheet is None else _as_frame(sheet)
        if given is not None:
            order, _ = self._match(given, "the sample sheet")
            self._sheet_rows = given.index, order
            self.sheet = given.iloc[order].copy()

    def names(self, chosen: Any) -> str:
        """The samples that a mask picks, for messages."""
        return listing((np.arange(self.count) if self.labels is None else self.labels)[chosen])

    def aligned(self, table: pd.DataFrame, name: str) -> pd.DataFrame:
        """The rows of `table` in the order of the matrix, less any column that holds their ids."""
        order, id_column = self._match(table, name)
        return table.iloc[order, [k for k in range(table.shape[1]) if k != id_column]]

    def order(self, labels: pd.Index[Any], name: str) -> NDArray[np.intp]:
        """Where each of the matrix's samples is among `labels`."""
        import pandas as pd

        return self._match(pd.DataFrame(index=labels), name)[0]

    def column(self, given: Any, name: str) -> Any:
        """One value for each sample, none missing, from a vector or a column of the sheet."""
        if isinstance(given, str):
            values, name = self.sheet_column(given, name), repr(given)
        elif is_pandas(given, "Series"):
            values = given.iloc[self.order(given.index, name)]
        else:
            values = given if is_pandas(given, "Categorical") else np.asanyarray(given)
            if values.shape != (self.count,):
                raise ValueError(
                    f"{name} must have one value for each of the {self.count} samples, but its "
                    f"shape is {values.shape}."
                )
        self.require(~is_missing(values), f"no value for {name}")
        return values

    def require(self, holds: NDArray[np.bool_], lack: str) -> None:
        """Stops, naming the samples, unless something `holds` for all of them."""
        if not holds.all():
            raise ValueError(
                f"{(~holds).sum()} of {self.count} samples have {lack} ({self.names(~holds)}).\n"
                "Fill them in, or leave those samples out."
            )

    def sheet_column(self, column: str, name: str) -> Any:
        if self.sheet is None:
            raise ValueError(f"{name} names the column {column!r}, so pass the sample sheet too.")
        if list(self.sheet.columns).count(column) != 1:
            raise ValueError(
                f"The sample sheet must have one column named {column!r}. Its columns are: "
                f"{listing(self.sheet.columns, 30)}."
            )
        return self.sheet[column]

    def _match(self, table: pd.DataFrame, name: str) -> tuple[NDArray[np.intp], int | None]:
        """The table's row for each sample, and the position of its id column, if it has one."""
        index, labels = table.index, self.labels
        has_own_labels = labels is not None and not is_default_index(labels)
        if labels is not None and has_own_labels:
            order, id_column = self._match_labels(table, labels, name)
            if order is not None:
                return order, id_column
        if self._sheet_rows is not None and index.equals(self._sheet_rows[0]):
            # It was made from the sheet, so its rows are the sheet's.
            return self._sheet_rows[1], None
        if len(table) != self.count:
            raise ValueError(
                f"The matrix has {self.count} samples (columns), but {name} has {len(table)}."
                + self._transpose_hint(len(table) == self._feature_count)
            )
        if not has_own_labels:
            if labels is not None and index.dtype.kind in "iu":
                order = np.argsort(index)
                if is_default_index(index[order]):
                    return order, None
            # An unlabelled matrix takes the labels of the first table that has some.
            self.labels = labels if is_default_index(index) else index
        return np.arange(self.count), None

    def _match_labels(
        self, table: pd.DataFrame, labels: pd.Index[Any], name: str
    ) -> tuple[NDArray[np.intp] | None, int | None]:
        """As `_match`, with no order if the table does not name its samples."""
        index, wanted = table.index, [str(label) for label in labels]
        if index.equals(labels):
            return np.arange(self.count), None
        numbers_rows = index.dtype.kind in "iu" and labels.dtype.kind not in "iu"
        is_like_sheet = self._sheet_rows is not None and index.equals(self._sheet_rows[0])
        ids: dict[int | None, list[str]] = {}
        if not is_default_index(index):
            ids[None] = [str(label) for label in index]
        for position, (_, column) in enumerate(table.items()):
            if column.dtype.kind not in "fb":
                ids[position] = [str(value) for value in column]
        known = set(wanted)
        shared = {key: len(known.intersection(values)) for key, values in ids.items()}
        best = max(shared, key=lambda key: shared[key], default=None)
        if is_like_sheet and shared.get(best, 0) < self.count:
            return None, None
        if not shared.get(best):
            has_no_labels = is_default_index(index) or (
                numbers_rows and index.is_monotonic_increasing
            )
            unique_text = [
                key
                for key in ids
                if key is not None
                and table.dtypes.iloc[key].kind in "OUT"
                and table.iloc[:, key].is_unique
            ]
            if has_no_labels and not unique_text:
                return None, None
            best = unique_text[0] if has_no_labels else None
        rivals = [key for key in ids if shared[key] == self.count and ids[key] != ids[best]]
        if best is not None and rivals:
            raise ValueError(
                f"Several columns of {name} hold the samples' names, in different orders "
                f"({listing(table.columns[k] for k in (best, *rivals) if k is not None)}). Make the right one its index."
            )
        return self._positions(wanted, ids[best], name), best

    def _positions(self, wanted: list[str], given: list[str], name: str) -> NDArray[np.intp]:
        if wanted == given:
            return np.arange(self.count)
        faults = []
        for here, there, where in ((wanted, set(given), "the matrix"), (given, set(wanted), name)):
            if lone := [label for label in here if label not in there]:
                faults.append(f"Only in {where}: {listing(lone)}.")
            if twice := [label for label, count in Counter(here).items() if count > 1]:
                faults.append(f"More than once in {where}: {listing(twice)}.")
        if faults:
            features = self._features
            is_turned = features is not None and set(map(str, features)) == set(given)
            raise ValueError(
                f"The samples of the matrix and of {name} do not match. {' '.join(faults)}\n"
                "Correct the names, or leave those samples out." + self._transpose_hint(is_turned)
            )
        position = {label: row for row, label in enumerate(given)}
        return np.array([position[label] for label in wanted], dtype=np.intp)

    @staticmethod
    def _transpose_hint(is_likely: bool) -> str:
        return " The matrix seems to have samples in rows: transpose it." if is_likely else ""


def is_missing(values: Any) -> NDArray[np.bool_]:
    """NaN, None, masked or blank."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return np.asarray(np.ma.filled(np.isnan(values), True))
    import pandas as pd

    blank = [isinstance(value, str) and not value.strip() for value in values]
    return np.asarray(np.asarray(pd.isna(values)) | np.array(blank, dtype=bool))


def as_levels(values: Any, name: str) -> pd.Categorical:
    """Values as a factor. A categorical keeps its order; text is sorted without regard to case."""
    import pandas as pd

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


def _as_frame(sheet: Any) -> pd.DataFrame:
    import pandas as pd

    if hasattr(type(sheet), "to_pandas"):
        sheet = sheet.to_pandas()
    if isinstance(sheet, pd.DataFrame):
        return sheet
    if isinstance(sheet, pd.Series | Mapping):
        return pd.DataFrame(sheet)
    raise TypeError(
        f"The sample sheet must be a DataFrame with a row per sample, not {type(sheet).__name__}."
    )
