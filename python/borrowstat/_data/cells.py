"""The one check of whether the samples are single cells, which are not replicates.

A cell is sequenced so thinly that most genes are not seen, and about half of the others are seen
once. Scaling a cell and taking logs keeps both: its zeros, and the ties at its smallest value.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.errors import InputError, Option
from .h5ad import Compressed, as_stored

_FEWEST_CELLS = 100
_LEAST_ZEROS = 0.25
# Of the genes detected in a bulk library, a fifth or fewer have one read.
_LEAST_SINGLETONS = 0.4
_SAMPLES, _FEATURES = 48, 1000


def refuse_cells(values: Any, name: str, *, samples_in_rows: bool = False) -> None:
    """Stops if a dense or sparse matrix, in memory or not, holds cells. Little of it is read."""
    stored, axis = as_stored(values), 0 if samples_in_rows else 1
    if len(stored.shape) != 2 or stored.shape[axis] < _FEWEST_CELLS or 0 in stored.shape:
        return
    if isinstance(stored, np.ndarray) and _evenly(stored, 16, 16).all():
        return
    if samples_in_rows:
        sample = _evenly(stored, _SAMPLES, _FEATURES)
    else:
        sample = _evenly(stored, _FEATURES, _SAMPLES).T
    is_seen = sample > 0
    # Genotypes and other codes have ties too, but only a few values.
    if (sample == 0).mean() < _LEAST_ZEROS or sample.min() < 0 or len(np.unique(sample)) <= 3:
        return
    smallest = np.where(is_seen, sample, np.inf).min(axis=1, keepdims=True)
    # Each sample's smallest value equals itself, which is no tie.
    own = is_seen.any(axis=1).sum()
    ties, seen = (sample == smallest).sum() - own, is_seen.sum() - own
    if ties > _LEAST_SINGLETONS * seen:
        raise InputError(
            f"{name} seems to hold {stored.shape[axis]:,} single cells: {(sample == 0).mean():.0%} "
            f"of its values are zero, and {ties / seen:.0%} of the others look like a count of 1. "
            "The cells of one donor are not replicates, and testing them as such gives false "
            "discoveries. Sum each donor's raw counts with ",
            Option("pseudobulk"),
            ". If each of them is an independent sample, pass ",
            Option("cells_as_replicates", True),
            ".",
        )


def _evenly(stored: Any, rows: int, columns: int) -> NDArray[Any]:
    """At most so many rows and columns, evenly spaced and dense."""
    steps = [-(-size // most) for size, most in zip(stored.shape, (rows, columns), strict=True)]
    if not isinstance(stored, Compressed):
        return np.asarray(stored[:: steps[0], :: steps[1]])
    order = 1 if stored.format == "csr" else -1
    (lines, length), (line_step, step) = stored.shape[::order], steps[::order]
    sample = np.zeros((-(-lines // line_step), -(-length // step)))
    for into, line in zip(sample, range(0, lines, line_step), strict=True):
        part = slice(*stored.indptr[line : line + 2])
        positions, rest = np.divmod(stored.indices[part], step)
        np.add.at(into, positions[rest == 0], stored.data[part][rest == 0])
    return sample if order == 1 else sample.T
