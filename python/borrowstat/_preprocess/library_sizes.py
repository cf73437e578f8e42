"""A check of TMM's library sizes on the genes that vary least."""

import numpy as np

from .. import _core
from .._base.arrays import Floats
from .._data.scale import sampling_step
from .._design.model import Model
from .stable import stable_shifts

# A bias of this many standard errors adds about a seventh to the false hits.
_HARMLESS_BIAS = 0.2
# Lower counts have a log whose offset makes it depend on the depth.
_LEAST_COUNT, _FEWEST_GENES = 20, 100


def size_corrections(log_cpm: Floats, sizes: Floats, model: Model) -> Floats | None:
    """Factors for the `sizes`, if those leave the stable genes apart along the design.

    TMM trims both ends alike, so it is drawn towards the changes when many go one way. If most
    genes change, nothing says which are the stable ones, and TMM stands.
    """
    some = log_cpm[:: sampling_step(len(log_cpm) // 2 + 1)]
    some = some[some.mean(axis=1) + np.log2(sizes / 1e6).mean() >= np.log2(_LEAST_COUNT)]
    if len(some) < _FEWEST_GENES or model.rank < 2:
        return None
    shifts = stable_shifts(some)
    shifts -= shifts.mean()
    # The directions of the design in which samples differ.
    constant = model.vectors.sum(axis=1)[None]
    rows = np.linalg.svd(constant)[2][1:]
    fit = model.solve(some - shifts)
    squared_bias = np.mean((rows @ model.vectors @ shifts) ** 2)
    # Two normalisations of the same genes differ by chance too.
    if squared_bias <= max(_HARMLESS_BIAS**2, 16 / len(some)) * np.median(fit.s2):
        return None
    p = _core.f_tests(*fit.joint(rows), fit.s2, fit.df)[1]
    return np.exp2(shifts) if 2 * np.mean(p > 0.5) > 0.5 else None
