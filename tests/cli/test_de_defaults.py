"""Defaults of the de command that keep the FDR where the usual route does not."""

import numpy as np
import pandas as pd
import pytest

import borrowstat as bs
from commands import DE, page_text, record, results, save
from label_free import label_free


def saved(y, sizes):
    names = [f"s{k}" for k in range(y.shape[1])]
    sheet = pd.DataFrame({"group": np.repeat(["treated", "control"], sizes)}, names)
    return save(pd.DataFrame(y, [f"g{k}" for k in range(len(y))], names), sheet)


def false_share(changed):
    table = results()
    hits = table.index[table["adj_p_value"] <= 0.05].str[1:].astype(int)
    assert np.sum(hits < changed) > changed / 4
    return np.mean(hits >= changed)


def one_way_counts():
    """A quarter of the genes rise, so that all the others seem to fall."""
    rng = np.random.default_rng(0)
    means = rng.lognormal(4, 1.5, (4000, 1)) * rng.lognormal(0, 0.25, (4000, 24))
    means[:1000, :12] *= 1.6
    return rng.poisson(means)


def test_logged_proteins_with_a_detection_limit_are_normalised(run):
    y, sheet, _ = label_free(0, 30)
    save(y, sheet.assign(group=sheet["group"].replace("bait", "treated")))
    assert "stable features" in run(DE) and (results()["adj_p_value"] < 0.05).sum() <= 1
    run(f"{DE} --normalize none")
    assert (results()["adj_p_value"] < 0.05).sum() > 100


def test_logs_with_gaps_at_random_are_left_alone(run):
    rng = np.random.default_rng(0)
    y = rng.normal(8, 2, (2000, 1)) + rng.normal(0, 0.3, (2000, 8))
    saved(np.where(rng.random(y.shape) < 0.1, np.nan, y), 4)
    assert "Did not normalise" in run(DE)


@pytest.mark.parametrize("log", [np.log2, np.log, np.log10])
def test_logs_of_values_per_million_are_corrected_for_composition_and_zeros_stay_equal(run, log):
    counts = one_way_counts()
    counts[-50:] = 0
    saved(log(1e6 * counts / counts.sum(axis=0) + 1), 12)
    run(f"{DE} --values log")
    assert false_share(1000) < 0.1
    assert np.abs(results().loc[[f"g{k}" for k in range(3950, 4000)], "estimate"]).max() < 1e-12
    run(f"{DE} --values log --normalize none")
    assert false_share(1000) > 0.15


def test_tmm_is_corrected_when_many_genes_rise_and_not_otherwise(run):
    counts, sheet = saved(one_way_counts(), 12)
    assert "Multiplied those sizes" in run(f"{DE} --values counts")
    assert false_share(1000) < 0.07
    run(f"{DE} --values counts --normalize tmm")
    assert false_share(1000) > 0.12
    assert bs.voom(counts, "~ group", sheet).size_corrections is not None
    assert bs.voom(counts[1000:], "~ group", sheet).size_corrections is None


def test_a_small_noisy_group_gets_its_own_variance(run):
    rng = np.random.default_rng(0)
    y = rng.normal(20, 2, (3000, 1)) + rng.normal(0, np.repeat([0.6, 0.3], [4, 20]), (3000, 24))
    y[:300, :4] += rng.choice([-1.5, 1.5], (300, 1))
    saved(y, [4, 20])
    run(DE)
    variances = record()["summary"]["group_variances"]
    assert false_share(300) < 0.08
    assert variances["treated"] / variances["control"] == pytest.approx(4, rel=0.1)
    run(f"{DE} --equal-variances")
    assert false_share(300) > 0.3
    saved(y[:, :8], 4)
    run(DE)
    assert "group_variances" not in record()["summary"]


def test_a_time_course_with_random_intercepts_gives_the_librarys_table(run, plots):
    rng = np.random.default_rng(0)
    y = 20 + rng.normal(size=(300, 40)) + rng.normal(size=(300, 8)).repeat(5, axis=1)
    y, sheet = saved(y, 20)
    save(y, sheet := sheet.assign(time=[0, 1, 2, 4, 8] * 8, mouse=np.arange(40) // 5))
    design = "~ group * bs(time, df=3) + (1|mouse)"
    line = f"de y.tsv sheet.tsv --design '{design}' --term 'group:bs(time,df=3)' -o out"
    for option, correlation in (("--correlation consensus --no-report", "consensus"), ("", None)):
        run(f"{line} {option}")
        fit = bs.lm_fit(y, design, sheet, correlation=correlation)
        table = fit.e_bayes().top_table("group:bs(time, df=3)", n=None)
        np.testing.assert_allclose(results()[table.columns], table, rtol=1e-9)
        assert ("report.html" in record()["outputs"]) == (not option)
    assert record()["summary"]["random (1|mouse)"]["levels"] == 8
    assert "Share of variance" in page_text()[1]
