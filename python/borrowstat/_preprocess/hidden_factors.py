"""Surrogate variables: factors that many features follow, and that the design lacks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, require_squarable
from .._base.checks import choice, listing, whole_number
from .._base.errors import InputError, Option
from .._base.types import DesignLike, MatrixLike, SheetLike, pd
from .._data.labels import labels_or_positions
from .._data.matrix import FeatureSample, as_matrix
from .._data.samples import Samples
from .._data.scale import Scale, require_logs, sampling_step
from .._design.design import Design
from .._design.formula_text import quoted
from .._design.model import MOST_COLUMNS, Model
from .._design.nested import many_reject, nested_f_test

_SHUFFLES, _LEVEL = 20, 0.1
_MOST_FEATURES, _MOST_SAMPLES = 50_000, 5000
# With fewer of either, the factors are too uncertain for the FDR to hold.
_FEWEST_FEATURES, _FEWEST_DF = 1000, 10
# Huber's loss is quadratic within twice the median miss, which is 1.35 standard deviations.
_HUBER_LIMIT = 2


def hidden_factors(
    y: MatrixLike,
    design: DesignLike,
    samples: SheetLike | None = None,
    *,
    tested: str | Sequence[str] | None = None,
    n: int | None = None,
    method: Literal["robust", "sva"] = "robust",
    seed: int = 0,
    values: Scale | None = None,
    layer: str | None = None,
) -> pd.DataFrame:
    """Estimate unrecorded batches and the like, to add to the design.

    The result has a row for each sample, and columns ``hidden1``, ``hidden2`` and so on, or none.

    Args:
        y: Log-scale values with features in rows, an AnnData, or the result of `voom`.
        design: The design, as for `lm_fit`, without random intercepts.
        samples: The sample sheet.
        tested: The terms that you will test; by default, all. The others are known covariates.
        n: How many factors. By default, those that stand out from shuffled residuals.
        method: How far the factors follow the design is found by robust regression (Wang et al.
            2017), or as R's sva does (Leek and Storey 2008), which does not hold the FDR.
        seed: For the shuffles.
        values: As for `lm_fit`.
        layer: The layer of an AnnData to use instead of ``X``.

    >>> rng = np.random.default_rng(0)
    >>> y = rng.normal(size=(2000, 20)) + np.outer(rng.normal(size=2000), rng.normal(size=20))
    >>> list(bs.hidden_factors(y, "~ group", {"group": list("ab") * 10}))
    ['hidden1']
    """
    method = choice(method, "method", ("robust", "sva"))
    matrix = as_matrix(y, "y", layer, allow_cells=False)
    if matrix.weights is None:
        require_logs(FeatureSample.of(matrix.values).values, values)
    known = Samples(matrix, samples)
    named, constant = Design.of(design, known), np.ones((known.count, 1))
    full = Model.of(np.hstack([constant, named.matrix]))
    null = Model.of(np.hstack([constant, _covariates(named, tested)]))
    if full.rank == null.rank:
        raise ValueError("The design must have a term to test, whose effects are to be kept.")
    # Low counts are noisy, and their logs do not follow a factor in proportion.
    precision = 1 if matrix.weights is None else np.sqrt(matrix.weights.mean(axis=1, keepdims=True))
    data = _usable(matrix.values if matrix.weights is None else matrix.values * precision)
    _require_size(len(data), known.count, df := known.count - full.rank)
    data -= data @ null.vectors.T @ null.vectors
    residuals = data - data @ full.vectors.T @ full.vectors
    directions = full.beyond(null, "the covariates") @ full.vectors
    _refuse_subjects(known, full, directions, residuals)
    most = df // 2
    if n is None:
        n = min(_count(residuals, full, whole_number(seed, "seed", 0)), most)
    elif whole_number(n, "n", 0) > most:
        raise ValueError(f"This study can estimate up to {most} hidden factors, not {n}.")
    factors = _leading(residuals, n)
    if n and method == "sva":
        factors = _reweighted(factors, data, full, null)
    elif n:
        factors = _with_confounding(factors, residuals, data @ directions.T, directions, df)
    names = [f"hidden{k + 1}" for k in range(n)]
    return pd.DataFrame(factors, labels_or_positions(matrix.samples, known.count), names)


def _covariates(design: Design, tested: str | Sequence[str] | None) -> Floats:
    """The columns of the terms that involve none of those `tested`."""
    terms, formula = design.terms, design.formula
    given = terms if tested is None else [tested] if isinstance(tested, str) else tested
    names = [design.spelling(name) for name in given]
    if unknown := [name for name in names if name not in terms]:
        raise ValueError(
            f"The design has no term {unknown[0]!r}. Its terms are: {listing(terms, 30)}."
        )
    others = (
        columns
        for term, columns in terms.items()
        if not any(term == name or (formula and formula.contains(term, name)) for name in names)
    )
    return design.matrix[:, [column for columns in others for column in columns]]


def _usable(values: NDArray[Any]) -> Floats:
    """An even share of the features that vary and have few gaps, centred, with 0 in the gaps."""
    # In an order of their own, so that neither the share nor the shuffles depend on the given one.
    order = np.lexsort((np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)))
    values = np.ascontiguousarray(values[order[:: -(-len(values) // _MOST_FEATURES)]], float)
    require_squarable(values, "y")
    is_seen = np.isfinite(values)
    if not is_seen.all():
        values = np.where(is_seen, values, np.nan)[is_seen.mean(axis=1) >= 0.9]
        values = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    return values[np.flatnonzero(np.ptp(values, axis=1))]


def _require_size(features: int, samples: int, df: int) -> None:
    if samples > _MOST_SAMPLES:
        raise ValueError(f"Hidden factors take up to {_MOST_SAMPLES:,} samples, not {samples:,}.")
    if features < _FEWEST_FEATURES or df < _FEWEST_DF:
        raise InputError(
            f"Hidden factors need {_FEWEST_DF} residual df, and {_FEWEST_FEATURES:,} features that "
            f"vary and are nearly complete. This study has {df} and {features:,}, so they would "
            "add false hits. Put the known batches in the design, and do without ",
            Option("hidden_factors"),
            ".",
        )


def _refuse_subjects(known: Samples, full: Model, tested: Floats, residuals: Floats) -> None:
    """Factors that stand for subjects leave only the noise within them to test against."""
    some = residuals[:: sampling_step(len(residuals))]
    for name, values in () if known.sheet is None else known.sheet.items():
        codes = values.factorize(use_na_sentinel=False)[0]
        sizes = np.bincount(codes)
        if not 3 <= len(sizes) <= min(0.75 * len(codes), MOST_COLUMNS - full.rank):
            continue
        levels = np.equal.outer(codes, np.arange(len(sizes))) / np.sqrt(sizes)
        share_between_levels = np.linalg.norm(tested @ levels, 2) ** 2
        joined = _joined(full, levels)
        is_nested = share_between_levels > 0.95 and full.rank < joined.rank < len(codes)
        if is_nested and many_reject(_p_values(some, joined, full), level=0.05, share=0.15):
            raise ValueError(
                f"The samples of one {name!r} are alike, and lie in one group, as a subject's "
                f"do. Hidden factors would take that variation away, and give many false "
                f"hits. Add (1|{quoted(str(name))}) to the design instead, or average those "
                f"samples first."
            )


def _count(residuals: Floats, full: Model, seed: int) -> int:
    """The leading components whose share of variance beats that of shuffled residuals."""
    rng, df = np.random.default_rng(seed), residuals.shape[1] - full.rank
    # The shuffles meet the samples in an order of their own, too.
    vectors = full.vectors[:, np.argsort(np.linalg.norm(residuals, axis=0))]

    def shares(rows: Floats) -> Floats:
        gram = rows.T @ rows if len(rows) > rows.shape[1] else rows @ rows.T
        values = np.linalg.eigvalsh(gram)[::-1][:df]
        return np.asarray(values / values.sum())

    observed, shuffled, draws = shares(residuals), np.sort(residuals, axis=1), []
    for _ in range(_SHUFFLES):
        rng.permuted(shuffled, axis=1, out=shuffled)
        draws.append(shares(shuffled - shuffled @ vectors.T @ vectors))
    p = np.maximum.accumulate((np.array(draws) >= observed).mean(axis=0))
    return int(np.count_nonzero(p <= _LEVEL))


def _with_confounding(
    factors: Floats, residuals: Floats, effects: Floats, directions: Floats, df: int
) -> Floats:
    """The residuals' components, each with its part that lies along the tested `directions`.

    An unchanged feature's effect is its loadings times those parts. So they are the slopes of a
    regression over features, in which true changes are outliers (Wang et al. 2017).
    """
    loadings = residuals @ factors
    spread = np.linalg.norm(residuals - loadings @ factors.T, axis=1, keepdims=True)
    spread += 1e-3 * spread.mean() or 1
    basis, sizes, axes = np.linalg.svd(loadings / spread, full_matrices=False)
    # The loadings' own noise would flatten the slopes. They are doubled at most.
    noise = len(basis) / (df - len(sizes))
    true_squares = np.maximum(sizes**2 - noise, sizes**2 / 2)
    scales = np.divide(sizes, true_squares, np.zeros(len(sizes)), where=sizes > 0)
    slopes = np.array([_huber_fit(basis, own) for own in (effects / spread).T]) * scales @ axes
    return _signed(np.linalg.qr(factors + directions.T @ slopes)[0])


def _huber_fit(basis: Floats, y: Floats) -> Floats:
    """The coefficients of orthonormal columns. Each round takes its scale from the last."""
    from scipy.optimize import minimize
    from scipy.special import huber

    def loss(coefficients: Floats, scaled: Floats) -> tuple[float, Floats]:
        misses = basis @ coefficients - scaled
        return huber(_HUBER_LIMIT, misses).sum(), misses.clip(-_HUBER_LIMIT, _HUBER_LIMIT) @ basis

    found = y @ basis
    for _ in range(5):
        scale = np.median(np.abs(y - basis @ found)) or 1
        found = scale * minimize(loss, found / scale, (y / scale,), "L-BFGS-B", jac=True).x
    return found


def _reweighted(factors: Floats, data: Floats, full: Model, null: Model) -> Floats:
    """sva's five rounds on the features that follow the factors, and not the design."""
    for _ in range(5):
        with_factors = _joined(null, factors)
        is_unchanged = _local_fdr(_p_values(data, _joined(full, factors), with_factors))
        weights = is_unchanged * (1 - _local_fdr(_p_values(data, with_factors, null)))
        if np.count_nonzero(weights) > factors.shape[1]:
            factors = _leading(data * weights[:, None], factors.shape[1])
    return factors


