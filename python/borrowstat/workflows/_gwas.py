"""From joined summary statistics to v-values and loci."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._base.arrays import Floats, Mask
from .._base.errors import InputError, Option
from .._base.summary import Fact
from .._cfdr import CfdrResult, cfdr
from .._cfdr.conjunction import Conjunction
from .._cfdr.conjunction import conjunction as test_both
from ..genome import Region
from ..genome._clumps import clump
from ..io import JoinedGwas
from ..io._sumstats.variants import IDENTITY
from ._log import Log, distinct

_RESULTS = "p_value v_value adj_v_value neg_log10_v neg_log10_adj_v hit gained excluded"
_LOCI = "locus start end hits missed_by_p"


@dataclass(frozen=True, eq=False, repr=False)
class GwasAnalysis:
    """The result of `conditional_fdr`.

    Attributes:
        variants: The joined variants.
        p: The −log₁₀ p of the trait of interest, NaN in the excluded regions.
        given: That of each related trait, by name.
        excluded: A mask of the variants in those regions, if there are any regions.
    """

    variants: pd.DataFrame
    p: Floats
    given: dict[str, Floats]
    annotations: tuple[str, ...]
    excluded: Mask | None
    result: CfdrResult | Conjunction
    clumps: pd.DataFrame
    fdr: float
    log: Log

    def table(self) -> pd.DataFrame:
        """Every variant, in the order of the first file."""
        marks = {"hit": self.result.hits(self.fdr), "gained": self.result.gained(self.fdr)}
        marks |= {} if self.excluded is None else {"excluded": self.excluded}
        return pd.DataFrame(self._columns(slice(None)) | marks, copy=False)

    def loci(self) -> pd.DataFrame:
        """Each locus, best first, with the columns of its lead."""
        leads = self._columns(self.clumps.index.to_numpy())
        extent = {name: values.array for name, values in self.clumps.items()}
        return pd.DataFrame({"locus": np.arange(1, len(self.clumps) + 1), **leads, **extent})

    def _columns(self, rows: Any) -> dict[Any, Any]:
        chosen, result = {name: x.array[rows] for name, x in self.variants.items()}, self.result
        return {
            **{name: chosen.pop(name) for name in IDENTITY},
            "p_value": 10.0 ** -np.asarray(chosen["neg_log10_p"]),
            "v_value": result.v_value[rows],
            "adj_v_value": result.adj_v_value[rows],
            **chosen,
            "neg_log10_v": result.neg_log10_v[rows],
            "neg_log10_adj_v": result.neg_log10_adj_v[rows],
        }

    def __repr__(self) -> str:
        return str(self.log)


def conditional_fdr(
    joined: JoinedGwas,
    *,
    conjunction: bool = False,
    exclude: Sequence[str | Region] = (),
    null_correlation: float | Mapping[str, float] | None = None,
    estimator: str = "empirical",
    clump_kb: int = 500,
    fdr: float = 0.05,
) -> GwasAnalysis:
    """Test joined summary statistics with chromosomes as folds, as ``borrowstat cfdr`` does.

    Args:
        joined: The result of `io.read_gwas_pair` or `io.join_gwas`.
        conjunction: Find what affects both of two traits.
        exclude: Regions to leave untested, such as ``"MHC"``.
        null_correlation, estimator: As for `cfdr`.

    >>> for name, table in zip("ab", bs.simulate.summary_statistics(20_000, seed=1)):
    ...     bs.io.write_table(table, f"{name}.tsv")
    >>> joined = bs.io.read_gwas_pair("a.tsv", "b.tsv")
    >>> bs.workflows.conditional_fdr(joined, exclude=["MHC"]).table().shape[0]
    20000
    """
    if conjunction and (len(joined.given) != 1 or joined.annotations):
        raise InputError(Option("conjunction"), " takes one related trait, and no annotations.")
    log, variants = Log(joined.sources), joined.variants.copy(deep=False)
    variants.columns = pd.Index(distinct(variants.columns, f"{_RESULTS} {_LOCI}".split()))
    if len(variants["chrom"].cat.categories) < 2:
        raise ValueError(
            "All variants are on one chromosome. Each is scored by the others, so give the "
            "genome-wide files."
        )
    excluded = _excluded(variants, [exclude] if isinstance(exclude, str | Region) else exclude, log)
    p = variants["neg_log10_p"].to_numpy()
    p = p if excluded is None else np.where(excluded, np.nan, p)
    given = {name: variants[f"neg_log10_{name}"].to_numpy() for name in joined.given}
    marks = variants.iloc[:, variants.shape[1] - len(joined.annotations) :]
    if len(given) == 1 and isinstance(null_correlation, Mapping):
        (name,) = given
        null_correlation = null_correlation.get(name, null_correlation)
    options: dict[str, Any] = {
        "given": next(iter(given.values())) if len(given) == 1 else given or None,
        "folds": variants["chrom"].array,
        "estimator": estimator,
        "neg_log10": True,
        "null_correlation": null_correlation,
    }
    result: CfdrResult | Conjunction
    if conjunction:
        result = test_both(p, **options)
    else:
        annotations = {name: values.to_numpy() for name, values in marks.items()}
        result = cfdr(p, annotations=annotations or None, **options)
        for name, gaps in result.missing_annotations.items():
            log.notes.append(
                f"{gaps:,} variants have no {name}, and were ranked below the rest on it."
            )
    what = "conjunctional v-values" if conjunction else "v-values"
    log.steps += [
        f"Computed {what} for {result.n_tests:,} variants, with chromosomes as folds.",
        f"Clumped hits within {clump_kb:,} kb of a lead.",
    ]
    log.model += result.summary().without("hits").facts
    for name, source in zip(given, joined.sources[1:], strict=False):
        log.model.append(Fact(f"file of {name}", source.path, f"{name}: {source.path}"))

    hits, gained, lost = result.hits(fdr), result.gained(fdr), result.lost(fdr)
    by_p = (hits & ~gained) | lost
    loci = clump(variants, result.neg_log10_v, hits, by_p, 1000 * clump_kb)
    n = {"variants": len(variants), "excluded": 0 if excluded is None else excluded.sum()}
    n |= {"tested": result.n_tests, "hits": hits.sum(), "hits_by_p_alone": by_p.sum()}
    n |= {"gained": gained.sum(), "lost": lost.sum(), "loci": len(loci)}
    n |= {"loci_missed_by_p": loci["missed_by_p"].sum()}
    log.counts |= {name: int(count) for name, count in n.items()}
    if unplaced := variants["pos"].iloc[loci.index].isna().sum():
        log.notes.append(
            f"{unplaced:,} hits have no position, so each counts as a locus of its own."
        )
    log.findings += [
        f"{n['hits']:,} of {n['tested']:,} variants at FDR {fdr:g} (against p alone, "
        f"{n['gained']:,} gained and {n['lost']:,} lost)",
        f"{n['loci']:,} loci, of which p alone misses {n['loci_missed_by_p']:,}",
    ]
    return GwasAnalysis(variants, p, given, joined.annotations, excluded, result, loci, fdr, log)


def _excluded(variants: pd.DataFrame, regions: Sequence[str | Region], log: Log) -> Mask | None:
    if not regions:
        return None
    excluded, pos = np.zeros(len(variants), bool), variants["pos"].to_numpy(float, na_value=np.nan)
    for region in (Region.parse(x) if isinstance(x, str) else x for x in regions):
        excluded |= (mask := region.contains(chrom=variants["chrom"].array, pos=pos))
        log.steps.append(f"Excluded {mask.sum():,} variants in {region.name}.")
        if not mask.any():
            log.notes.append(f"No variant lies in {region.name}.")
    return excluded
