"""Reads gene sets from GMT files, and lists of ids."""

from dataclasses import replace
from pathlib import Path

from .._base.checks import listing
from .._data.sets import GeneSets
from ._tables.compression import as_utf8, open_bytes
from ._tables.table import PathLike


def read_gene_sets(*paths: PathLike) -> GeneSets:
    """Read GMT files, as from MSigDB: on each line a name, a description and ids, between tabs.

    >>> from pathlib import Path
    >>> _ = Path("sets.gmt").write_text("APOPTOSIS\\tna\\tBAX\\tCASP3\\n")
    >>> dict(bs.io.read_gene_sets("sets.gmt"))
    {'APOPTOSIS': ['BAX', 'CASP3']}
    """
    sets: dict[str, list[str]] = {}
    descriptions = []
    for path in paths:
        has_ids = False
        for number, cells in enumerate(_rows(Path(path)), 1):
            if not any(cells) or (cells[0].startswith("#") and not any(cells[2:])):
                continue
            name, ids = cells[0], list(filter(None, cells[2:]))
            if len(cells) < 2 or not name:
                raise ValueError(
                    f"Line {number} of {path} is no gene set. A GMT file has a name, a description "
                    f"and then the ids, with tabs between them, but this has "
                    f"{listing(cells, 3)[:80]!r}."
                )
            has_ids |= bool(ids)
            descriptions.append(cells[1])
            if sets.setdefault(name, ids) != ids:
                raise ValueError(
                    f"Two sets are named {name!r} ({path}, line {number}). Rename one, or if the "
                    f"file has a row for each id, put each set on one line."
                )
        if not has_ids:
            raise ValueError(f"{path} has no gene sets. Their ids begin in the third column.")
    return replace(GeneSets.of(sets), _descriptions=tuple(descriptions))


def read_ids(path: PathLike) -> list[str]:
    """Read a list of ids, such as control features: one on each line, before any tab.

    >>> from pathlib import Path
    >>> _ = Path("controls.txt").write_text("ACTB\\nGAPDH\\n")
    >>> bs.io.read_ids("controls.txt")
    ['ACTB', 'GAPDH']
    """
    return [cells[0] for cells in _rows(Path(path)) if cells[0]]


def _rows(path: Path) -> list[list[str]]:
    with as_utf8(lambda: open_bytes(path), str(path))() as stream:
        lines = stream.read().decode("utf-8-sig", "replace").splitlines()
    return [[cell.strip(' "\xa0') for cell in line.split("\t")] for line in lines]
