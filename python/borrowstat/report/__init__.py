"""The self-contained HTML pages that the commands write."""

from ._cell_types import cell_types_page
from ._gwas import gwas_page
from ._page import Page, probability
from ._study import study_page

__all__ = ["Page", "cell_types_page", "gwas_page", "probability", "study_page"]
