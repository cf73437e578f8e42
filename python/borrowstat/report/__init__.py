"""The self-contained HTML page that the commands write."""

from ._page import Page, probability

__all__ = ["Page", "probability"]
