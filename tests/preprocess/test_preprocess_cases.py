"""The preprocessing that R computed."""

import json

import numpy as np

import borrowstat as bs
from expected import assert_close, assert_printed, load_case, of_kind, read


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
    y, expected = load_case(case, shared)
    compare(bs.quantile_normalize(y, using="observed"), expected)


@of_kind("normexp")
def test_normexp(shared, case):
    y, expected = load_case(case, shared)
    compare(bs.normexp(y, method=case["method"]), expected, "converged.", 1e-6)


@of_kind("average_replicates")
def test_replicates(shared, case):
    (y, expected), ids = load_case(case, shared), read(shared / case["ids"])["probe_id"]
    i, j = np.indices(y.shape) + 1
    y = y.mask((i + 3 * j) % 7 == 0)
    y.loc[ids == "probe001", "array1"] = np.nan
    ours = bs.average_replicates(y, ids)
    compare(ours, expected)
    assert list(ours.index) == list(ids.unique())


@of_kind("pipeline")
def test_pipeline(shared, case):
    y, expected = load_case(case, shared)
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
    y, expected = load_case(case, shared)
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
