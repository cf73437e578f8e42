"""The account that an analysis gives of itself."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from .._base.summary import Fact
from ..io import Source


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
        return "\n".join([*self.steps, *(f"Note: {note}" for note in self.notes), *self.findings])


def distinct(names: Iterable[object], taken: Collection[str]) -> list[str]:
    """The user's names for columns, lengthened where ours or each other's are the same."""
    result: list[str] = []
    for name in map(str, names):
        while name in taken or name in result:
            name += "_input"
        result.append(name)
    return result
