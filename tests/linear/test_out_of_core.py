"""Matrices that do not fit in memory, or on one machine."""

import os
import pickle
import subprocess
import sys
import textwrap

import anndata
import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import borrowstat as bs
from studies import allow_statuses

pytestmark = allow_statuses
STUDY = bs.simulate.two_groups(6001)
SHEET = STUDY.samples.assign(donor=list("uvwxyz") * 2)
RNG = np.random.default_rng(0)
Y = np.where(RNG.random(STUDY.values.shape) < 0.05, np.nan, STUDY.values)
WEIGHTS = RNG.lognormal(0, 0.5, Y.shape)


def table(y, **options):
    fit = bs.lm_fit(y, "~ group + age", SHEET, **options)
    return fit.e_bayes(trend=True, robust=True).top_table("group", n=None)


@pytest.fixture
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("chunks", [(1000, -1), (777, 5), ((0, 6000, 1), -1)])
def test_any_chunks_give_the_in_memory_answer(chunks):
    lazy = da.from_array(Y, chunks)
    for options in ({}, {"weights": WEIGHTS, "block": "donor"}):
        assert_frame_equal(table(lazy, **options), table(Y, **options), check_exact=True)
    lazy_weights = da.from_array(WEIGHTS, 900)
    assert_frame_equal(
        table(lazy, weights=lazy_weights), table(Y, weights=WEIGHTS), check_exact=True
    )


def test_an_anndata_stays_lazy():
    sizes = []

    def counted(block):
        sizes.append(block.size)
        return block

    lazy = da.from_array(Y.T, (-1, 1000)).map_blocks(counted, meta=np.empty((0, 0)))
    np.testing.assert_array_equal(table(anndata.AnnData(lazy, SHEET)), table(Y))
    # The fit reads it once, and the test's own variance once more.
    assert sum(sizes) == 2 * Y.size


def test_a_cluster_survives_a_killed_worker(client, tmp_path):
    da.from_array(Y, (250, -1)).to_zarr(tmp_path / "y.zarr")
    killed = tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id == (15, 0) and not killed.exists():
            killed.touch()
            os._exit(1)
        return block

    lazy = da.from_zarr(tmp_path / "y.zarr")
    assert_frame_equal(table(lazy), table(Y), check_exact=True)
    assert_frame_equal(table(lazy.map_blocks(die_once, meta=Y[:0])), table(Y), check_exact=True)
    assert killed.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_worker_starts_no_threads_of_its_own(client):
    def watch():
        import threading
        import time

        bs.set_threads(8)
        seen = bs.seen_by_test = []

        def count():
            while True:
                seen.append(len(os.listdir("/proc/self/task")) - threading.active_count())
                time.sleep(0.001)

        threading.Thread(target=count, daemon=True).start()

    lazy = da.ones((400_000, 12), chunks=(100_000, -1)) * Y[0]
    bs.lm_fit(lazy[:10], "~ group", SHEET)
    client.run(watch)
    bs.lm_fit(lazy, "~ group", SHEET, weights=lazy)
    for seen in client.run(lambda: list(bs.seen_by_test)).values():
        assert len(seen) > 10 and max(seen) <= min(seen) + 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_a_memory_map_is_fitted_in_a_quarter_of_its_size(tmp_path):
    y = np.lib.format.open_memmap(tmp_path / "y.npy", "w+", float, (200_000, 200))
    y.reshape(200, 1000, 200)[:] = RNG.normal(size=(1000, 200))
    y.flush()
    code = f"""
        import re, resource, numpy as np, borrowstat as bs
        bs.set_threads(2)
        y = np.load({str(tmp_path / "y.npy")!r}, mmap_mode="r")
        held = 1024 * int(re.search(r"VmData:\\s+(\\d+)", open("/proc/self/status").read())[1])
        resource.setrlimit(resource.RLIMIT_DATA, (held + y.nbytes // 4,) * 2)
        print(bs.lm_fit(y, np.ones((200, 1))).s2[-1])
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(code)], capture_output=True)
    assert float(done.stdout) == pytest.approx(y[-1].var(ddof=1), rel=1e-12)


def over_a_network(graph, keys, **options):
    """A scheduler under which every array in a task starts at an odd byte, as in a message."""
    buffers = []
    graph = dict(graph.__dask_graph__() if hasattr(graph, "__dask_graph__") else graph)
    message = cloudpickle.dumps(graph, 5, buffers.append)
    shifted = [memoryview(bytearray(1) + buffer.raw())[1:] for buffer in buffers]
    return dask.get(pickle.loads(message, buffers=shifted), keys)


@pytest.mark.parametrize(
    "analysis",
    [
        lambda y: table(y, weights=WEIGHTS, block="donor").t,
        lambda y: bs.lm_fit(y, "~ group + (1|donor)", SHEET).e_bayes().statistics("group").t,
        lambda y: (
            bs.pseudobulk(anndata.AnnData(1 * (y.T > 8), SHEET), "donor", min_cells=1)["all"].values
        ),
    ],
    ids=["consensus", "mixed", "pseudobulk"],
)
def test_arrays_may_arrive_at_any_byte(analysis):
    with dask.config.set(scheduler=over_a_network):
        np.testing.assert_array_equal(analysis(da.from_array(Y, (2000, -1))), analysis(Y))
