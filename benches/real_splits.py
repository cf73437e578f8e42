"""Studies with known truth and real noise: random splits of one biological group.

A tenth of the features can be given a change. Logs are shifted, and counts are thinned binomially
(Gerard 2020). The data are found through BORROWSTAT_SHARED.
"""

import functools
import os
from pathlib import Path

import numpy as np
import pandas as pd

import borrowstat as bs
from omics_studies import BETWEEN, Simulated, labelled, two_groups

DEVELOPED_ON = ["pickrell", "yeast48", "nanostring", "liver_tox", "meth450k", "tcga_rppa"]
HELD_OUT = ["montgomery", "mirna_cervix", "flu", "srbct", "somascan", "tcga_mirna"]


@functools.cache
def read(name):
    """The values, the sheet, and the study's row of the index."""
    folder = Path(os.environ["BORROWSTAT_SHARED"], "data", "studies")
    values, sheet, index = (
        pd.read_csv(folder / file, sep="\t", index_col=0)
        for file in (f"{name}/values.tsv.gz", f"{name}/samples.tsv", "index.tsv")
    )
    return values, sheet, index.loc[name]


def one_group(name):
    _, sheet, about = read(name)
    return sheet.query(about["one_group"]).index


def changes(rng, logs, replicates, changed):
    """Their mean is 2.4 typical standard deviations for 3 replicates, and falls as their root."""
    size = np.nanmedian(logs.std(axis=1, ddof=1)) * np.sqrt(3 / replicates)
    signs = rng.choice([-1, 1], len(logs)) * (rng.random(len(logs)) < changed)
    return size * rng.gamma(4, 0.6, len(logs)) * signs


def split(rng, name, sizes, changed):
    values, _, about = read(name)
    y = values[rng.permutation(one_group(name))[: sum(sizes)]].to_numpy(float)
    samples, kind = two_groups(sizes), about["values"]
    is_case = (samples.group == "case").to_numpy()
    if kind == "counts":
        logs = np.log2((y + 0.5) / y.sum(axis=0))
        logs = np.where(np.median(y, axis=1, keepdims=True) > 10, logs, np.nan)
    else:
        logs = {"log": y, "intensities": np.log2(y.clip(1e-9)), "beta": _m_values(y)}[kind]
    effect = changes(rng, logs, sizes[0], changed)
    shifts = np.outer(effect, is_case)
    if kind == "counts":
        y = rng.binomial(y.round().astype(int), 2 ** (shifts - shifts.max(axis=1, keepdims=True)))
    else:
        y = {"log": np.array, "intensities": np.exp2, "beta": bs.m_to_beta}[kind](logs + shifts)
    return Simulated(labelled(y, samples), samples, {BETWEEN: effect}, route=kind)


def _m_values(beta):
    beta = beta.clip(0.001, 0.999)
    return np.log2(beta / (1 - beta))


def flu_course(rng, condition, changed):
    """The subjects of one condition in two arms. A change grows steadily with time."""
    values, sheet, _ = read("flu")
    sheet = sheet[sheet.Condition == condition]
    subjects = rng.permutation(sheet.Subject.unique())
    is_case = sheet.Subject.isin(subjects[: len(subjects) // 2])
    samples = pd.DataFrame(
        {
            "subject": sheet.Subject,
            "group": np.where(is_case, "case", "control"),
            "day": sheet.Hours.str[1:].astype(float) / 24,
        }
    )
    y = values[sheet.index].to_numpy()
    effect = changes(rng, y, 4, changed)
    y = y + np.outer(effect, is_case * samples.day / samples.day.max())
    return Simulated(labelled(y, samples), samples, {BETWEEN: effect})
