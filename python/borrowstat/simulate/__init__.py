"""Small seeded simulators, for examples, tests and benchmarks."""

from ._gwas import gwas_pair

__all__ = ["gwas_pair"]
