"""The de command's sample weights, blocks of counts, and groups of zeros."""

import numpy as np
import pandas as pd
import pytest

import borrowstat as bs
from commands import DE, page_text, record, results, save


@pytest.fixture
def counts(study):
    rng = np.random.default_rng(1)
    donors = np.tile(rng.lognormal(0, 0.3, (400, 6)), 2)
    means = (
        rng.lognormal(5, 0.7, (400, 1)) * donors * rng.lognormal(0, [0.6] + [0.1] * 11, (400, 12))
    )
    return save(pd.DataFrame(rng.poisson(means), study[0].index, study[0].columns), study[1])


def assert_written(fit, **prior):
    table = fit.compare("group", "treated", "control").e_bayes(**prior).top_table(n=None)
    np.testing.assert_allclose(results().loc[table.index, table.columns], table, rtol=1e-9)


def test_sample_weights_of_logs_are_the_librarys_and_are_shown(study, run):
    y, sheet = study[0].copy(), study[1]
    y.iloc[:, 3] += np.random.default_rng(0).normal(0, 2, len(y))
    save(y, sheet)
    y = bs.normalize(y, "~ group", sheet)
    weights = bs.sample_weights(y, "~ group", sheet)
    assert f"({y.columns[3]}) to" in run(f"{DE} --sample-weights")
    assert_written(bs.lm_fit(y, "~ group", sheet, weights=weights), trend=True)
    assert record()["summary"]["sample_weights"] == pytest.approx(weights.to_dict())
    assert f"{weights.max():#.3g}" in page_text()[0].split("lowest first")[1].split("Variances")[0]


@pytest.mark.parametrize(
    ("flags", "for_voom", "for_fit"),
    [
        ("--sample-weights", {"sample_weights": True}, {}),
        ("--block donor", {"block": "donor"}, {"block": "donor"}),
        ("--block donor --correlation 0.3", {}, {"block": "donor", "correlation": 0.3}),
    ],
)
def test_voom_gets_the_weights_and_the_block(counts, run, flags, for_voom, for_fit):
    run(f"{DE} --values counts {flags}")
    y = bs.voom(counts[0], "~ group", counts[1], **for_voom)
    assert_written(bs.lm_fit(y, "~ group", counts[1], **for_fit))


def test_errors_of_weights_name_real_flags(study, run, monkeypatch):
    assert "--weights or --sample-weights, not" in run(f"{DE} --sample-weights --weights age", 1)
    survival = "de y.tsv sheet.tsv --time age --event arm -o out --sample-weights"
    assert "--sample-weights does not apply" in run(survival, 2)
    monkeypatch.setattr("borrowstat._design.variance_factors._MOST_STEPS", 1)
    assert "leave --sample-weights out" in run(f"{DE} --sample-weights", 1)


@pytest.mark.parametrize(
    ("test", "zeros"),
    [
        ("--compare arm 2 1", 7),
        ("--compare arm 3 1", 0),
        ("--design '~ C(arm)' --term 'C(arm)[T.2]'", 7),
        ("--design '~ C(arm)' --term 'C(arm)[T.3]'", 0),
        ("--design '~ C(arm)'", 0),
    ],
)
def test_all_zero_marks_and_counts_only_what_was_not_tested(counts, run, test, zeros):
    y, sheet = counts[0].copy(), counts[1]
    y.loc[y.index[:7], sheet["arm"] < 3] = 0
    save(y, sheet[["arm"]])
    said, table = run(f"de y.tsv sheet.tsv -o out --values counts {test}"), results()
    assert table["status"].tolist() == ["ok"] * (400 - zeros) + ["all_zero"] * zeros
    assert table["p_value"].isna().sum() == zeros
    assert next(iter(record()["counts"]["tests"].values())).get("all_zero", 0) == zeros
    assert ("7 with no counts" in said) == bool(zeros)
