"""Summary statistics of two related traits."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import tails
from .._base.arrays import Floats, Mask
from .._base.checks import number_in, whole_number
from .._base.results import Result


@dataclass(frozen=True, eq=False, repr=False)
class GwasPair(Result):
    """What `gwas_pair` returns: one value for each variant in each field.

    Attributes:
        p: Two-sided p-values for the trait of interest.
        given: Those for the related trait.
        chrom: From 1, in runs of equal length.
        associated: The truth for the trait of interest.
        given_associated: The truth for the related trait.
    """

    p: Floats
    given: Floats
    chrom: NDArray[np.int16]
    associated: Mask
    given_associated: Mask

    def __repr__(self) -> str:
        both = self.associated & self.given_associated
        return (
            f"GwasPair: {len(self.p):,} variants, {self.associated.sum():,} associated, "
            f"{both.sum():,} of them with both traits"
        )


def gwas_pair(
    variants: int = 100_000,
    *,
    p_only: float = 0.01,
    given_only: float = 0.01,
    shared: float = 0.01,
    effect_sd: float = 3.0,
    null_correlation: float = 0.0,
    mhc: float = 0.0,
    chromosomes: int = 22,
    seed: int = 0,
) -> GwasPair:
    """Simulate two GWAS of the same independent variants. A z-score is an effect plus unit noise.

    Args:
        p_only, given_only, shared: The chances that a variant affects only the trait of interest,
            only the other, or both.
        effect_sd: The standard deviation of the effects, which are normal and independent between
            traits.
        null_correlation: The correlation of the noise, as from shared samples.
        mhc: The share of variants in an MHC-like block: null for the trait of interest, with
            effects of 5 to 20 on the other. It starts chromosome 6, or the last if there are fewer,
            and must fit in it.

    >>> pair = bs.simulate.gwas_pair(1000, chromosomes=4, seed=1)
    >>> pair.p.shape, np.bincount(pair.chrom).tolist()
    ((1000,), [0, 250, 250, 250, 250])
    """
    n = whole_number(variants, "variants", 1)
    count = int(number_in(whole_number(chromosomes, "chromosomes", 1), "chromosomes", 1, 3e4))
    chances = {"p_only": p_only, "shared": shared, "given_only": given_only}
    limits = np.cumsum([number_in(value, name, 0, 1) for name, value in chances.items()])
    if limits[-1] > 1 + 1e-12:
        raise ValueError(f"p_only, given_only and shared add up to {limits[-1]:g}, more than 1.")
    effect_sd = number_in(effect_sd, "effect_sd", 0, np.inf, "[)")
    rho = number_in(null_correlation, "null_correlation", -1, 1)
    block_size = int(number_in(mhc, "mhc", 0, 1 / count) * n)
    rng = np.random.default_rng(whole_number(seed, "seed", 0))

    starts = np.arange(count + 1) * n // count
    chrom = np.repeat(np.arange(1, count + 1, dtype=np.int16), np.diff(starts))
    block = starts[min(6, count) - 1] + np.arange(block_size)
    kind = rng.random(n)
    kind[block] = np.inf
    associated, given_associated = kind < limits[1], (kind >= limits[0]) & (kind < limits[2])

    z_p = rng.standard_normal(n)
    z_given = rho * z_p + np.sqrt(1 - rho**2) * rng.standard_normal(n)
    for z, affected in ((z_p, associated), (z_given, given_associated)):
        z[affected] += rng.normal(0, effect_sd, affected.sum())
    z_given[block] += rng.uniform(5, 20, block_size) * rng.choice([-1, 1], block_size)
    given_associated[block] = True
    p, given = (2 * tails.norm_sf(np.abs(z, out=z)) for z in (z_p, z_given))
    return GwasPair(p, given, chrom, associated, given_associated)
