"""The record of what was read from one file."""

from dataclasses import dataclass

from .checks import counted


@dataclass(frozen=True)
class Source:
    """What one file held, and what became of its rows. ``dataclasses.asdict`` makes it JSON.

    Attributes:
        rows: Rows of data, less empty ones.
        dropped: The number of rows left out, for each reason.
        columns: The file's column for each role.
        notes: Sentences that the user should see.

    >>> from pathlib import Path
    >>> _ = Path("a.txt").write_text("SNP P\\nrs1 0.5\\nrs2 NA\\n")
    >>> source = bs.io.read_gwas("a.txt").source
    >>> source.rows, source.kept, source.dropped
    (2, 1, {'no p-value': 1})
    """

    path: str
    format: str
    rows: int
    dropped: dict[str, int]
    columns: dict[str, str]
    notes: tuple[str, ...]

    @property
    def kept(self) -> int:
        return self.rows - sum(self.dropped.values())

    def __str__(self) -> str:
        lines = [f"{self.path} ({self.format}): {self.kept:,} of {counted(self.rows, 'row')} kept"]
        lines += [f"{count:,} dropped: {reason}" for reason, count in self.dropped.items()]
        return "\n  ".join([*lines, *self.notes])
