"""Generated studies for the tests of linear models."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import strategies as st

import borrowstat as bs

seeds = st.integers(0, 2**32)
allow_statuses = pytest.mark.filterwarnings("ignore::borrowstat.BorrowstatWarning")


@st.composite
def studies(draw):
    """Group means and a covariate, with any of holes, weights, blocks and an aliased column."""
    rng = np.random.default_rng(draw(seeds))
    # Ten groups make a fit keep each feature's weights instead of its covariance.
    groups, features = draw(st.sampled_from([2, 3, 4, 10])), draw(st.integers(1, 40))
    samples = groups + draw(st.integers(4, 14))
    design = np.column_stack(
        [np.eye(groups)[np.arange(samples) % groups], rng.normal(size=samples)]
    )
    if draw(st.booleans()):
        design = np.column_stack([design, np.ones(samples)])
    y = rng.normal(5, 1, (features, samples)) * rng.lognormal(0, 0.5, (features, 1))
    y[rng.random(y.shape) < draw(st.sampled_from([0, 0.02, 0.3, 0.7]))] = np.nan
    options, weights = {}, np.ones(y.shape)
    match draw(st.sampled_from(["none", "sample", "value", "uneven"])):
        case "sample":
            options["weights"] = rng.lognormal(size=samples) * (np.arange(samples) < samples - 1)
        case "value":
            options["weights"] = rng.lognormal(size=y.shape) * (rng.random(y.shape) > 0.1)
        case "uneven":
            options["weights"] = 10 ** rng.uniform(-4, 4, y.shape)
    weights *= options.get("weights", 1)
    if draw(st.booleans()):
        options |= {"block": rng.integers(0, 5, samples), "correlation": rng.uniform(-0.04, 0.9)}
    differences = np.eye(design.shape[1])[1:groups] - np.eye(design.shape[1])[0]
    fit = bs.lm_fit(y, design, values="as-is", **options).contrasts(
        {f"c{k}": c for k, c in enumerate(differences)}
    )
    return SimpleNamespace(
        y=y,
        design=design,
        weights=weights,
        blocks=options.get("block"),
        correlation=options.get("correlation", 0.0),
        contrasts=differences,
        fit=fit,
    )


@st.composite
def matrices(draw, samples=(2, 7)):
    rng = np.random.default_rng(draw(seeds))
    y = rng.normal(5, 2, (draw(st.integers(2, 40)), draw(st.integers(*samples))))
    y[rng.random(y.shape) < draw(st.sampled_from([0, 0.1, 0.5, 0.9]))] = np.nan
    return y.round(draw(st.sampled_from([0, 9])))


RAW = {
    "counts": lambda y, rng: rng.poisson(2**y),
    "few counts": lambda y, rng: rng.poisson(abs(y)),
    "intensities": lambda y, rng: 2**y,
    "less background": lambda y, rng: 2**y - 100,
    "small and less background": lambda y, rng: 2**y / (2**y).max() * 50 - 0.5,
    "scaled down": lambda y, rng: 2**y / (2**y).max() * 50,
    "ratios": lambda y, rng: 2 ** (y - y.mean(axis=1, keepdims=True)).clip(-3, 3),
    "narrow": lambda y, rng: rng.uniform(5, 40, (len(y), 1)) * rng.lognormal(0, 0.1, y.shape),
    "beta": lambda y, rng: bs.m_to_beta(y - 8),
}
LOGS = {
    "intensities": lambda y, rng: y,
    "proteins with gaps": lambda y, rng: np.where(y + rng.normal(size=y.shape) < 7, np.nan, y + 17),
    "ratios": lambda y, rng: y - y.mean(axis=1, keepdims=True),
    "M-values": lambda y, rng: y - 8,
    "rounded": lambda y, rng: y.round(1),
    "log10": lambda y, rng: y * np.log10(2),
    "log2(x + 1)": lambda y, rng: np.log2(rng.poisson(4 ** (y - 7)) + 1),
    "log1p, mostly zeros": lambda y, rng: np.log1p(rng.poisson(8 ** (y - 9))),
}
