"""A small version of benches/validate.py: its harder scenarios, for every method."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "benches"))

import validate

WORDS = ["Heavy", "MHC", "pruned", "Null correlation 0.5", "digits", "Two traits", "Annotations"]
CHOSEN = [
    s
    for s in validate.SCENARIOS
    # With a few loci, five runs say nothing.
    if s.shared and s.block < 50 and any(word in s.name for word in [*WORDS, "Five traits"])
]


@pytest.mark.parametrize("scenario", CHOSEN, ids=lambda scenario: scenario.name)
def test_the_fdr_is_held(scenario):
    """So few runs catch gross faults only. The 0.01 level is left to the full run."""
    small = replace(scenario, n=min(scenario.n, 32_000), folds=3)
    for outcome in validate.measure(small, range(5), validate.methods(small)).values():
        assert outcome.fdr[0] <= 0.1 + 3 * outcome.se[0], outcome
        assert not outcome.null_shares[0] > 1.25, outcome
        assert outcome.power[0] > 0.95, outcome
