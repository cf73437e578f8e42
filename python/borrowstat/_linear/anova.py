"""Analysis of variance for every feature."""

from __future__ import annotations

from dataclasses import dataclass
from typing import get_args

import numpy as np

from .._base.arrays import Floats
from .._base.checks import listing
from .._base.statuses import LINEAR
from .._base.summary import Fact
from .._base.types import MatrixLike, SheetLike, WeightsLike, pd
from .._data.matrix import Matrix, as_matrix
from .._data.samples import Samples
from .._data.scale import Scale
from .._design.design import Design
from .._design.model import Model, Solution
from .._design.zeros import only_zeros_compared
from .._inference.tables import FStatistics, OwnResult, Term, f_test
from .guards import guarded_fit
from .shares import SumsOfSquares, variance_shares, with_and_without
from .weights import Weights, read_weights

# A hypothesis costs each feature the cube of its df. Beyond this, a second fit is quicker.
_LARGEST_HYPOTHESIS = 48


def anova(
    y: MatrixLike,
    formula: str,
    samples: SheetLike | None = None,
    *,
    ss_type: SumsOfSquares = 2,
    weights: WeightsLike | None = None,
    values: Scale | None = None,
    cells_as_replicates: bool = False,
    layer: str | None = None,
) -> Anova:
    """The classical F-test of each term of a formula. With one factor, this is one-way ANOVA.

    `ss_type` says what a term is tested after: the terms before it (1), all the terms that do
    not contain it (2), or all the others, with factors coded to sum to zero (3). The other
    arguments are those of `lm_fit`.

    >>> result = bs.anova([1.0, 2, 4, 7, 8, 9], "~ g", {"g": list("aabbcc")})
    >>> result.statistics("g").f.round(2)
    array([13.45])
    """
    if ss_type not in get_args(SumsOfSquares):
        raise ValueError(f"ss_type must be 1, 2 or 3, not {ss_type!r}.")
    matrix = as_matrix(y, "y", layer, lazy=True)
    known = Samples(matrix, samples)
    design = Design.of(formula, known)
    terms = design.terms
    if design.formula is None or "Intercept" not in design.columns or not terms:
        raise ValueError("anova needs a formula with an intercept and a term, such as '~ group'.")
    columns = design.formula.with_sum_coding() if ss_type == 3 else design.matrix
    sample_weights, value_weights = read_weights(weights, y, matrix, known)
    model = Model.of(columns, sample_weights)
    model.require_residual_df()
    sheet = None if cells_as_replicates or matrix.cells_as_replicates else known.sheet
    full = guarded_fit(matrix, value_weights, design, model, values, sheet)
    LINEAR.warn(full.status)
    nested = {term: with_and_without(design, columns, model, term, ss_type) for term in terms}
    found = _sums_of_squares(matrix, value_weights, full, nested, is_sequential=ss_type == 1)
    sums = {term: found.get(term) for term in terms}
    facts = (
        *design.facts(),
        Fact("ss_type", ss_type, f"sums of squares: type {'I' * int(ss_type)}"),
    )
    noise = full.s2 * _mean_inverse(model.sample_weights, value_weights)
    fitted = design, columns, full, ss_type
    return Anova(
        matrix.features, full.mean, full.status, facts, full.s2, full.df, sums, fitted, noise
    )


