"""Conditional FDR: the one-call analysis and its result."""

from .analysis import cfdr
from .result import CfdrResult

__all__ = ["CfdrResult", "cfdr"]
