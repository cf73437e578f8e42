"""A variance for each group, where one for all would mislead a test (Behrens and Fisher).

A pooled variance is too small if the groups that count most in a contrast, such as the small ones,
are noisier than those that give most of the residual df.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._base.arrays import Floats
from .._data.factors import as_levels
from .._data.matrix import Matrix
from .._design.model import Model
from .._design.variance_factors import estimate_weights
from .fit import LinearFit

# A variance that is too small by a tenth adds nearly half to the false hits. One that is twice too
# large loses many true ones. Fewer features cannot estimate a group's variance that closely.
_TOO_SMALL, _TOO_LARGE, _FEWEST_FEATURES = 1.1, 2.0, 200


class GroupVariances(NamedTuple):
    """The factor that a test is about, and its levels' variances over the pooled one."""

    factor: str
    variances: tuple[tuple[str, float], ...]

    def of(self, samples: pd.DataFrame) -> "pd.Series[float]":
        return samples[self.factor].astype(str).map(dict(self.variances))


def group_variances(matrix: Matrix, fit: LinearFit) -> GroupVariances | None:
    """For the one test that is chosen, unless the pooled variance will do."""
    chosen, formula = fit._chosen, fit._chosen.design.formula
    if formula is None or len(matrix.values) < _FEWEST_FEATURES:
        return None
    model, own = chosen.solution.model, chosen.hypothesis(None)
    tested = np.linalg.qr((own.rows if own.joint is None else own.joint).T)[0].T @ model.vectors
    factors = {name: as_levels(formula.data[name], name) for name in formula.levels}
    codes = {name: levels.codes for name, levels in factors.items()}
    if chosen.components is not None:
        for units, share in _units(fit):
            if _share_between(tested, units) > 0.5:
                matrix, model, tested = _of_means(matrix, model, tested, units, share)
                firsts = np.unique(units, return_index=True)[1]
                codes = {k: x[firsts] for k, x in codes.items() if (x[firsts][units] == x).all()}
                break
    if not codes:
        return None
    factor = max(
        codes, key=lambda name: (round(_share_between(tested, codes[name]), 6), -codes[name].max())
    )

    # A hypothesis draws on each sample by its leverage there, and the variance by what is left.
    parts = 1 - (model.vectors**2).sum(axis=0), (tested**2).sum(axis=0)
    pooling, testing = (np.bincount(codes[factor], x) / max(x.sum(), 1e-9) for x in parts)
    if (testing <= _TOO_SMALL * pooling).all() and (pooling <= _TOO_LARGE * testing).all():
        return None
    try:
        weights = estimate_weights(matrix, model, codes[factor])
    except ValueError:
        return None
    variances = np.bincount(codes[factor], 1 / weights) / np.bincount(codes[factor])
    variances /= pooling @ variances
    if 1 / _TOO_LARGE <= testing @ variances <= _TOO_SMALL:
        return None
    levels = map(str, factors[factor].categories)
    return GroupVariances(factor, tuple(zip(levels, variances.tolist(), strict=True)))


def _units(fit: LinearFit) -> list[tuple[np.ndarray, float]]:
    """The random factors, finest first, each with its typical share of the variance."""
    components = fit._chosen.components
    assert components is not None
    shares = components.median_shares()
    return [(levels, shares[name]) for name, levels in components.mixed.factors.items()]


def _sums(rows: Floats, codes: np.ndarray) -> Floats:
    order = np.argsort(codes, kind="stable")
    return np.add.reduceat(rows[:, order], np.unique(codes[order], return_index=True)[1], axis=1)


def _share_between(directions: Floats, codes: np.ndarray) -> float:
    """How much of some directions over the samples lies between the groups that `codes` number."""
    sizes = np.unique(codes, return_counts=True)[1]
    return float((_sums(directions, codes) ** 2 / sizes).sum() / (directions**2).sum())


def _of_means(
    some: Matrix, model: Model, tested: Floats, units: np.ndarray, share: float
) -> tuple[Matrix, Model, Floats]:
    """The same problem on the subjects' means, which are the replicates of a test between them."""
    is_seen = np.isfinite(some.values)
    # Terms within subjects leave their noise in the means, but take no df from them.
    residuals = model.solve(some.values).effects.reshape(len(is_seen), -1)
    residuals = some.values - residuals[:, :-1] @ model.vectors - residuals[:, -1:]
    counts, sizes = _sums(is_seen * 1.0, units), np.bincount(units)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = _sums(np.where(is_seen, residuals, 0), units) / counts
        precision = 1 if some.weights is None else _sums(some.weights.astype(float), units) / sizes
        weights = precision / (share + (1 - share) / counts)
    _, spans, axes = np.linalg.svd(
        _sums(model.vectors, units) / np.sqrt(sizes), full_matrices=False
    )
    between = Model.of((axes[spans**2 > 0.5] / np.sqrt(sizes)).T)
    return (
        Matrix(means, weights=weights),
        between,
        _sums(tested, units) * np.sqrt(share + (1 - share) / sizes),
    )
