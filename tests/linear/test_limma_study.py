"""Agreement with limma and edgeR on a small simulated study, without R or any other data.

limma_study/make.R wrote the study and the expected values. The study avoids the deliberate
differences of docs/from-limma.md: no value is missing, no feature is constant, and contrasts and F
are unweighted. All features then have the same df, where limma 3.54 and 3.63 both use moments.
"""

from pathlib import Path

import pytest

import borrowstat as bs
from expected import assert_close, read

FOLDER = Path(__file__).parent / "limma_study"
DESIGN, TERM = "~ group + age", "group[T.b]"


def table(name):
    return read(FOLDER / f"{name}.tsv")


def fit(y=None, **options):
    return bs.lm_fit(table("logs") if y is None else y, DESIGN, table("samples"), **options)


def results(tests, term=TERM, **options):
    ours = tests.top_table(term, n=None, sort=False, **options)
    return ours.assign(s2_post=tests.s2_post) if isinstance(tests, bs.ModeratedFit) else ours


def assert_agrees(ours, name, tolerance=1e-8):
    theirs = table(name)
    assert list(ours.index) == list(theirs.index)
    for column in theirs:
        is_relative = column in ("p_value", "P.Value", "adj.P.Val", "s2_post")
        assert_close(ours[column], theirs[column], tolerance, relative=is_relative, name=column)


def test_moderated_t():
    moderated = fit().e_bayes(equal_variances=True)
    assert_agrees(results(moderated, confidence=0.95, names="limma"), "plain")
    assert_close(moderated.df_prior, table("constants").value["df_prior"])


def test_trend():
    assert_agrees(results(fit().e_bayes(equal_variances=True, trend=True)), "trend")


def test_robust():
    moderated = fit().e_bayes(equal_variances=True, robust=True)
    assert moderated.df_prior.min() < moderated.df_prior.max() / 2
    assert_agrees(results(moderated), "robust", 1e-7)


def test_contrast():
    assert_agrees(
        results(fit().compare("group", "c", "b").e_bayes(equal_variances=True), None), "contrast"
    )


def test_f():
    assert_agrees(results(fit().e_bayes(equal_variances=True), "group", names="limma"), "f")


def test_treat():
    assert_agrees(results(fit().e_bayes(equal_variances=True).treat(0.5)), "treat")


def test_sample_weights():
    assert_agrees(results(fit(weights="weight").e_bayes(equal_variances=True)), "sample_weights")


def test_value_weights():
    assert_agrees(
        results(fit(weights=table("weights")).e_bayes(equal_variances=True)), "value_weights"
    )


@pytest.mark.parametrize("is_given", [False, True])
def test_block_correlation(is_given):
    correlation = table("constants").value["correlation"]
    blocked = fit(block="donor", correlation=correlation if is_given else "consensus")
    assert_close(blocked.correlation, correlation)
    assert_agrees(results(blocked.e_bayes(equal_variances=True)), "block")


def test_tmm():
    assert_agrees(bs.tmm_factors(table("counts")).to_frame("norm.factors"), "tmm")


def test_voom():
    logged = bs.voom(table("counts"), DESIGN, table("samples"), library_sizes="tmm")
    ours = results(fit(logged).e_bayes(equal_variances=True)).assign(
        weight_sum=logged.weights.sum(axis=1)
    )
    assert_agrees(ours, "voom")
