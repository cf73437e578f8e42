"""What every function promises: layouts, memory, immutability, threads, signals and forks."""

import dataclasses
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import tracemalloc

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import borrowstat as bs
from studies import allow_statuses

pytestmark = allow_statuses
STUDY = bs.simulate.two_groups(70_001, 4)
Y = STUDY.values.to_numpy().astype(np.float32).astype(np.float64)
Y[::50, 2] = np.nan
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def table(y, **options):
    return (
        bs.lm_fit(y, "~ group + age", STUDY.samples, **options).e_bayes().top_table("group", n=None)
    )


def run_script(code):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_every_layout_gives_the_same_bits(tmp_path):
    y = Y[:1003]
    np.save(tmp_path / "y.npy", y)
    padded = np.zeros((2 * len(y), 24))
    padded[::2, ::3] = y
    record = np.zeros(y.shape, dtype=[("flag", "u1"), ("value", "f8")])
    record["value"] = y
    for layout in [
        np.asfortranarray(y),
        y.astype(np.float32),
        np.asfortranarray(y, dtype=np.float32),
        np.asfortranarray(Y)[:1003],
        padded[::2, ::3],
        y[::-1, ::-1].copy()[::-1, ::-1],
        y.astype(">f8"),
        record["value"],
        np.ma.masked_equal(np.nan_to_num(y, nan=-99), -99),
        np.load(tmp_path / "y.npy", mmap_mode="r"),
    ]:
        before = np.array(layout)
        assert_frame_equal(table(layout), table(y), check_exact=True)
        np.testing.assert_array_equal(np.array(layout), before)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_the_matrix_is_not_copied(dtype, order):
    y = STUDY.values.astype(dtype) if order == "F" else np.array(Y, dtype=dtype)
    table(Y[:10])
    tracemalloc.start()
    bs.lm_fit(y, "~ group", STUDY.samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Y.size


def test_threads_change_no_bit():
    def answers():
        fit = bs.lm_fit(Y, "~ group", STUDY.samples, block=np.arange(8) // 2)
        priors = [
            fit.e_bayes(trend=True, robust=True, estimator=name)
            for name in ("moments", "likelihood")
        ]
        counts = bs.voom(np.nan_to_num(Y).clip(0, 20).round() ** 3, "~ group", STUDY.samples)
        return [table(Y), counts.weights, *(prior.top_table(n=None) for prior in priors)]

    try:
        bs.set_threads(1)
        alone = answers()
        bs.set_threads(5)
        for one, many in zip(alone, answers(), strict=True):
            np.testing.assert_array_equal(one, many)
    finally:
        bs.set_threads(None)


def test_the_environment_limits_threads(monkeypatch):
    for name, value in (("OMP_NUM_THREADS", 1), ("BORROWSTAT_THREADS", 3)):
        monkeypatch.setenv(name, str(value))
        assert int(run_script("import borrowstat as bs; print(bs.get_threads())").stdout) == value


def test_results_are_immutable_and_pickle():
    y, sheet = STUDY.values.iloc[:100].copy(), STUDY.samples.copy()
    fit = bs.lm_fit(y, "~ group * poly(age, 1)", sheet, weights=np.ones(y.shape))
    expected = fit.compare("group", "treated", "control").e_bayes().top_table()
    sheet["age"] = 0
    fit = pickle.loads(pickle.dumps(fit))
    y.iloc[:] = 0
    moderated = pickle.loads(pickle.dumps(fit.compare("group", "treated", "control").e_bayes()))
    assert_frame_equal(moderated.top_table(), expected)
    for array in (fit.s2, moderated.s2_post, moderated.statistics().t):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        moderated.df_prior = 3
    assert not hasattr(fit, "top_table") and not hasattr(fit.ordinary(), "df_prior")


def test_import_loads_only_numpy_and_the_core():
    code = "import sys, borrowstat; print({'pandas', 'scipy', 'formulaic'} & set(sys.modules))"
    assert run_script(code).stdout.strip() == "set()"


@posix_only
def test_a_forked_child_keeps_working():
    done = run_script("""
        import os, numpy as np, borrowstat as bs
        bs.set_threads(4)
        p = np.random.default_rng(0).random(500_000)
        expected = bs.p_adjust(p)
        if os.fork() == 0:
            os._exit(7 if np.array_equal(bs.p_adjust(p), expected) else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert done.stdout.strip() == "7"


def test_a_spawned_child_gives_the_same_answer():
    p = np.random.default_rng(0).random(500_000)
    expected = bs.p_adjust(p)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(bs.p_adjust, [p]), expected)


@posix_only
@pytest.mark.parametrize("options", ["{}", "dict(block=np.arange(3000) // 2, correlation=0.3)"])
def test_ctrl_c_stops_a_call_that_would_run_for_hours(options):
    """With blocks, the first sixteen features alone would outlast the script's time limit."""
    done = run_script(f"""
        import os, signal, threading, numpy as np, borrowstat as bs
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        rng = np.random.default_rng(0)
        row = np.where(rng.random(3000) < 0.1, np.nan, 1.0)
        y, design = np.broadcast_to(row, (20_000, 3000)), rng.normal(size=(3000, 1500))
        threading.Timer(4, os.kill, [os.getpid(), {int(signal.SIGINT)}]).start()
        try:
            bs.lm_fit(y, design, **{options})
        except KeyboardInterrupt:
            print("stopped", bs.p_adjust([0.5]))
    """)
    assert done.stdout.strip() == "stopped [0.5]"


@pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")
def test_a_call_that_is_refused_memory_raises_and_the_process_lives():
    done = run_script("""
        import re, resource, numpy as np, borrowstat as bs
        y = np.broadcast_to(np.array([1.0, 2, 4, 7, 9, np.nan]), (20_000_000, 6))
        pair, design = bs.simulate.gwas_pair(4_000_000), np.ones((6, 1))
        many = np.tile(pair.p, 4)
        bs.lm_fit(y[:9], design)
        used = int(re.search(r"VmData:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
        resource.setrlimit(resource.RLIMIT_DATA, (used + 60 * 2**20,) * 2)
        for call in [
            lambda: bs.lm_fit(y, design),
            lambda: bs.quantile_normalize(y[:4_000_000]),
            lambda: bs.p_adjust(many),
            lambda: bs.cfdr(pair.p, given=pair.given, folds=pair.chrom),
        ]:
            try:
                call()
            except MemoryError as error:
                print(error)
        print(bs.p_adjust([0.5]))
    """)
    assert done.stdout.count("no memory for another") == 4 and done.stdout.endswith("[0.5]\n"), done
