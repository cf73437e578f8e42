"""What a result says of itself, as a value that `repr`, a run's record and a report all render."""

from dataclasses import dataclass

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
