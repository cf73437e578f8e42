"""A run escapes what it writes, and leaves its folder whole whatever happens."""

import csv
import gzip
import os
import re
import signal
import subprocess
import tempfile
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from borrowstat.cli import _tables
from borrowstat.report import Page
from commands import CFDR, DE, PROGRAM, contents


def test_cells_are_escaped_only_where_they_must_be(monkeypatch):
    monkeypatch.setattr(_tables, "_BLOCK_ROWS", 3)
    plain = ["-1", "-2.5e-3", "-", "a-b", 'say "x"', "a\tb", "a\nb", "a,=b", "007", "é"]
    risky = ["=1+1", "+A1", "-1+1", "@x", " =1", "\t=1"]
    logs = np.array([400, 400.3, 0, 2, 1e6 + 0.5, np.nan, 3.5, 323.9] * 2)
    ids = pd.Series(plain + risky)
    columns = {"id": ids, "kind": ids.astype("category"), "p": _tables.Probabilities(logs)}
    for name in ("x.tsv.gz", "x.parquet"):
        _tables.write_table(Path(name), columns, lambda _: None)
    assert pd.read_parquet("x.parquet")["id"].tolist() == ids.tolist()
    with gzip.open("x.tsv.gz", "rt", encoding="utf-8", newline="") as file:
        first, second, p = zip(*list(csv.reader(file, delimiter="\t"))[1:], strict=True)
    assert list(first) == list(second) == plain + [f"'{cell}" for cell in risky]
    assert p[:6] == ("1e-400", "5.01187233627e-401", "1", "0.01", p[4], "NA")
    assert re.fullmatch(r"3\.162277\d+e-1000001", p[4])


def test_only_our_own_files_are_replaced(study, traits, run):
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    assert "not from an earlier run" in run(CFDR, 1)
    Path("out/report.html").rename("out/results.parquet")
    run(CFDR)
    assert "is an input" in run("cfdr out/results.tsv.gz b.tsv -o out", 1)
    run(DE)
    assert set(contents()) == {"results.parquet", "results.tsv.gz", "report.html", "run.json"}
    assert contents()["results.parquet"] == b"mine"


def test_a_failed_swap_is_undone(study, run, monkeypatch):
    run(DE)
    before, replace, calls = contents(), Path.replace, iter(range(99))

    def failing(source, target):
        if next(calls) == 4:
            raise PermissionError(13, "In use")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    assert "In use" in run(f"{DE} --trend", 1)
    assert contents() == before


@pytest.mark.skipif(os.name != "posix", reason="needs signals and limits")
@pytest.mark.parametrize("fault", ["SIGINT", "SIGTERM", "full disk"])
def test_a_stopped_run_changes_nothing(traits, run, fault):
    run(f"{CFDR} --parquet")
    Path("out/notes.txt").write_text("mine")
    before = contents()
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (50_000, 50_000)); "
    setup = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); "
    program = [*PROGRAM[:2], (limit if fault == "full disk" else setup) + PROGRAM[2]]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*program, *CFDR.split()], **pipes) as child:
        if fault != "full disk":
            next(line for line in child.stderr if "Writing" in line)
            child.send_signal(signal.Signals[fault])
        told = child.stderr.read()
    assert child.returncode == {"SIGINT": 130, "SIGTERM": 143, "full disk": 1}[fault]
    assert re.search("No partial result|could not be written", told) and "Traceback" not in told
    assert contents() == before


def terminate():
    signal.raise_signal(signal.SIGTERM)


def terminate_in_a_finalizer():
    weakref.finalize(set(), terminate)


def terminate_in_an_import():
    try:
        terminate()
    except BaseException as error:
        raise ImportError("initialization failed") from error


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    ("owner", "name", "send"),
    [
        (Page, "html", terminate_in_a_finalizer),
        (Page, "html", terminate_in_an_import),
        (tempfile, "mkdtemp", terminate),
    ],
)
def test_a_signal_is_not_lost_where_python_cannot_raise_it(
    study, run, monkeypatch, owner, name, send
):
    run(DE)
    before = contents()
    original = getattr(owner, name)

    def signalled(*arguments, **options):
        send()
        return original(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, signalled)
        assert "Stopped" in run(f"{DE} --trend", 143)
    assert contents() == before
    run(DE)
