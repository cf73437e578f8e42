"""Test many features at once, borrowing strength across features and across traits."""

from . import tails
from ._core import __version__
from ._multitest import p_adjust
from ._threads import get_threads, set_threads

__all__ = ["__version__", "get_threads", "p_adjust", "set_threads", "tails"]
