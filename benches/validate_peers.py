"""Sets cFDR's loci beside those of the R packages IHW and sffdr, on the same simulated studies.

    python benches/validate_peers.py -o peers.tsv
    python benches/validate_chart.py peers.tsv peers.png

Each peer's p-values go through `bs.genome.loci`, and are judged as in validate_loci.py. A peer that
is not installed is left out. Seconds are CPU time on one thread, without starting R or reading.

IHW            Weighted p-values at its defaults, with folds of whole chromosomes.
IHW, log bins  The same with bins that resolve the other trait's small p-values, and no smoothing.
               IHW assumes that samples are not shared.
sffdr          Functional p-values, trained on variants pruned to r² of 0.3. Where samples are
               shared, `decorrelate_informative` comes first.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import borrowstat as bs
import validate_loci
from validate_loci import P_ALONE, LocusOutcome
from validate_loci_scenarios import SCENARIOS, SIGNED, UNSIGNED, draw
from validate_runs import command_line, validate

# IHW learns its weights for one level.
LEVEL = 0.05
RUNS = {"Sparse": 2, "Weak given strong": 3, "Weak given strong, shared samples": 3}
PEERS = {"IHW": ["IHW", "IHW, log bins"], "sffdr": ["sffdr"]}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class TimedOutcome(LocusOutcome):
    def columns(self):
        return super().columns() | {"seconds": self.counts["seconds"].mean()}


def installed(rscripts):
    """For each peer, the first of these programs that has its package."""
    found = {}
    for package, peers in PEERS.items():
        check = f"quit(status = !nzchar(system.file(package = '{package}')))"
        for rscript in filter(shutil.which, rscripts):
            if subprocess.run([rscript, "-e", check], capture_output=True).returncode == 0:
                found |= dict.fromkeys(peers, rscript)
                break
        else:
            print(f"{package} is not installed, and is left out.", file=sys.stderr)
    return found


def run_peer(peer, rscript, scenario, study):
    """The peer's p-values, and its seconds."""
    genome = scenario.genome
    columns = *study.p, *study.z, genome.chrom, genome.pruned(0.3), LEVEL, scenario.traits.overlap
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "study"), Path(folder, "values")
        np.array(np.broadcast_arrays(*columns), float).tofile(source)
        command = [rscript, Path(__file__).with_suffix(".R"), peer, source, target]
        done = subprocess.run(command, env=os.environ | ONE_THREAD, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{peer} failed:\n{done.stderr}")
        answer = np.fromfile(target)
    return answer[1:], answer[0]


def one_run(peers, scenario, seed, run):
    """The counts and seconds of each method."""
    study, arguments, signs = draw(scenario, run, seed)
    p, counts = study.p[0], {}

    def add(method, analyse, seconds=0.0):
        start = time.process_time()
        counts[method] = validate_loci.count(
            analyse(), scenario.genome, study.is_causal[0], counts.get(P_ALONE), [LEVEL]
        )
        counts[method]["seconds"] = seconds + time.process_time() - start

    add(P_ALONE, lambda: partial(bs.genome.loci, p))
    add(UNSIGNED, lambda: bs.cfdr(p, **arguments).loci)
    add(SIGNED, lambda: bs.cfdr(p, signs=signs, **arguments).loci)
    for peer, rscript in peers.items():
        values, seconds = run_peer(peer, rscript, scenario, study)
        add(peer, lambda values=values: partial(bs.genome.loci, values), seconds)
    return counts


def measure(peers, scenario, runs, seed=0, apply=map):
    counts = apply(partial(one_run, peers, scenario, seed), runs)
    return TimedOutcome.collect((LEVEL,), list(counts))


def main():
    parser = command_line(__doc__, "peers.tsv")
    parser.add_argument(
        "--rscript", action="append", default=[], help="an Rscript to try before that on the PATH"
    )
    options = parser.parse_args()
    scenarios = [replace(s, runs=RUNS[s.name]) for s in SCENARIOS if s.name in RUNS]
    return validate(scenarios, partial(measure, installed([*options.rscript, "Rscript"])), options)


if __name__ == "__main__":
    sys.exit(main())
