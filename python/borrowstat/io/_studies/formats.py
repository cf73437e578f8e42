"""The layouts of matrix files, and the sample tables that some of them carry."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from .._tables.cells import key
from .._tables.table import Table

Kind = Literal["counts", "intensities", "unknown"]


@dataclass(frozen=True)
class Format:
    """Column names are compared without case or punctuation."""

    name: str
    signature: tuple[str, ...] = ()
    """The columns by which it is known."""
    ids: tuple[str, ...] = ()
    """The columns that may hold the ids, best first."""
    others: tuple[str, ...] = ()
    """Numeric columns that are not samples."""
    quantities: tuple[str, ...] = ()
    """What precedes a sample's name in its columns, best first."""
    flags: tuple[str, ...] = ()
    """Columns in which + marks a row to drop."""
    kind: Kind = "unknown"


TABLE, GEO, GCT = Format("table"), Format("GEO series matrix"), Format("GCT")
FORMATS = (
    Format(
        "featureCounts",
        ("Geneid", "Chr", "Start", "End", "Strand", "Length"),
        ids=("Geneid",),
        others=("Chr", "Start", "End", "Strand", "Length"),
        kind="counts",
    ),
    Format(
        "MaxQuant",
        ("Majority protein IDs",),
        ids=("Majority protein IDs",),
        quantities=("LFQ intensity", "Reporter intensity corrected", "Intensity", "iBAQ"),
        flags=(
            "Reverse",
            "Decoy",
            "Potential contaminant",
            "Contaminant",
            "Only identified by site",
        ),
        kind="intensities",
    ),
    Format(
        "DIA-NN",
        ("Protein.Group", "Genes"),
        ids=("Precursor.Id", "Protein.Group"),
        others=("N.Sequences", "N.Proteotypic.Sequences", "Proteotypic", "Precursor.Charge"),
        kind="intensities",
    ),
)
# The rows in which counting programs sum up the reads that they gave to no gene.
SUMMARY_ROWS = {
    "STAR": "N_unmapped N_multimapping N_noFeature N_ambiguous",
    "HTSeq": "__no_feature __ambiguous __too_low_aQual __not_aligned __alignment_not_unique "
    "no_feature too_low_aQual not_aligned alignment_not_unique ambiguous",
}


def by_columns(names: list[str]) -> Format:
    keys = set(map(key, names))
    return next((f for f in FORMATS if keys.issuperset(map(key, f.signature))), TABLE)


def geo_samples(table: Table) -> dict[str, list[str]] | None:
    """The sample table above a GEO series matrix, with a column for each characteristic."""
    lines = [line for line in table.comments if line.lstrip('"').lower().startswith("!sample_")]
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=table.separator)]
    fields = {row[0][len("!sample_") :].lower(): row[1:] for row in rows}
    if "geo_accession" not in fields:
        return None
    size = sum(map(bool, fields["geo_accession"]))
    names = ("geo_accession", "title", "source_name_ch1", "source_name_ch2")
    columns = {name: (fields[name] + [""] * size)[:size] for name in names if name in fields}
    seen = Counter[tuple[str, int]]()
    for label, *cells in (row for row in rows if "characteristics" in row[0].lower()):
        # A sample that lacks one characteristic has the later ones a line higher.
        for sample, cell in enumerate(cells[:size]):
            name, colon, value = (part.strip() for part in cell.partition(":"))
            name, value = (name, value) if colon else ("characteristics", cell)
            name += "_ch2" * label.endswith("2") + "_ch1" * (name in names)
            if cell:
                seen[name, sample] += 1
                name += f"_{seen[name, sample]}" * (seen[name, sample] > 1)
                columns.setdefault(name, [""] * size)[sample] = value
    return columns


def geo_row_count(table: Table) -> int:
    match = re.search(r"!Sample_data_row_count\W+(\d+)", "\n".join(table.comments))
    return int(match[1]) if match else 0


def gct_shape(table: Table) -> tuple[int, int, int, int] | None:
    """A GCT file's numbers of features, samples, annotation columns and annotation rows."""
    if not re.fullmatch(r"#1[.,][23]", table.head[0][0]):
        return None
    sizes = [cell for cell in table.head[1] if cell] if len(table.head) > 2 else []
    if len(sizes) not in (2, 4) or not all(size.isdecimal() for size in sizes):
        raise ValueError(f"The second line of {table.name} must give the size of the GCT table.")
    rows, samples, columns, sample_rows = [*map(int, sizes), 1, 0][:4]
    return rows, samples, columns, sample_rows
