"""Errors carry their option, and summaries are values."""

import json
import pickle

import pytest

import borrowstat as bs

STUDY, PAIR = bs.simulate.two_groups(200), bs.simulate.gwas_pair(3000)


def test_an_error_keeps_its_options_in_another_process():
    with pytest.raises(ValueError, match="so pass block= too") as refusal:
        bs.lm_fit(STUDY.values, "~ group", STUDY.samples, correlation=0.2)
    error = pickle.loads(pickle.dumps(refusal.value))
    assert [option.name for option in error.options] == ["correlation", "block"]
    assert str(error) == str(refusal.value)


def test_the_core_names_its_option():
    with pytest.raises(bs.InputError, match="Pass null_correlation, which is 0") as refusal:
        bs.cfdr(PAIR.p[:500], given=PAIR.given[:500], folds=PAIR.chrom[:500])
    assert refusal.value.options == (bs.Option("null_correlation"),)


def test_a_result_prints_its_summary_whose_values_are_json():
    fit = bs.lm_fit(STUDY.values, "~ group", STUDY.samples)
    for result in (
        fit,
        fit.e_bayes(robust=True),
        bs.anova(STUDY.values, "~ group", STUDY.samples),
        bs.t_test(STUDY.values, "group", "treated", "control", STUDY.samples),
        bs.cfdr(PAIR.p, given=PAIR.given, folds=PAIR.chrom),
    ):
        summary = result.summary()
        assert repr(result) == f"{type(result).__name__}: " + "\n  ".join(summary.lines())
        assert json.loads(json.dumps(summary.to_dict())) == summary.to_dict()
    assert fit.summary()["factor group"] == {
        "levels": ["control", "treated"],
        "baseline": "control",
    }
