"""The loci of v-values, beside those that p alone finds by the same procedure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, Mask
from .._inference.p_values import as_neg_log10
from ..genome._loci import Loci
from ..genome._places import Places

if TYPE_CHECKING:
    import pandas as pd

# The Simes value that a window of a conjunction needs from each trait's own p-values. Without it,
# a locus of one trait alone can pass on what it borrows.
_OWN_LEVEL = 0.05


@dataclass(frozen=True)
class Evidence:
    """What a result knows of each test."""

    neg_log10_v: Floats
    p: Floats
    """What p alone is judged by: for a conjunction, the larger of the two."""
    traits: Sequence[Floats]
    """The p-values of the trait or, for a conjunction, of both."""
    is_neg_log10: bool
    directions: Mapping[str, Floats]
    """For a conjunction, the -log10 v of each direction."""
    signs: Mapping[Any, NDArray[np.int8]]
    index: pd.Index[Any] | None


@dataclass(frozen=True)
class LocusComparison:
    evidence: Evidence
    found: Loci
    by_p_alone: Loci

    @classmethod
    def of(
        cls, evidence: Evidence, places: Places, fdr: float, *, has_gaps: bool
    ) -> LocusComparison:
        """If the result `has_gaps`, p alone is held to the tests that have a v-value."""
        v, logs, p, traits = (
            evidence.neg_log10_v,
            evidence.is_neg_log10,
            evidence.p,
            evidence.traits,
        )
        if has_gaps:
            p, *traits = (np.where(np.isnan(v), np.nan, x) for x in (p, *traits))
        if len(traits) == 1:
            found = Loci.find(v, True, places, fdr, (traits, logs))
        else:
            # A false locus can be null for either trait, and each kind can use up the whole rate.
            found = Loci.find(v, True, places, fdr, (traits, logs), own_level=_OWN_LEVEL, factor=2)
        return cls(evidence, found, Loci.find(p, logs, places, fdr))

    def table(self, hits: Mask) -> pd.DataFrame:
        table = self._table(self.found)
        table.insert(list(table).index("variants") + 1, "hits", self.found.count(hits))
        return table.assign(missed_by_p=~self.found.overlap(self.by_p_alone))

    def lost(self) -> pd.DataFrame:
        return self._table(self.by_p_alone)[~self.by_p_alone.overlap(self.found)]

    def _table(self, loci: Loci) -> pd.DataFrame:
        import pandas as pd

        known, leads = self.evidence, loci.leads
        table = loci.table(known.traits[0], known.is_neg_log10, known.index)
        for other in known.traits[1:]:
            table["neg_log10_given"] = as_neg_log10(other[leads], "given", known.is_neg_log10)
        for name, logs in {"v": known.neg_log10_v, **known.directions}.items():
            table[f"{name}_value"], table[f"neg_log10_{name}"] = 10.0 ** -logs[leads], logs[leads]
        for trait, signs in known.signs.items():
            name = "effects_agree" if trait == "given" else f"effects_agree_{trait}"
            table[name] = pd.arrays.BooleanArray(signs[leads] > 0, signs[leads] == 0)
        return table
