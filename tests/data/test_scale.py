"""Raw values are never fitted as logs unasked, by a script or by the command; logs always are."""

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import borrowstat as bs
from borrowstat import _core
from expected import assert_close, read
from studies import LOGS, RAW, allow_statuses, seeds

pytestmark = allow_statuses
SHEET = bs.simulate.two_groups().samples


def matrix(make, seed, features=3000):
    y = bs.simulate.two_groups(features, seed=seed).values.to_numpy()
    return np.array(make(y, np.random.default_rng(seed)), float)


@pytest.mark.parametrize("kind", RAW)
@pytest.mark.parametrize("method", [bs.lm_fit, bs.anova])
def test_raw_values_are_refused_until_they_are_meant(kind, method):
    for seed in range(10):
        y = matrix(RAW[kind], seed)
        with pytest.raises(bs.InputError, match="may not hold log values") as refusal:
            method(y, "~ group", SHEET)
    assert refusal.value.options == (bs.Option("values", "as-is"),)
    fit = method(y, "~ group", SHEET, values="as-is")
    assert_close(fit.ave_expr, y.mean(axis=1))


@pytest.mark.parametrize("kind", LOGS)
def test_logs_of_every_usual_kind_pass(kind):
    for seed in range(10):
        y = matrix(LOGS[kind], seed)
        assert_close(bs.lm_fit(y, "~ group", SHEET).ave_expr, pd.DataFrame(y).mean(axis=1))


def test_counts_are_refused_in_every_form():
    counts = matrix(RAW["counts"], 0)
    forms = [
        counts.astype(np.float32),
        counts.astype(int),
        np.asfortranarray(counts),
        counts[:3],
        da.from_array(counts, (700, 5)),
        anndata.AnnData(counts.T, SHEET),
        pd.DataFrame(counts, columns=SHEET.index),
    ]
    for y in forms:
        with pytest.raises(ValueError, match="whole numbers, and reach"):
            bs.lm_fit(y, "~ group", SHEET)
    with pytest.raises(ValueError, match="whole numbers, and reach"):
        bs.lm_fit(counts, "~ group", SHEET, values="log")


def test_tests_of_any_measure_refuse_only_raw_sizes():
    counts, genotypes = matrix(RAW["counts"], 0), np.random.default_rng(0).integers(0, 3, (90, 12))
    for method in (
        lambda y, **meant: bs.t_test(y, "group", "treated", "control", SHEET, **meant),
        lambda y, **meant: bs.cox_fit(y, SHEET, time="age", event=[1] * 12, **meant),
    ):
        with pytest.raises(ValueError, match="as-is"):
            method(counts)
        assert_close(method(counts, values="as-is").ave_expr, counts.mean(axis=1))
        assert_close(method(genotypes).ave_expr, genotypes.mean(axis=1))


def test_zeros_that_may_be_missing_are_not_fitted_unasked():
    y = matrix(lambda y, rng: np.where(y < 5, 0, y + 17), 0)
    with pytest.raises(ValueError, match="stand for missing values"):
        bs.lm_fit(y, "~ group", SHEET)
    assert_close(bs.lm_fit(y, "~ group", SHEET, values="log").ave_expr, y.mean(axis=1))


def test_the_check_reads_only_a_sample(monkeypatch):
    sizes = []
    for name in ("census", "value_shape"):
        kernel = getattr(_core, name)
        monkeypatch.setattr(_core, name, lambda y, kernel=kernel: sizes.append(y.size) or kernel(y))
    y = matrix(LOGS["log2(x + 1)"], 0, 200_000)
    bs.lm_fit(y, "~ group", SHEET)
    assert 0 < sum(sizes) < y.size / 40


@given(seeds, st.integers(1, 500), st.integers(1, 9), st.sampled_from([0, 1, 9]))
def test_the_kernels_match_their_definitions(seed, features, samples, decimals):
    rng = np.random.default_rng(seed)
    y = rng.uniform(0, 9, (features, 1)) * rng.normal(1, 0.4, (features, samples))
    y = np.where(rng.random(y.shape) < 0.1, rng.choice([np.nan, np.inf]), y.round(decimals))
    y[0, 0], table = 3, pd.DataFrame(y, copy=False)
    x = y[np.isfinite(y)]
    census = len(x), (x == 0).sum(), (x % 1 != 0).sum(), x.min(), x.max(), x[x != 0].min()
    assert _core.census(y) == census
    quantiles, correlation, ratio = _core.value_shape(y)
    assert_close(quantiles, np.quantile(x, [0.001, 0.01, 0.25, 0.5, 0.99]))
    if decimals < 9:
        return  # Rounding decides the order of tied means.
    table = table.where(np.isfinite(y)).dropna(thresh=2)
    order = np.argsort(table.mean(axis=1).to_numpy())
    means, sds = (z.to_numpy()[order] for z in (table.mean(axis=1), table.std(axis=1, ddof=0)))
    upper, top = (
        table[table.min(axis=1) > table.min(axis=1).median()],
        slice(len(means) * 19 // 20, None),
    )
    pair = upper.min(axis=1), upper.std(axis=1, ddof=0)
    assert_close(correlation, stats.spearmanr(*pair)[0] if len(upper) >= 30 else np.nan)
    level = means[top][len(means[top]) // 2] if len(means) else 0
    lower = sds[(means >= level / 3) & (means < level / 1.5)]
    is_enough = min(len(lower), len(sds[top])) >= 10
    assert_close(ratio, np.median(sds[top]) / np.median(lower) if is_enough else np.nan)


def test_real_counts_are_refused_and_their_logs_pass(shared):
    counts = read(shared / "data/rnaseq/counts.tsv.gz")
    sheet = read(shared / "data/rnaseq/samples.tsv")
    per_million = counts / counts.sum() * 1e6
    for y in (counts, per_million):
        with pytest.raises(ValueError, match="may not hold log values"):
            bs.lm_fit(y, "~ group", sheet)
        for logs in (np.log2(y + 1), np.log1p(y)):
            assert_close(bs.lm_fit(logs, "~ group", sheet).ave_expr, logs.mean(axis=1))


@pytest.mark.parametrize("column", range(12))
def test_one_unlogged_sample_is_refused_wherever_it_is(column):
    y = matrix(LOGS["intensities"], 0)
    y[:, column] = 2 ** y[:, column]
    with pytest.raises(ValueError, match="may not hold log values"):
        bs.lm_fit(y, "~ group", SHEET)


@pytest.mark.parametrize(("level", "sd", "changed", "effect"), [(8, 0.5, 200, 2), (5, 1, 600, 3)])
def test_a_difference_between_groups_is_not_taken_for_spread(level, sd, changed, effect):
    y = np.random.default_rng(0).normal(level, sd, (2000, 12))
    y[:changed, 6:] += effect
    assert bs.lm_fit(y, "~ group", SHEET).estimate()[:changed].mean() == pytest.approx(effect, 0.05)
