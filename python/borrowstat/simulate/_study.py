"""A simulated study of two groups."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._base.arrays import Floats
from .._base.checks import number_in, whole_number
from .._base.results import Result
from .._base.types import pd


@dataclass(frozen=True, eq=False, repr=False)
class TwoGroups(Result):
    """The result of `two_groups`.

    Attributes:
        values: Log-scale values, with features in rows.
        samples: The sample sheet, with ``group`` and an ``age`` that has no effect.
        effect: Each feature's true difference of treated from control.
    """

    values: pd.DataFrame
    samples: pd.DataFrame
    effect: Floats

    def __repr__(self) -> str:
        features, samples = self.values.shape
        changed = np.count_nonzero(self.effect)
        return f"TwoGroups: {features:,} features ({changed:,} changed), {samples:,} samples"


def two_groups(
    features: int = 2000, per_group: int = 6, *, changed: float = 0.1, seed: int = 0
) -> TwoGroups:
    """Controls and treated samples, in which a share `changed` of the features differs.

    The variances follow limma's prior, with 4 df about 0.09. True differences are N(0, 1).

    >>> bs.simulate.two_groups(500, 3, seed=1)
    TwoGroups: 500 features (50 changed), 6 samples
    """
    features = whole_number(features, "features", 1)
    per_group = whole_number(per_group, "per_group", 1)
    count = round(features * number_in(changed, "changed", 0, 1))
    rng = np.random.default_rng(seed)
    effect = np.zeros(features)
    effect[rng.choice(features, count, replace=False)] = rng.standard_normal(count)
    values = rng.standard_normal((features, 2 * per_group))
    values *= np.sqrt(0.09 * 4 / rng.chisquare(4, (features, 1)))
    values += rng.normal(8, 2, (features, 1))
    values[:, per_group:] += effect[:, None]
    samples = pd.DataFrame(
        {
            "group": np.repeat(["control", "treated"], per_group),
            "age": rng.integers(20, 80, 2 * per_group),
        },
        index=[f"sample{k + 1}" for k in range(2 * per_group)],
    )
    ids = [f"gene{k + 1}" for k in range(features)]
    return TwoGroups(pd.DataFrame(values, ids, samples.index, copy=False), samples, effect)
