"""From fold labels of any type to the small codes that the core takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import is_pandas

LEAVE_ONE_OUT = "leave-one-out"

# Each fold costs a pass over the training counts, and pooling whole folds keeps correlated tests
# together. Past this number, a pool is about 1% of the tests.
MAX_FOLDS = 100

Members = list[NDArray[Any]]


def fold_codes(folds: Any) -> tuple[NDArray[np.uint8] | None, Members]:
    """Each test's code, and the labels that each code stands for. Leave-one-out has no codes."""
    if isinstance(folds, str) and folds.lower() == LEAVE_ONE_OUT:
        return None, []
    if folds is None or np.isscalar(folds):
        raise ValueError(
            f"folds must hold a label for each test, such as its chromosome, or be "
            f"{LEAVE_ONE_OUT!r} for independent tests, not {folds!r}."
        )
    codes, labels, is_missing = _factorize(folds)
    # Sorted labels make the pools independent of the order of the tests.
    present = np.flatnonzero(~is_missing)
    keys = labels[present].astype(str) if labels.dtype.kind == "O" else labels[present]
    ranked = present[np.argsort(keys, kind="stable")]
    # The spare last entry serves pandas' code for a missing label, -1.
    pool = np.full(len(labels) + 1, _core.CFDR_NO_FOLD, np.uint8)
    pool[ranked] = np.arange(len(ranked)) % MAX_FOLDS
    members = [labels[ranked[code::MAX_FOLDS]] for code in range(min(len(ranked), MAX_FOLDS))]
    return pool[codes], members


def _factorize(folds: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """Codes, the distinct labels that they index, and which of those mean "missing"."""
    if is_pandas(folds, "Series") or is_pandas(folds, "Index"):
        folds = folds.to_numpy() if isinstance(folds.dtype, np.dtype) else folds.array
    if is_pandas(folds, "Categorical"):
        codes, numbers, _ = _factorize(folds.codes)
        return codes, np.array([*folds.categories, None], object)[numbers], numbers < 0
    if isinstance(folds, np.ma.MaskedArray):
        folds = np.where(np.ma.getmaskarray(folds), np.array(None), folds.data)
    elif isinstance(folds, list | tuple):
        # NumPy would turn a NaN among text into the label "nan".
        plain = np.asarray(folds)
        folds = np.array(folds, object) if plain.dtype.kind == "U" else plain
    elif not hasattr(folds, "factorize"):
        folds = np.asarray(folds)
    if folds.ndim != 1:
        raise ValueError(f"folds must be one-dimensional, but its shape is {folds.shape}.")

    if isinstance(folds, np.ndarray) and folds.dtype.kind in "biufSU" and folds.itemsize:
        if folds.dtype.kind == "f":
            folds = folds.astype(np.float64) + 0.0  # One pattern of bytes for both zeros.
        records = np.ascontiguousarray(folds).view(np.uint8)
        codes, firsts = _core.cfdr_encode(records, folds.itemsize)
        labels = folds[firsts]
        return codes, labels, labels != labels

    import pandas as pd

    codes, distinct = pd.factorize(folds.astype(object) if folds.dtype.kind == "T" else folds)
    return codes, np.asarray(distinct), np.zeros(len(distinct), bool)
