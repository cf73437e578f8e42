"""Large cohorts, factors with many levels and sparse matrices, on one thread for each side."""

import itertools

import numpy as np
import pandas as pd
from scipy import sparse

import borrowstat as bs
import loop_rivals
from harness import YARDSTICK, Row, agreement, measure, on_one_thread, ours, theirs


def cohort(features, samples, columns, missing=0.03, seed=0):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(samples, columns))
    design[:, 0], design[:, 1] = 1, np.arange(samples) % 2
    y = rng.normal(8, 1, (features, samples))
    for row in y if missing else ():
        row[rng.random(samples) < missing] = np.nan
    return y, design


def ordinary_t(*model, term=1, **options):
    return bs.lm_fit(*model, **options).ordinary().statistics(term).t


@on_one_thread
def cohorts_with_gaps(options):
    for features, samples, columns in [(1000, 5000, 200), (300, 50_000, 30), (300, 50_000, 100)]:
        y, design = cohort(features * options.scale, samples, columns)
        job = f"Fit to t, {len(y):,} × {samples:,}, {columns} covariates, 3% missing"
        t, row = ours(job, lambda y=y, design=design: ordinary_t(y, design), 2)
        yield row
        yield theirs(job, "NumPy loop", lambda x=(y, design): loop_rivals.t_with_gaps(*x), t, "2")


@on_one_thread
def plates_with_gaps(options):
    y, design = cohort(1000 * options.scale, 5000, 10)
    design = np.column_stack([design, np.equal.outer(np.arange(5000) % 191, np.arange(1, 191))])
    job = f"Fit to t, {len(y):,} × 5,000, 10 covariates, 191 plates, 3% missing"
    t, row = ours(job, lambda: ordinary_t(y, design), 2)
    yield row
    yield theirs(job, "NumPy loop", lambda: loop_rivals.t_with_gaps(y, design), t, "2")


