"""Read counts, from the matrix to the full ranked table."""

import numpy as np

import borrowstat as bs
from harness import Row, agreement, blas_threads, has_r, measure_r, ours

R_JOB = """
v <- voom(calcNormFactors(DGEList(counts)), design)
e <- eBayes(lmFit(v, design)); topTable(e, 2, n = Inf); e$t[, 2]
"""


def simulate(genes, samples):
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(samples), np.arange(samples) % 2, rng.normal(size=samples)])
    means = np.outer(rng.lognormal(4.5, 1.5, genes) + 3, rng.lognormal(0, 0.3, samples))
    means[::20] *= np.exp(rng.normal(0, 0.5, (len(means[::20]), 1)) * design[:, 1])
    return rng.poisson(means * rng.gamma(10, 0.1, means.shape)).astype(float), design


def table_of(counts, design, **options):
    fit = bs.lm_fit(bs.voom(counts, design, **options), design)
    return fit.e_bayes(equal_variances=True).top_table(1, n=None)


def counts_to_table(options):
    counts, design = simulate(20_000, 100 * options.scale)
    job = f"Counts to the table (sizes, voom, fit), 20,000 × {len(design):,}"
    yield ours(job, lambda: table_of(counts, design), 9)[1]
    if not options.quick and has_r("limma", "edgeR"):
        t, seconds, memory = measure_r("library(edgeR)", R_JOB, counts=counts, design=design)
        like = table_of(counts, design, library_sizes="tmm", structural_zeros=False)
        difference = agreement(like.t.sort_index(), t, 1e-7, 1)
        yield Row(job, "R edgeR and limma", seconds, blas_threads(), memory, difference, "10")


JOBS = SCALED = [counts_to_table]
