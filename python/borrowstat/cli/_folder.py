"""Puts all the files of a run into a folder, or none, and touches nobody else's."""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ._signals import stop_if_signalled, uninterrupted

RECORD = "run.json"
_RESULTS = ("results.tsv.gz", "results.parquet", "loci.tsv", "report.html")


@contextmanager
def staged(folder: Path, names: Collection[str], inputs: Collection[Path]) -> Iterator[Path]:
    """A hidden folder in which to write `names`. They move to `folder` if nothing goes wrong."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. Give a folder for the results (--output).")
    _replaceable(folder, names, inputs)
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    stage = None
    try:
        with uninterrupted():
            folder.mkdir(parents=True, exist_ok=True)
            stage = Path(tempfile.mkdtemp(prefix=".borrowstat-", dir=folder))
        yield stage
        for name in names:
            # Some file systems report a full disk only now.
            with (stage / name).open("r+b") as file:
                os.fsync(file.fileno())
        with uninterrupted():
            stop_if_signalled()
            _swap(folder, stage, _replaceable(folder, names, inputs), names)
    finally:
        with uninterrupted():
            if stage is not None:
                shutil.rmtree(stage, ignore_errors=True)
            for path in created:
                with suppress(OSError):
                    path.rmdir()


def _replaceable(folder: Path, names: Collection[str], inputs: Collection[Path]) -> list[str]:
    """The files of an earlier run that make way. Any other file that is in the way is an error."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        sizes = {RECORD: None, **record["outputs"]} if record["program"] == "borrowstat" else {}
    except (OSError, ValueError, LookupError, TypeError):
        sizes = {}
    earlier = []
    for name in dict.fromkeys([RECORD, *names, *_RESULTS]):
        path = folder / name
        is_ours = name in sizes and path.is_file()
        is_input = is_ours and any(given.exists() and path.samefile(given) for given in inputs)
        if name not in names:
            # It would pass for a result of this run, unless the user has made it their own.
            earlier += [name] * (is_ours and not is_input and path.stat().st_size == sizes[name])
        elif is_ours and not is_input:
            earlier.append(name)
        elif os.path.lexists(path):
            reason = "is an input" if is_input else "is not from an earlier run"
            raise ValueError(
                f"{path} {reason}, and would be overwritten. Move it, or choose another folder "
                "(--output)."
            )
    return earlier


def _swap(folder: Path, stage: Path, earlier: list[str], names: Collection[str]) -> None:
    """The record leaves first and arrives last, so it never describes a mixture of runs."""
    moves = [(folder / name, stage / f"earlier-{name}") for name in earlier]
    moves += [(stage / name, folder / name) for name in sorted(names, key=RECORD.__eq__)]
    done = []
    try:
        for source, target in moves:
            source.replace(target)
            done.append((source, target))
    except OSError:
        for source, target in reversed(done):
            target.replace(source)
        raise
