"""Preprocessing, clusters and survival screens."""

import importlib.util

import numpy as np
from scipy.cluster import hierarchy

import borrowstat as bs
from harness import Row, agreement, has_r, measure, measure_r, ours


def quantile(options):
    y = np.random.default_rng(0).lognormal(6, 1, (850_000, 50))
    job = f"Quantile normalisation, {len(y):,} × 50"
    answer, row = ours(job, lambda: bs.quantile_normalize(y), 3)
    row.target = f"{1.2 * y.nbytes / 2**20:.0f} MB"
    yield row
    if importlib.util.find_spec("qnorm") and not options.quick:
        import qnorm

        # Its first call compiles.
        qnorm.quantile_normalize(y[:100])
        for cores in sorted({1, bs.get_threads()}):
            theirs, seconds, memory = measure(
                lambda n=cores: qnorm.quantile_normalize(y, ncpus=n), 2
            )
            yield Row(job, "qnorm", seconds, cores, memory, agreement(answer, theirs, 1e-12), "2")


def normexp(options):
    rng, shape = np.random.default_rng(0), (50_000, 12)
    y = rng.exponential(rng.uniform(300, 700, 12), shape) + rng.normal(80, 12, shape)
    # limma stops its saddlepoint search early, which leaves it two digits.
    for method, tolerance in [("saddle", 2e-2), ("mle", 1e-5)]:
        job = f"normexp ({method}), 50,000 × 12"
        answer, row = ours(job, lambda method=method: bs.normexp(y, method=method))
        yield row
        if not options.quick and has_r("limma"):
            code = f"backgroundCorrect.matrix(y, method = 'normexp', normexp.method = '{method}')"
            theirs, seconds, memory = measure_r("library(limma)", code, y=y)
            difference = agreement(answer.T.ravel(), theirs, tolerance)
            yield Row(job, "R limma", seconds, 1, memory, difference, "10")


def cox(options):
    job, rng = "Cox, 20,000 × 200, 2 covariates", np.random.default_rng(0)
    y, x = rng.normal(size=(20_000, 200)), rng.normal(size=(200, 2))
    time = np.ceil(rng.exponential(500 * np.exp(-0.5 * x[:, 0] - 0.5 * y[0])))
    event = rng.random(200) < 0.7
    table, row = ours(
        job, lambda: bs.cox_fit(y, time=time, event=event, adjust=x).top_table(n=None)
    )
    yield row
    if not options.quick and has_r("survival"):
        setup = "library(survival); s <- Surv(time, event); control <- coxph.control(); y <- t(y)"
        code = """vapply(seq_len(ncol(y)), function(g) {
            fit <- coxph.fit(cbind(y[, g], x), s, NULL, NULL, NULL, control, NULL, 'efron', NULL,
                             resid = FALSE)
            fit$coefficients[1] / sqrt(fit$var[1, 1]) }, 0)"""
        theirs, seconds, memory = measure_r(setup, code, y=y, x=x, time=time, event=event)
        difference = agreement(table.z.sort_index(), theirs, 1e-6, 1)
        yield Row(job, "R loop over coxph.fit", seconds, 1, memory, difference, "5")


def clusters(options):
    job, y = "Clustering, 20,000 × 500", np.random.default_rng(0).normal(size=(20_000, 500))
    tree, row = ours(job, lambda: bs.cluster(y), 3)
    yield row
    rows = np.ascontiguousarray(y.T)
    theirs, seconds, memory = measure(lambda: hierarchy.linkage(rows, "complete"), 1)
    yield Row(job, "SciPy", seconds, 1, memory, agreement(tree.merges, theirs, 1e-12))


JOBS = [quantile, normexp, cox, clusters]
