"""The layouts of matrix files, and the sample tables that some of them carry."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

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
    """Further numeric columns that are not samples."""
    quantities: tuple[str, ...] = ()
    """What precedes or follows a sample's name in its columns, best first."""
    samples: tuple[str, ...] = ()
    """In a long table, the column of samples. The `quantities` are then whole columns."""
    flags: tuple[str, ...] = ()
    """Columns in which + marks a row to drop."""
    decoys: tuple[str, ...] = ()
    """How the id or the first description of a row to drop begins."""
    repeats_rows: bool = False
    """Whether a protein's values may be written again for each of its precursors."""
    most: Mapping[str, float] = field(default_factory=dict)
    only: Mapping[str, str] = field(default_factory=dict)
    """With `most`, what a row of a long table must have in some columns, if they are there."""
    never: Mapping[str, str] = field(default_factory=dict)
    """What it must not have."""
    nulls: tuple[str, ...] = ()
    """Its own ways to write that a value is missing."""
    kind: Kind = "unknown"


TABLE = Format(
    "table",
    others=(
        *("length", "gene_length", "effective_length", "width", "gc", "gc_content"),
        *("chr", "chromosome", "start", "end", "strand"),
        *("total", "sum", "mean", "average", "median"),
        *("base_mean", "log_fc", "log2_fold_change", "p_value", "padj", "fdr"),
    ),
)
GEO, GCT = Format("GEO series matrix"), Format("GCT", nulls=("-666",))
FORMATS = (
    Format(
        "featureCounts",
        ("Geneid", "Chr", "Start", "End", "Strand", "Length"),
        ids=("Geneid",),
        kind="counts",
    ),
    Format(
        "MaxQuant",
        ("Majority protein IDs",),
        ids=("Majority protein IDs",),
        others=("iBAQ peptides", "Intensity L", "Intensity M", "Intensity H"),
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
        "FragPipe",
        ("Protein", "Protein ID", "Entry Name", "Protein Probability"),
        ids=("Protein ID",),
        quantities=("MaxLFQ Intensity", "Intensity"),
        decoys=("contam_", "rev_"),
        kind="intensities",
    ),
    Format(
        "DIA-NN, long",
        ("Run", "Protein.Group", "Precursor.Id"),
        ids=("Protein.Group",),
        samples=("Run",),
        quantities=("PG.MaxLFQ", "PG.Normalised", "PG.Quantity"),
        most=dict.fromkeys(("Q.Value", "Global.PG.Q.Value", "Lib.PG.Q.Value"), 0.01),
        decoys=("cRAP-",),
        kind="intensities",
    ),
    Format(
        "DIA-NN",
        ("Protein.Group", "Genes"),
        ids=("Precursor.Id", "Protein.Group"),
        others=("N.Sequences", "N.Proteotypic.Sequences", "Proteotypic", "Precursor.Charge"),
        decoys=("cRAP-",),
        kind="intensities",
    ),
    *(
        Format(
            name,
            (group, *run),
            ids=(group,),
            samples=run,
            quantities=("PG.Quantity", "PG.MS2Quantity", "PG.MS1Quantity"),
            repeats_rows=True,
            never={"EG.IsDecoy": "true"},
            nulls=("Filtered",),
            kind="intensities",
        )
        for name, run in (("Spectronaut, long", ("R.FileName",)), ("Spectronaut", ()))
        for group in ("PG.ProteinGroups", "PG.ProteinAccessions")
    ),
    Format(
        "Olink, long",
        ("SampleID", "OlinkID", "NPX"),
        ids=("OlinkID",),
        samples=("SampleID",),
        quantities=("NPX",),
        only={"AssayType": "assay"},
        never={"SampleQC": "fail", "AssayQC": "fail"},
        nulls=("No Data",),
    ),
)
OLINK_WIDE = Format("Olink", nulls=("No Data",))


