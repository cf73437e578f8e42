"""Test many features at once, borrowing strength across features and across traits."""

from . import conditional, simulate, tails
from ._cfdr import CfdrResult, cfdr
from ._checks import BorrowstatWarning
from ._core import __version__
from ._multitest import p_adjust
from ._threads import get_threads, set_threads

__all__ = [
    "BorrowstatWarning",
    "CfdrResult",
    "__version__",
    "cfdr",
    "conditional",
    "get_threads",
    "p_adjust",
    "set_threads",
    "simulate",
    "tails",
]
