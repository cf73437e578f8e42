"""Sums transcripts to genes, scaled for their length (Soneson, Love and Robinson 2015)."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._base.arrays import Floats
from ..._base.checks import listing
from .._tables.cells import counts_rows, key
from .._tables.opening import open_table
from .._tables.table import PathLike
from .annotation import Spelling, key_column

# As written, without what GENCODE adds after a bar, and without Ensembl's version.
_SPELLINGS: list[Spelling] = [
    str,
    lambda name: name.partition("|")[0],
    lambda name: re.sub(r"\.\d+$", "", name.partition("|")[0]),
]


def summed_to_genes(
    ids: Any, counts: Floats, lengths: Floats, tpm: Floats, path: PathLike, notes: list[str]
) -> tuple[Any, Floats]:
    """Each gene's TPM times its mean length over the samples, at each sample's total count.

    Plain sums would change when a gene switches to a longer transcript at the same level.
    """
    genes = _genes_of(ids.to_pylist(), path, notes)
    if lacking := int(genes.isna().sum()):
        notes.append(f"Left out {lacking:,} of {len(genes):,} transcripts that {path} lacks.")

    def summed(values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values).groupby(genes.to_numpy(), sort=True).sum()

    level = summed(tpm)
    length = summed(tpm * lengths) / level
    # Where a gene is not expressed, it takes the geometric mean of its other lengths.
    usual = np.exp(np.log(length).mean(axis=1))
    mean_length = length.T.fillna(usual).mean().fillna(0)
    scaled = level.mul(mean_length, axis=0)
    scaled = (scaled * (summed(counts).sum() / scaled.sum())).fillna(0)
    notes.append(f"Summed the transcripts to {len(scaled):,} genes, scaled for their lengths.")
    return pa.array(scaled.index, pa.string()), np.array(scaled, dtype=float)


def _genes_of(ids: list[str], path: PathLike, notes: list[str]) -> "pd.Series[Any]":
    """The table may lack a header, and have its two columns in either order."""
    table = open_table(path)
    has_row_names = len(table.head[0]) < len(table.head[-1])
    header = ["", *table.head[0]] if has_row_names else table.head[0]
    table.set_header(0 if has_row_names else -1)
    columns = dict(enumerate(table.text_columns(range(len(header)))))
    own, spell, count = key_column(ids, columns, _SPELLINGS)
    if len(columns) < 2 or 2 * count < len(ids):
        raise ValueError(
            f"{path} must have a column of transcripts, such as {listing(ids[:2])}, and one of "
            f"their genes. It lacks most of them, and begins with {listing(header, 4)}."
        )
    others = {k: cells for k, cells in columns.items() if k != own and not counts_rows(cells[1:])}
    gene = _gene_column(header, others, path)
    notes.append(f"Genes were taken from column {gene + 1} of {path}, as in {columns[gene][-1]}.")
    pairs = pd.DataFrame({"id": map(spell, columns[own]), "gene": columns[gene]}).drop_duplicates()
    pairs = pairs[~pairs["gene"].isin(["", "NA"])]
    if len(twice := pairs["id"][pairs["id"].duplicated()]):
        raise ValueError(f"{path} gives several genes for {listing(twice)}. Keep one for each.")
    return pairs.set_index("id")["gene"].reindex([spell(name) for name in ids])


def _gene_column(header: list[str], columns: dict[int, list[str]], path: PathLike) -> int:
    """The only one; or else one of genes' ids, or else of their names, but never of their types."""
    tests: list[Callable[[int], object]] = [
        lambda k: len(columns) == 1,
        lambda k: re.fullmatch(r"(ensembl)?gene(stable)?(id)?(version)?", key(header[k])),
        lambda k: re.match(r"ENS[A-Z]*G\d", columns[k][-1]),
        lambda k: re.search(r"genename$|symbol$|^entrez", key(header[k])),
    ]
    if (found := next((k for test in tests for k in columns if test(k)), None)) is None:
        raise ValueError(
            f"It is not clear which column of {path} has the genes: {listing(header)}. Head it "
            "gene_id, or keep only that and the transcripts."
        )
    return found
