"""The simulated studies on which validate.py measures the false discovery rate."""

from dataclasses import dataclass

import numpy as np

import borrowstat as bs
from validate_runs import generator


@dataclass(frozen=True)
class Scenario:
    name: str
    n: int = 50_000
    runs: int = 90
    p_only: float = 0.01
    given_only: float = 0.01
    shared: float = 0.01
    effect_sd: float = 3.0
    given_effect_sd: float | None = None
    """Of the effects on the other traits, if not `effect_sd`."""
    folds: int = 5
    correlation: float = 0.0
    """Of the noise in p with that in each other trait."""
    heavy: bool = False
    """The covariate's effects are Cauchy."""
    mhc: float = 0.0
    """The share of tests in a block that is null for p, with covariate effects of 5 to 20."""
    block: int = 1
    """Tests in a block share their truth and effects."""
    linkage: float = 0.7
    """The correlation of the noise within a block."""
    pruned: bool = False
    """One test in each block trains."""
    digits: int | None = None
    deflation: float = 1.0
    """Multiplies the covariate's z-scores."""
    second: float | None = None
    """If there is a second related trait, the correlation of its noise with that of the first."""
    second_correlation: float | None = None
    """Of its noise with that in p, if not `correlation`."""
    second_is_alike: bool = True
    """Whether it has the first one's associations, or others of its own."""
    more: int = 0
    """Further traits like the second, whose noise has correlation `second` with every other."""
    annotations: bool = False
    """Binary, categorical and continuous annotations replace the related trait."""
    unrelated: bool = False
    """The covariates come from another draw, so that they say nothing of p."""


@dataclass
class Study:
    p: np.ndarray
    arguments: dict
    associated: np.ndarray
    given_associated: np.ndarray


DENSE = {"p_only": 0.02, "given_only": 0.02, "shared": 0.15}
SPARSE = {"p_only": 0.0005, "given_only": 0.002, "shared": 0.002}
UNRELATED = {"p_only": 0.0025, "shared": 0.0025, "unrelated": True}
NOTHING = {"p_only": 0, "shared": 0, "given_only": 0.02}
# These traits share many associations with each other that p does not have.
ALIKE = {"given_only": 0.02, "shared": 0.01}
# The noise in p follows the difference of the two traits' noise.
OPPOSED = {"correlation": 0.41, "second_correlation": -0.41, "second": 0.62}
LOPSIDED = {"correlation": 0.75, "second_correlation": 0.1, "second": 0.7}
# About three loci for p alone, three for both traits, and one for the other alone.
FEW_LOCI = {"p_only": 0.0075, "shared": 0.0075, "given_only": 0.0025, "effect_sd": 4}
FEW_LOCI |= {"given_effect_sd": 10, "block": 50, "linkage": 0.95, "folds": 22}

SCENARIOS = [
    Scenario("1,000 tests", 1000, 600, 0.02, 0.02, 0.04),
    Scenario("1,000 tests, correlation 0.4", 1000, 300, 0.02, 0.02, 0.04, correlation=0.4),
    Scenario("10,000 tests", 10_000, 250, 0.02, 0.02, 0.02),
    Scenario("100,000 tests", 100_000, 45, folds=22),
    Scenario("1,000,000 tests", 1_000_000, 11, folds=22),
    Scenario("No associations", 2000, 1200, **NOTHING),
    Scenario("No associations, correlation 0.5", 2000, 1200, **NOTHING, correlation=0.5),
    Scenario("Uninformative, 10,000 tests", 10_000, 300, **UNRELATED),
    Scenario("Uninformative, 100,000 tests", 100_000, 250, **UNRELATED),
    Scenario("Sparse shared signal", 200_000, 180, **SPARSE),
    Scenario("Dense shared signal", runs=20, **DENSE),
    Scenario("Rare, very strong effects", 50_000, 70, 0.002, 0.002, 0.004, effect_sd=30),
    Scenario("Heavy-tailed covariate", heavy=True),
    Scenario("MHC-like block", mhc=0.01),
    Scenario("Correlated blocks", 200_000, 40, block=10),
    Scenario("Correlated blocks, pruned training", 200_000, 40, block=10, pruned=True),
    Scenario("Few loci in strong linkage", 20_000, 800, **FEW_LOCI),
    Scenario("Null correlation 0.2", correlation=0.2),
    Scenario("Null correlation 0.5", correlation=0.5),
    Scenario("Two significant digits", digits=2),
    Scenario("Deflated covariate", deflation=0.7),
    Scenario("Deflated covariate, correlation 0.5", deflation=1 / 1.2, correlation=0.5),
    Scenario("Two traits, shared associations", **ALIKE, second=0.0),
    Scenario("Two traits, shared noise", **ALIKE, second=0.5, second_is_alike=False),
    Scenario("Two traits, all three correlated 0.5", **ALIKE, second=0.5, correlation=0.5),
    Scenario("Two traits, each correlated 0.3 with p", **ALIKE, second=0.0, correlation=0.3),
    Scenario("Two traits, no associations", 2000, 1200, **NOTHING, second=0.3, correlation=0.3),
    Scenario("Two traits, few loci in strong linkage", 20_000, 400, **FEW_LOCI, second=0.0),
    Scenario("Five traits, all correlated 0.3", **ALIKE, second=0.3, correlation=0.3, more=3),
    Scenario(
        "Five traits, no associations", 5000, 600, **NOTHING, second=0.3, correlation=0.3, more=3
    ),
    Scenario("Difference of traits", **OPPOSED),
    Scenario("Difference of traits, no associations", 20_000, 300, **NOTHING, **OPPOSED),
    Scenario("Lopsided difference, no associations", 20_000, 300, **NOTHING, **LOPSIDED),
    Scenario("Annotations", annotations=True),
    Scenario("Annotations, 1,000 tests", 1000, 500, 0.04, 0.02, 0.08, folds=22, annotations=True),
    Scenario("Annotations, correlated blocks", 200_000, 40, block=10, folds=22, annotations=True),
    Scenario("Annotations, uninformative", 10_000, 300, **UNRELATED, annotations=True),
]


