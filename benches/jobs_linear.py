"""Linear models, from the matrix to the full ranked table."""

import importlib.util
import warnings

import numpy as np

import borrowstat as bs
import numpy_rivals
from harness import Row, agreement, blas_threads, has_r, measure, measure_r, ours


def simulate(features, samples, coefficients=5):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(samples, coefficients))
    design[:, 0], design[:, 1] = 1, np.arange(samples) % 2
    y = bs.simulate.two_groups(features, samples // 2, changed=0).values.to_numpy(copy=True)
    y = np.ascontiguousarray(y)
    y[::20] += rng.normal(0, 0.3, (len(y[::20]), 1)) * design[:, 1]
    return y, design


def full_table(y, design, weights=None, **prior):
    return bs.lm_fit(y, design, weights=weights).e_bayes(**prior).top_table(1, n=None)


def limmas(job, table, y, design, target, weights=None, **prior):
    """R limma and pylimma, where installed, on the same job."""
    t = table.t.sort_index()
    if has_r("limma"):
        arrays = {"y": y, "design": design} | ({} if weights is None else {"w": weights})
        options = "".join(f", {name} = TRUE" for name in prior)
        fit = f"lmFit(y, design{'' if weights is None else ', weights = w'})"
        code = f"e <- eBayes({fit}{options}); topTable(e, 2, n = Inf); c(e$t[, 2], is_old)"
        setup = "library(limma); is_old <- packageVersion('limma') < '3.62'"
        theirs, seconds, memory = measure_r(setup, code, **arrays)
        like = t
        if theirs[-1]:
            # Before 3.62, limma's only estimator of the prior was moments.
            like = full_table(y, design, weights, estimator="moments", **prior).t.sort_index()
        yield Row(
            job,
            "R limma",
            seconds,
            blas_threads(),
            memory,
            agreement(like, theirs[:-1], 1e-7, 1),
            target,
        )
    if importlib.util.find_spec("pylimma"):
        import pylimma

        def call():
            fit = pylimma.e_bayes(pylimma.lm_fit(y, design, weights=weights), **prior)
            pylimma.top_table(fit, coef=1, number=len(y))
            return np.asarray(fit["t"])[:, 1]

        with warnings.catch_warnings(action="ignore"):
            theirs, seconds, memory = measure(call, 1)
        difference = agreement(t, theirs, 1e-6, 1)
        yield Row(
            job, "pylimma", seconds, blas_threads(), memory, difference, "" if prior else target
        )


def complete(options):
    job, (y, design) = "850,000 × 100 (680 MB), 5 coefficients", simulate(850_000, 100)
    table, row = ours(job, lambda: full_table(y, design))
    yield row
    theirs, seconds, memory = measure(lambda: numpy_rivals.full_table(y, design))
    difference = agreement(table.sort_index(), theirs.sort_index()[table.columns], 1e-8, 1)
    yield Row(job, "tuned NumPy", seconds, blas_threads(), memory, difference, "1")
    if not options.quick:
        yield from limmas(job, table, y, design, "")


def one_hole(options):
    job, (y, design) = "The same with one NaN", simulate(850_000, 100)
    holed = y.copy()
    holed[400_000, 50] = np.nan
    yield ours(job, lambda: full_table(holed, design), 15)[1]
    _, seconds, memory = measure(lambda: full_table(y, design), 15)
    yield Row(job, "ours, complete", seconds, bs.get_threads(), memory, target="0.83")


def trend_robust(options):
    job, (y, design) = "The same, complete, with trend and robust", simulate(850_000, 100)
    table, row = ours(job, lambda: full_table(y, design, trend=True, robust=True))
    yield row
    if not options.quick:
        yield from limmas(job, table, y, design, "5", trend=True, robust=True)


def missing(options):
    job, (y, design) = "100,000 × 100, 20% missing", simulate(100_000, 100)
    y[np.random.default_rng(1).random(y.shape) < 0.2] = np.nan
    table, row = ours(job, lambda: full_table(y, design))
    yield row
    if not options.quick:
        yield from limmas(job, table, y, design, "30")


def weighted(options):
    job, (y, design) = "100,000 × 100, weighted", simulate(100_000, 100)
    weights = np.random.default_rng(1).lognormal(0, 0.5, y.shape)
    table, row = ours(job, lambda: full_table(y, design, weights))
    yield row
    if not options.quick:
        yield from limmas(job, table, y, design, "30", weights)


def block_correlation(options):
    job, (y, design) = "Block correlation, 5,000 × 48 in 16 blocks", simulate(5000, 48, 3)
    block = np.arange(48) // 3
    y += np.random.default_rng(1).normal(0, 0.2, (5000, 16))[:, block]
    fit, row = ours(job, lambda: bs.lm_fit(y, design, block=block))
    yield row
    if has_r("limma", "statmod") and not options.quick:
        code = "duplicateCorrelation(y, design, block = block)$consensus.correlation"
        theirs, seconds, memory = measure_r("library(limma)", code, y=y, design=design, block=block)
        difference = agreement([fit.correlation], theirs, 1e-8)
        yield Row(job, "R limma", seconds, blas_threads(), memory, difference, "30")
    if importlib.util.find_spec("pylimma") and not options.quick:
        import pylimma

        theirs, seconds, memory = measure(
            lambda: pylimma.duplicate_correlation(y, design, block=block), 1
        )
        difference = agreement(fit.correlation, theirs["consensus_correlation"], 1e-4)
        yield Row(job, "pylimma", seconds, blas_threads(), memory, difference, "30")


JOBS = [complete, one_hole, trend_robust, missing, weighted, block_correlation]
