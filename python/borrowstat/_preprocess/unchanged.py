"""Judges a normalisation by how many features it leaves looking unchanged.

No normalisation can be right for every study: each takes some features to be constant. Of two, the
one under which more features are constant along the design asks less of the reader.
"""

import numpy as np

from .. import _core
from .._base.arrays import Floats, Mask
from .._data.scale import sampling_step
from .._design.design import Design
from .._design.model import Model
from .stable import stable_shifts

# A bias of this many standard errors adds about a seventh to the false hits.
_HARMLESS_BIAS = 0.2
# Lower counts have a log whose offset makes it depend on the depth.
_LEAST_COUNT, _FEWEST_GENES = 20, 100


def _looks_unchanged(values: Floats, model: Model, rows: Floats) -> Mask:
    """True of half the features that have no effect along `rows`, and of few that have one."""
    fit = model.solve(values)
    return _core.f_tests(*fit.joint(rows), fit.s2, fit.df)[1] > 0.5


def size_corrections(log_cpm: Floats, sizes: Floats, model: Model) -> Floats | None:
    """Factors for TMM's `sizes`, if those leave the stable genes apart along the design.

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
    rows = np.linalg.svd(model.vectors.sum(axis=1)[None])[2][1:]
    squared_bias = np.mean((rows @ model.vectors @ shifts) ** 2)
    # Two normalisations of the same genes differ by chance too.
    if squared_bias <= max(_HARMLESS_BIAS**2, 16 / len(some)) * np.median(model.solve(some).s2):
        return None
    along = shifts @ model.vectors.T @ model.vectors
    after, before = (
        _looks_unchanged(some - x, model, rows).mean() for x in (shifts, shifts - along)
    )
    return np.exp2(shifts) if after > max(before, 0.25) else None


def supported_shifts(logs: Floats, shifts: Floats, design: Design) -> tuple[Floats, list[str]]:
    """The `shifts` less their part along each term that looks more constant without it; and those
    terms. That is so where most features truly rise, as they may in a pull-down."""
    some, kept = logs[:: sampling_step(len(logs))], []
    columns = np.column_stack([design.matrix, np.ones(len(shifts))])
    model = Model.of(columns)
    for term, own in design.terms.items():
        others = Model.of(np.delete(columns, own, axis=1))
        if not others.rank < model.rank < len(shifts):
            continue
        rows = model.beyond(others, term)
        along = shifts @ (rows @ model.vectors).T @ (rows @ model.vectors)
        shifted, given = (_looks_unchanged(some - x, model, rows) for x in (shifts, shifts - along))
        # McNemar's test.
        if given.sum() - shifted.sum() > 2.5 * np.sqrt(np.sum(given != shifted)):
            shifts = shifts - along
            kept.append(term)
    return shifts, kept