def draw(scenario, run, seed=0):
    rng = generator(scenario, run, seed)
    study = _draw(scenario, rng)
    if scenario.unrelated:
        other = _draw(scenario, rng)
        study.arguments, study.given_associated = other.arguments, other.given_associated
    return study


def _draw(s, rng):
    blocks = s.n // s.block

    def spread(values):
        return np.repeat(values, s.block)

    def noise():
        own = rng.standard_normal(s.n)
        if s.block == 1:
            return own
        return (1 - s.linkage) ** 0.5 * own + s.linkage**0.5 * spread(rng.normal(size=blocks))

    def effects(is_affected, heavy=False, sd=s.given_effect_sd or s.effect_sd):
        sizes, count = np.zeros(blocks), is_affected.sum()
        sizes[is_affected] = rng.standard_cauchy(count) if heavy else rng.normal(size=count)
        return spread(sd * sizes)

    def p_value(z):
        p = 2 * bs.tails.norm_sf(np.abs(z))
        if s.digits is None:
            return p
        unit = 10 ** (np.floor(np.log10(p)) + 1 - s.digits)
        return np.round(p / unit) * unit

    kind = rng.random(blocks)
    kind[: int(s.mhc * blocks)] = np.inf
    limits = np.cumsum([s.p_only, s.shared, s.given_only])
    first, other = kind < limits[1], (kind >= limits[0]) & (kind < limits[2])
    rho, r = s.correlation, s.second or 0.0
    rho_2 = rho if s.second_correlation is None else s.second_correlation
    width = 2 if s.second is None else 3 + s.more
    correlations = np.full((width, width), r)
    correlations[0, 1:] = correlations[1:, 0] = [rho] + [rho_2] * (width - 2)
    np.fill_diagonal(correlations, 1)
    z = np.linalg.cholesky(correlations) @ [noise() for _ in range(width)]
    z[0] += effects(first, sd=s.effect_sd)
    z[1] += effects(other, s.heavy)
    in_mhc = spread(np.isinf(kind))
    z[1, in_mhc] += rng.uniform(5, 20, in_mhc.sum())

    arguments = {"folds": spread(np.arange(blocks) * s.folds // blocks)}
    if s.annotations:
        is_marked = first & other
        tissue = np.where(is_marked & (rng.random(blocks) < 0.5), 3, rng.integers(0, 8, blocks))
        arguments["annotations"] = {
            "open": spread(rng.random(blocks) < np.where(is_marked, 0.6, 0.1)),
            "tissue": np.array(list("abcdefgh"))[spread(tissue)],
            # Here it is the low values that are enriched.
            "distance": np.exp(noise() - 1.5 * spread(other)),
        }
    elif s.second is None:
        arguments["given"] = p_value(s.deflation * z[1])
    else:
        for further in z[2:]:
            own = (first & (rng.random(blocks) < 0.5)) | (rng.random(blocks) < s.given_only)
            further += effects(other if s.second_is_alike else own)
        arguments["given"] = {f"trait {k}": p_value(z[k]) for k in range(1, width)}
    if s.pruned:
        arguments["train"] = np.arange(s.n) % s.block == 0
    return Study(p_value(z[0]), arguments, spread(first), spread(other) | in_mhc)
