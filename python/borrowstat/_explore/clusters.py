"""Hierarchical clustering, and what can honestly be asked of the clusters."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.arrays import Floats
from .._base.checks import choice, listing, whole_number
from .._base.results import Result
from .._base.statuses import LINEAR
from .._base.types import DesignLike, IntVector, MatrixLike, SheetLike, pd
from .._data.labels import feature_order, labelled_vector, labels_or_positions
from .._data.matrix import Matrix, as_matrix
from .._data.samples import Samples
from .associations import associations
from .held_out import HeldOutTest, by_parts

Leaves = Literal["samples", "features"]
Distance = Literal["euclidean", "manhattan", "correlation"]
EuclideanLinkage = Literal["ward", "centroid", "median"]
Linkage = Literal["complete", "average", "single", "weighted", EuclideanLinkage]

MOST_LEAVES = 30_000
_PARTS = 10


def cluster(
    y: MatrixLike,
    *,
    of: Leaves = "samples",
    distance: Distance = "euclidean",
    linkage: Linkage = "complete",
    layer: str | None = None,
) -> Tree:
    """Cluster hierarchically. Each pair is compared on the finite values that both have.

    Args:
        y: Log-scale values with features in rows, or an AnnData. They are not scaled.
        of: ``"samples"`` or ``"features"``.
        distance: ``"euclidean"``, ``"manhattan"`` or ``"correlation"`` (1 − Pearson's r).
        linkage: ``"complete"``, ``"average"``, ``"single"`` or ``"weighted"``; with Euclidean
            distance, also ``"ward"``, ``"centroid"`` or ``"median"``.
        layer: The layer of an AnnData to use instead of ``X``.

    >>> bs.cluster([[0, 9, 1, 8], [1, 9, 0, 9]]).cut(2).labels
    array([1, 2, 1, 2])
    """
    from scipy.cluster import hierarchy

    of = choice(of, "of", get_args(Leaves))
    distance = choice(distance, "distance", get_args(Distance))
    linkage = choice(linkage, "linkage", get_args(Linkage))
    if linkage in get_args(EuclideanLinkage) and distance != "euclidean":
        raise ValueError(f"{linkage} linkage needs Euclidean distance. Try 'average' instead.")
    matrix = _leaves_in_columns(y, of, layer)
    count = matrix.values.shape[1]
    if not 2 <= count <= MOST_LEAVES:
        raise ValueError(
            f"Clustering holds the distance of every pair, so it takes 2 to {MOST_LEAVES:,} {of}, "
            f"not {count:,}. Check that features are in rows, or keep the most variable ones."
        )
    distances = _core.distances(matrix.values.T, None, distance)
    if not np.isfinite(distances.max()):
        raise ValueError(_undefined(distances, labels_or_positions(matrix.samples, count), of))
    merges = np.asarray(hierarchy.linkage(distances, linkage), dtype=np.float64)
    return Tree(of, distance, linkage, merges, matrix, _checksum(matrix))


def _leaves_in_columns(y: Any, of: str, layer: str | None) -> Matrix:
    matrix = as_matrix(y, "y", layer)
    if of == "features":
        return Matrix(matrix.values.T, matrix.samples, matrix.features)
    return replace(
        matrix, weights=None, sheet=None if matrix.sheet is None else matrix.sheet.copy()
    )


def _checksum(matrix: Matrix) -> int:
    bits = matrix.values.view(f"u{matrix.values.itemsize}")
    return zlib.crc32(bits.sum(axis=0, dtype=np.uint64))


def _undefined(distances: Floats, names: pd.Index[Any], of: str) -> str:
    from scipy.spatial.distance import squareform

    gaps = squareform(~np.isfinite(distances)).sum(axis=0)
    worst = np.argsort(-gaps, kind="stable")[: np.count_nonzero(2 * gaps > gaps.max())]
    return (
        f"{gaps.sum() // 2:,} pairs of {of} have no distance: they share no values or, for a "
        f"correlation, these do not vary. Leave out those most at fault: {listing(names[worst])}."
    )


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Result):
    """The result of `cluster`. It refers to the matrix, and does not copy it.

    Attributes:
        merges: SciPy's linkage matrix: for each merge, its two parts, its height and its size.
    """

    of: Leaves
    distance: Distance
    linkage: Linkage
    merges: Floats
    _matrix: Matrix
    _checksum: int

    @property
    def leaves(self) -> pd.Index[Any]:
        """The names of what was clustered, in the order of the matrix."""
        return labels_or_positions(self._matrix.samples, len(self.merges) + 1)

    @property
    def order(self) -> NDArray[np.intp]:
        """The positions of the leaves, from left to right in the dendrogram."""
        from scipy.cluster.hierarchy import leaves_list

        return leaves_list(self.merges.copy()).astype(np.intp)

    def cut(self, k: int) -> Clusters:
        """Exactly `k` clusters, numbered from 1 in order of first appearance.

        >>> bs.cluster([[0, 9, 1, 5]]).cut(3)
        Clusters: 4 samples in 3 clusters (sizes 2, 1, 1)
        """
        count = len(self.merges) + 1
        if (k := whole_number(k, "k", 1)) > count:
            raise ValueError(f"{count} {self.of} cannot form {k} clusters.")
        if _checksum(self._matrix) != self._checksum:
            raise ValueError("The matrix has changed since it was clustered. Cluster it again.")
        # Leave out the last k − 1 merges. Heights may tie or fall, so they cannot decide.
        root = np.arange(2 * count - 1)
        root[self.merges[: count - k, :2].astype(np.intp)] = count + np.arange(count - k)[:, None]
        for _ in range(count.bit_length()):
            root = root[root]  # Each node now points twice as far up.
        codes = pd.factorize(root[:count])[0]
        centres = _core.group_means(self._matrix.values.T, codes.astype(np.uint32)).reshape(-1, k)
        return Clusters(self.of, self.distance, codes + 1, replace(self._matrix, values=centres))

    def __repr__(self) -> str:
        size = f"{len(self.merges) + 1:,} {self.of}"
        return f"Tree: {size}, {self.distance} distance, {self.linkage} linkage"


@dataclass(frozen=True, eq=False, repr=False)
class Clusters(Result):
    """The result of `Tree.cut`, or of `Clusters.assign`.

    It offers no test of features between clusters. Clusters made from those features differ in
    them even in pure noise, so use `test_new_cohort`.
    """

    of: Leaves
    distance: Distance
    _labels: NDArray[np.intp]
    _centres: Matrix
    """A column for each cluster, but the samples and sheet of the members."""

    @property
    def labels(self) -> IntVector:
        """Each member's cluster."""
        return labelled_vector(self._labels.copy(), self._centres.samples, "cluster")

    @property
    def centroids(self) -> pd.DataFrame:
        """The mean of each cluster, as a column, in the cohort that was clustered."""
        values = self._centres.values
        return pd.DataFrame(
            values, self._centres.features, range(1, values.shape[1] + 1), copy=True
        )

    def associations(
        self,
        samples: SheetLike | None = None,
        *,
        columns: str | Iterable[str] | None = None,
        time: str | None = None,
        event: str | None = None,
    ) -> pd.DataFrame:
        """Test the clusters against each column of the sample sheet, with BH across the columns.

        Categories, and numbers with only two values, get Fisher's exact test. Other numbers get
        Student's t or ANOVA. A sample with no value leaves that test, and counts as ``missing``.

        Args:
            samples: The sample sheet. An AnnData's ``obs`` is the default.
            columns: The columns to test; by default all.
            time: The column of survival times, for a log-rank test.
            event: The column that is 1 for an event and 0 for censoring.

        >>> clusters = bs.cluster([[0, 1, 2, 7, 8, 9]]).cut(2)
        >>> clusters.associations({"sex": list("FFFMMM")}).iloc[:, :4]  # doctest: +ELLIPSIS
                  test  n  missing  p_value
        column...
        sex     Fisher  6        0      0.1
        """
        if self.of != "samples":
            raise ValueError("These are clusters of features, but the sheet describes samples.")
        sheet = self._centres.sheet if samples is None else samples
        known = Samples.labelled(self._centres.samples, len(self._labels), sheet)
        return associations(self._labels, known, columns, time, event)

    def assign(self, y: MatrixLike, *, layer: str | None = None) -> Clusters:
        """Put each sample of a new cohort in the cluster with the nearest centroid.

        Use the result for survival and clinical variables. To test features, use
        `test_new_cohort`: here, each has had a say in the groups.

        Args:
            y: The new cohort, preprocessed as the first was. Features are matched by label.
            layer: The layer of an AnnData to use instead of ``X``.

        >>> bs.cluster([[0, 9, 1, 8]]).cut(2).assign([[7, 2, 3]]).labels
        array([2, 1, 1])
        """
        new, rows = self._new_cohort(y, layer)
        members = replace(self._centres, samples=new.samples, sheet=new.sheet)
        return Clusters(self.of, self.distance, self._nearest(new, rows, slice(None)), members)

    def test_new_cohort(
        self,
        y: MatrixLike,
        samples: SheetLike | None = None,
        *,
        adjust: DesignLike | None = None,
        layer: str | None = None,
    ) -> HeldOutTest:
        """Assign a new cohort to the clusters, and test its features between them.

        A feature that helps to assign a sample leans towards that sample's cluster. So the
        features are dealt into ten parts, and each is tested between the groups that the other
        nine assign. The test is the moderated F, with a trend on the mean.

        Args:
            y: The new cohort, preprocessed as the first was. Features are matched by label.
            samples: Its sample sheet. An AnnData's ``obs`` is the default.
            adjust: A formula or numbers for covariates, such as ``"~ batch"``.
            layer: The layer of an AnnData to use instead of ``X``.

        >>> first, second = np.random.default_rng(0).normal(size=(2, 50, 20))
        >>> first[:5, :10] += 6
        >>> second[:5, :10] += 6
        >>> table = bs.cluster(first).cut(2).test_new_cohort(second).top_table(max_adj_p=0.01)
        >>> sorted(table.index)
        [0, 1, 2, 3, 4]
        """
        new, rows = self._new_cohort(y, layer)
        count = self._centres.values.shape[1]
        if count < 2 or len(rows) < 2:
            raise ValueError(
                "This test needs two clusters or more, made from two features or more."
            )
        if new.values.shape[1] == len(self._labels):
            codes = (self._labels - 1).astype(np.uint32)
            means = _core.group_means(new.values[rows].T, codes)
            if np.array_equal(means, self._centres.values.ravel(), equal_nan=True):
                raise ValueError(
                    "These are the samples that were clustered, so the test would be circular. "
                    "Give a new cohort, or cluster half of the samples and test in the rest."
                )
        # Features that were not clustered have no say, so any part will do for them.
        dealt, part_of = np.arange(len(rows)) % _PARTS, np.zeros(len(new.values), dtype=np.intp)
        part_of[rows] = dealt
        parts = [(part_of == k, self._nearest(new, rows, dealt != k)) for k in np.unique(dealt)]
        result, status = by_parts(new, Samples(new, samples), adjust, count, parts)
        LINEAR.warn(status)
        return result

    def _new_cohort(self, y: Any, layer: str | None) -> tuple[Matrix, NDArray[np.intp]]:
        """The new matrix, and its row for each feature that was clustered."""
        if self.of != "samples":
            raise ValueError("Only clusters of samples can take a new cohort.")
        new, ids = _leaves_in_columns(y, self.of, layer), self._centres.features
        rows = np.arange(len(new.values))
        if ids is not None and new.features is not None and not ids.equals(new.features):
            rows = rows[feature_order(new.features.astype(str), ids.astype(str), "y")]
        if len(rows) != len(self._centres.values):
            raise ValueError(
                f"The clusters have {len(self._centres.values):,} features, but y has "
                f"{len(rows):,}. Give both matrices feature ids, or the same rows."
            )
        return new, rows

    def _nearest(self, new: Matrix, rows: NDArray[np.intp], used: Any) -> NDArray[np.intp]:
        centres = self._centres.values[used]
        distances = _core.distances(new.values[rows[used]].T, centres.T, self.distance)
        distances = distances.reshape(-1, centres.shape[1])
        if (lost := ~np.isfinite(distances).all(axis=1)).any():
            names = labels_or_positions(new.samples, len(distances))[np.flatnonzero(lost)]
            raise ValueError(
                "These samples have too few values in common with the centroids: "
                f"{listing(names)}. Leave them out."
            )
        return np.asarray(distances.argmin(axis=1) + 1)

    def __repr__(self) -> str:
        sizes = np.bincount(self._labels, minlength=self._centres.values.shape[1] + 1)[1:]
        members = f"{len(self._labels):,} {self.of}"
        return f"Clusters: {members} in {len(sizes)} clusters (sizes {listing(sizes)})"
