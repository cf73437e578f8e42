"""Preprocessing against its slow twins, and with awkward input."""

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import borrowstat as bs
from expected import assert_close
from reference import study as twin
from studies import allow_statuses, matrices, seeds

STUDY = bs.simulate.array_study(955, 10, 4)
RAW = STUDY.intensities


@given(matrices())
def test_quantiles(y):
    assert_close(bs.quantile_normalize(y, using="observed"), twin.quantile_normalize(y), 1e-12)


def test_quantiles_of_long_arrays():
    y = np.random.default_rng(0).normal(size=(140_000, 5))
    expected = np.sort(y, axis=0).mean(axis=1)[y.argsort(axis=0).argsort(axis=0)]
    assert_close(bs.quantile_normalize(y), expected, 1e-14)
    np.testing.assert_array_equal(bs.quantile_normalize(y[:, 0]), y[:, 0])
    # Ties and gaps that span several blocks of work.
    tied = y[:60_000, :2].round()
    tied[::3, 1] = np.nan
    grid = np.linspace(0, 1, len(tied))
    columns = [np.sort(x[~np.isnan(x)]) for x in tied.T]
    target = sum(np.interp(grid, np.linspace(0, 1, len(x)), x) for x in columns) / 2
    ranks = pd.DataFrame(tied).rank() - 1
    assert_close(
        bs.quantile_normalize(tied, using="observed"),
        np.interp(ranks / (ranks.count() - 1), grid, target),
    )


@settings(max_examples=24)
@given(seeds, st.sampled_from(["saddle", "mle"]), st.sampled_from([1, 5, 40]), st.integers(-3, 4))
def test_normexp(seed, method, alpha, power):
    rng, truth = np.random.default_rng(seed), np.array([20, 1, alpha]) * 10.0**power
    x = rng.normal(*truth[:2], 1500) + rng.exponential(truth[2], 1500)
    ours = bs.normexp(np.append(x, np.nan), method=method)
    assert_close(ours, [*twin.normexp(x, method, truth), np.nan], 2e-5, relative=True)


@allow_statuses
@pytest.mark.parametrize("method", ["saddle", "mle"])
def test_normexp_converges_far_from_its_model(method):
    rng = np.random.default_rng(0)
    for size in [20, 100, 5000] * 10:
        noise = rng.normal(100, 10, size)
        signal = rng.lognormal(6, 2, size)
        sparse = noise + signal * (np.arange(size) % 10 == 0) + 500 * (np.arange(size) == 0)
        y = np.column_stack([noise + signal, sparse, signal.clip(300), (noise + signal).round(-2)])
        corrected = bs.normexp(y, method=method)
        assert (corrected > 0).all()
        assert (np.diff(np.take_along_axis(corrected, y.argsort(axis=0), 0), axis=0) >= 0).all()


def test_normexp_says_when_its_model_fails():
    signal = np.random.default_rng(0).exponential(100, 1000)
    with pytest.warns(bs.BorrowstatWarning, match="no background noise"):
        assert_close(bs.normexp(signal.clip(30), offset=5), signal.clip(30) - 25, 1e-3)
    for bad, words in [(np.log2(signal), "not skewed"), (7.0, "constant")]:
        with pytest.raises(ValueError, match=rf"{words}.*\(b\)"):
            bs.normexp(pd.DataFrame({"a": signal, "b": bad}))


def test_backgrounds_are_matched_by_label():
    ours = bs.normexp(RAW, background=STUDY.background.iloc[::-1, ::-1], offset=16)
    assert_frame_equal(ours, bs.normexp(RAW - STUDY.background) + 16)


@given(matrices(), seeds)
def test_replicates_and_centring(y, seed):
    ids, frame = np.random.default_rng(seed).integers(0, 6, len(y)), pd.DataFrame(y)
    assert_frame_equal(bs.average_replicates(y, ids), frame.groupby(ids, sort=False).mean())
    medians = [np.median(x) if len(x := column.dropna()) else np.nan for _, column in frame.items()]
    assert_close(bs.median_center(y, using="observed"), y - medians, 1e-14)


@given(matrices(samples=(12, 20)), seeds, st.booleans())
def test_batches_match_the_twin_whatever_their_labels(y, seed, has_more):
    rng, count = np.random.default_rng(seed), y.shape[1]
    sheet = pd.DataFrame({"slide": rng.permutation(count) % 4, "day": np.arange(count) % 2})
    sheet["age"], sheet["purity"] = rng.normal(50, 10, (2, count))
    removed = np.eye(4)[sheet.slide]
    if has_more:
        purity = (sheet.purity - sheet.purity.mean()) / sheet.purity.std(ddof=0)
        removed = np.column_stack([removed, np.eye(2)[sheet.day], purity])
    batch = ["slide", "day"] if has_more else "slide"
    options = {"keep": "~ age", "covariates": "~ purity" if has_more else None}
    ours = bs.remove_batch_effects(y, batch, sheet, **options)
    kept = np.column_stack([np.ones(count), sheet.age])
    assert_close(ours, twin.remove_batch(y, kept, removed), 1e-7)
    renamed = sheet.assign(slide=np.array(list("dacb"))[sheet.slide])
    np.testing.assert_array_equal(bs.remove_batch_effects(y, batch, renamed, **options), ours)