def _sums_of_squares(
    matrix: Matrix,
    weights: Weights,
    full: Solution,
    nested: dict[str, tuple[Model, Model]],
    *,
    is_sequential: bool,
) -> dict[str, tuple[Floats, Floats]]:
    """Each term that adds anything is a hypothesis on the full fit, given that the terms which its
    larger model lacks are zero. One pass tests them all, but for the large ones."""
    model, sums = full.model, {}
    nested = {term: pair for term, pair in nested.items() if pair[0].rank > pair[1].rank}
    chains: list[list[tuple[str | None, Floats]]] = []
    for term, (larger, smaller) in reversed(nested.items()):
        if model.rank - smaller.rank > _LARGEST_HYPOTHESIS:
            sums[term] = _by_fitting_again(matrix, weights, full, larger, smaller)
            continue
        if not (is_sequential and chains):
            chains.append([(None, model.beyond(larger, term))] if larger.rank < model.rank else [])
        rows = larger.beyond(smaller, term)
        if larger is not model:
            rows = rows @ larger.vectors @ model.vectors.T
        chains[-1].append((term, rows))
    tests = full.chained([[rows for _, rows in chain] for chain in chains])
    names = [term for chain in chains for term, _ in chain]
    sums |= {term: test for term, test in zip(names, tests, strict=True) if term is not None}
    for term, (larger, smaller) in nested.items() if matrix.is_zero is not None else ():
        untested = only_zeros_compared(matrix.is_zero, larger, larger.beyond(smaller, term))
        sums[term][0][untested], sums[term][1][untested] = np.nan, 0
    return sums


def _by_fitting_again(
    matrix: Matrix, weights: Weights, full: Solution, larger: Model, smaller: Model
) -> tuple[Floats, Floats]:
    """A sum of squares on many df is never small, so a difference of fits keeps its digits."""
    # With counts, the full fit's variances may leave out structural zeros.
    is_fitted = larger is full.model and matrix.is_zero is None
    fit = full if is_fitted else larger.solve_and_sample(matrix.values, weights)[0]
    if larger.rank - smaller.rank <= _LARGEST_HYPOTHESIS:
        return fit.joint(larger.beyond(smaller, ""))
    reduced = smaller.solve_and_sample(matrix.values, weights)[0]
    rest, whole = (np.where(x.df > 0, x.s2 * x.df, 0) for x in (fit, reduced))
    df = np.where(fit.status == LINEAR.code("overflow"), 0, reduced.df - fit.df)
    return np.where(df > 0, np.maximum(whole - rest, 0), np.nan), df


def _mean_inverse(sample_weights: Floats, value_weights: Weights) -> Floats:
    """What the residual variance is multiplied by in a typical sample."""
    weights = (
        sample_weights if value_weights is None else np.asarray(value_weights) * sample_weights
    )
    is_used = np.isfinite(weights) & (weights > 0)
    inverses = np.divide(1, weights, np.zeros(weights.shape), where=is_used)
    return np.asarray(inverses.sum(axis=-1) / np.maximum(is_used.sum(axis=-1), 1))


@dataclass(frozen=True, eq=False, repr=False)
class Anova(OwnResult):
    """The result of `anova`. Its arrays are in the order of the features.

    Attributes:
        s2: The residual mean squares, which every term is tested against.
        df_residual: Their df.
    """

    s2: Floats
    df_residual: Floats
    _sums: dict[str, tuple[Floats, Floats] | None]
    _fitted: tuple[Design, Floats, Solution, SumsOfSquares]
    _noise: Floats

    @property
    def terms(self) -> list[str]:
        return list(self._sums)

    def statistics(self, term: Term = None) -> FStatistics:
        """One term's test as arrays in the order of the features."""
        name = self.terms[0] if term is None and len(self._sums) == 1 else term
        if not isinstance(name, str) or name not in self._sums:
            raise ValueError(f"Name one term to test. The choices are: {listing(self.terms, 30)}.")
        if (sums := self._sums[name]) is None:
            raise ValueError(
                f"The design cannot estimate {name}: it adds nothing to the terms that it is "
                "tested after. Drop a term that it is confounded with."
            )
        return f_test(name, {}, *sums, self.s2, self.df_residual)

    def variance_shares(self) -> pd.DataFrame:
        """Each feature's share of variance by term, and the ``residual``.

        A term has what it adds to those that it is tested after, less what noise would add. What
        correlated terms explain only together is ``shared``.

        >>> bs.anova([1.0, 2, 4, 7, 8, 9], "~ g", {"g": list("aabbcc")}).variance_shares().round(2)
              g  residual
        0  0.83      0.17
        """
        return variance_shares(*self._fitted, {"residual": self._noise}, self.features)
