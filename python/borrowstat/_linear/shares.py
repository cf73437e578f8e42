"""Each feature's variance, split among the terms of its model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from .._base.arrays import Floats
from .._base.types import pd
from .._design.design import Design
from .._design.model import Model, Solution

SumsOfSquares = Literal[1, 2, 3]


def with_and_without(
    design: Design, columns: Floats, model: Model, term: str, ss_type: SumsOfSquares
) -> tuple[Model, Model]:
    """The two models that a term is the difference of. `model` is that of all the `columns`."""
    terms, formula = design.terms, design.formula
    ignored = {
        1: list(terms)[list(terms).index(term) + 1 :],
        2: [t for t in terms if t != term and formula and formula.contains(t, term)],
        3: [],
    }[ss_type]

    def without(dropped: list[str]) -> Model:
        rest = np.delete(columns, [column for name in dropped for column in terms[name]], axis=1)
        constant = np.ones((len(rest), int("Intercept" not in design.columns)))
        return Model.of(np.hstack([constant, rest]), model.sample_weights)

    return without(ignored) if ignored else model, without([*ignored, term])


def variance_shares(
    design: Design,
    columns: Floats,
    solution: Solution,
    ss_type: SumsOfSquares,
    unexplained: Mapping[str, Floats],
    features: pd.Index[Any] | None,
) -> pd.DataFrame:
    """A fixed term's part is the variance of the fitted values that it adds, less what noise adds.

    Without that, a term of k columns and no effect would get k/(n − 1) of the variance.
    """
    model = solution.model

    def added(larger: Model, smaller: Model) -> Floats:
        if larger.rank == smaller.rank:
            return np.empty((0, model.rank))
        return larger.beyond(smaller, "an intercept") @ larger.vectors @ model.vectors.T

    def variance(rows: Floats) -> Floats:
        total = np.zeros(len(solution.s2))
        for estimate, unscaled_se in solution.estimates(rows):
            total += estimate**2 - solution.s2 * unscaled_se**2
        return total / (np.count_nonzero(model.sample_weights) - 1)

    rows = [added(*with_and_without(design, columns, model, x, ss_type)) for x in design.terms]
    parts = list(zip(design.terms, map(variance, rows), strict=True))
    whole = added(model, Model.of(np.ones((len(columns), 1)), model.sample_weights))
    if not np.allclose(sum(own.T @ own for own in rows), whole.T @ whole, rtol=0, atol=1e-9):
        parts.append(("shared", variance(whole) - sum(part for _, part in parts)))
    names, values = zip(*parts, *unexplained.items(), strict=True)
    table = np.maximum(np.column_stack(values), 0)
    with np.errstate(invalid="ignore"):
        return pd.DataFrame(table / table.sum(axis=1, keepdims=True), features, list(names))