def test_a_feature_missing_from_a_batch_moves_to_the_mean_of_the_rest():
    y = [[np.nan, np.nan, 1, 3, 11, 13]]
    assert_close(bs.remove_batch_effects(y, list("aabbcc")), [[np.nan, np.nan, 6, 8, 6, 8]])


def test_beta_and_m_values_are_inverse():
    m = np.array([-900, -20, 0, 1, 20, np.nan])
    assert_close(bs.beta_to_m(bs.m_to_beta(m)), m, 1e-9)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bs.log2(RAW.mask(RAW > 3000, 0)), r"zero or negative.*spot\d+, sample [TN]1"),
        (lambda: bs.log2([-2.0, 1], offset=2), "after adding 2"),
        (lambda: bs.beta_to_m([0.5, 1]), "clip="),
        (lambda: bs.beta_to_m([0.5, 50], clip=0.01), "outside"),
        (lambda: bs.quantile_normalize([[1, 2], [-np.inf, 3]]), "feature 1, sample 0"),
        (lambda: bs.average_replicates(np.ones((3, 2)), ["a", None, " "]), r"no id \(1, 2\)"),
        (lambda: bs.average_replicates(np.ones((3, 2)), ["a"]), "each of the 3 rows"),
        (lambda: bs.normexp(RAW, background=RAW[1:]), "shape of y"),
        (lambda: bs.remove_batch_effects(RAW, "batch", STUDY.samples, keep="~ batch"), "apart"),
        (lambda: bs.remove_batch_effects(RAW, np.arange(14)), "no residual df"),
        (lambda: bs.remove_batch_effects(RAW, ["batch", "lane"], STUDY.samples), "'lane'"),
        (lambda: bs.remove_batch_effects(RAW, "grade", STUDY.samples), "N1.01"),
        (lambda: bs.quality_control(np.ones((2, 10_001))), "10,000"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_anndata_goes_through_with_its_sheet():
    data = anndata.AnnData(RAW.T, obs=STUDY.samples, var=STUDY.probes.to_frame("probe"))
    data.layers["local"] = STUDY.background.T.to_numpy()
    data = bs.log2(bs.quantile_normalize(bs.normexp(data, background="local")))
    data = bs.remove_batch_effects(bs.average_replicates(data, "probe"), "batch")
    y = bs.log2(bs.quantile_normalize(bs.normexp(RAW, background=STUDY.background)))
    y = bs.remove_batch_effects(bs.average_replicates(y, STUDY.probes), "batch", STUDY.samples)
    assert_frame_equal(data.to_df().T, y)
    assert bs.cluster(data).cut(2).associations(columns="tissue").n.item() == 14


@pytest.mark.parametrize("spots", [900, 140_000])
def test_neither_layout_nor_threads_change_a_bit(spots):
    rng = np.random.default_rng(0)
    y = (rng.exponential(300, (spots, 6)) + rng.normal(100, 20, (spots, 6))).astype(np.float32)
    y[::70, 1] = np.nan

    def answers(y):
        steps = bs.normexp, bs.quantile_normalize, bs.median_center, bs.log2
        return [step(y) for step in steps] + [
            bs.average_replicates(y, np.arange(spots) % 99),
            bs.remove_batch_effects(y, list("ababab")),
            bs.quality_control(y).table.iloc[:, :-1].astype(float),
        ]

    try:
        bs.set_threads(1)
        alone = answers(y.astype(float))
        bs.set_threads(3)
        for one, other in zip(alone, answers(np.asfortranarray(y[::-1])[::-1]), strict=True):
            np.testing.assert_array_equal(one, other)
    finally:
        bs.set_threads(None)


@pytest.mark.parametrize("placeholder", ["---", "NA", " ", None])
def test_rows_without_an_id_are_not_averaged_together(placeholder):
    with pytest.raises(ValueError, match="2 rows have no id"):
        bs.average_replicates(np.ones((4, 2)), ["na", placeholder, "nan", placeholder])


def test_no_step_loses_vooms_weights():
    sheet = {"g": list("aaabbb")}
    counts = np.random.default_rng(1).poisson(np.linspace(5, 500, 300)[:, None], (300, 6))
    logged = bs.voom(counts, "~ g", sheet)
    for step in (bs.quantile_normalize, bs.median_center, bs.average_replicates):
        with pytest.raises(ValueError, match="voom's weights"):
            step(logged)
    assert bs.remove_batch_effects(logged, "g", sheet).shape == counts.shape
