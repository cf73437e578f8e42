"""Linear models, from the matrix to the full ranked table."""

import importlib.util
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import borrowstat as bs
import numpy_rivals
from harness import (
    YARDSTICK,
    Row,
    agreement,
    blas_threads,
    has_r,
    measure,
    measure_r,
    one_read,
    ours,
    status_mb,
)


def simulate(features, samples, coefficients=5):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(samples, coefficients))
    design[:, 0], design[:, 1] = 1, np.arange(samples) % 2
    y = rng.standard_normal((features, samples))
    y *= np.sqrt(0.09 * 4 / rng.chisquare(4, (features, 1)))
    y += rng.normal(8, 2, (features, 1))
    y[::20] += rng.normal(0, 0.3, (len(y[::20]), 1)) * design[:, 1]
    return y, design


def full_table(y, design, equal_variances=True, **prior):
    """The rivals pool the variances."""
    tests = bs.lm_fit(y, design).e_bayes(equal_variances=equal_variances, **prior)
    return tests.top_table(1, n=None)


def limmas(job, table, y, design, target, **prior):
    """R limma and pylimma, where installed, on the same job."""
    t = table.t.sort_index()
    if has_r("limma"):
        options = "".join(f", {name} = TRUE" for name in prior)
        code = (
            f"e <- eBayes(lmFit(y, design){options}); topTable(e, 2, n = Inf); c(e$t[, 2], is_old)"
        )
        setup = "library(limma); is_old <- packageVersion('limma') < '3.62'"
        theirs, seconds, memory = measure_r(setup, code, y=y, design=design)
        like = t
        if theirs[-1]:
            # Before 3.62, limma's only estimator of the prior was moments.
            like = full_table(y, design, estimator="moments", **prior).t.sort_index()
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
            fit = pylimma.e_bayes(pylimma.lm_fit(y, design), **prior)
            pylimma.top_table(fit, coef=1, number=len(y))
            return np.asarray(fit["t"])[:, 1]

        try:
            with warnings.catch_warnings(action="ignore"):
                theirs, seconds, memory = measure(call, 1)
        except MemoryError as error:
            print(f"pylimma could not do this job: {error}", file=sys.stderr)
            return
        difference = agreement(t, theirs, 1e-6, 1)
        yield Row(
            job, "pylimma", seconds, blas_threads(), memory, difference, "" if prior else target
        )


def complete(options):
    y, design = simulate(850_000 * options.scale, 100)
    job = f"Full table, {len(y):,} × 100, 5 coefficients"
    table, row = ours(job, lambda: full_table(y, design))
    yield row
    theirs, seconds, memory = measure(lambda: numpy_rivals.full_table(y, design))
    difference = agreement(table.sort_index(), theirs.sort_index()[table.columns], 1e-8, 1)
    yield Row(job, "tuned NumPy", seconds, blas_threads(), memory, difference, "3")
    yield one_read(job, y, "0.33")
    if not options.quick:
        yield from limmas(job, table, y, design, "")


def own_variances(options):
    y, design = simulate(850_000 * options.scale, 100)
    for name, missing in {"complete": 0, "5% missing": 0.05}.items():
        y[np.random.default_rng(1).random(y.shape, np.float32) < missing] = np.nan
        job = f"Full table with own variances, {len(y):,} × 100, {name}"
        yield ours(job, lambda: full_table(y, design, equal_variances=False), 9)[1]
        _, seconds, memory = measure(lambda: full_table(y, design), 9)
        yield Row(job, YARDSTICK + "equal variances", seconds, bs.get_threads(), memory)


def fit_alone(options):
    y, design = simulate(850_000 * options.scale, 100)
    expected = numpy_rivals.fit(y, design)[2]
    for order, dtype in [("C", "float64"), ("F", "float32")]:
        job = f"Fit alone, {len(y):,} × 100, {order} order, {dtype}"
        laid_out = np.asarray(y, dtype, order)
        fit, row = ours(job, lambda y=laid_out: bs.lm_fit(y, design), 9)
        row.agreement = agreement(fit.s2, expected, 1e-10 if dtype == "float64" else 1e-4)
        yield row
        yield one_read(job, laid_out, "0.5")
        del laid_out, fit


