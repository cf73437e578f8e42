"""The cfdr command, from two gzipped files to results and report, beside loading them in pandas.

The files are kept in $BORROWSTAT_BENCH_FILES if that is set, and used again by later runs.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import borrowstat as bs
from gwas_files import write_pair
from harness import Row, agreement, measure

# A child's ru_maxrss can be its parent's, so it reports its own peak.
COMMAND = """
from borrowstat.cli import main
code = main()
from harness import status_mb
print(status_mb("VmHWM"))
raise SystemExit(code)
"""


def files_to_report(options):
    variants = 10**6 * options.scale
    job = f"Two gzipped files of {variants:,} variants"
    with tempfile.TemporaryDirectory() as scratch:
        paths = write_pair(
            Path(os.environ.get("BORROWSTAT_BENCH_FILES", scratch)).resolve(), variants
        )
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-c", COMMAND, "cfdr", *paths, "-o", out := Path(scratch, "out")],
            cwd=Path(__file__).parent,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        seconds, peak_mb = time.perf_counter() - start, float(done.stdout.split()[-1])
        size = (out / "report.html").stat().st_size / 1e6
        contender = f"borrowstat cfdr, to results and a report of {size:.1f} MB"
        yield Row(job, contender, seconds, bs.get_threads(), peak_mb, target="under 4,000 MB")

        tables, seconds, extra_mb = measure(lambda: [pd.read_csv(x, sep="\t") for x in paths], 1)
        written = pd.read_csv(out / "results.tsv.gz", sep="\t", nrows=100_000)
        theirs = tables[0].head(200_000).set_index("rsid")["p_value"][written["id"]]
        difference = agreement(written["p_value"], theirs, 1e-10)
        yield Row(job, "pandas.read_csv, loading only", seconds, 1, extra_mb, difference, "0.25")


JOBS = SCALED = [files_to_report]
