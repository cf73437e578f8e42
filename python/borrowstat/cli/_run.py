"""One run of a command: its notes, its record and its files."""

import dataclasses
import json
import math
import re
import shlex
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click

import borrowstat as bs
from borrowstat.report import Page

from ._folder import RECORD, staged
from ._signals import stop_if_signalled
from ._tables import write_table
from ._terminal import progress, say

# How the library's messages name options: as (trait), or as block=.
_IN_BRACKETS = re.compile(
    r"\((by|columns|decimal|quantity|test|trait|[a-z]+_(?:column|worksheet))\)"
)
_KEYWORD = re.compile(r"(?<!\S)(block|correlation|event|null_correlation)=(?=[\s.,0])")


@contextmanager
def flags_in_messages(file_number: int = 1) -> Iterator[None]:
    """Names options as they are typed here, for the file with that number."""
    try:
        yield
    except ValueError as error:
        which = f" {file_number}:..." if file_number > 1 else ""
        text = _IN_BRACKETS.sub(lambda m: f"({_flag(m[1])}{which})", str(error))
        text = _KEYWORD.sub(lambda m: _flag(m[1]) + " " * (text[m.end()] == "0"), text)
        raise ValueError(text.replace("null_correlation", "--null-correlation")) from None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Run:
    def __init__(self, options: SimpleNamespace, stage: Path) -> None:
        self.options, self.stage = options, stage
        self.started, self._clock = datetime.now(UTC), time.perf_counter()
        self.command = shlex.join(["borrowstat", *click.get_current_context().obj])
        self.sources: list[Any] = []
        self.steps: list[str] = []
        """What was done to the data, in order."""
        self.notes: list[str] = []
        self.counts: dict[str, Any] = {}
        self.model: list[str] = []
        self.summary: list[str] = []

    @contextmanager
    def step(self, what: str) -> Iterator[Callable[[float], None]]:
        """Shows progress, and keeps the library's warnings as notes."""
        stop_if_signalled()
        with progress(what) as done, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", bs.BorrowstatWarning)
            yield done
        for warning in caught:
            self.note(str(warning.message).replace(".status of the result", "the column status"))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def describe(self, result: object, omitted: str) -> None:
        """Keeps the result's own summary, less its name and the line that starts with `omitted`."""
        lines = repr(result).partition(": ")[2].split("\n  ")
        self.model += [line for line in lines if not line.startswith(omitted)]

    def read(self, sources: Iterable[Any]) -> None:
        """Tells what was read at once, since it may explain an error that follows."""
        for source in sources:
            self.sources.append(source)
            say(str(source))

    def write(self, name: str, columns: Mapping[str, Any]) -> None:
        with self.step(f"Writing {name}") as done:
            write_table(self.stage / name, columns, done)

    def write_report(self, page: Page) -> None:
        """Ends the page with how it was made."""
        page.notes += [f"{Path(s.path).name}: {note}" for s in self.sources for note in s.notes]
        page.notes += self.notes
        page.section("Inputs and method")
        page.facts("Analysis", [("Steps", "\n".join(self.steps)), ("Model", "\n".join(self.model))])
        for source in self.sources:
            facts = [
                ("Format", source.format),
                ("Rows kept", f"{source.kept:,} of {source.rows:,}"),
            ]
            facts += [("Dropped", f"{count:,}: {why}") for why, count in source.dropped.items()]
            roles = ", ".join(f"{role} = {name}" for role, name in source.columns.items() if name)
            page.facts(source.path, facts + [("Columns", roles)] * bool(roles))
        when = f"{self.started:%Y-%m-%d %H:%M} UTC"
        page.facts("Run", [("Command", self.command), ("Version", bs.__version__), ("Date", when)])
        (self.stage / "report.html").write_text(page.html(), "utf-8")

    def record(self) -> dict[str, Any]:
        return {
            "program": "borrowstat",
            "version": bs.__version__,
            "command": self.command,
            "started": self.started.isoformat(timespec="seconds"),
            "seconds": round(time.perf_counter() - self._clock, 2),
            "threads": bs.get_threads(),
            "options": vars(self.options),
            "inputs": [dataclasses.asdict(s) | {"kept": s.kept} for s in self.sources],
            "steps": self.steps,
            "model": self.model,
            "counts": self.counts,
            "notes": self.notes,
            "outputs": {path.name: path.stat().st_size for path in sorted(self.stage.iterdir())},
        }


@contextmanager
def running(
    options: SimpleNamespace, folder: Path, names: Collection[str], inputs: Collection[Path]
) -> Iterator[Run]:
    """A run that must write `names`. It ends with its record, and a summary for the terminal."""
    threads = bs.get_threads()
    try:
        bs.set_threads(getattr(options, "threads", None) or threads)
        with staged(folder, [*names, RECORD], inputs) as stage, flags_in_messages():
            yield (run := Run(options, stage))
            text = json.dumps(_plain(run.record()), indent=2, allow_nan=False)
            (stage / RECORD).write_text(text + "\n", "utf-8")
    except OSError as error:
        if error.filename and any(Path(error.filename).is_relative_to(x) for x in inputs):
            raise
        raise ValueError(
            f"The results could not be written to {folder}: {error.strerror or error}. Any "
            "earlier results are unchanged."
        ) from None
    finally:
        bs.set_threads(threads)
    for line in [*run.steps, *(f"Note: {note}" for note in run.notes)]:
        say(line)
    for line in run.summary:
        say(line, bold=True)
    say(f"Wrote {', '.join(str(folder / name) for name in names)}")


def results_name(options: SimpleNamespace) -> str:
    return "results.parquet" if options.parquet else "results.tsv.gz"


def distinct(names: Iterable[Any], taken: Collection[str]) -> list[str]:
    """The user's names for columns, lengthened where ours or each other's are the same."""
    result: list[str] = []
    for name in map(str, names):
        while name in taken or name in result:
            name += "_input"
        result.append(name)
    return result


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    is_text = isinstance(value, Path) or (isinstance(value, float) and not math.isfinite(value))
    return str(value) if is_text else value
