"""Writes simulated files, and runs both commands on them."""

import shlex
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click
import numpy as np

import borrowstat as bs

from ._run import running
from ._terminal import say

_SEED = 1
_VARIANTS = 200_000
# Human autosomes, in Mb.
_LENGTHS = "248 242 198 190 181 171 159 145 138 134 135 133 114 107 102 90 83 80 59 64 47 51"


def run_demo(context: click.Context, folder: Path) -> None:
    data, tables = folder / "data", _study() | _traits()
    with running(SimpleNamespace(seed=_SEED), data, list(tables), []) as run:
        for name, columns in tables.items():
            run.write(name, columns)
    matrix, sheet, trait, related = (str(data / name) for name in tables)
    commands = {
        "de": [
            matrix,
            sheet,
            "--design",
            "~ group + age",
            "--compare",
            "group",
            "treated",
            "control",
        ],
        "cfdr": [trait, related],
    }
    for name, arguments in commands.items():
        words = [name, *arguments, "-o", str(folder / name)]
        say(f"\n$ borrowstat {shlex.join(words)}", bold=True)
        context.find_root().command.main(words, "borrowstat", standalone_mode=False, obj=words)
    say(f"\nOpen {folder / 'de' / 'report.html'} and {folder / 'cfdr' / 'report.html'}", bold=True)


def _study() -> dict[str, dict[str, Any]]:
    study = bs.simulate.two_groups(8000, seed=_SEED)
    values, samples = study.values.round(4), study.samples
    return {
        "expression.tsv": {"gene": values.index, **{name: values[name] for name in values.columns}},
        "samples.tsv": {
            "sample": samples.index,
            **{name: samples[name] for name in samples.columns},
        },
    }


def _traits() -> dict[str, dict[str, Any]]:
    """Two traits with 40 loci of their own and 80 in common, each a run of linked variants."""
    rng = np.random.default_rng(_SEED)
    lengths = np.array(_LENGTHS.split(), np.int64) * 10**6
    ends = np.cumsum(lengths)
    place = np.sort(rng.choice(ends[-1], _VARIANTS, replace=False))
    chrom = np.searchsorted(ends, place, "right")
    variants = {
        "id": np.array([f"snp{k + 1}" for k in range(_VARIANTS)], object),
        "chrom": chrom + 1,
        "pos": place - (ends - lengths)[chrom] + 1,
    }
    z = rng.standard_normal((2, _VARIANTS))
    for k, lead in enumerate(rng.choice(np.arange(50, _VARIANTS - 50), 160, replace=False)):
        near = np.arange(lead - 25, lead + 26)
        linkage = np.exp(-np.abs(place[near] - place[lead]) / 2.5e5) * rng.uniform(0.5, 1, 51)
        linkage *= chrom[near] == chrom[lead]
        sizes = np.array([3, 4.5]) + rng.exponential(1.5, 2)
        z[:, near] += np.outer(np.minimum(sizes, 10) * (k < 120, k >= 40), linkage)
    p = 2 * bs.tails.norm_sf(np.abs(z))
    return {
        name: variants | {"p": values.astype(np.float32)}
        for name, values in zip(("trait.tsv.gz", "related.tsv.gz"), p, strict=True)
    }