def _leading(rows: Floats, count: int) -> Floats:
    """The leading right singular vectors."""
    from scipy.linalg import eigh

    size = rows.shape[1]
    vectors = eigh(rows.T @ rows, subset_by_index=(size - max(count, 1), size - 1))[1]
    return _signed(vectors[:, ::-1][:, :count])


def _signed(vectors: Floats) -> Floats:
    """Each column with its largest entry positive."""
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=0, keepdims=True), 0)
    return np.asarray(vectors * np.sign(largest))


def _joined(model: Model, factors: Floats) -> Model:
    return Model.of(np.hstack([model.vectors.T, factors]))


def _p_values(data: Floats, larger: Model, smaller: Model) -> Floats:
    if larger.rank == smaller.rank:
        raise ValueError("A hidden factor cannot be told from the design. Do without them.")
    return np.nan_to_num(nested_f_test(larger.solve(data), smaller).p_value, nan=1.0)


def _local_fdr(p: Floats) -> Floats:
    """The chance that each test is null, from a kernel density of the probits of p."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.special import ndtri

    x = ndtri(p.clip(1e-8, 1 - 1e-8))
    spread = min(x.std(ddof=1), np.ptp(np.quantile(x, [0.25, 0.75])) / 1.34) or x.std() or 1
    bandwidth = 1.5 * 0.9 * spread * len(x) ** -0.2
    density, edges = np.histogram(x, 2048, (-8, 8), density=True)
    density = gaussian_filter1d(density, bandwidth / (edges[1] - edges[0]), mode="constant")
    null = min(np.mean(p >= 0.8) / 0.2, 1) * np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)
    rates = np.minimum(null / np.interp(x, (edges[:-1] + edges[1:]) / 2, density), 1)
    ordered = np.empty_like(rates)
    ordered[np.argsort(p, kind="stable")] = np.sort(rates)
    return np.asarray(ordered)
