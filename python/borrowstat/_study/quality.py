"""Quality control of samples, and their principal components."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._arrays import Floats, Mask, require_squarable
from .._checks import BorrowstatWarning, listing, whole_number
from .._matrix import Matrix, as_matrix, labels_or_positions
from .._result import Result

if TYPE_CHECKING:
    import pandas as pd

MOST_SAMPLES = 10_000
# In robust standard deviations from the median sample.
_FENCE = 4.0


def pca(y: Any, *, components: int = 5, layer: str | None = None) -> PrincipalComponents:
    """The principal components of the samples, with each feature centred and not scaled.

    With missing values, each pair of samples is compared on the features that both have. Nothing
    is imputed, so gaps do not pull a sample to the centre.

    >>> bs.pca([[0, 1, 5], [0, 1, 5]]).scores.round(3).PC1.tolist()
    [-2.828, -1.414, 4.243]
    """
    result = _components(_read(y, layer), components)
    if (lost := np.isnan(result._scores[:, 0])).any():
        warnings.warn(
            f"{lost.sum()} samples share no feature with some others, and have no scores "
            f"({listing(result.scores.index[lost])}).",
            BorrowstatWarning,
            stacklevel=2,
        )
    return result


@dataclass(frozen=True, eq=False, repr=False)
class PrincipalComponents(Result):
    """The result of `pca`.

    Attributes:
        variance_share: The share of the total variance along each component.
    """

    _samples: pd.Index[Any]
    _scores: Floats
    variance_share: Floats

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each sample. Each component's largest score is positive."""
        import pandas as pd

        names = [f"PC{k + 1}" for k in range(len(self.variance_share))]
        return pd.DataFrame(self._scores, self._samples, names, copy=True)

    def __repr__(self) -> str:
        shares = listing(f"{share:.1%}" for share in self.variance_share)
        return f"PrincipalComponents: {len(self._samples):,} samples\n  variance: {shares}"


def _read(y: Any, layer: str | None) -> Matrix:
    matrix = as_matrix(y, "y", layer)
    if not 2 <= (count := matrix.values.shape[1]) <= MOST_SAMPLES:
        raise ValueError(
            f"Every pair of samples is compared, which takes 2 to {MOST_SAMPLES:,} samples, not "
            f"{count:,}. Check that features are in rows, or take the samples in parts."
        )
    require_squarable(matrix.values, "y")
    return matrix


def _components(matrix: Matrix, components: int) -> PrincipalComponents:
    """Gower (1966): the squared distances, centred twice, are −2 times the Gram matrix."""
    from scipy.spatial.distance import squareform

    wanted, count = whole_number(components, "components", 1), matrix.values.shape[1]
    gram = squareform(_core.distances(matrix.values.T, None, "euclidean") ** 2)
    is_kept, gaps = np.ones(count, dtype=bool), np.isnan(gram).sum(axis=0)
    while gaps.max() > 0:
        worst = gaps.argmax()
        is_kept[worst] = False
        gaps = (gaps - np.isnan(gram[worst])) * is_kept
    if (kept := int(is_kept.sum())) < count:
        gram = gram[np.ix_(is_kept, is_kept)]
    wanted = min(wanted, max(kept - 1, 1), len(matrix.values))
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    gram *= -0.5
    total = np.trace(gram)
    values, vectors = _largest_eigenpairs(gram, wanted)
    values, vectors = values[::-1].clip(0), vectors[:, ::-1]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(wanted)])
    scores = np.full((count, wanted), np.nan)
    scores[is_kept] = vectors * signs * np.sqrt(values)
    return PrincipalComponents(
        labels_or_positions(matrix.samples, count), scores, values / (total or np.nan)
    )


def _largest_eigenpairs(gram: Floats, wanted: int) -> tuple[Floats, Floats]:
    """In ascending order. For a few among many, Lanczos' method takes n² steps rather than n³."""
    from scipy.linalg import eigh
    from scipy.sparse.linalg import eigsh

    size, trace = len(gram), np.trace(gram)
    if size < max(500, 20 * wanted):
        return eigh(gram, subset_by_index=(size - wanted, size - 1), overwrite_a=True)
    if not trace:
        return np.zeros(wanted), np.zeros((size, wanted))
    gram /= trace
    start = np.random.default_rng(0).standard_normal(size)
    values, vectors = eigsh(gram, wanted, which="LA", v0=start)
    return values * trace, vectors


