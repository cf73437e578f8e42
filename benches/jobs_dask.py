"""Mixed models and pseudobulk from files, on dask's worker processes, checked against memory."""

import importlib.util
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

import borrowstat as bs
import jobs_cells
import jobs_mixed
from harness import YARDSTICK, Row, agreement, measure, ours


@contextmanager
def workers_and_folder():
    from distributed import Client

    options = {"n_workers": bs.get_threads(), "threads_per_worker": 1, "dashboard_address": None}
    # A Client sets OMP_NUM_THREADS=1 in this process, which would slow the later jobs.
    with mock.patch.dict(os.environ), tempfile.TemporaryDirectory() as folder, Client(**options):
        yield Path(folder)


def compared(job, analysis, lazy, in_memory, yardstick, run):
    """The memory is the client's, which gathers the summaries."""
    expected = analysis(in_memory)
    analysis(lazy)  # The workers import the library.
    answer, row = ours(job, lambda: analysis(lazy), 2)
    yield row
    _, seconds, extra_mb = measure(run, 2)
    difference = agreement(answer, expected, 0)
    yield Row(job, YARDSTICK + yardstick, seconds, bs.get_threads(), extra_mb, difference)


def mixed_model(options):
    import dask.array as da

    y, sheet = jobs_mixed.simulate(200_000, 25, 100)

    def analysis(values):
        fit = bs.lm_fit(values, "~ group + time + (1|subject)", sheet)
        return fit.e_bayes().statistics("group").t

    with workers_and_folder() as folder:
        da.from_array(y, (10_000, -1)).to_zarr(path := folder / "y.zarr")
        job = "Mixed model under dask, 200,000 × 100 in zarr"
        yield from compared(
            job, analysis, da.from_zarr(path), y, "the fit in memory", lambda: analysis(y)
        )


def pseudobulk(options):
    import anndata
    import dask
    import zarr

    cells = jobs_cells.simulate(300_000)
    cells = cells[np.argsort(cells.obs["donor"].cat.codes, kind="stable")].copy()

    def analysis(source):
        sums = bs.pseudobulk(source, "donor", by="type", min_cells=1)
        return np.hstack([study.values for study in sums.values()])

    with workers_and_folder() as folder:
        cells.write_zarr(path := folder / "cells.zarr")
        counts = anndata.experimental.read_elem_lazy(zarr.open(path)["X"], (10_000, -1))
        job = "Pseudobulk under dask, 300,000 cells in zarr"
        lazy, shapes = (
            anndata.AnnData(counts, cells.obs),
            [x.shape for x in counts.to_delayed().flat],
        )
        yield from compared(
            job, analysis, lazy, cells, "reading the chunks", lambda: dask.compute(*shapes)
        )


JOBS = [mixed_model, pseudobulk] if importlib.util.find_spec("distributed") else []
