"""Omics studies with known truth, whose features have the levels and spreads of real ones.

The real data are found through BORROWSTAT_SHARED. Each simulator takes a random generator, and
returns a `Simulated`.
"""

import functools
import os
from dataclasses import dataclass, field
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

import borrowstat as bs

FEATURES = 3000
BETWEEN = ("group", "case", "control")
WITHIN = ("phase", "late", "early")


@dataclass
class Simulated:
    values: object
    """A matrix with features in rows, or an AnnData of cells."""
    samples: pd.DataFrame
    effects: dict[tuple[str, str, str], np.ndarray]
    """For each comparison, each feature's true change."""
    options: list[str] = field(default_factory=list)
    """What the command must be told: the design, and what the matrix holds."""
    route: str = "log"
    """The usual route in R; see validate_omics.R."""


@functools.cache
def real(name):
    """Each feature's mean and its standard deviation within groups, in log₂ units."""
    file, design = {
        "mouse": ("expression", "~ strain"),
        "rnaseq": ("counts", "~ group"),
        "proteome": ("abundance", "~ group"),
    }[name]
    folder = Path(os.environ["BORROWSTAT_SHARED"], "data", name)
    y = pd.read_csv(folder / f"{file}.tsv.gz", sep="\t", index_col=0)
    sheet = pd.read_csv(folder / "samples.tsv", sep="\t", index_col=0)
    if name != "rnaseq":
        return y.mean(axis=1).to_numpy(), np.sqrt(bs.lm_fit(y, design, sheet).s2)
    y = y[y.min(axis=1) > 0]
    logs = np.log2(y / (y.sum() * bs.tmm_factors(y)))
    counting = (1 / y).mean(axis=1).to_numpy() / np.log(2) ** 2
    biological = bs.lm_fit(logs, design, sheet, values="log").s2 - counting
    return logs.mean(axis=1).to_numpy(), np.sqrt(biological.clip(0.08**2, 1.5**2))


def features_like(name, rng, count=FEATURES):
    mean, sd = real(name)
    chosen = rng.choice(len(mean), count, replace=False)
    return mean[chosen, None], sd[chosen, None]


def two_groups(sizes):
    sizes = np.broadcast_to(sizes, 2)
    group = np.repeat(["case", "control"], sizes)
    return pd.DataFrame({"group": group}, [f"s{k}" for k in range(len(group))])


def changes(rng, sd, replicates, changed=0.1, up=0.5):
    """Sized so that a study of any size finds some of them, and misses others."""
    size = np.median(sd) * rng.gamma(4, 1, len(sd)) * 2 / np.sqrt(replicates)
    return size * (rng.random(len(sd)) < changed) * np.where(rng.random(len(sd)) < up, 1, -1)


