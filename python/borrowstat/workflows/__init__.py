"""Whole analyses, from what `bs.io` read to tables. The commands run these."""

from ._cell_types import CellTypeAnalysis, differential_cells
from ._gwas import GwasAnalysis, conditional_fdr
from ._log import Log
from ._preparation import Preparation, Prepared
from ._study import StudyAnalysis, differential, survival

__all__ = [
    "CellTypeAnalysis",
    "GwasAnalysis",
    "Log",
    "Preparation",
    "Prepared",
    "StudyAnalysis",
    "conditional_fdr",
    "differential",
    "differential_cells",
    "survival",
]
