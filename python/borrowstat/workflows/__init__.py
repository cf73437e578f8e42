"""Whole analyses, from data to tables. The commands run these."""

from .._base.log import Log
from .._preprocess.preparation import Preparation, Prepared
from ._cell_types import CellTypeAnalysis, differential_cells
from ._gwas import GwasAnalysis, conditional_fdr
from ._plan import Plan
from ._results import StudyAnalysis
from ._study import differential, survival

__all__ = [
    "CellTypeAnalysis",
    "GwasAnalysis",
    "Log",
    "Plan",
    "Preparation",
    "Prepared",
    "StudyAnalysis",
    "conditional_fdr",
    "differential",
    "differential_cells",
    "survival",
]
