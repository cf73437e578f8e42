"""The account that an analysis gives of itself."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .errors import BorrowstatWarning
from .source import Source
from .summary import Fact, as_html

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Log:
    """What was done and found, for the terminal, ``run.json`` and the report.

    Attributes:
        sources: The files that were read.
        steps: What was done to the data, in order.
        notes: What the reader should know.
        model: The facts of the fitted model's summary.
        counts: The numbers tested and found.
        findings: Those numbers in words.

    >>> bs.workflows.Log().steps
    []
    """

    sources: tuple[Source, ...] = ()
    steps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    model: list[Fact] = field(default_factory=list)
    counts: dict[str, Any] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join([*self._reading(), *self.steps, *notes, *self.findings])

    def _reading(self) -> list[str]:
        """The inputs of which there is something to say."""
        return [str(source) for source in self.sources if source.dropped or source.notes]


class Analysis:
    """A result that prints as its log. In a notebook, that comes with its leading rows."""

    log: Log

    def _preview(self) -> "pd.DataFrame":
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self.log)

    def _repr_html_(self) -> str:
        log = self.log
        parts = {"Found": log.findings, "Notes": log.notes, "Steps": log._reading() + log.steps}
        return as_html(parts, self._preview())


@contextmanager
def noting_warnings(log: Log) -> Iterator[None]:
    """Each warning becomes a note, and is then given once."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BorrowstatWarning)
        yield
    for message, warning in {str(x.message): x for x in caught}.items():
        if warning.category is BorrowstatWarning:
            log.notes.append(message)
        warnings.warn(message, warning.category, stacklevel=6)


def distinct(names: Iterable[object], taken: Collection[str]) -> list[str]:
    """The user's names for columns, lengthened where ours or each other's are the same."""
    result: list[str] = []
    for name in map(str, names):
        while name in taken or name in result:
            name += "_input"
        result.append(name)
    return result
