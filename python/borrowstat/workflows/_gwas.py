"""From joined summary statistics to v-values and loci."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._base.arrays import Floats, Mask
from .._base.checks import number_in
from .._base.errors import InputError, Option
from .._base.summary import Fact
from .._cfdr import CfdrResult, cfdr
from .._cfdr.conjunction import Conjunction
from .._cfdr.conjunction import conjunction as test_both
from .._cfdr.covariates import Covariate
from .._cfdr.result import compare_loci
from .._cfdr.signs import encoded
from .._cfdr.types import EstimatorName, Inflation, Signs
from ..genome import Region
from ..genome._places import Places
from ..genome._regions import within
from ..io import JoinedGwas
from ..io._sumstats.variants import IDENTITY
from ._log import Log, distinct

_RESULTS = (
    "p_value v_value adj_v_value neg_log10_v neg_log10_adj_v hit gained excluded locus start end "
    "variants hits missed_by_p adj_p_value neg_log10_adj_p genome_wide effects_agree "
    "neg_log10_uncorrected_p neg_log10_uncorrected_given"
)


@dataclass(frozen=True, eq=False, repr=False)
class GwasAnalysis:
    """The result of `conditional_fdr`.

    Attributes:
        variants: The joined variants. Their ``neg_log10_p`` is corrected for any inflation.
        given: The names of the related traits.
        excluded: A mask of the variants in the excluded regions, if there are any regions.
        found, lost: The result's `loci` and `lost_loci`, indexed by the row of their lead.
    """

    variants: pd.DataFrame
    given: tuple[str, ...]
    annotations: tuple[str, ...]
    excluded: Mask | None
    result: CfdrResult | Conjunction
    found: pd.DataFrame
    lost: pd.DataFrame
    fdr: float
    log: Log

    def table(self) -> pd.DataFrame:
        """Every variant, in the order of the first file."""
        marks = {"hit": self.result.hits(self.fdr), "gained": self.result.gained(self.fdr)}
        marks |= {} if self.excluded is None else {"excluded": self.excluded}
        return pd.DataFrame(self._columns(slice(None)) | marks, copy=False)

    def loci(self) -> pd.DataFrame:
        """Each locus, best first: the columns of its lead, and then its own."""
        leads = self._columns(self.found.index.to_numpy())
        own = {name: values.array for name, values in self.found.items() if name not in leads}
        return pd.DataFrame({"locus": np.arange(1, len(self.found) + 1), **leads, **own})

    def _columns(self, rows: Any) -> dict[Any, Any]:
        chosen, result = {name: x.array[rows] for name, x in self.variants.items()}, self.result
        columns: dict[Any, Any] = {
            **{name: chosen.pop(name) for name in IDENTITY},
            "p_value": 10.0 ** -np.asarray(chosen["neg_log10_p"]),
            "v_value": result.v_value[rows],
            "adj_v_value": result.adj_v_value[rows],
            **chosen,
            "neg_log10_v": result.neg_log10_v[rows],
            "neg_log10_adj_v": result.neg_log10_adj_v[rows],
        }
        if isinstance(result, Conjunction):
            for name, own in (("forward_v", result.forward), ("reverse_v", result.reverse)):
                columns[f"{name}_value"] = own.v_value[rows]
                columns[f"neg_log10_{name}"] = own.neg_log10_v[rows]
        return columns

    def __repr__(self) -> str:
        return str(self.log)


def conditional_fdr(
    joined: JoinedGwas,
    *,
    conjunction: bool = False,
    exclude: Sequence[str | Region] = (),
    ignore_signs: bool = False,
    inflation: Inflation | None = None,
    given_inflation: Inflation | Mapping[str, Inflation] | None = None,
    null_correlation: float | Mapping[str, float] | None = None,
    estimator: EstimatorName = "empirical",
    clump_kb: int = 500,
    fdr: float = 0.05,
) -> GwasAnalysis:
    """Test joined summary statistics with chromosomes as folds, as ``borrowstat cfdr`` does.

    Args:
        joined: The result of `io.read_gwas_pair` or `io.join_gwas`.
        conjunction: Find what affects both of two traits.
        exclude: Regions to leave untested, such as ``"MHC"``.
        ignore_signs: Do not use the directions of effects, even if the files have them.
        inflation, given_inflation, null_correlation, estimator: As for `cfdr`.
        clump_kb: Signals within this distance are one locus.

    >>> for name, table in zip("ab", bs.simulate.summary_statistics(20_000, seed=1)):
    ...     bs.io.write_table(table, f"{name}.tsv")
    >>> joined = bs.io.read_gwas_pair("a.tsv", "b.tsv")
    >>> bs.workflows.conditional_fdr(joined, exclude=["MHC"]).table().shape[0]
    20000
    """
    if conjunction and (len(joined.given) != 1 or joined.annotations):
        raise InputError(Option("conjunction"), " takes one related trait, and no annotations.")
    log, variants = Log(joined.sources), joined.variants.copy(deep=False)
    fdr, renamed = number_in(fdr, "fdr", 0, 1, "()"), distinct(variants.columns, _RESULTS.split())
    marks = {
        new: variants[old].to_numpy()
        for old, new in zip(variants, renamed, strict=True)
        if old in joined.annotations
    }
    variants.columns = pd.Index(renamed)
    if len(variants["chrom"].cat.categories) < 2:
        raise ValueError(
            "All variants are on one chromosome. Each is scored by the others, so give the "
            "genome-wide files."
        )
    chrom, pos = variants["chrom"].array, variants["pos"].to_numpy(float, na_value=np.nan)
    places = Places.of(chrom, pos, 1000 * clump_kb)
    excluded = _excluded(places, [exclude] if isinstance(exclude, str | Region) else exclude, log)
    p = variants["neg_log10_p"].to_numpy()
    signs = {} if ignore_signs else _usable_signs(joined, p, estimator, log)
    by_trait: dict[str, Any] = {
        "given": {name: variants[f"neg_log10_{name}"].to_numpy() for name in joined.given} or None,
        "signs": signs or None,
        "given_inflation": given_inflation,
        "null_correlation": null_correlation,
    }
    options: dict[str, Any] = {
        **(
            {name: _of_only(x, joined.given[0]) for name, x in by_trait.items()}
            if len(joined.given) == 1
            else by_trait
        ),
        "p": p if excluded is None else np.where(excluded, np.nan, p),
        "folds": chrom,
        "inflation": inflation,
        "estimator": estimator,
        "neg_log10": True,
    }
    result = test_both(**options) if conjunction else cfdr(annotations=marks or None, **options)
    forward = result.forward if isinstance(result, Conjunction) else result
    if result.inflation > 1:
        variants["neg_log10_uncorrected_p"], variants["neg_log10_p"] = p, forward.neg_log10_p
    if isinstance(result, Conjunction) and result.reverse.inflation > 1:
        column = f"neg_log10_{joined.given[0]}"
        variants["neg_log10_uncorrected_given"] = variants[column]
        variants[column] = result.reverse.neg_log10_p
    for name, gaps in forward.missing_annotations.items():
        log.notes.append(f"{gaps:,} variants have no {name}, and were ranked below the rest on it.")
    what = "conjunctional v-values" if conjunction else "v-values"
    log.steps.append(
        f"Computed {what} for {result.n_tests:,} variants, with chromosomes as folds, "
        f"{'and with' if signs else 'but without'} the directions of effects."
    )
    log.model += result.summary().without("hits").facts
    for name, source in zip(joined.given, joined.sources[1:], strict=False):
        log.model.append(Fact(f"file of {name}", source.path, f"{name}: {source.path}"))
    n_excluded = 0 if excluded is None else int(excluded.sum())
    log.counts |= {"variants": len(variants), "excluded": n_excluded, "tested": result.n_tests}
    found, lost = _loci(result, places, fdr, log)
    _count_variants(result, fdr, log)
    return GwasAnalysis(
        variants, joined.given, tuple(marks), excluded, result, found, lost, fdr, log
    )


def _usable_signs(joined: JoinedGwas, p: Floats, estimator: str, log: Log) -> dict[str, Signs]:
    """Nobody asked for the signs, so those that `cfdr` would refuse are left out, with a note."""
    signs = joined.signs()
    if signs and estimator != "empirical":
        log.notes.append(f"The {estimator} estimator cannot use the directions of effects.")
        return {}
    for name, values in list(signs.items()):
        try:
            vector = Covariate(name, f"the sign of the effects against {name}", values)
            encoded(vector, p, True, is_merged=len(joined.given) > 1)
        except ValueError as error:
            log.notes.append(f"Some directions of effects were not used: {error}")
            del signs[name]
    return signs


def _of_only(value: Any, trait: str) -> Any:
    """A single trait is passed without its name."""
    return value.get(trait, value or None) if isinstance(value, Mapping) else value


def _excluded(places: Places, regions: Sequence[str | Region], log: Log) -> Mask | None:
    if not regions:
        return None
    excluded = np.zeros(len(places.pos), bool)
    for region in (Region.parse(x) if isinstance(x, str) else x for x in regions):
        excluded |= (mask := within(region, places))
        unplaced = int((mask & ~(places.pos > 0)).sum()) if region.end < np.inf else 0
        if unplaced and not (places.pos[places.codes == places.code_of(region.chrom)] > 0).any():
            raise InputError(
                f"No variant of chromosome {region.chrom} has a position, so {region.name} cannot "
                f"be found. Name the column of positions, or exclude all of {region.chrom} (",
                Option("exclude"),
                ").",
            )
        doubt = f", {unplaced:,} of them for lack of a position" * bool(unplaced)
        log.steps.append(f"Excluded {mask.sum():,} variants in {region.name}{doubt}.")
        if not mask.any():
            log.notes.append(f"No variant lies in {region.name}.")
    return excluded


def _loci(
    result: CfdrResult | Conjunction, places: Places, fdr: float, log: Log
) -> tuple[pd.DataFrame, pd.DataFrame]:
    comparison = compare_loci(result, places, fdr)
    found, lost = comparison.table(np.asarray(result.hits(fdr))), comparison.lost()
    n = {"loci": len(found), "loci_by_p_alone": len(comparison.by_p_alone.leads)}
    n |= {"loci_missed_by_p": int(found["missed_by_p"].sum()), "loci_lost": len(lost)}
    n |= {"loci_genome_wide": int(found["genome_wide"].sum())}
    log.counts |= n
    unplaced = np.count_nonzero(~places.is_placed & ~np.isnan(result.neg_log10_v))
    if unplaced == result.n_tests:
        log.findings.append("No loci: the files give no positions.")
        log.notes.append("There are no loci, since the files give no positions.")
        return found, lost
    if unplaced:
        log.notes.append(f"{unplaced:,} tested variants have no position, so they are in no locus.")
    log.steps.append(
        f"Tested windows of {2 * places.reach / 1000:,.0f} kb, and joined signals within "
        f"{places.reach / 1000:,.0f} kb into loci."
    )
    log.findings.append(
        f"{n['loci']:,} loci at FDR {fdr:g} among loci (p alone finds {n['loci_by_p_alone']:,}: "
        f"{n['loci_missed_by_p']:,} gained and {n['loci_lost']:,} lost)"
    )
    return found, lost


def _count_variants(result: CfdrResult | Conjunction, fdr: float, log: Log) -> None:
    hits, gained, lost = (
        int(mask(fdr).sum()) for mask in (result.hits, result.gained, result.lost)
    )
    log.counts |= {"hits": hits, "hits_by_p_alone": hits - gained + lost}
    log.counts |= {"gained": gained, "lost": lost}
    log.findings += [
        f"{hits:,} of {result.n_tests:,} variants at FDR {fdr:g} among variants (against p alone, "
        f"{gained:,} gained and {lost:,} lost)",
        *(fact.text for fact in log.model if fact.name == "inflation"),
    ]
