"""cFDR beside one NumPy sort, and beside the R package cfdr."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import borrowstat as bs
from harness import YARDSTICK, Row, has_r, measure, measure_r, ours

# The calls of the R package's vignette, at its defaults.
R_JOB = """
null <- fit.2g(q[p > 0.5])$pars
v <- rep(1, length(p))
for (label in unique(chromosome)) {
    fold <- which(chromosome == label)
    tests <- fold[candidate[fold] == 1]
    curves <- vl(p, q, indices = tests, mode = 2, fold = fold)
    v[tests] <- il(curves, pi0_null = null[1], sigma_null = null[2], distx = "norm")
}
v
"""


def _repeats(p):
    return 3 if len(p) <= 10**7 else 1


def cfdr_row(job, p, given, folds, **options):
    return ours(
        job, lambda: bs.cfdr(p, given=given, folds=folds, **options).adj_v_value, _repeats(p)
    )[1]


def at_the_defaults(options):
    pair = bs.simulate.gwas_pair(10**7 * options.scale, null_correlation=0.2, mhc=0.002, seed=1)
    for name, folds in [("22 folds", pair.chrom), ("leave-one-out",) * 2]:
        job = f"cFDR, {len(pair.p):,} variants, {name}"
        yield cfdr_row(job, pair.p, pair.given, folds)
        _, seconds, extra_mb = measure(lambda: np.argsort(pair.p), _repeats(pair.p))
        yield Row(job, YARDSTICK + "np.argsort", seconds, 1, extra_mb, target="0.67")


def loci_and_signs(options):
    pair = bs.simulate.gwas_pair(10**7, null_correlation=0.2, mhc=0.002, seed=1)
    study, rng = (pair.p, pair.given, pair.chrom), np.random.default_rng(1)
    plain = replace(cfdr_row("", *study), contender=YARDSTICK + "cFDR alone")
    signs = np.where(pair.associated & pair.given_associated, 1, rng.choice([-1, 1], 10**7))
    yield (row := cfdr_row("cFDR with signs, 10,000,000 variants", *study, signs=signs))
    yield replace(plain, job=row.job, target="0.5")
    result = bs.cfdr(pair.p, given=pair.given, folds=pair.chrom)
    pos = 300 * (np.arange(10**7) - np.searchsorted(pair.chrom, pair.chrom)) + 1
    job = "Loci of 10,000,000 variants, and those of p alone"
    yield ours(job, lambda: result.loci(chrom=pair.chrom, pos=pos), 3)[1]
    yield replace(plain, job=job, target="4")


def estimators(options):
    pair = bs.simulate.gwas_pair(10**7, null_correlation=0.2, seed=1)
    study = ("cFDR by each estimator, 1e7 variants", pair.p, pair.given, pair.chrom)
    yield replace(cfdr_row(*study), contender="empirical (the default)")
    for name in ("parametric", "kernel", "local-parametric", "local-kernel"):
        yield replace(cfdr_row(*study, estimator=name), contender=f"ours, {name}", target="≤ 3")


def annotations(options):
    pair, rng = bs.simulate.gwas_pair(10**6, null_correlation=0.2, seed=1), np.random.default_rng(2)
    # Half are marks and half are scores, and one in five of each is enriched.
    tracks = {}
    for k in range(10 * options.scale):
        score = rng.standard_normal(10**6, np.float32) + (k % 5 == 0) * 0.5 * pair.associated
        tracks[f"track{k}"] = score > 1.3 if k % 2 else score
    study = (f"cFDR, 1,000,000 variants, {len(tracks)} annotations", pair.p, pair.given, pair.chrom)
    job, p, given, folds = study
    yield ours(job, lambda: bs.cfdr(p, given=given, folds=folds, annotations=tracks).v_value, 1)[1]
    yield replace(cfdr_row(*study), contender=YARDSTICK + "cFDR alone")


def t1d_given_ra(options):
    if options.shared is None:
        return
    t1d, ra, annotations = (
        pd.read_csv(Path(options.shared, "data", "t1d_ra", f"{name}.tsv.gz"), sep="\t")
        for name in ("t1d", "ra", "annotations")
    )
    p, q, chromosome = t1d.p.to_numpy(), ra.p.to_numpy(), t1d.chrom.to_numpy()
    job = f"cFDR, T1D given RA, {len(p):,} real variants"
    yield cfdr_row(job, p, q, chromosome)
    row = cfdr_row(job, p, q, chromosome, annotations=annotations[["DGF", "H3K27ac"]])
    yield replace(row, contender="ours, with DGF and H3K27ac")
    yield from (Row(job, *fields) for fields in r_cfdr(options, p, q, chromosome))


def r_cfdr(options, p, q, chromosome):
    """The fields of R's row, if it can run."""
    if options.r_cfdr is None:
        return []
    if not has_r():
        print("R cfdr was not timed: Rscript was not found.", file=sys.stderr)
        return []

    candidate = (p < 0.01) | (q < 0.001)
    folder = (options.r_cfdr / "R").resolve(strict=True).as_posix()
    setup = f"for (file in list.files({folder!r}, full.names = TRUE)) source(file)"
    theirs, seconds, extra_mb = measure_r(
        setup, R_JOB, p=p, q=q, chromosome=chromosome, candidate=candidate
    )
    # R makes neither correction, and its tie-break swamps the scores of smaller p.
    null = bs.conditional.fit_null(q[p > 0.5])
    published = bs.cfdr(p, given=q, folds=chromosome, null=null, null_correlation=0).v_value
    difference = np.median(np.abs(theirs / published - 1)[candidate & (p > 1e-3)])
    if not difference < 0.05:
        raise AssertionError(f"R's v-values differ from ours by a median of {difference:.0%}.")
    contender = f"R cfdr, on {candidate.sum():,} of them"
    agreement = f"{difference:.0e} (RA as published, median, p > 0.001)"
    return [(contender, seconds, 1, extra_mb, agreement, "100")]


SCALED = [at_the_defaults, annotations]
JOBS = [*SCALED, loci_and_signs, estimators, t1d_given_ra]
