"""From files of summary statistics to v-values and loci."""

import re
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import click
import numpy as np
import pandas as pd

import borrowstat as bs

from ._cfdr_page import cfdr_page
from ._loci import Region, clump
from ._run import Run, distinct, flags_in_messages, results_name, running
from ._tables import Probabilities

_IDENTITY = ["id", "chrom", "pos", "ref", "alt"]
_RESULTS = "p_value v_value adj_v_value neg_log10_v neg_log10_adj_v hit gained excluded"
_LOCI = "locus start end hits missed_by_p"


def run_cfdr(options: SimpleNamespace) -> None:
    count = len(options.given)
    if not count and not options.annotations:
        raise click.UsageError("Give a file of a related trait (GIVEN), or --annotations.")
    if options.conjunction and (count != 1 or options.annotations):
        raise click.UsageError("--conjunction takes one GIVEN, and no --annotations.")
    if len(options.null_correlation) not in (0, min(count, 1), count):
        raise click.UsageError("Give --null-correlation once, or once for each GIVEN.")
    regions = [Region.parse(text) for text in options.exclude]
    paths = [options.sumstats, *options.given, *(path for path, _ in options.annotations)]
    reading = _reading_options(options, len(paths))
    traits = ["given"] if count == 1 else [f"given{k + 1}" for k in range(count)]
    names = [results_name(options), "loci.tsv", "report.html"]
    with running(options, options.output, names, paths) as run:
        variants = _read(run, paths, reading, traits)
        excluded = _excluded(run, variants, regions)
        p = variants["neg_log10_p"].to_numpy()
        p = np.where(excluded, np.nan, p) if regions else p
        given = {name: variants[f"neg_log10_{name}"].to_numpy() for name in traits}
        with run.step("Computing v-values"):
            result = _test(run, variants, p, given)
            hits, gained, lost = (f(options.fdr) for f in (result.hits, result.gained, result.lost))
            by_p = (hits & ~gained) | lost
            loci = clump(variants, result.neg_log10_v, hits, by_p, 1000 * options.clump_kb)
        counts = {"variants": len(variants), "excluded": excluded.sum(), "tested": result.n_tests}
        counts |= {"hits": hits.sum(), "hits_by_p_alone": by_p.sum()}
        counts |= {"gained": gained.sum(), "lost": lost.sum(), "loci": len(loci)}
        run.counts = counts | {"loci_missed_by_p": loci["missed_by_p"].sum()}
        _summarise(run, variants, loci)

        marks = {"hit": hits, "gained": gained} | ({"excluded": excluded} if regions else {})
        run.write(names[0], _columns(variants, result, slice(None)) | marks)
        leads = _columns(variants, result, loci.index.to_numpy())
        extent = {name: loci[name] for name in loci.columns}
        run.write(names[1], {"locus": np.arange(1, len(loci) + 1), **leads, **extent})
        with run.step("Drawing the report"):
            run.write_report(cfdr_page(run, variants, p, given, result, loci))


def _reading_options(options: SimpleNamespace, files: int) -> list[dict[str, Any]]:
    """The keywords for each file's reader."""
    reading: list[dict[str, Any]] = [{} for _ in range(files)]
    for name in ("columns", "trait", "test", "decimal"):
        most = 1 + len(options.given) if name in ("trait", "test") else files
        for text in getattr(options, name):
            match = re.fullmatch(r"(\d+):(.+)", text)
            number, value = (int(match[1]), match[2]) if match else (1, text)
            if not 1 <= number <= most:
                raise click.UsageError(f"--{name} {text}: the file's number must be 1 to {most}.")
            if name != "columns":
                reading[number - 1][name] = value
                continue
            role, sign, column = value.partition("=")
            if not sign:
                raise click.UsageError(f"--columns takes ROLE=NAME, as in p=P_meta, not {text!r}.")
            reading[number - 1].setdefault(name, {})[role] = column
    return reading


