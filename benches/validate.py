"""Measures cFDR's false discovery rate and power by simulation: python benches/validate.py

A cell passes if its FDR is at most nominal plus two standard errors. Among hundreds of cells, a few
will exceed that by chance. So a method that does is run once more on twice as many fresh studies,
and that result stands, pass or fail. It is marked with *. The exit status is 1 if a cell fails.
"""

import argparse
import math
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

import borrowstat as bs
from validate_scenarios import SCENARIOS, draw

ESTIMATORS = ["empirical", "parametric", "kernel", "local-parametric", "local-kernel"]
LEVELS = np.array([0.1, 0.01])
TAILS = np.array([1e-2, 1e-4, 1e-6])
# A share of null v-values is reported if at least this many are expected.
LEAST_EXPECTED = 10


@dataclass
class Outcome:
    method: str
    runs: int
    fdr: np.ndarray
    """At each of `LEVELS`, as are the next two."""
    se: np.ndarray
    power: np.ndarray
    """True discoveries over those of Benjamini-Hochberg on p."""
    null_shares: np.ndarray
    """The share of null v-values below each of `TAILS`, over that threshold."""
    is_rerun: bool

    @property
    def holds(self):
        return bool((self.fdr <= LEVELS + 2 * self.se).all())


def methods(scenario):
    """The name and options of each method that applies."""
    chosen = {name: {"estimator": name} for name in ESTIMATORS}
    if scenario.annotations or scenario.second is not None:
        return chosen
    if scenario.block == 1:
        chosen["leave-one-out"] = {"folds": "leave-one-out"}
    if scenario.heavy or scenario.mhc:
        chosen |= {"t null": {"null_df": 3}, "Cauchy null": {"null_df": 1}}
    elif scenario.shared and not scenario.unrelated and scenario.deflation == 1:
        fields = ("p_only", "given_only", "shared", "effect_sd", "given_effect_sd")
        truth = bs.conditional.Oracle(**{field: getattr(scenario, field) for field in fields})
        chosen["oracle"] = {"estimator": truth}
    if scenario.shared and not scenario.unrelated and scenario.n < 10**6:
        chosen["conjunction"] = {}
    return chosen


def one_run(scenario, run, chosen):
    """For each method: false shares, true hits, those of p alone, small null v, and nulls."""
    study = draw(scenario, run)
    alone, counts, unlearned = bs.p_adjust(study.p), {}, None
    for name, options in chosen.items():
        arguments = study.arguments | options
        if unlearned and name in ESTIMATORS[1:]:
            counts[name] = counts[unlearned]
            continue
        if name == "conjunction":
            result = bs.conditional.conjunction(study.p, **arguments)
            is_true = study.associated & study.given_associated
            rival, null_v = bs.p_adjust(np.maximum(study.p, arguments["given"])), np.empty(0)
        else:
            result, is_true, rival = bs.cfdr(study.p, **arguments), study.associated, alone
            null_v = result.v_value[~is_true]
            # The smooth estimators share one test for enrichment. If no fold passed it, none of
            # them is ever fitted, and one call serves for all.
            if name in ESTIMATORS[1:] and len(result.p_alone_folds) == result.n_folds:
                unlearned = name
        hits = [result.hits(level) for level in LEVELS]
        counts[name] = [
            *((hit & ~is_true).sum() / max(hit.sum(), 1) for hit in hits),
            *((hit & is_true).sum() for hit in hits),
            *((rival[is_true] <= level).sum() for level in LEVELS),
            *((null_v <= tail).sum() for tail in TAILS),
            len(null_v),
        ]
    return counts


def measure(scenario, runs, chosen):
    counts = [one_run(scenario, run, chosen) for run in runs]
    outcomes = {}
    for name in chosen:
        table = np.array([run[name] for run in counts])
        false, found, alone, small, nulls = np.split(table, [2, 4, 6, 9], axis=1)
        expected = nulls.sum() * TAILS
        outcomes[name] = Outcome(
            name,
            len(runs),
            false.mean(axis=0),
            false.std(axis=0, ddof=1) / math.sqrt(len(runs)),
            found.sum(axis=0) / np.where(alone.any(axis=0), alone.sum(axis=0), np.nan),
            small.sum(axis=0) / np.where(expected >= LEAST_EXPECTED, expected, np.nan),
            is_rerun=runs.start > 0,
        )
    return outcomes


def validate(scenario, share=1.0):
    """The outcome of each method, from this share of the scenario's runs."""
    chosen, runs = methods(scenario), max(5, round(share * scenario.runs))
    outcomes = measure(scenario, range(runs), chosen)
    if doubtful := {name: chosen[name] for name in chosen if not outcomes[name].holds}:
        outcomes |= measure(scenario, range(runs, 3 * runs), doubtful)
    return list(outcomes.values())


def print_line(cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def cells(outcome):
    def ratio(x):
        return "" if math.isnan(x) else f"{x:.2f}" if x > 1.1 else f"{x:.3f}"

    fdr, se = outcome.fdr, outcome.se
    return [
        outcome.method + "*" * outcome.is_rerun + " FAILS" * (not outcome.holds),
        outcome.runs,
        f"{fdr[0]:.3f} ± {se[0]:.3f}",
        f"{fdr[1]:.4f} ± {se[1]:.4f}",
        *map(ratio, outcome.power),
        *("" if math.isnan(x) else f"{x:.2f}" for x in outcome.null_shares),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the scenarios whose names contain these words")
    parser.add_argument("--share", type=float, default=1.0, help="of the runs (default: 1)")
    parser.add_argument("--processes", type=int, default=bs.get_threads())
    options = parser.parse_args()
    words = [word.lower() for word in options.only]
    chosen = [s for s in SCENARIOS if not words or any(word in s.name.lower() for word in words)]
    if not chosen:
        parser.error("no such scenario. They are: " + "; ".join(s.name for s in SCENARIOS))

    columns = ["Scenario", "Method", "Runs"]
    columns += [f"{what} at {level}" for what in ("FDR", "Power") for level in LEVELS]
    columns += [f"Null v ≤ {tail:g}" for tail in TAILS]
    print_line(columns)
    print_line(["---"] * len(columns))
    holds = True
    with ProcessPoolExecutor(options.processes, initializer=bs.set_threads, initargs=[1]) as pool:
        results = pool.map(partial(validate, share=options.share), chosen)
        for scenario, outcomes in zip(chosen, results, strict=True):
            for k, outcome in enumerate(outcomes):
                print_line(["" if k else scenario.name, *cells(outcome)])
                holds &= outcome.holds
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
