"""Test many features at once, borrowing strength across features and across traits."""

import importlib
from types import ModuleType

from . import conditional, simulate, tails
from ._cfdr import CfdrResult, cfdr
from ._checks import BorrowstatWarning
from ._core import __version__
from ._counts import Voom, is_expressed, tmm_factors, voom
from ._linear.anova import Anova, anova
from ._linear.fit import LinearFit, lm_fit
from ._linear.inference import Inference
from ._linear.moderated import ModeratedFit
from ._linear.t_test import TTest, t_test
from ._multitest import p_adjust
from ._q_values import QValues, q_values
from ._tables import FStatistics, TStatistics
from ._threads import get_threads, set_threads

__all__ = [
    "Anova",
    "BorrowstatWarning",
    "CfdrResult",
    "FStatistics",
    "Inference",
    "LinearFit",
    "ModeratedFit",
    "QValues",
    "TStatistics",
    "TTest",
    "Voom",
    "__version__",
    "anova",
    "cfdr",
    "conditional",
    "get_threads",
    "is_expressed",
    "lm_fit",
    "p_adjust",
    "q_values",
    "set_threads",
    "simulate",
    "t_test",
    "tails",
    "tmm_factors",
    "voom",
]


def __getattr__(name: str) -> ModuleType:
    # These bring in large libraries, so they load when first used.
    if name in ("io", "plot"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
