"""Features tested between the clusters of a new cohort, each without a say in its own groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, Mask
from .._base.statuses import LINEAR, Codes
from .._base.summary import Fact
from .._data.matrix import FeatureSample, Matrix
from .._data.samples import Samples
from .._design.codes import require_true_slopes
from .._design.covariates import read_covariates, standardised
from .._design.model import Model
from .._design.nested import moderated_variances
from .._inference.tables import FStatistics, SingleTest, f_test
from .._linear.errors import Errors
from .._linear.own_variance import Denominator, OwnVariances
from .._linear.testing import Tester

Part = tuple[Mask, NDArray[np.intp]]


@dataclass(frozen=True, eq=False, repr=False)
class HeldOutTest(SingleTest[FStatistics]):
    """The result of `Clusters.test_new_cohort`: moderated F, with each cluster less the first."""


def by_parts(
    y: Matrix,
    samples: Samples,
    adjust: Any,
    count: int,
    parts: Sequence[Part],
) -> tuple[HeldOutTest, Codes]:
    """Tests each part, a mask of features, between its own labels from 1 to `count`."""
    design = read_covariates(adjust, samples)
    require_true_slopes(design, FeatureSample.of(y.values, y.weights))
    covariates = standardised(design, samples)
    reduced = Model.of(np.column_stack([np.ones(samples.count), covariates]))
    features = len(y.values)
    s2, df, mean, ss, df1, *estimates = np.full((4 + count, features), np.nan)
    status = np.zeros(features, dtype=np.uint8)
    differences = np.eye(count + covariates.shape[1])[1:count]
    differences[:, 0] = -1
    tested = []
    for rows, labels in _joined(parts):
        indicators = np.equal.outer(labels, np.arange(1, count + 1))
        model = Model.of(np.column_stack([indicators, covariates]))
        model.require_residual_df()
        own = Matrix(y.values[rows], weights=None if y.weights is None else y.weights[rows])
        fit = model.solve(own.values, own.weights)
        s2[rows], df[rows], mean[rows], status[rows] = fit.s2, fit.df, fit.mean, fit.status
        if reduced.rank == model.rank:
            status[rows] = LINEAR.code("not_estimable")
            continue
        contrasts = model.beyond(reduced, "adjust")
        ss[rows], df1[rows] = fit.joint(contrasts)
        tested.append((rows, own, fit, contrasts))
        for estimate, difference in zip(estimates, differences, strict=True):
            if model.can_estimate(difference):
                estimate[rows] = fit.estimates(difference[None] @ model.combinations.T)[0][0]

    s2, df2 = moderated_variances(s2, df, trend=mean)
    epsilon = np.ones(features)
    for rows, own, fit, contrasts in tested:
        tester = Tester(fit, Denominator(s2[rows], df2[rows]), 0.0, Errors(), OwnVariances(own))
        s2[rows], df2[rows], epsilon[rows] = tester.denominator("cluster", contrasts, ss[rows])
    named: dict[str, Floats] = {f"{k} - 1": values for k, values in enumerate(estimates, 2)}
    statistics = f_test("cluster", named, ss, df1 * epsilon, s2 / epsilon, df2)
    words = f"{samples.count} new samples, assigned to {count} clusters {len(parts)} times"
    cohort = Fact(
        "cohort", {"samples": samples.count, "clusters": count, "parts": len(parts)}, words
    )
    return HeldOutTest(y.features, mean, status, (cohort,), statistics), status


def _joined(parts: Sequence[Part]) -> list[Part]:
    """Parts that assign the samples alike are fitted as one."""
    by_labels: dict[bytes, Part] = {}
    for rows, labels in parts:
        earlier, _ = by_labels.get(labels.tobytes(), (rows, labels))
        by_labels[labels.tobytes()] = earlier | rows, labels
    return list(by_labels.values())
