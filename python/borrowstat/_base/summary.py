"""What a result says of itself, as a value that `repr`, a run's record and a report all render."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from .results import Result


@dataclass(frozen=True)
class Fact:
    """One line of a `Summary`: its name, its value, and the same in words."""

    name: str
    value: object
    """Numbers and text, alone or in lists and dicts, as JSON holds them."""
    text: str


@dataclass(frozen=True, repr=False)
class Summary:
    """What a result's ``summary()`` gives. Index it by the name of a fact to get its value.

    >>> study = bs.simulate.two_groups(seed=1)
    >>> summary = bs.lm_fit(study.values, "~ group", study.samples).summary()
    >>> summary["size"], summary.lines()[1]
    ({'features': 2000, 'samples': 12}, 'design: ~ group')
    """

    kind: str
    facts: tuple[Fact, ...]

    def __getitem__(self, name: str) -> object:
        return self.to_dict()[name]

    def to_dict(self) -> dict[str, object]:
        """The value of each fact, by name."""
        return {fact.name: fact.value for fact in self.facts}

    def lines(self) -> list[str]:
        """Each fact in words."""
        return [fact.text for fact in self.facts]

    def without(self, *names: str) -> "Summary":
        """The summary less some facts."""
        return Summary(self.kind, tuple(fact for fact in self.facts if fact.name not in names))

    def __repr__(self) -> str:
        return f"{self.kind}: " + "\n  ".join(self.lines())


class Summarised(Result):
    """A result that prints as its summary."""

    def _facts(self) -> list[Fact]:
        raise NotImplementedError

    def summary(self) -> Summary:
        """What the result prints, as values."""
        return Summary(type(self).__name__, tuple(self._facts()))

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return as_html({type(self).__name__: self.summary().lines()})


def as_html(lists: Mapping[str, Sequence[str]], table: Any = None) -> str:
    """For a notebook: lines under their headings, and any DataFrame after the first."""
    parts = [
        f"<b>{heading}</b><ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>"
        for heading, lines in lists.items()
        if lines
    ]
    if table is not None:
        rows = table.to_html(max_rows=30, max_cols=20, float_format="{:.3g}".format, border=0)
        parts.insert(1, f'<div style="white-space: nowrap; overflow-x: auto">{rows}</div>')
    # Without these classes, a notebook takes text between dollar signs for mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
