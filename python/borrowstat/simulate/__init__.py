"""Small seeded simulators, for examples, tests and benchmarks."""

from ._arrays import ArrayStudy, array_study
from ._gwas import GwasPair, gwas_pair
from ._study import TwoGroups, two_groups
from ._summary_statistics import summary_statistics

__all__ = [
    "ArrayStudy",
    "GwasPair",
    "TwoGroups",
    "array_study",
    "gwas_pair",
    "summary_statistics",
    "two_groups",
]
