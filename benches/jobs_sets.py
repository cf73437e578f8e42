"""Gene sets and hidden factors, from the matrix to the table. The sets are read already."""

import numpy as np
import pandas as pd

import borrowstat as bs
from harness import Row, agreement, blas_threads, has_r, measure_r, ours
from jobs_linear import simulate


def gene_sets(options):
    rng, (y, design) = np.random.default_rng(1), simulate(15_000, 100)
    members = [rng.choice(len(y), size, replace=False) for size in rng.integers(15, 501, 5000)]
    y = pd.DataFrame(y, [f"g{k}" for k in range(len(y))])
    sets = bs.GeneSets.of({k: y.index[own] for k, own in enumerate(members)})
    arrays = {"y": y, "design": design, "members": np.concatenate(members) + 1}
    arrays["owners"] = np.repeat(range(5000), list(map(len, members)))
    setup = "library(limma); sets <- split(as.integer(members), owners)"

    def tested(equal_variances=False, **how):
        fit = bs.lm_fit(y, design).e_bayes(equal_variances=equal_variances)
        return bs.gene_sets(y, fit, sets, term=2, **how).top_table(n=None, sort=False)["p_value"]

    for test, name, call, target in [
        (
            "competitive",
            "camera",
            "camera(y, sets, design, 3, inter.gene.cor=NA, sort=FALSE)",
            "10",
        ),
        ("self-contained", "fry", "fry(y, sets, design, 3, sort='none')", "200"),
    ]:
        job = f"5,000 sets on 15,000 × 100, {test}"
        yield ours(job, lambda test=test: tested(test=test))[1]
        if has_r("limma") and not options.quick:
            theirs, seconds, memory = measure_r(setup, f"{call}$PValue", **arrays)
            if test == "competitive":
                difference = agreement(tested(True, correlation="camera"), theirs, 1e-3)
            else:
                # fry's own standardisation depends on the order of the samples.
                difference = f"{agreement(tested(True, test=test), theirs, 0.1, 1)} (absolute)"
            yield Row(job, f"R limma {name}", seconds, blas_threads(), memory, difference, target)


def hidden_factors(options):
    job, rng = "Hidden factors and their number, 20,000 × 100", np.random.default_rng(1)
    y, design = simulate(20_000, 100, 2)
    y += (rng.normal(0, 0.2, (len(y), 5)) * (rng.random((len(y), 5)) < 0.4)) @ rng.normal(
        size=(5, 100)
    )
    yield ours(job, lambda: bs.hidden_factors(y, design), 3)[1]
    found = bs.hidden_factors(y, design, method="sva")
    if has_r("sva") and not options.quick:
        code = "sva(y, design, design[, 1, drop=FALSE], n.sv=num.sv(y, design, seed=1))$sv"
        theirs, seconds, memory = measure_r("library(sva)", code, y=y, design=design)
        cosines = np.linalg.svd(np.linalg.qr(theirs.reshape(-1, 100).T)[0].T @ found.to_numpy())[1]
        difference = agreement(cosines, np.ones(found.shape[1]), 1e-3)
        yield Row(job, "R sva", seconds, blas_threads(), memory, difference, "10")


JOBS = [gene_sets, hidden_factors]
