"""The classical t-tests of two groups."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.statuses import LINEAR
from .._base.summary import Fact
from .._base.types import ColumnLike, MatrixLike, SheetLike
from .._data.factors import as_levels, find_level
from .._data.matrix import FeatureSample, as_matrix
from .._data.samples import Samples
from .._data.scale import Scale, require_logs
from .._design.design import Design
from .._design.replicates import require_replicates
from .._inference.tables import SingleTest, TStatistics


def t_test(
    y: MatrixLike,
    group: ColumnLike,
    level: object,
    reference: object,
    samples: SheetLike | None = None,
    *,
    equal_variances: bool = False,
    pair: ColumnLike | None = None,
    values: Scale | None = None,
    cells_as_replicates: bool = False,
    layer: str | None = None,
) -> TTest:
    """Welch's, Student's or the paired t-test of `level` against `reference`, for each feature.

    Args:
        y: Values with features in rows, or an AnnData. A value that is not finite is left out.
        group: A column of the sample sheet, or a label for each sample. Samples of other levels
            take no part.
        level: The level whose mean is added.
        reference: The level whose mean is subtracted.
        samples: The sample sheet.
        equal_variances: Pool the two variances (Student) rather than keep them apart (Welch).
        pair: The column, or the labels, that pair each sample with one of the other level.
        values: ``"as-is"`` tests values that have the size of raw counts or intensities.
        cells_as_replicates: As for `lm_fit`.
        layer: The layer of an AnnData to test instead of ``X``.

    >>> result = bs.t_test([1.0, 2.0, 4.0, 7.0], list("aabb"), "b", "a", equal_variances=True)
    >>> result.statistics().t.round(3)
    array([2.53])
    """
    matrix = as_matrix(y, "y", layer)
    if matrix.weights is not None:
        raise ValueError("t_test cannot use voom's weights. Use lm_fit(...).ordinary() instead.")
    sample = FeatureSample.of(matrix.values).values
    require_logs(sample, values, any_measure=True)
    known, name = Samples(matrix, samples), group if isinstance(group, str) else "group"
    factor = as_levels(known.column(group, "group"), name)
    first, second = (
        np.flatnonzero(factor.codes == find_level(factor.categories, value, name))
        for value in (level, reference)
    )
    if first[0] == second[0]:
        raise ValueError(f"Compare two different levels, not {level!r} with itself.")
    kind = "Student" if equal_variances else "Welch"
    if pair is not None:
        kind, (first, second) = "paired", _in_pairs(known, pair, first, second)
    sizes = len(first), len(second)
    if (max(sizes) if kind == "Student" else min(sizes)) < 2:
        raise ValueError(
            f"There are no residual df for a {kind} t-test of {sizes[0]} against {sizes[1]} "
            "samples. Add replicates."
        )
    if pair is None and not cells_as_replicates:
        sides = np.equal.outer(factor.codes, factor.codes[[first[0], second[0]]])
        design = Design(np.column_stack([sides.any(axis=1), sides[:, 0]]) * 1.0, ("both", name))
        require_replicates(sample, known.sheet, design, sides.any(axis=1), terms=[name])
    (estimate, se, df, mean), status = _core.two_groups(
        matrix.values,
        first.tolist(),
        second.tolist(),
        paired=pair is not None,
        pooled=equal_variances,
    )
    LINEAR.warn(status)
    t, p, neg_log10_p = _core.t_tests(estimate, se, df, 0.0)
    statistics = TStatistics(f"{level} - {reference}", p, neg_log10_p, estimate, se, t, df)
    words = f"{kind} t-test of {statistics.term}, {sizes[0]} against {sizes[1]} samples"
    test = Fact("test", {"kind": kind, "term": statistics.term, "samples": list(sizes)}, words)
    return TTest(matrix.features, mean, status, (test,), statistics)


def _in_pairs(
    samples: Samples, pair: Any, first: NDArray[np.intp], second: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    pairs = as_levels(samples.column(pair, "pair"), "pair").codes
    counts = [np.bincount(pairs[side], minlength=pairs.max() + 1) for side in (first, second)]
    used = np.sort(np.concatenate([first, second]))
    if (odd := used[((counts[0] != 1) | (counts[1] != 1))[pairs[used]]]).size:
        raise ValueError(
            f"Each pair must have a sample of each level, and these do not: {samples.names(odd)}. "
            "Leave them out, or use lm_fit with block=."
        )
    return first[np.argsort(pairs[first])], second[np.argsort(pairs[second])]


@dataclass(frozen=True, eq=False, repr=False)
class TTest(SingleTest[TStatistics]):
    """The result of `t_test`."""