def noise(rng, features, samples):
    """Of unit variance. Features lie in modules of 20, within which they correlate at 0.2."""
    modules = rng.normal(size=(features // 20 + 1, samples))[np.arange(features) // 20]
    return np.sqrt(0.2) * modules + np.sqrt(0.8) * rng.normal(size=(features, samples))


def log_levels(rng, name, n, scale=1.0, spreads=1.0, count=FEATURES, hidden=False, **change):
    """If `hidden`, two factors act on half the features each. One is an SD higher in the cases."""
    mean, sd = features_like(name, rng, count)
    samples = two_groups(n)
    effect = changes(rng, scale * sd, np.min(n), **change)
    errors = scale * sd * spreads * noise(rng, count, len(samples))
    if hidden:
        factors = rng.normal(size=(2, len(samples))) + np.outer([1, 0], samples.group == "case")
        loadings = rng.normal(size=(count, 2)) * (rng.random((count, 2)) < 0.5)
        errors += 1.2 * scale * np.median(sd) * loadings @ factors
    return mean + np.outer(effect, samples.group == "case") + errors, samples, {BETWEEN: effect}


def labelled(y, samples):
    return pd.DataFrame(y, [f"f{k}" for k in range(len(y))], samples.index)


def sequenced(rng, levels, depth=3e6):
    """Reads are shared out, so a rise in some genes is a fall in all the others."""
    shares = 2**levels / (2**levels).sum(axis=0)
    return rng.poisson(shares * depth * rng.lognormal(0, 0.35, levels.shape[1]))


def arrays(rng, n, bad_sample=False, swapped=False, case_spread=1.0, **change):
    spreads = np.where(two_groups(n).group == "case", case_spread, 1.0)
    spreads[0] *= 3 if bad_sample else 1
    y, samples, effects = log_levels(rng, "mouse", n, spreads=spreads, **change)
    if swapped:
        y[:, [0, -1]] = y[:, [-1, 0]]
    return Simulated(labelled(y, samples), samples, effects)


def counts(rng, n, given="counts", **change):
    """People vary about twice as much as the inbred mice of the real study."""
    levels, samples, effects = log_levels(rng, "rnaseq", n, scale=2.0, **change)
    y = labelled(sequenced(rng, levels), samples)
    if given == "counts":
        return Simulated(y, samples, effects, ["--values", "counts"], "counts")
    per_million = 1e6 * y / y.sum()
    if given == "log":
        return Simulated(np.log2(per_million + 1), samples, effects)
    options = ["--values", "intensities", "--offset", "1"]
    return Simulated(per_million, samples, effects, options, "per million")


def silent_groups(rng, n):
    """Eight cell types, with a third of the genes off in most. The two compared do not differ."""
    mean, sd = features_like("rnaseq", rng)
    group = np.repeat(["case", "control", *"cdefgh"], n)
    samples = pd.DataFrame({"group": group}, [f"s{k}" for k in range(len(group))])
    is_off = np.outer(rng.random(FEATURES) < 1 / 3, ~samples.group.isin(BETWEEN[1:]))
    levels = np.where(is_off, -np.inf, mean + 2 * sd * noise(rng, FEATURES, len(group)))
    y = labelled(sequenced(rng, levels), samples)
    return Simulated(y, samples, {BETWEEN: np.zeros(FEATURES)}, ["--values", "counts"], "counts")


def label_free(rng, n, logged=False, extra_loading=0.5, **change):
    """Faint proteins go missing, and more so in samples that were loaded less: the controls."""
    y, samples, effects = log_levels(rng, "proteome", n, **change)
    y = y + 25 + rng.normal(0, 0.3, len(samples)) + extra_loading * (samples.group == "case").values
    is_seen = rng.random(y.shape) < 0.98 * expit((y - np.quantile(y, 0.2)) / 0.6)
    if logged:
        return Simulated(labelled(np.where(is_seen, y, np.nan), samples), samples, effects)
    intensities = labelled(np.where(is_seen, 2**y, 0), samples)
    return Simulated(intensities, samples, effects, ["--values", "intensities"], "intensities")


def cells(rng, n, lanes=1):
    """Each donor gives 15 to 60 cells. With several `lanes`, those are split among them."""
    levels, donors, effects = log_levels(rng, "rnaseq", n, scale=2.0, count=1000)
    donor = np.repeat(np.arange(len(donors)), lanes * rng.integers(15, 60, len(donors)))
    lane = np.arange(len(donor)) % lanes
    by_lane = rng.normal(0, 0.1, (len(levels), lanes))
    own = levels[:, donor] + by_lane[:, lane] + rng.normal(0, 0.7, (len(levels), len(donor)))
    obs = pd.DataFrame(
        {
            "donor": donors.index[donor],
            "group": donors.group.values[donor],
            "lane": lane.astype(str),
        },
        [f"c{k}" for k in range(len(donor))],
    )
    var = pd.DataFrame(index=[f"f{k}" for k in range(len(levels))])
    data = anndata.AnnData(sparse.csr_matrix(sequenced(rng, own, 1500).T.astype("f4")), obs, var)
    design = ["--design", "~ group + C(lane)"] * (lanes > 1)
    return Simulated(data, obs, effects, ["--pseudobulk", "donor", *design], "counts")


def repeated(
    rng,
    subjects,
    visits,
    correlations="varying",
    plates=0,
    missing=0.0,
    given="log",
    changed=0.1,
    renumbered=False,
):
    """`visits` is a number, or the least and the most. Plates are crossed with the subjects."""
    sizes = (
        np.full(subjects, visits) if np.isscalar(visits) else np.resize(range(*visits), subjects)
    )
    subject = np.repeat(np.arange(subjects), rng.permutation(sizes))
    visit = np.arange(len(subject)) - np.searchsorted(subject, subject)
    samples = pd.DataFrame(
        {
            "subject": [f"p{k // 2 if renumbered else k}" for k in subject],
            "group": np.where(subject % 2, "case", "control"),
            "phase": np.where(visit % 2, "late", "early"),
        },
        [f"s{k}" for k in range(len(subject))],
    )
    mean, sd = features_like("mouse" if given == "log" else "rnaseq", rng)
    sd = sd * (1 if given == "log" else 2)
    choices = {"varying": [0.05, 0.05, 0.3, 0.3, 0.8], "equal": [0.3], "none": [0.0]}[correlations]
    share = rng.choice(choices, (FEATURES, 1))
    y = np.sqrt(share) * noise(rng, FEATURES, subjects)[:, subject]
    y += np.sqrt(1 - share) * noise(rng, FEATURES, len(subject))
    design = "~ group + phase + (1|subject)"
    if plates:
        plate = rng.permutation(len(subject)) % plates
        samples["plate"] = [f"plate{k}" for k in plate]
        y += rng.choice([0, 0.3, 1], (FEATURES, 1)) * noise(rng, FEATURES, plates)[:, plate]
        design += " + (1|plate)"
    effects = {
        BETWEEN: changes(rng, sd, subjects / 2 * 1.5, changed),
        WITHIN: changes(rng, sd, len(subject) / 2 * 1.5, changed),
    }
    y = (
        mean
        + sd * y
        + sum(np.outer(x, samples[c] == level) for (c, level, _), x in effects.items())
    )
    y[rng.random(y.shape) < missing] = np.nan
    options = ["--design", design, *["--values", "counts"] * (given == "counts")]
    y = labelled(y if given == "log" else sequenced(rng, y), samples)
    return Simulated(y, samples, effects, options, given)


def with_hidden_batches(rng, n, simulate, **change):
    study = simulate(rng, n, hidden=True, **change)
    study.options += ["--hidden-factors"]
    study.route += " with sva"
    return study


def course(rng, errors, changed):
    """Twelve subjects on six days. Their `errors` are independent, serial, or drift."""
    subject, day = np.divmod(np.arange(72), 6)
    samples = pd.DataFrame(
        {"subject": subject, "group": np.where(subject % 2, "case", "control"), "day": day},
        [f"s{k}" for k in range(72)],
    )
    mean, sd = features_like("mouse", rng)
    y = noise(rng, FEATURES, 72)
    if errors == "serial":
        correlations = 0.7 ** np.abs(day - day[:, None]) * (subject == subject[:, None])
        y = y @ np.linalg.cholesky(correlations).T
    if errors == "drift":
        y += rng.choice([0, 0.2, 0.5], (FEATURES, 1)) * noise(rng, FEATURES, 12)[:, subject] * day
    y += noise(rng, FEATURES, 12)[:, subject]
    effect = changes(rng, sd, 4, changed)
    y = mean + sd * y + np.outer(effect, (samples.group == "case") * day / 5)
    return Simulated(labelled(y, samples), samples, {BETWEEN: effect})
