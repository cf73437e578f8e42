"""Chromosomes, regions and loci."""

from ._loci import loci
from ._regions import Region

__all__ = ["GENOME_WIDE", "Region", "loci"]

GENOME_WIDE = 5e-8
"""The usual threshold on p for a GWAS."""
