"""A run leaves its folder whole whatever happens."""

import os
import re
import signal
import subprocess
import tempfile
import weakref
from pathlib import Path

import pytest

from borrowstat.report import Page
from commands import CFDR, DE, PROGRAM, contents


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