@dataclass(frozen=True)
class SampleFile:
    """A program's output for one sample. Its first column holds the ids."""

    name: str
    header: tuple[str, ...]
    """How its header begins; nothing if it has none."""
    quantities: Mapping[str, int]
    """The columns of counts. Without a default, the user must choose."""
    default: str | None = "counts"
    patterns: tuple[str, ...] = ()
    """Its names, by which it is found in subfolders."""
    transcripts: tuple[int, int] | None = None
    """If its rows are transcripts, the columns of their effective lengths and TPM."""
    describes: tuple[int, ...] = ()


STAR = SampleFile(
    "STAR", (), {"unstranded": 1, "forward": 2, "reverse": 3}, None, ("*ReadsPerGene.out.tab*",)
)
HTSEQ = SampleFile("HTSeq", (), {"counts": -1})
SAMPLE_FILES = (
    STAR,
    SampleFile(
        "GDC STAR",
        ("gene_id", "gene_name", "gene_type", "unstranded"),
        {"unstranded": 3, "forward": 4, "reverse": 5},
        default="unstranded",
        patterns=("*star_gene_counts.tsv", "*star_gene_counts.tsv.gz"),
        describes=(1, 2),
    ),
    SampleFile("featureCounts", FORMATS[0].signature, {"counts": -1}),
    SampleFile(
        "Salmon",
        ("Name", "Length", "EffectiveLength", "TPM", "NumReads"),
        {"counts": 4},
        patterns=("quant.sf*",),
        transcripts=(2, 3),
    ),
    SampleFile(
        "kallisto",
        ("target_id", "length", "eff_length", "est_counts", "tpm"),
        {"counts": 3},
        patterns=("abundance.tsv*",),
        transcripts=(2, 4),
    ),
)
# The rows in which counting programs sum up the reads that they gave to no gene.
SUMMARY_ROWS = {
    "STAR": "N_unmapped N_multimapping N_noFeature N_ambiguous",
    "HTSeq": "__no_feature __ambiguous __too_low_aQual __not_aligned __alignment_not_unique "
    "X__no_feature X__ambiguous X__too_low_aQual X__not_aligned X__alignment_not_unique "
    "no_feature too_low_aQual not_aligned alignment_not_unique ambiguous",
}


def by_columns(names: list[str]) -> Format:
    """The first format whose columns are there. Those that have more come earlier."""
    keys = set(map(key, names[:2000]))
    return next((f for f in FORMATS if keys.issuperset(map(key, f.signature))), TABLE)


def geo_samples(table: Table) -> dict[str, list[str]] | None:
    """The sample table above a GEO series matrix, with a column for each characteristic."""
    lines = [line for line in table.comments if line.lstrip('"').lower().startswith("!sample_")]
    rows = [table.split(line) for line in lines]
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
            if not cell:
                continue
            name, colon, value = (part.strip() for part in cell.partition(":"))
            if not colon:
                name, value = "characteristics", cell
            channel = "_ch2" if label.endswith("2") else ""
            name += f"{channel}_ch1" if name in names else channel
            seen[name, sample] += 1
            if seen[name, sample] > 1:
                name += f"_{seen[name, sample]}"
            columns.setdefault(name, [""] * size)[sample] = value
    return columns


def geo_row_count(table: Table) -> int:
    match = re.search(r"!Sample_data_row_count\W+(\d+)", "\n".join(table.comments))
    return int(match[1]) if match else 0


class GctShape(NamedTuple):
    """What the second line declares. Version 1.2 gives only the first two."""

    features: int
    samples: int
    annotation_columns: int = 1
    annotation_rows: int = 0

    def check(self, name: str, features: int, samples: int) -> None:
        if (features, samples) != (self.features, self.samples):
            raise ValueError(
                f"{name} declares {self.features} features and {self.samples} samples, but has "
                f"{features} and {samples}. It is incomplete, or its second line needs correcting."
            )


def gct_shape(table: Table) -> GctShape | None:
    if not re.fullmatch(r"#1[.,][23]", table.head[0][0]):
        return None
    sizes = [cell for cell in table.head[1] if cell] if len(table.head) > 2 else []
    if len(sizes) not in (2, 4) or not all(size.isdecimal() for size in sizes):
        raise ValueError(f"The second line of {table.name} must give the size of the GCT table.")
    return GctShape(*map(int, sizes))