def own_covariances(options):
    y, design = simulate(200_000 * options.scale, 100)
    rng = np.random.default_rng(1)
    for name, values, weights in [
        ("20% missing", np.where(rng.random(y.shape) < 0.2, np.nan, y), None),
        ("weighted", y, rng.lognormal(0, 0.5, y.shape)),
    ]:

        def call(values=values, weights=weights):
            tests = bs.lm_fit(values, design, weights=weights).ordinary()
            return tests.statistics(1).t

        def rival(values=values, weights=weights):
            estimate, unscaled, s2 = numpy_rivals.batched_fit(values, design, weights)
            return estimate / unscaled / np.sqrt(s2)

        job = f"Fit to t, {len(y):,} × 100, {name}"
        t, row = ours(job, call)
        yield row
        theirs, seconds, memory = measure(rival, 3)
        yield Row(
            job,
            "batched NumPy",
            seconds,
            blas_threads(),
            memory,
            agreement(t, theirs, 1e-9, 1),
            "2",
        )
        yield one_read(job, values if weights is None else np.stack([values, weights]))


def small_call(options):
    y, design = simulate(1000 * options.scale, 12, 2)
    job = f"Small call, {len(y):,} × 12, to moderated t and p"
    tests, row = ours(
        job, lambda: bs.lm_fit(y, design).e_bayes(equal_variances=True).statistics(), 1000
    )
    yield row
    (_, p), seconds, memory = measure(lambda: numpy_rivals.small_t_and_p(y, design), 1000)
    yield Row(job, "NumPy", seconds, blas_threads(), memory, agreement(tests.p_value, p, 1e-9), "1")


def memory_mapped(options):
    """In a child whose own memory may grow by only a quarter of the matrix (Linux)."""
    if sys.platform != "linux":
        return
    y, design = simulate(850_000 * options.scale, 100)
    job = f"Fit of a memory map, {len(y):,} × 100, capped at {y.nbytes / 2**22:,.0f} MB"
    in_memory, seconds, memory = measure(lambda: bs.lm_fit(y, design).s2)
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn")) as child,
    ):
        np.save(path := Path(folder, "y.npy"), y)
        s2, capped_seconds = child.submit(fit_under_a_cap, path, design).result()
    yield Row(job, "borrowstat", capped_seconds, bs.get_threads())
    yield Row(
        job,
        YARDSTICK + "the fit in memory",
        seconds,
        bs.get_threads(),
        memory,
        agreement(s2, in_memory, 0),
    )


def fit_under_a_cap(path, design):
    import resource

    y, before = np.load(path, mmap_mode="r"), resource.getrlimit(resource.RLIMIT_DATA)
    cap = int(status_mb("VmData") * 2**20) + y.nbytes // 4
    resource.setrlimit(resource.RLIMIT_DATA, (cap, before[1]))
    s2, seconds, _ = measure(lambda: bs.lm_fit(y, design).s2)
    resource.setrlimit(resource.RLIMIT_DATA, before)
    return s2, seconds


def trend_robust(options):
    job, (y, design) = "Full table, 850,000 × 100, trend and robust", simulate(850_000, 100)
    table, row = ours(job, lambda: full_table(y, design, trend=True, robust=True))
    yield row
    if not options.quick:
        yield from limmas(job, table, y, design, "5", trend=True, robust=True)


def missing(options):
    job, (y, design) = "Full table, 100,000 × 100, 20% missing", simulate(100_000, 100)
    y[np.random.default_rng(1).random(y.shape) < 0.2] = np.nan
    table, row = ours(job, lambda: full_table(y, design))
    yield row
    if not options.quick:
        yield from limmas(job, table, y, design, "30")


def block_correlation(options):
    job, (y, design) = "Block correlation, 5,000 × 48 in 16 blocks", simulate(5000, 48, 3)
    block = np.arange(48) // 3
    y += np.random.default_rng(1).normal(0, 0.2, (5000, 16))[:, block]
    fit, row = ours(job, lambda: bs.lm_fit(y, design, block=block, correlation="consensus"))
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


SCALED = [complete, fit_alone, own_covariances, small_call, memory_mapped]
JOBS = [*SCALED, own_variances, trend_robust, missing, block_correlation]
