"""The counts of small p-values in each stratum of a covariate, which a result keeps."""

from itertools import pairwise
from typing import Any

import numpy as np

from .. import _core, tails
from .._base.types import pd
from .covariates import Levels, span

Strata = tuple[tuple[Any, str, int, int], ...]
"""The covariate, the stratum, its tests, and those with a small p."""

_STRATA_Z = np.array([0, 1, 2, 3, 4, 5, 6, 8, np.inf])


def strata_of(analysis: "_core.CfdrAnalysis", names: list[Any], levels: list[Levels]) -> Strata:
    """The levels of several covariates, or else fixed ranges of z for a single trait."""
    if analysis["histogram"] is None:
        return tuple(
            (name, label, tests, small)
            for name, level, counts in zip(names, levels, analysis["strata"], strict=True)
            for label, (tests, small) in zip(level.labels, counts, strict=False)
        )
    everyone, _, small = analysis["histogram"]
    cells = np.minimum(_STRATA_Z / _core.CFDR_CELL_WIDTH, len(everyone)).round().astype(int)
    labels = [span(low, high) for high, low in pairwise(2 * tails.norm_sf(_STRATA_Z))]
    return tuple(
        (names[0], label, int(everyone[start:end].sum()), int(small[start:end].sum()))
        for label, (start, end) in zip(labels, pairwise(cells), strict=True)
    )


def enrichment(strata: Strata) -> "pd.DataFrame":
    table = pd.DataFrame(strata, columns=["covariate", "stratum", "tests", "small_p"])
    first = table[table["covariate"] == strata[0][0]]
    table = table[table["tests"] > 0].reset_index(drop=True)
    expected = table["tests"] * (first["small_p"].sum() / first["tests"].sum())
    return table.assign(enrichment=table["small_p"] / expected)
