"""From fold labels of any type to the small codes that the core takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Mask, is_pandas
from .._base.types import pd

LEAVE_ONE_OUT = "leave-one-out"

# Each fold costs a pass over the training counts, and pooling whole folds keeps correlated tests
# together. Past this number, a pool is about 1% of the tests.
MAX_FOLDS = 100

Members = list[NDArray[Any]]


def fold_codes(folds: Any) -> tuple[NDArray[np.uint8] | None, Members]:
    """Each test's code, and the labels that each code stands for. Leave-one-out has no codes."""
    if isinstance(folds, str) and folds.lower() == LEAVE_ONE_OUT:
        return None, [np.array([LEAVE_ONE_OUT])]
    if folds is None or np.isscalar(folds):
        raise ValueError(
            f"folds must hold a label for each test, such as its chromosome, or be "
            f"{LEAVE_ONE_OUT!r} for independent tests, not {folds!r}."
        )
    codes, labels, ranked = factorize(folds, "folds")
    # The spare last entry serves pandas' code for a missing label, -1.
    pool = np.full(len(labels) + 1, _core.CFDR_NO_FOLD, np.uint8)
    pool[ranked] = np.arange(len(ranked)) % MAX_FOLDS
    members = [labels[ranked[code::MAX_FOLDS]] for code in range(min(len(ranked), MAX_FOLDS))]
    return pool[codes], members


def factorize(values: Any, name: str) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.intp]]:
    """Codes, the distinct labels that they index, and the codes of those that are not missing.

    The last are in the order of the labels, which does not depend on the order of the tests.
    """
    codes, labels, is_missing = _distinct(values, name)
    present = np.flatnonzero(~is_missing)
    keys = labels[present].astype(str) if labels.dtype.kind == "O" else labels[present]
    return codes, labels, present[np.argsort(keys, kind="stable")]


def _distinct(values: Any, name: str) -> tuple[NDArray[Any], NDArray[Any], Mask]:
    """Codes, the distinct labels that they index, and which of those mean "missing"."""
    if is_pandas(values, "Series") or is_pandas(values, "Index"):
        values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if is_pandas(values, "Categorical"):
        codes, numbers, _ = _distinct(values.codes, name)
        return codes, np.array([*values.categories, None], object)[numbers], numbers < 0
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    elif isinstance(values, list | tuple):
        # NumPy would turn a NaN among text into the label "nan".
        plain = np.asarray(values)
        values = np.array(values, object) if plain.dtype.kind == "U" else plain
    elif not hasattr(values, "factorize"):
        values = np.asarray(values)
    if values.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but its shape is {values.shape}.")

    if isinstance(values, np.ndarray) and values.dtype.kind in "biufSU" and values.itemsize:
        if values.dtype.kind == "f":
            values = values.astype(np.float64) + 0.0  # One pattern of bytes for both zeros.
        records = np.ascontiguousarray(values).view(np.uint8)
        codes, firsts = _core.cfdr_encode(records, values.itemsize)
        labels = values[firsts]
        return codes, labels, labels != labels

    codes, distinct = pd.factorize(values.astype(object) if values.dtype.kind == "T" else values)
    return codes, np.asarray(distinct), np.zeros(len(distinct), bool)