def quality_control(y: Any, *, components: int = 5, layer: str | None = None) -> QualityControl:
    """Describe each sample of log-scale values, and flag those that stand apart.

    A value that is not finite counts as missing. `components` is as for `pca`.

    >>> y = bs.simulate.two_groups(seed=1).values
    >>> y["sample3"] = y["sample3"].to_numpy()[::-1]
    >>> bs.quality_control(y)
    QualityControl: 12 samples, 1 flagged
      sample3: correlation
    """
    import pandas as pd
    from scipy.spatial.distance import squareform

    matrix = _read(y, layer)
    features, count = matrix.values.shape
    names = ["n", "mean", "sd", "min", "q25", "median", "q75", "max"]
    names += ["rle_q25", "rle_median", "rle_q75"]
    summaries = _core.sample_summaries(matrix.values).reshape(count, -1)
    table = pd.DataFrame(summaries, labels_or_positions(matrix.samples, count), names)
    table.insert(0, "missing", 1 - table.pop("n") / features)
    correlations = 1 - squareform(_core.distances(matrix.values.T, None, "correlation"))
    np.fill_diagonal(correlations, np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        table["median_correlation"] = np.nanmedian(correlations, axis=0)
    table["best_correlation"] = np.fmax.reduce(correlations)
    np.fill_diagonal(correlations, np.where(table["sd"] > 0, 1, np.nan))
    principal = _components(matrix, components)
    table[principal.scores.columns.tolist()] = principal._scores
    flags = _flags(table)
    table["outlier"] = np.any(list(flags.values()), axis=0)
    table["reason"] = [", ".join(name for name in flags if flags[name][k]) for k in range(count)]
    return QualityControl(principal, table, correlations)


def _flags(table: pd.DataFrame) -> dict[str, Mask]:
    """A sample must be far out among the samples, and also by an amount that matters."""

    def excess(values: pd.Series[float], least: float, *, two_sided: bool = False) -> Any:
        gaps = values - values.median()
        fence = np.fmax(least, _FENCE * 1.4826 * gaps.abs().median())
        return ((gaps.abs() if two_sided else gaps) > fence).to_numpy()

    tiny = np.finfo(float).tiny
    # The closest sample is the yardstick, so that a small group of healthy tissue is no outlier.
    unlikeness: Any = np.log2((1 - table["best_correlation"]).clip(lower=1e-12))
    spread: Any = np.log2((table["q75"] - table["q25"]).clip(lower=tiny))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        usual = 2 * (table["rle_q75"] - table["rle_q25"]).median()
        return {
            "missing": excess(table["missing"], 0.1),
            "level": excess(table["rle_median"], usual, two_sided=True),
            "spread": excess(spread, np.log2(1.5), two_sided=True),
            "correlation": excess(unlikeness, 1.0) | unlikeness.isna().to_numpy(),
        }


@dataclass(frozen=True, eq=False, repr=False)
class QualityControl(Result):
    """The result of `quality_control`.

    Attributes:
        pca: The principal components.
    """

    pca: PrincipalComponents
    _table: pd.DataFrame
    _correlations: Floats

    @property
    def table(self) -> pd.DataFrame:
        """A row for each sample, which ends in ``outlier`` and the ``reason`` for it."""
        return self._table.copy()

    @property
    def correlations(self) -> pd.DataFrame:
        """Pearson's r of each pair of samples, over the features that both have."""
        import pandas as pd

        return pd.DataFrame(self._correlations, self._table.index, self._table.index, copy=True)

    def __repr__(self) -> str:
        reasons = self._table["reason"][self._table["outlier"]]
        lines = [f"QualityControl: {len(self._table):,} samples, {len(reasons)} flagged"]
        lines += [f"{sample}: {reason}" for sample, reason in reasons.iloc[:8].items()]
        return "\n  ".join(lines + ([f"and {len(reasons) - 8} more"] if len(reasons) > 8 else []))
