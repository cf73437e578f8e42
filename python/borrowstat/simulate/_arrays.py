"""A simulated study of tumours on one-colour spotted arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import whole_number
from .._base.results import Result
from .._base.types import pd


@dataclass(frozen=True, eq=False, repr=False)
class ArrayStudy(Result):
    """The result of `array_study`.

    Attributes:
        intensities: Raw values, with a row for each spot. A few are missing.
        background: The local background measured around each spot.
        probes: Each spot's probe.
        samples: ``tissue``, ``batch``, ``age`` and ``sex``; and for tumours ``grade``, ``months``
            and ``died``.
        subtypes: Each tumour's true subtype, which bears on its grade.
        effects: Each probe's true log₂ difference of ``tumour`` from normal, and of ``subtype`` B
            from A.
        survival_marker: The one probe that bears on survival.
    """

    intensities: pd.DataFrame
    background: pd.DataFrame
    probes: pd.Series[Any]
    samples: pd.DataFrame
    subtypes: pd.Series[Any]
    effects: pd.DataFrame
    survival_marker: str

    def __repr__(self) -> str:
        tumours = len(self.subtypes)
        return (
            f"ArrayStudy: {len(self.effects):,} probes in {len(self.probes):,} spots, "
            f"{tumours} tumours and {len(self.samples) - tumours} normals"
        )


def array_study(
    probes: int = 955, tumours: int = 42, normals: int = 6, *, cohort: int = 1, seed: int = 0
) -> ArrayStudy:
    """Raw arrays with 4 to 8 spots a probe, two batches, two subtypes and a survival marker.

    In tumours 8% of the probes change, and another 6% differ between the subtypes. Each `cohort`
    of one `seed` has the same probes and effects, and new patients.

    >>> bs.simulate.array_study(100, 10, 2).intensities.shape[1]
    12
    """
    probes = whole_number(probes, "probes", 20)
    tumours, normals = whole_number(tumours, "tumours", 2), whole_number(normals, "normals", 0)
    count, rng = tumours + normals, np.random.default_rng(seed)
    level = np.log2(5 + rng.exponential(1000, probes))
    marker, *planted = rng.permutation(probes)
    level[marker] = 10.5
    sizes = rng.choice([-1, 1], probes) * rng.uniform(0.8, 1.6, probes)
    changed, differing = np.split(planted, [round(0.08 * probes), round(0.14 * probes)])[:2]
    effects = np.zeros((probes, 2))
    effects[changed, 0], effects[differing, 1] = sizes[changed], sizes[differing]
    probe_of_spot = rng.permutation(np.repeat(np.arange(probes), rng.integers(4, 9, probes)))
    sd = np.sqrt(0.05 * 10 / rng.chisquare(10, (probes, 1)))

    rng = np.random.default_rng([seed, whole_number(cohort, "cohort", 1)])
    is_b = rng.permutation(tumours) < 0.4 * tumours
    risk, batch = rng.standard_normal(tumours), np.arange(count) % 2
    logs = level[:, None] + sd * rng.standard_normal((probes, count))
    logs[:, :tumours] += effects[:, :1] + effects[:, 1:] * (is_b - is_b.mean())
    logs[marker, :tumours] = level[marker] + 0.6 * (risk - risk.mean())
    logs += rng.normal(0, 0.2, (probes, 1)) * (2 * batch - 1) + rng.normal(0, 0.2, count)
    shape = len(probe_of_spot), count
    local = rng.uniform(60, 120, count) + rng.normal(0, 8, shape)
    signal = 2 ** (logs[probe_of_spot] + rng.normal(0, 0.15, shape))
    raw = signal + local + rng.normal(30, 20, shape)
    raw[rng.random(shape) < 0.002] = np.nan

    death, last_visit = rng.exponential(30 * np.exp(-1.8 * risk)), rng.uniform(60, 180, tumours)
    names = [f"T{cohort}.{k + 1:02}" for k in range(tumours)]
    clinic = {
        "grade": np.where(rng.random(tumours) < np.where(is_b, 0.85, 0.15), "high", "low"),
        "months": np.minimum(death, last_visit).round(1) + 0.1,
        "died": (death <= last_visit).astype(int),
    }
    samples = pd.DataFrame(
        {
            "tissue": np.repeat(["tumour", "normal"], [tumours, normals]),
            "batch": np.array(["first", "second"])[batch],
            "age": rng.integers(40, 85, count),
            "sex": rng.choice(["F", "M"], count),
        },
        index=names + [f"N{cohort}.{k + 1:02}" for k in range(normals)],
    ).join(pd.DataFrame(clinic, names))
    ids = pd.Index([f"probe{k + 1:03}" for k in range(probes)], name="probe")
    spots = pd.Index([f"spot{k + 1}" for k in range(len(raw))])
    return ArrayStudy(
        pd.DataFrame(raw, spots, samples.index),
        pd.DataFrame(local, spots, samples.index),
        pd.Series(ids[probe_of_spot], spots),
        samples,
        pd.Series(np.where(is_b, "B", "A"), names, name="subtype"),
        pd.DataFrame(effects, ids, ["tumour", "subtype"]),
        ids[marker],
    )
