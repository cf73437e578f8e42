"""Reads matrices, sample sheets and GWAS summary statistics from the files that users have."""

from ._gwas import Gwas, read_annotations, read_gwas
from ._join import JoinedGwas, join_gwas, read_gwas_pair
from ._source import Source
from ._study import Study, read_study

__all__ = [
    "Gwas",
    "JoinedGwas",
    "Source",
    "Study",
    "join_gwas",
    "read_annotations",
    "read_gwas",
    "read_gwas_pair",
    "read_study",
]
