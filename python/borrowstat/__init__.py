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
from ._study.batch import remove_batch_effects
from ._study.clusters import Clusters, Tree, cluster
from ._study.cox import CoxFit, CoxStatistics, cox_fit
from ._study.fisher import FisherTest, fisher_test
from ._study.held_out import HeldOutTest
from ._study.preprocess import (
    average_replicates,
    beta_to_m,
    log2,
    m_to_beta,
    median_center,
    normexp,
    quantile_normalize,
)
from ._study.quality import PrincipalComponents, QualityControl, pca, quality_control
from ._study.survival import KaplanMeier, LogRank, kaplan_meier, log_rank
from ._tables import FStatistics, TStatistics
from ._threads import get_threads, set_threads

__all__ = [
    "Anova",
    "BorrowstatWarning",
    "CfdrResult",
    "Clusters",
    "CoxFit",
    "CoxStatistics",
    "FStatistics",
    "FisherTest",
    "HeldOutTest",
    "Inference",
    "KaplanMeier",
    "LinearFit",
    "LogRank",
    "ModeratedFit",
    "PrincipalComponents",
    "QValues",
    "QualityControl",
    "TStatistics",
    "TTest",
    "Tree",
    "Voom",
    "__version__",
    "anova",
    "average_replicates",
    "beta_to_m",
    "cfdr",
    "cluster",
    "conditional",
    "cox_fit",
    "fisher_test",
    "get_threads",
    "is_expressed",
    "kaplan_meier",
    "lm_fit",
    "log2",
    "log_rank",
    "m_to_beta",
    "median_center",
    "normexp",
    "p_adjust",
    "pca",
    "q_values",
    "quality_control",
    "quantile_normalize",
    "remove_batch_effects",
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
