"""Chromosomes, regions and loci."""

from ._regions import Region

__all__ = ["GENOME_WIDE", "Region"]

GENOME_WIDE = 5e-8
"""The usual threshold on p for a GWAS."""
