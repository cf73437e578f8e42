"""Finds samples that are more alike than the random intercepts allow for.

If a subject gives several samples under one treatment, they are replicates of that subject's
response, and not of the treatment's effect. The features show together whether subjects respond
differently. The same is found if subjects are numbered from 1 in each group.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from .. import _core
from .._base.errors import BorrowstatWarning
from .._data.matrix import FeatureSample, Matrix
from .._design.design import Design
from .._design.formula_text import quoted
from .._design.nested import many_reject
from .._design.random_terms import Levels, finest_first, levels_of
from .mixed import MixedModel

_MOST_VALUES, _FEWEST_FEATURES, _MOST_SUBJECTS = 200_000, 100, 500


def missing_intercepts(
    design: Design, mixed: MixedModel, sample: FeatureSample
) -> dict[str, Levels]:
    """Intercepts for the cells of a random and a fixed factor, where those vary beyond chance."""
    if (formula := design.formula) is None:
        return {}
    groups = {
        tuple(x for x in names if x in formula.levels) for names in formula.variables.values()
    }
    columns = {
        ":".join(map(quoted, names)): levels_of(*((formula.data[x], x) for x in names))
        for names in sorted(groups)
        if names
    }
    step = -(-len(sample.values) // max(_MOST_VALUES // len(design.matrix), _FEWEST_FEATURES))
    some = replace(mixed, matrix=Matrix(**sample.dense(np.s_[::step])), is_structural=None)
    found = dict(_varying_cells(columns, some))
    times = {
        str(name): (values > values.median()).to_numpy(np.uint32)
        for name, values in formula.data.items()
        if name not in formula.levels and values.nunique() > 3
    }
    for name, _ in _varying_cells(times, replace(some, factors={**some.factors, **found})):
        subject, time = name[3:-1].rsplit(":", 1)
        warnings.warn(
            f"The samples of one {subject} are more alike where they are close in {time}. A random "
            f"intercept does not allow for that, so tests that involve {time} may give many false "
            f"hits. Test one number for each {subject} instead, such as its slope.",
            BorrowstatWarning,
            stacklevel=4,
        )
    return found


def _varying_cells(
    columns: Mapping[str, Levels], mixed: MixedModel
) -> Iterator[tuple[str, Levels]]:
    factors, matrix = mixed.factors, mixed.matrix
    # A further factor could pass the limit on levels, and some hundred subjects are enough.
    subjects = next(iter(factors.values()))
    is_used = np.random.default_rng(0).permutation(subjects.max() + 1)[subjects] < _MOST_SUBJECTS
    is_used &= mixed.model.sample_weights > 0
    some = Matrix(np.where(is_used, matrix.values, np.nan), weights=matrix.weights)
    for random, levels in factors.items():
        for column, values in columns.items():
            name, cells = f"{random[:-1]}:{column})", levels_of((levels, ""), (values, ""))
            extended = {
                term: levels_of((np.where(is_used, own, own[is_used][0]), ""))
                for term, own in finest_first({**factors, name: cells}, is_used).items()
            }
            if next(iter(extended), None) == name and len(extended) <= _core.MOST_FACTORS:
                parts = replace(mixed, matrix=some, factors=extended).solve()[1]
                squares, df = parts.mean_squares.T.copy(), parts.df.T.copy()
                p = _core.f_tests(squares[1] * df[1], df[1], squares[0], df[0])[1]
                if many_reject(p, level=0.1, share=1 / 30):
                    yield name, cells
