"""Small seeded simulators, for examples, tests and benchmarks."""

from ._gwas import gwas_pair
from ._study import TwoGroups, two_groups

__all__ = ["TwoGroups", "gwas_pair", "two_groups"]
