"""Mixed models for every feature. R's time is that of its first few hundred, scaled up."""

from dataclasses import replace

import numpy as np
import pandas as pd

import borrowstat as bs
from harness import Row, agreement, has_r, measure_r, ours

IN_R = 300
LOOP = """t(apply(y, 1, function(row) {{
  fit <- suppressMessages(lmer(row ~ group + time + {random}))
  coef(summary(fit))["group", c("Estimate", "Std. Error")]
}}))"""


def simulate(features, subjects, samples, weights=1.0):
    """Subjects give unequal numbers of samples, which lie on ten plates at random."""
    rng = np.random.default_rng(0)
    subject = np.sort(np.r_[np.arange(subjects), rng.integers(0, subjects, samples - subjects)])
    plate, time = rng.permutation(samples) % 10, rng.normal(size=samples)
    sheet = pd.DataFrame({"subject": subject, "plate": plate, "group": subject % 2, "time": time})
    y = rng.normal(size=(features, samples)) / np.sqrt(weights)
    y += (
        rng.choice([0.2, 0.7, 2], (features, 1)) * rng.normal(size=(features, subjects))[:, subject]
    )
    y += rng.choice([0, 0.5], (features, 1)) * rng.normal(size=(features, 10))[:, plate]
    return 0.2 * y + rng.normal(8, 2, (features, 1)), sheet


def against_lmertest(options):
    y, sheet = simulate(20_000, 25, 100)
    for name, random, target in [
        ("one intercept", "(1|subject)", "1,000"),
        ("two crossed", "(1|subject) + (1|plate)", "100"),
    ]:
        job = f"Mixed model, 20,000 × 100, {name}"

        def fit(random=random):
            return bs.lm_fit(y, f"~ group + time + {random}", sheet)

        yield ours(job, lambda: fit().e_bayes().top_table("group", n=None), 3)[1]
        own, row = ours(job, lambda: fit().ordinary().top_table("group", n=None, sort=False), 3)
        row.contender = "ours, unmoderated"
        yield row
        if has_r("lmerTest") and not options.quick:
            code, columns = LOOP.format(random=random), sheet.to_dict("series")
            theirs, seconds, _ = measure_r("library(lmerTest)", code, y=y[:IN_R], **columns)
            # At its defaults, lmer stops its search at about this precision.
            difference = agreement(
                own[["estimate", "se"]][:IN_R].T.to_numpy().ravel(), theirs, 1e-3, 0.1
            )
            contender, seconds = f"R lmerTest, scaled from {IN_R}", seconds * len(y) / IN_R
            yield Row(job, contender, seconds, 1, agreement=difference, target=target)


def many_subjects(options):
    subjects = 1000 * options.scale
    job = f"Mixed model, 500 weighted features, {subjects:,} subjects × 3"
    given = {"weights": np.random.default_rng(1).lognormal(0, 0.5, (500, 3 * subjects))}
    y, sheet = simulate(500, subjects, 3 * subjects, **given)

    def fit(correlation):
        return bs.lm_fit(
            y, "~ group + time", sheet, block="subject", correlation=correlation, **given
        ).e_bayes()

    yield ours(job, lambda: fit(None), 2)[1]
    yield replace(ours(job, lambda: fit("consensus"), 2)[1], contender="ours, by the consensus")


SCALED = [many_subjects]
JOBS = [against_lmertest, many_subjects]
