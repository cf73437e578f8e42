"""The self-contained HTML pages that the commands write."""

from ._gwas import gwas_page
from ._page import Page, probability
from ._study import study_page

__all__ = ["Page", "gwas_page", "probability", "study_page"]
