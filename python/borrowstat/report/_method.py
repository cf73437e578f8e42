"""The end of every report: what was read, and what was done with it."""

from pathlib import Path

from ..workflows import Log
from ._page import Page


def add_method(page: Page, log: Log) -> None:
    page.notes += [f"{Path(s.path).name}: {note}" for s in log.sources for note in s.notes]
    page.notes += log.notes
    page.section("Inputs and method")
    model = "\n".join(fact.text for fact in log.model)
    page.facts("Analysis", [("Steps", "\n".join(log.steps)), ("Model", model)])
    for source in log.sources:
        facts = [("Format", source.format), ("Rows kept", f"{source.kept:,} of {source.rows:,}")]
        facts += [("Dropped", f"{count:,}: {why}") for why, count in source.dropped.items()]
        roles = ", ".join(f"{role} = {name}" for role, name in source.columns.items() if name)
        page.facts(source.path, facts + [("Columns", roles)] * bool(roles))
