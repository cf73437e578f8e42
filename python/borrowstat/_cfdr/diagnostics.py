"""The small summaries of its covariates that a result keeps."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import _core, tails
from .._inference.p_values import neg_log10_p_of_z
from .covariates import Levels, span
from .null import Null, parameters

if TYPE_CHECKING:
    import pandas as pd

Counts = NDArray[np.uint32]
Strata = tuple[tuple[Any, str, int, int], ...]
"""The covariate, the stratum, its tests, and those with a small p."""

_STRATA_Z = np.array([0, 1, 2, 3, 4, 5, 6, 8, np.inf])


@dataclass(frozen=True, eq=False)
class NullFit:
    null: Null
    high: Counts
    """The tests with p > 0.5 in each cell of z(given)."""

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        beyond = self.high[::-1].cumsum(dtype=np.int64)[::-1]
        cells = np.arange(0, np.count_nonzero(beyond), 10)
        z = cells * _core.CFDR_CELL_WIDTH
        fitted = np.array(_core.cfdr_null_tails(z.tolist(), parameters(self.null)))
        columns = {
            "neg_log10_given": neg_log10_p_of_z(z),
            "observed": beyond[cells],
            "expected": fitted * beyond[0],
        }
        return pd.DataFrame(columns, pd.Index(z.round(1), name="z_given"))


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
