"""Reading a wide matrix, and the cfdr command from files to a report, beside loading in pandas.

The files are kept in $BORROWSTAT_BENCH_FILES if that is set, and used again by later runs.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import borrowstat as bs
from gwas_files import write_pair
from harness import YARDSTICK, Row, agreement, measure, ours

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
    job = f"The command: two gzipped files of {variants:,} variants to the report"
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
        yield Row(job, YARDSTICK + "their loading in pandas", seconds, 1, extra_mb, difference, "2")


def some_samples(options):
    rng = np.random.default_rng(3)
    values = pa.table(
        [[f"r{k}" for k in range(400)], *rng.normal(8, 1, (50_000, 400)).round(3)],
        ["id", *(f"c{k}" for k in range(50_000))],
    )
    with tempfile.TemporaryDirectory() as scratch:
        path, sheet = Path(scratch, "y.csv"), Path(scratch, "samples.csv")
        pyarrow.csv.write_csv(values, path)
        for letter, layout in (("c", "columns"), ("r", "rows")):
            job = f"Reading 100 samples of a 400 × 50,000 file, in {layout}"
            names = [f"{letter}{4 * k}" for k in range(100)]
            pd.DataFrame({"sample": names, "group": "a"}).to_csv(sheet, index=False)
            found, row = ours(job, lambda: bs.io.read_study(path, sheet).values, 3)
            yield row
            some = {"usecols": ["id", *names]} if letter == "c" else {"skiprows": is_unwanted}
            theirs, seconds, extra_mb = measure(partial(pd.read_csv, path, index_col=0, **some), 2)
            difference = agreement(found.to_numpy(), theirs if letter == "c" else theirs.T, 1e-12)
            yield Row(job, "pandas", seconds, 1, extra_mb, difference, "1")


def is_unwanted(line):
    return line > 0 and line % 4 != 1


SCALED = [files_to_report]
JOBS = [*SCALED, some_samples]
