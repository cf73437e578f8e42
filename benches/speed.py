"""Prints one table of borrowstat beside its rivals: python benches/speed.py [WORD ...]"""

import argparse
import importlib
import math
import os
from pathlib import Path

COLUMNS = ["Job", "Contender", "Seconds", "× ours", "Target", "Threads", "Extra MB", "Difference"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the jobs whose names contain these words")
    parser.add_argument("--quick", action="store_true", help="leave out R and the slow peers")
    parser.add_argument("--usual", action="store_true", help="leave out the tenfold sizes")
    parser.add_argument("--r-cfdr", type=Path, help="a copy of the R package jamesliley/cfdr")
    parser.add_argument(
        "--shared",
        type=Path,
        default=os.environ.get("BORROWSTAT_SHARED"),
        help="the folder of real data (default: $BORROWSTAT_SHARED)",
    )
    options = parser.parse_args()
    print_line(COLUMNS)
    print_line(["---"] * len(COLUMNS))
    for path in sorted(Path(__file__).parent.glob("jobs_*.py")):
        module = importlib.import_module(path.stem)
        for job in module.JOBS:
            name = f"{path.stem}.{job.__name__}"
            if options.only and not any(word in name for word in options.only):
                continue
            print_rows(job(argparse.Namespace(**vars(options), scale=1)))
            if job in getattr(module, "SCALED", ()) and not options.usual:
                print_rows(job(argparse.Namespace(**vars(options) | {"quick": True}, scale=10)))


def print_rows(rows):
    ours = None
    for row in rows:
        is_first = ours is None or row.job != ours.job
        ours = row if is_first else ours
        print_line(
            [
                row.job if is_first else "",
                row.contender,
                f"{row.seconds:.3g}",
                "" if is_first else f"{row.seconds / ours.seconds:,.2f}",
                row.target,
                row.threads,
                "" if math.isnan(row.extra_mb) else f"{row.extra_mb:.0f}",
                row.agreement,
            ]
        )


def print_line(cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