@on_one_thread
def pairs(options):
    count = 150 * options.scale
    sheet = pd.DataFrame({"pair": np.arange(2 * count) // 2, "time": ["a", "b"] * count})
    for name, missing in [("10% missing", 0.1), ("weighted", 0)]:
        y = cohort(5000, 2 * count, 2, missing)[0]
        weights = None if missing else np.random.default_rng(1).lognormal(0, 0.5, y.shape)
        job = f"Fit to t, 5,000 features, {count:,} fixed pairs, {name}"
        model = y, "~ time + C(pair)", sheet
        t, row = ours(job, lambda x=model, w=weights: ordinary_t(*x, term="time", weights=w), 2)
        yield row
        rival = YARDSTICK + "the paired t in NumPy"
        yield theirs(job, rival, lambda x=(y, weights): loop_rivals.t_within_pairs(*x), t)


@on_one_thread
def comparisons(options):
    rng, samples = np.random.default_rng(0), 5000
    sheet = pd.DataFrame({"group": ["a", "b"] * (samples // 2), "age": rng.normal(50, 9, samples)})
    sheet["plate"] = [f"p{k}" for k in rng.integers(0, 200, samples)]
    y, job = cohort(1000, samples, 2, 0)[0], "compare() beside plate:age, 200 plates, 1,000 × 5,000"
    fit, seconds, memory = measure(lambda: bs.lm_fit(y, "~ group + plate + plate:age", sheet), 2)
    yield ours(job, lambda: fit.compare("group", "b", "a"), 1)[1]
    yield Row(job, YARDSTICK + "the fit", seconds, 1, memory, target="1")

    y, job = cohort(20_000, 300, 2)[0], "contrasts(), 435 pairs of 30 groups, 20,000 × 300"
    sheet = {"group": [f"g{k % 30}" for k in range(300)]}
    each = {f"{a} v {b}": f"g{a} - g{b}" for a, b in itertools.combinations(range(30), 2)}
    fit, seconds, memory = measure(lambda: bs.lm_fit(y, "~ group", sheet), 3)
    yield ours(job, lambda: fit.contrasts(each), 1)[1]
    yield Row(job, YARDSTICK + "the fit", seconds, 1, memory, target="0.33")


@on_one_thread
def anova(options):
    y, design = cohort(10_000 * options.scale, 500, 8)
    sheet = pd.DataFrame(design[:, 1:]).add_prefix("x")
    rng = np.random.default_rng(2)
    sheet = sheet.assign(**{f"f{k}": rng.choice(list("abcd"), 500) for k in range(8)})
    formula = "~ " + " + ".join(sheet.columns)
    job = f"anova, 15 terms, {len(y):,} × 500, 3% missing"
    yield ours(job, lambda: bs.anova(y, formula, sheet), 3)[1]
    _, seconds, memory = measure(lambda: bs.lm_fit(y, formula, sheet), 3)
    yield Row(job, YARDSTICK + "one fit", seconds, 1, memory, target="0.33")


@on_one_thread
def sparse_fit(options):
    rng, shape = np.random.default_rng(0), (2000 * options.scale, 50_000)
    y = sparse.random_array(shape, density=0.05, format="csr", rng=rng)
    y.data = np.log2(1 + rng.exponential(8, y.nnz))
    design = cohort(1, shape[1], 5)[1]
    for layout in (y, y.tocsc()):
        job = f"Fit to t, sparse ({layout.format}), {shape[0]:,} × 50,000, 5% filled"
        t, row = ours(job, lambda y=layout: ordinary_t(y, design, values="log"), 3)
        yield row
        yield theirs(job, "SciPy", lambda y=layout: loop_rivals.sparse_t(y, design), t)
        seconds = measure(lambda y=layout: y @ design, 3)[1]
        yield Row(job, YARDSTICK + "one sparse product", seconds, 1, target="0.5")


@on_one_thread
def exploration(options):
    y = cohort(85_000 * options.scale, 200, 2, 0)[0]
    y += np.outer(np.sin(np.arange(len(y))), np.arange(200) % 2)
    product = measure(lambda: y.T @ y, 3)[1]
    job = f"pca with loadings, {len(y):,} × 200"
    result, row = ours(job, lambda: bs.pca(y), 2)
    yield row
    (scores, _), seconds, memory = measure(lambda: loop_rivals.principal_components(y), 2)
    difference = agreement(result.scores.abs(), np.abs(scores), 1e-7, 1)
    yield Row(job, "NumPy", seconds, 1, memory, difference, "1")
    yield Row(job, YARDSTICK + "YᵀY in BLAS", product, 1)

    job = f"quality_control, {len(y):,} × 200"
    result, row = ours(job, lambda: bs.quality_control(y), 2)
    yield row
    found, seconds, memory = measure(lambda: loop_rivals.sample_quality(y), 1)
    answer = result.table[["q25", "median", "q75", "rle_q25", "rle_median", "rle_q75"]]
    answer = np.vstack([answer.T, result.correlations])
    yield Row(job, "NumPy", seconds, 1, memory, agreement(answer, np.vstack(found[:3]), 1e-9, 1))
    yield Row(job, YARDSTICK + "YᵀY in BLAS", product, 1, target="0.25")


@on_one_thread
def cox_in_a_cohort(options):
    rng, samples = np.random.default_rng(0), 5000 * options.scale
    y, x = rng.normal(size=(40, samples)), rng.normal(size=(samples, 20))
    time, event = rng.exponential(np.exp(-0.5 * x[:, 0] - 0.2 * y[0])), rng.random(samples) < 0.3
    job = f"Cox, 40 × {samples:,}, 20 covariates"
    z, row = ours(job, lambda: bs.cox_fit(y, time=time, event=event, adjust=x).statistics().z, 2)
    yield row
    yield theirs(job, "NumPy Newton", lambda: loop_rivals.cox_z(y, time, event, x), z, "2", 1e-6)


@on_one_thread
def batches(options):
    y, kept = cohort(5000 * options.scale, 2000, 2, 0)
    batch, job = np.arange(2000) // 16, f"remove_batch_effects, {len(y):,} × 2,000, 125 batches"
    answer, row = ours(job, lambda: bs.remove_batch_effects(y, batch, keep=kept), 3)
    yield row
    yield theirs(job, "NumPy", lambda: loop_rivals.without_batches(y, kept, batch), answer, "2")


SCALED = [
    cohorts_with_gaps,
    plates_with_gaps,
    pairs,
    anova,
    sparse_fit,
    exploration,
    cox_in_a_cohort,
    batches,
]
JOBS = [*SCALED, comparisons]
