"""The counts of small p-values in each stratum of a covariate, which a result keeps."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import _core, tails
from .covariates import Levels, span

if TYPE_CHECKING:
    import pandas as pd

Counts = NDArray[np.uint32]
Strata = tuple[tuple[Any, str, int, int], ...]
"""The covariate, the stratum, its tests, and those with a small p."""

_STRATA_Z = np.array([0, 1, 2, 3, 4, 5, 6, 8, np.inf])


def strata_of_cells(name: Any, everyone: Counts, small: Counts) -> Strata:
    cells = np.minimum(_STRATA_Z / _core.CFDR_CELL_WIDTH, len(everyone)).round().astype(int)
    edges = 2 * tails.norm_sf(_STRATA_Z)
    parts = [slice(*cells[k : k + 2]) for k in range(len(cells) - 1)]
    return tuple(
        (name, span(edges[k + 1], edges[k]), int(everyone[part].sum()), int(small[part].sum()))
        for k, part in enumerate(parts)
    )


def strata_of_levels(
    names: list[Any], levels: list[Levels], counts: list[list[list[int]]]
) -> Strata:
    return tuple(
        (name, label, tests, small)
        for name, level, own in zip(names, levels, counts, strict=True)
        for label, (tests, small) in zip(level.labels, own, strict=False)
    )


def enrichment(strata: Strata) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(strata, columns=["covariate", "stratum", "tests", "small_p"])
    first = table[table["covariate"] == strata[0][0]]
    table = table[table["tests"] > 0].reset_index(drop=True)
    expected = table["tests"] * (first["small_p"].sum() / first["tests"].sum())
    return table.assign(enrichment=table["small_p"] / expected)
