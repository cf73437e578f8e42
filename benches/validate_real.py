"""The FDR and power of `bs.differential` at its defaults, on real studies with known truth.

BORROWSTAT_SHARED=../shared python benches/validate_real.py -o real.tsv

Each study is split at random at each size that it can fill, with no changes and with planted ones.
limma and edgeR, in R, get the first of those splits. Every study counts equally in a mean.
Time courses are split by subject, and there limma is the classic route, with its one correlation.
"""

import argparse
import tempfile
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import borrowstat as bs
import real_splits
from omics_studies import BETWEEN, course
from validate_chart import markdown
from validate_omics import OURS, counted, in_r, leave_for_r
from validate_runs import use_one_thread

SIZES = [(3, 3), (5, 5), (10, 10), (3, 6), (4, 16), (3, 20), (5, 35)]
# By the share of the features that change: our splits, and the peers'.
SPLITS = {0: (60, 25), 0.1: (20, 10)}
FLU, SIMULATED = ["asx", "sx"], ["independent", "serial", "drift"]
COURSES = {"slope": "day", "curve": "ns(day, df=3)"}


def generator(seed, *what):
    return np.random.default_rng([zlib.crc32(repr(what).encode()), seed])


def row(table, effect, **labels):
    counts = counted(table, effect)
    return labels | {name: counts[name][0] for name in ("true", "false")}


def analysed(study, *design, **options):
    with warnings.catch_warnings(action="ignore", category=bs.BorrowstatWarning):
        kind = study.route
        return bs.differential(study.values, *design, study.samples, values=kind, **options).table()


def splits(seed, with_r, case):
    name, sizes, changed = case
    labels = {"study": name, "size": "{} v {}".format(*sizes), "changed": changed}
    rows, effects = [], {}
    with tempfile.TemporaryDirectory() as root:
        for run in range(SPLITS[changed][0]):
            study = real_splits.split(generator(seed, case, run), *case)
            table, effect = analysed(study, "~ group", compare=[BETWEEN]), study.effects[BETWEEN]
            rows.append(row(table, effect, **labels, run=run, method=OURS))
            if with_r and run < SPLITS[changed][1]:
                (folder := Path(root, str(run))).mkdir()
                leave_for_r(study, folder)
                effects[folder] = effect
        routes = {"limma": study.route} | ({"edgeR": "edgeR"} if study.route == "counts" else {})
        for method, route in routes.items() if effects else ():
            in_r(route, effects)
            for run, (folder, effect) in enumerate(effects.items()):
                table = pd.read_csv(folder / "r.tsv", sep="\t", index_col=0)
                rows.append(row(table, effect, **labels, run=run, method=method))
    return rows


def courses(seed, case):
    """An F-test has no direction, so a hit is true if its feature changed."""
    name, shape, changed = case
    simulate, source = (real_splits.flu_course, "flu") if name in FLU else (course, name)
    labels, rows = {"study": name, "size": f"{source}, {shape}", "changed": changed}, []
    design, term = f"~ group * {COURSES[shape]} + (1|subject)", f"group:{COURSES[shape]}"
    for run in range(SPLITS[changed][0]):
        study = simulate(generator(seed, case, run), name, changed)
        effect = np.abs(study.effects[BETWEEN])
        for method, options in {OURS: {}, "limma": {"classic": True}}.items():
            table = analysed(study, design, term=term, **options).assign(estimate=1)
            rows.append(row(table, effect, **labels, run=run, method=method))
    return rows


def mean_fdr(rows):
    """With no changes, that is the share of the splits with a hit."""
    if rows.empty:
        return ""
    shares = (rows.false / (rows.false + rows.true).clip(lower=1)).groupby(rows.study)
    se = np.sqrt((shares.sem() ** 2).sum()) / shares.ngroups
    return f"{100 * shares.mean().mean():.1f} ± {100 * se:.1f}"


def relative_power(rows, method):
    """Over limma's true hits in the same splits."""
    true = rows.pivot(index=["study", "run"], columns="method", values="true")
    if not {method, "limma"} <= set(true):
        return ""
    sums = true[[method, "limma"]].dropna().groupby("study").sum()
    return f"{(sums[method] / sums.limma).mean():.0%}"


def summary(table):
    for size, rows in table.groupby("size", sort=False):
        null, planted = rows[rows.changed == 0], rows[rows.changed > 0]
        cells = {"Split": size, "Studies": str(rows.study.nunique())}
        for name, own in {"Null": null, "FDR": planted}.items():
            for method in table.method.unique():
                cells[f"{name}: {method}"] = mean_fdr(own[own.method == method])
        yield cells | {"True hits": relative_power(planted, OURS)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("-o", "--output", type=Path, default=Path("real.tsv"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-r", action="store_true", help="leave R out")
    options = parser.parse_args()
    names = real_splits.DEVELOPED_ON + real_splits.HELD_OUT
    cases = [
        (name, sizes, changed)
        for sizes in SIZES
        for name in names
        for changed in SPLITS
        if sum(sizes) <= len(real_splits.one_group(name))
    ]
    in_time = [
        (x, shape, changed) for x in FLU + SIMULATED for shape in COURSES for changed in SPLITS
    ]
    with ProcessPoolExecutor(bs.get_threads(), initializer=use_one_thread) as pool:
        parts = [*pool.map(partial(splits, options.seed, not options.no_r), cases)]
        parts += pool.map(partial(courses, options.seed), in_time)
    table = pd.DataFrame([row for part in parts for row in part])
    table.to_csv(options.output, sep="\t", index=False)
    views = {
        "All studies": table[table.study.isin(names) & (table.method != "edgeR")],
        "Held out": table[table.study.isin(real_splits.HELD_OUT) & (table.method != "edgeR")],
        "Counts": table[table.study.isin(table.study[table.method == "edgeR"])],
        "Time courses": table[~table.study.isin(names)],
    }
    for title, rows in views.items():
        if len(rows):
            print(f"\n{title}\n\n{markdown(list(summary(rows)))}")


if __name__ == "__main__":
    main()
