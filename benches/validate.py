"""Measures cFDR's false discovery rate among variants by simulation.

    python benches/validate.py -o variants.tsv     # the default estimator
    python benches/validate.py --method kernel --method conjunction
    python benches/validate_chart.py variants.tsv variants.png

Each scenario's number of runs is fixed, and nothing is run again. The exit status is 1 if an FDR is
more than two standard errors above nominal, as about 1 in 40 will be whose true value is nominal.
"""

import sys
from functools import partial

import numpy as np

import borrowstat as bs
from validate_runs import Outcome, command_line, validate
from validate_scenarios import SCENARIOS, draw

ESTIMATORS = ["empirical", "parametric", "kernel", "local-parametric", "local-kernel"]
METHODS = [*ESTIMATORS, "leave-one-out", "oracle", "conjunction"]
LEVELS = (0.1, 0.01)
TAILS = (1e-2, 1e-4, 1e-6)
# A share of null v-values is reported if at least this many are expected.
LEAST_EXPECTED = 10


class VariantOutcome(Outcome):
    @property
    def null_shares(self):
        """The share of null v-values below each of `TAILS`, over that threshold."""
        expected = self.counts["nulls"].sum() * np.array(TAILS)
        expected[expected < LEAST_EXPECTED] = np.nan
        return self.counts["small_nulls"].sum(axis=0) / expected

    def columns(self):
        shares = zip(TAILS, self.null_shares, strict=True)
        return super().columns() | {f"null_v_below_{tail:g}": share for tail, share in shares}


def methods(scenario):
    """The name and options of each method that applies."""
    chosen = {name: {"estimator": name} for name in ESTIMATORS}
    if scenario.annotations or scenario.second is not None:
        return chosen
    if scenario.block == 1:
        chosen["leave-one-out"] = {"folds": "leave-one-out"}
    is_normal = not (scenario.heavy or scenario.mhc) and scenario.deflation == 1
    if is_normal and scenario.shared and not scenario.unrelated:
        fields = ("p_only", "given_only", "shared", "effect_sd", "given_effect_sd")
        truth = bs.conditional.Oracle(**{field: getattr(scenario, field) for field in fields})
        chosen["oracle"] = {"estimator": truth}
    if scenario.shared and not scenario.unrelated and scenario.n < 10**6:
        chosen["conjunction"] = {}
    return chosen


def one_run(scenario, chosen, seed, run):
    """The counts of each method."""
    study = draw(scenario, run, seed)
    alone, counts = bs.p_adjust(study.p), {}
    for name, options in chosen.items():
        arguments = study.arguments | options
        if name == "conjunction":
            result = bs.conditional.conjunction(study.p, **arguments)
            is_true = study.associated & study.given_associated
            rival, null_v = bs.p_adjust(np.maximum(study.p, arguments["given"])), np.empty(0)
        else:
            result, is_true, rival = bs.cfdr(study.p, **arguments), study.associated, alone
            null_v = result.v_value[~is_true]
        hits = [result.hits(level) for level in LEVELS]
        counts[name] = {
            "false": [(hit & ~is_true).sum() for hit in hits],
            "true": [(hit & is_true).sum() for hit in hits],
            "alone": [(rival[is_true] <= level).sum() for level in LEVELS],
            "small_nulls": [(null_v <= tail).sum() for tail in TAILS],
            "nulls": len(null_v),
        }
    return counts


def measure(scenario, runs, chosen, seed=0, apply=map):
    counts = apply(partial(one_run, scenario, chosen, seed), runs)
    return VariantOutcome.collect(LEVELS, list(counts))


def main():
    parser = command_line(__doc__, "variants.tsv")
    parser.add_argument(
        "--method", action="append", choices=[*METHODS, "all"], help="default: empirical"
    )
    options = parser.parse_args()
    asked = options.method or ["empirical"]

    def chosen(scenario):
        return {k: v for k, v in methods(scenario).items() if k in asked or "all" in asked}

    def measure_chosen(scenario, runs, **how):
        return measure(scenario, runs, chosen(scenario), **how)

    return validate([s for s in SCENARIOS if chosen(s)], measure_chosen, options)


if __name__ == "__main__":
    sys.exit(main())
