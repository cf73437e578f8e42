"""Two GWAS as their files hold them, with loci of linked variants."""

from __future__ import annotations

import numpy as np

from .. import tails
from .._base.checks import whole_number
from .._base.types import pd

# Human autosomes, in Mb.
_LENGTHS = "248 242 198 190 181 171 159 145 138 134 135 133 114 107 102 90 83 80 59 64 47 51"


def summary_statistics(
    variants: int = 200_000, *, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Tables of two traits with 40 loci of their own and 80 in common, each a run of variants.

    >>> trait, related = bs.simulate.summary_statistics(5000)
    >>> list(trait), len(related)
    (['id', 'chrom', 'pos', 'effect_allele', 'other_allele', 'beta', 'p'], 5000)
    """
    count, rng = whole_number(variants, "variants", 1000), np.random.default_rng(seed)
    lengths = np.array(_LENGTHS.split(), np.int64) * 10**6
    ends = np.cumsum(lengths)
    place = np.sort(rng.choice(ends[-1], count, replace=False))
    chrom = np.searchsorted(ends, place, "right")
    identity = {
        "id": np.array([f"snp{k + 1}" for k in range(count)], object),
        "chrom": chrom + 1,
        "pos": place - (ends - lengths)[chrom] + 1,
    }
    z = rng.standard_normal((2, count))
    for k, lead in enumerate(rng.choice(np.arange(50, count - 50), 160, replace=False)):
        near = np.arange(lead - 25, lead + 26)
        linkage = np.exp(-np.abs(place[near] - place[lead]) / 2.5e5) * rng.uniform(0.5, 1, 51)
        linkage *= chrom[near] == chrom[lead]
        sizes = np.array([3, 4.5]) + rng.exponential(1.5, 2)
        is_affected = [k < 120, k >= 40]
        z[:, near] += np.outer(np.where(is_affected, np.minimum(sizes, 10), 0), linkage)
    alleles = {"effect_allele": "A", "other_allele": "G"}
    p, effects = (2 * tails.norm_sf(np.abs(z))).astype(np.float32), (0.02 * z).astype(np.float32)
    first, second = (identity | alleles | {"beta": effects[k], "p": p[k]} for k in (0, 1))
    return pd.DataFrame(first), pd.DataFrame(second)
