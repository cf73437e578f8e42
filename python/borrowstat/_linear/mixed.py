"""Random intercepts: each feature's variance components, and the strata that are moderated."""

from __future__ import annotations

import mmap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats, Mask
from .._base.results import Result, frozen
from .._base.statuses import LINEAR
from .._base.summary import Fact
from .._data.blockwise import map_blocks
from .._data.matrix import FeatureSample, Matrix, is_lazy
from .._data.sparse import Sparse
from .._design.blocks import consensus, feature_correlations
from .._design.model import Model, Solution
from .._design.random_terms import Levels
from .._design.zeros import find_structural, marking_structural
from .weights import Weights


@dataclass(frozen=True, eq=False)
class MixedModel(Result):
    """It holds the values, since moderation fits them again under the priors."""

    matrix: Matrix
    model: Model
    factors: Mapping[str, Levels]
    """By falling number of levels."""
    is_structural: Mask | None
    scales: Floats | None = None
    """Each sample's relative variance, which the model's weights already hold."""

    @classmethod
    def of(
        cls,
        matrix: Matrix,
        weights: Weights,
        model: Model,
        factors: Mapping[str, Levels],
        scales: Floats | None,
    ) -> MixedModel:
        kept = Matrix(_lasting(matrix.values), weights=_lasting(weights), is_zero=matrix.is_zero)
        return cls(kept, model, factors, find_structural(matrix.is_zero, model), scales)

    def solve(self, priors: Floats | None = None) -> tuple[Solution, Components, FeatureSample]:
        """`priors` has a row for each feature, with the df and variance of each stratum."""
        y, weights = self.matrix.values, self.matrix.weights
        scales = np.empty(0) if self.scales is None else self.scales
        shared = self.model, np.concatenate(list(self.factors.values())), scales
        own: dict[str, Any] = {"priors": priors, "is_structural": self.is_structural}
        if is_lazy(y) or is_lazy(weights):
            parts, sample = map_blocks(_fit, y, weights, *shared, **own)
            arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        else:
            arrays = _fit(y, weights, *shared, **own, one_thread=False)
            sample = FeatureSample.of(y, weights)
        variances, mean_squares, df = (
            arrays.pop(name).reshape(len(y), -1)
            for name in ("variances", "mean_squares", "stratum_df")
        )
        lacks_stratum = ((df == 0) & df.any(axis=0)).any(axis=1)
        arrays["status"][lacks_stratum & (arrays["status"] == 0)] = LINEAR.code("no_residual_df")
        components = Components(self, variances, mean_squares, df, arrays.pop("spreads"))
        solution = Solution(self.model, irregular=np.arange(len(y), dtype=np.uint32), **arrays)
        return marking_structural(solution, self.is_structural), components, sample

    @cached_property
    def correlations(self) -> Floats | None:
        """What limma would estimate for each feature, if there is one factor."""
        (blocks, *others), matrix = self.factors.values(), self.matrix
        return (
            None
            if others
            else frozen(feature_correlations(self.model, matrix, matrix.weights, blocks))
        )

    @property
    def correlation(self) -> float | None:
        return consensus(self.correlations) if len(self.factors) == 1 else None


@dataclass(frozen=True, eq=False)
class Components(Result):
    """What a mixed fit has besides its `Solution`. The columns are the `strata`."""

    mixed: MixedModel
    variances: Floats
    mean_squares: Floats
    df: Floats
    spreads: Floats
    """What Satterthwaite's df need."""

    @property
    def strata(self) -> list[str]:
        return ["residual", *self.mixed.factors]

    def refitted(self, priors: Floats) -> tuple[Solution, Components]:
        solution, components, _ = self.mixed.solve(priors)
        if not np.array_equal(components.mean_squares, self.mean_squares, equal_nan=True):
            raise ValueError("The file of values has changed since it was fitted. Fit it again.")
        return solution, components

    def median_shares(self) -> dict[str, float]:
        """Each factor's share of the variance that the fixed terms leave, in a typical feature."""
        known = self.variances[np.isfinite(self.variances).all(axis=1)]
        shares = known[:, 1:] / known.sum(axis=1, keepdims=True)
        medians = np.median(shares, axis=0) if len(known) else np.zeros(shares.shape[1])
        return dict(zip(self.mixed.factors, medians.tolist(), strict=True))

    def facts(self) -> list[Fact]:
        facts = []
        for name, share in self.median_shares().items():
            levels = len(np.unique(self.mixed.factors[name]))
            words = f"{name}: {levels:,} levels, median {share:.0%} of the unexplained variance"
            facts.append(Fact(f"random {name}", {"levels": levels, "median_share": share}, words))
        return facts

    def typical(self) -> Model:
        """The model with the finest factor as its blocks, at their median correlation."""
        name, blocks = next(iter(self.mixed.factors.items()))
        share = min(self.median_shares()[name], 0.99)
        return replace(self.mixed.model, blocks=blocks, correlation=share)


def _fit(
    y: NDArray[Any],
    weights: Weights,
    model: Model,
    levels: Levels,
    scales: Floats,
    *,
    priors: Floats | None,
    is_structural: Mask | None,
    one_thread: bool,
) -> dict[str, NDArray[Any]]:
    return _core.mixed_fit(
        y,
        weights,
        model,
        (levels, scales),
        priors=np.empty(0) if priors is None else priors.ravel(),
        is_structural=np.empty(0, bool) if is_structural is None else is_structural.ravel(),
        one_thread=one_thread,
    )


def _lasting(values: Any) -> Any:
    """A copy of what the caller could change. Values in a file or in dask stay where they are."""
    if isinstance(values, Sparse):
        return values.copy()
    if not isinstance(owner := values, np.ndarray):
        return values
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return values if isinstance(owner, mmap.mmap) else values.copy(order="K")