def _read(
    run: Run, paths: Sequence[Any], reading: list[dict[str, Any]], traits: list[str]
) -> pd.DataFrame:
    options, files = run.options, []
    for k, (path, keywords) in enumerate(zip(paths, reading, strict=True)):
        with run.step(f"Reading {path}"), flags_in_messages(k + 1):
            if k <= len(traits):
                files.append(bs.io.read_gwas(path, **keywords))
            else:
                names = options.annotations[k - 1 - len(traits)][1].split(",")
                files.append(bs.io.read_annotations(path, [x.strip() for x in names], **keywords))
    with run.step("Matching variants"):
        joined = bs.io.join_gwas(
            files[0],
            dict(zip(traits, files[1:], strict=False)),
            annotations=files[1 + len(traits) :],
            by=options.by,
            keep_unmatched=options.keep_unmatched,
        )
    run.read(joined.sources)
    variants: pd.DataFrame = joined.variants
    limit = -np.log10(5e-8)
    matched = variants[[f"neg_log10_{name}" for name in ("p", *traits)]].notna().all(axis=1)
    unmatched = (files[0].variants["neg_log10_p"] > limit).sum()
    if unmatched := unmatched - (matched & (variants["neg_log10_p"] > limit)).sum():
        run.note(
            f"Variants with p < 5e-8 that were not tested, for want of a partner in the other "
            f"files: {unmatched:,}. --keep-unmatched lists them."
        )
    variants.columns = pd.Index(distinct(variants.columns, f"{_RESULTS} {_LOCI}".split()))
    return variants


def _excluded(run: Run, variants: pd.DataFrame, regions: list[Region]) -> Any:
    excluded = np.zeros(len(variants), bool)
    for region in regions:
        excluded |= (mask := region.holds(variants))
        run.steps.append(f"Excluded {mask.sum():,} variants in {region.text}.")
        if not mask.any():
            run.note(f"No variant lies in {region.text}.")
    return excluded


def _test(run: Run, variants: pd.DataFrame, p: Any, given: dict[str, Any]) -> Any:
    options = run.options
    annotations = variants.iloc[:, len(_IDENTITY) + 1 + len(given) :]
    if len(variants["chrom"].cat.categories) < 2:
        raise ValueError(
            "All variants are on one chromosome. Each is scored by the others, so give the "
            "genome-wide files."
        )
    known = options.null_correlation
    correlation = dict(zip(given, known, strict=True)) if len(known) > 1 else (*known, None)[0]
    keywords = {
        "given": given["given"] if len(given) == 1 else given or None,
        "folds": variants["chrom"].array,
        "estimator": options.estimator,
        "neg_log10": True,
        "null_correlation": correlation,
    }
    result: Any
    if options.conjunction:
        result = bs.conditional.conjunction(p, **keywords)
    else:
        marks = {name: values.fillna(-np.inf).to_numpy() for name, values in annotations.items()}
        _check_gaps(run, annotations, p)
        result = bs.cfdr(p, annotations=marks or None, **keywords)
    what = "conjunctional v-values" if options.conjunction else "v-values"
    run.steps += [
        f"Computed {what} for {result.n_tests:,} variants, with chromosomes as folds.",
        f"Clumped hits within {options.clump_kb:,} kb of a lead.",
    ]
    run.describe(result, "hits at")
    run.model += [f"{name}: {path}" for name, path in zip(given, options.given, strict=True)]
    return result


def _check_gaps(run: Run, annotations: pd.DataFrame, p: Any) -> None:
    """To lack an annotation is itself one, so it must not follow from p."""
    for name, values in annotations.items():
        if gaps := values.isna().sum():
            listed = p[values.notna().to_numpy() & ~np.isnan(p)]
            if len(listed) >= 20 and np.mean(listed < np.log10(2)) < 0.05:
                raise ValueError(
                    f"Next to no variant with a value of {name} has p > 0.5, so they seem to have "
                    "been chosen by p. Give the annotation for variants whatever their p."
                )
            run.note(f"{gaps:,} variants have no {name}, and were ranked below the rest on it.")


def _summarise(run: Run, variants: pd.DataFrame, loci: pd.DataFrame) -> None:
    n = run.counts
    if unplaced := variants["pos"].iloc[loci.index].isna().sum():
        run.note(f"{unplaced:,} hits have no position, so each counts as a locus of its own.")
    run.summary += [
        f"{n['hits']:,} of {n['tested']:,} variants at FDR {run.options.fdr:g} (against p alone, "
        f"{n['gained']:,} gained and {n['lost']:,} lost)",
        f"{n['loci']:,} loci, of which p alone misses {n['loci_missed_by_p']:,}",
    ]


def _columns(variants: pd.DataFrame, result: Any, rows: Any) -> dict[str, Any]:
    chosen = variants.iloc[rows]
    v, adjusted = result.neg_log10_v[rows], result.neg_log10_adj_v[rows]
    return {
        **{name: chosen[name] for name in _IDENTITY},
        "p_value": Probabilities(chosen["neg_log10_p"]),
        "v_value": Probabilities(v),
        "adj_v_value": Probabilities(adjusted),
        **{name: chosen[name] for name in chosen.columns[len(_IDENTITY) :]},
        "neg_log10_v": v,
        "neg_log10_adj_v": adjusted,
    }
