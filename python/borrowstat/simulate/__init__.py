"""Small seeded simulators, for examples, tests and benchmarks."""

from ._arrays import ArrayStudy, array_study
from ._gwas import GwasPair, gwas_pair
from ._study import TwoGroups, two_groups

__all__ = ["ArrayStudy", "GwasPair", "TwoGroups", "array_study", "gwas_pair", "two_groups"]
