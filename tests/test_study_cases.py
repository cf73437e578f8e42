"""The preprocessing, clusters and survival analyses that R computed."""

import json

import numpy as np
import pandas as pd
import pytest

import borrowstat as bs
from expected import assert_close, assert_printed, cases, read


def of_kind(kind):
    return pytest.mark.parametrize("case", cases("limma", lambda case: case["kind"] == kind))


def named(start):
    return pytest.mark.parametrize("case", cases("classical", lambda c: c["id"].startswith(start)))


def load(case, shared):
    y = read(shared / case["matrix"]).iloc[: case.get("first_features")]
    if "transform" in case:
        y = np.floor(4 * y) / 4
    if "mask" in case:
        y = y.mask(read(shared / case["mask"]) == 1)
    return y, read(shared / case["table"])


def compare(ours, expected, prefix="value.", tolerance=1e-8):
    assert_close(ours.loc[expected.index], expected[prefix + ours.columns], tolerance)


def test_the_worked_quantile_example(shared):
    published = json.loads((shared / "expected/limma/published.json").read_text())
    example = published["groups"]["quantile_normalisation"]
    ours = bs.quantile_normalize(example["input_rows_A_to_D"])
    for values, entry in zip([np.sort(ours[:, 0]), *ours], example["values"], strict=True):
        assert_printed(values, entry["printed"])


@of_kind("quantile")
def test_quantile(shared, case):
    y, expected = load(case, shared)
    compare(bs.quantile_normalize(y), expected)


@of_kind("normexp")
def test_normexp(shared, case):
    y, expected = load(case, shared)
    compare(bs.normexp(y, method=case["method"]), expected, "converged.", 1e-6)


@of_kind("average_replicates")
def test_replicates(shared, case):
    (y, expected), ids = load(case, shared), read(shared / case["ids"])["probe_id"]
    i, j = np.indices(y.shape) + 1
    y = y.mask((i + 3 * j) % 7 == 0)
    y.loc[ids == "probe001", "array1"] = np.nan
    ours = bs.average_replicates(y, ids)
    compare(ours, expected)
    assert list(ours.index) == list(ids.unique())


@of_kind("pipeline")
def test_pipeline(shared, case):
    y, expected = load(case, shared)
    y = bs.log2(bs.quantile_normalize(bs.normexp(y, method="mle", offset=16)))
    y = bs.average_replicates(y, read(shared / case["ids"])["probe_id"])
    compare(y, expected)
    fit = bs.lm_fit(y, read(shared / case["design"])).e_bayes(trend=True)
    table = fit.top_table("tumour", n=None).loc[expected.index]
    for ours, theirs in {"estimate": "coef", "t": "t", "b": "B"}.items():
        assert_close(table[ours], expected[f"tumour.{theirs}"], name=ours)
    assert_close(table.p_value, expected["tumour.p"], relative=True)
    assert_close(table.adj_p_value, expected["tumour.adj_p"], relative=True)


@of_kind("remove_batch")
def test_batches(shared, case):
    y, expected = load(case, shared)
    ours = bs.remove_batch_effects(
        y,
        [case[key] for key in ("batch", "batch2") if key in case],
        read(shared / case["samples"]),
        keep=read(shared / case["design"]),
        covariates=f"~ {case['covariate']}" if "covariate" in case else None,
    ).loc[expected.index]
    shift = expected.get("shift_if_centred", 0.0 * ours.iloc[:, 0].fillna(0))
    if "empty_batch" in expected:
        # There limma's level depends on the order of the labels; the differences do not.
        gaps = ours - expected["value." + ours.columns].to_numpy()
        shift = gaps.mean(axis=1) * expected["empty_batch"]
    compare(ours.sub(shift, axis=0), expected)


@named("cluster")
def test_clusters(shared, case):
    y, expected = load(case, shared)
    tree = bs.cluster(y)
    if case["id"].endswith("merges"):
        assert_close(tree.merges[:, 2:], expected)
    else:
        assert_close(pd.concat([tree.cut(k).labels for k in (2, 3, 4)], axis=1), expected)


@named("fisher")
def test_fisher(shared, case):
    samples = read(shared / case["samples"])
    expected = pd.read_csv(shared / case["table"], sep="\t").iloc[0]
    table = pd.crosstab(samples[case["rows"]], samples[case["cols"]])
    test = bs.fisher_test(table)
    assert_close(test.p_value, expected["p"], relative=True)
    if table.shape == (2, 2):
        for side in ("less", "greater"):
            p = bs.fisher_test(table, alternative=side).p_value
            assert_close(p, expected[f"p_{side}"], relative=True)
        assert_close(test.sample_odds_ratio, expected["odds_ratio_sample"])
        assert_close(test.odds_ratio, expected["odds_ratio_conditional"], 1e-3, relative=True)


@named("logrank")
def test_log_rank(shared, case):
    test = bs.log_rank(case["group"], read(shared / case["samples"]), time="time", event="event")
    ours = [test.chi2, test.df, test.p_value, *test.table.observed, *test.table.expected]
    assert_close(ours, pd.read_csv(shared / case["table"], sep="\t").iloc[0], relative=True)


@named("cox")
def test_cox(shared, case):
    y, expected = load(case, shared)
    y = pd.concat([y, read(shared / case["extra_features"])])
    options = {"time": "time", "event": "event", "adjust": "~ age + sex", "ties": case["ties"]}
    with pytest.warns(bs.BorrowstatWarning, match="1 of 102"):
        fit = bs.cox_fit(y, read(shared / case["samples"]), **options)
    tests = fit.statistics()
    ours = [fit.n_samples, fit.n_events, tests.estimate, tests.se, tests.z, tests.p_value]
    ours += [fit.log_likelihood, tests.lr_chi2, tests.lr_p_value, fit.status == "separated"]
    for values, name in zip(ours, expected, strict=True):
        assert_close(values, expected[name], 1e-6, relative=name.endswith("_p"), name=name)
