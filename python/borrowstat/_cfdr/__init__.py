"""Conditional FDR: the one-call analysis and its result."""

from ._analysis import cfdr
from ._result import CfdrResult

__all__ = ["CfdrResult", "cfdr"]
