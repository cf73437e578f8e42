"""Sums of a million cells by donor and cell type. $BORROWSTAT_BENCH_CELLS sets another number."""

import importlib.util
import os
import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import borrowstat as bs
from harness import Row, agreement, measure, ours

GENES, DONORS, TYPES, DISTINCT = 20_000, 100, 10, 2000


def simulate(count):
    """Cells with about 760 genes each. Their profiles repeat, which costs a sum no less."""
    rng = np.random.default_rng(0)
    means = rng.lognormal(-4.9, 2, GENES)
    rows = [sparse.csr_matrix(rng.poisson(means), dtype="f4") for _ in range(DISTINCT)]
    counts = sparse.vstack(rows, "csr")[rng.integers(0, DISTINCT, count)]
    levels = {"donor": DONORS, "type": TYPES}
    obs = {
        name: pd.Categorical.from_codes(rng.integers(0, n, count), [f"{k:03}" for k in range(n)])
        for name, n in levels.items()
    }
    return anndata.AnnData(counts, pd.DataFrame(obs, np.arange(count).astype(str)))


def by_product(cells):
    groups = cells.obs["type"].cat.codes.astype(int) * DONORS + cells.obs["donor"].cat.codes
    members = np.ones(cells.n_obs, "f4"), (groups, np.arange(cells.n_obs))
    return (sparse.csr_matrix(members) @ cells.X).toarray()


def pseudobulk(options):
    cells = simulate(int(os.environ.get("BORROWSTAT_BENCH_CELLS", 10**6)))
    job = f"Pseudobulk, {cells.n_obs:,} cells, {cells.X.nnz / 1e6:.0f} million counts"

    def summed(source):
        return bs.pseudobulk(source, "donor", by="type", min_cells=1)

    def stacked(sums):
        return np.vstack([study.values.T for study in sums.values()])

    sums, row = ours(job, lambda: summed(cells), 3)
    row.target = "under 2,000 MB"
    yield row
    answer = stacked(sums)
    rivals = {"SciPy sparse product": lambda: by_product(cells)}
    if importlib.util.find_spec("scanpy"):
        from scanpy.get import aggregate

        rivals["scanpy get.aggregate"] = lambda: aggregate(cells, ["type", "donor"], "sum").layers[
            "sum"
        ]
    for name, call in rivals.items():
        theirs, seconds, extra_mb = measure(call, 3)
        threads = bs.get_threads() if "scanpy" in name else 1
        yield Row(job, name, seconds, threads, extra_mb, agreement(answer, theirs, 0), "2")
    with tempfile.TemporaryDirectory() as folder:
        cells.write_h5ad(path := Path(folder, "cells.h5ad"))
        sums, row = ours(job, lambda: summed(path), 1)
    row.contender, row.agreement = "ours, from the file", agreement(answer, stacked(sums), 0)
    yield row


JOBS = [pseudobulk]
