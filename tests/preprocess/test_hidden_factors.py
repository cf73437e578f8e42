"""Hidden factors: against sva, and against the promise."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import borrowstat as bs
from expected import read


def confounded(seed, n, features=2000):
    """Two factors, the first shifted between the groups. A tenth of the features change."""
    rng = np.random.default_rng(seed)
    group, factors = np.arange(n) % 2, rng.normal(size=(2, n))
    factors[0] += group
    y = rng.normal(size=(features, 2)) * (rng.random((features, 2)) < 0.5) @ factors
    y += rng.normal(size=y.shape)
    y[: features // 10] += rng.choice([-10, 10], (features // 10, 1)) / np.sqrt(n) * group
    return 20 + y, pd.DataFrame({"group": np.where(group, "b", "a")}), factors


def cosines(a, b):
    return np.linalg.svd(np.linalg.qr(a)[0].T @ np.linalg.qr(b)[0])[1]


@pytest.mark.parametrize("n", [16, 200])
def test_the_fdr_holds_with_the_factors_and_not_without(n):
    shares = []
    for y, sheet, _ in (confounded(seed, n) for seed in range(5)):
        found = bs.hidden_factors(y, "~ group", sheet)
        fits = (
            bs.lm_fit(y, "~ group" + "".join(f" + {x}" for x in own), sheet.join(found))
            for own in (found, [])
        )
        hits = [fit.e_bayes().top_table("group", n=None, max_adj_p=0.05).index for fit in fits]
        assert np.sum(hits[0] < 200) > 100
        shares.append([np.mean(own >= 200) for own in hits])
    with_factors, without = np.mean(shares, axis=0)
    assert with_factors < 0.065 and without > 0.1


def planted(seed, n, sizes, *, shift=1, share=0.5, sd_spread=0.3, effects=(1, 1)):
    """Each factor moves a `share` of the features, and the first differs between the groups.

    The first 300 of 3,000 features change, in each patient by a multiple within `effects`.
    """
    rng, group = np.random.default_rng(seed), np.arange(n) % 2
    factors = rng.normal(size=(len(sizes), n))
    factors[:1] += shift * group
    loadings = rng.normal(0, sizes, (3000, len(sizes))) * (rng.random((3000, len(sizes))) < share)
    noise = rng.normal(size=(3000, n))
    noise[:300] += np.outer(rng.choice([-10, 10], 300), group * rng.uniform(*effects, n)) / n**0.5
    return loadings @ factors + noise * rng.lognormal(0, sd_spread, (3000, 1)), group


def fdr_and_power(studies):
    rates = []
    for y, group in studies:
        design = np.column_stack([np.ones(len(group)), group])
        design = np.column_stack([design, bs.hidden_factors(y, design, values="as-is")])
        fit = bs.lm_fit(y, design, values="as-is").e_bayes()
        hits = fit.top_table(1, n=None, max_adj_p=0.05).index
        rates.append([np.sum(hits >= 300) / max(len(hits), 1), np.sum(hits < 300) / 300])
    return np.mean(rates, axis=0)


@pytest.mark.parametrize(
    ("n", "sizes", "options"),
    [
        pytest.param(24, [0.4, 0.4], {"sd_spread": 1.2}, id="noisy features"),
        pytest.param(12, [1, 3, 3], {}, id="a factor behind two stronger ones"),
        pytest.param(16, np.geomspace(0.5, 0.1, 30), {"shift": 0}, id="more factors than samples"),
        pytest.param(100, [1], {"share": 0.1, "shift": 1.5}, id="a batch in few features"),
    ],
)
def test_the_fdr_holds_where_factors_are_hard_to_see(n, sizes, options):
    fdr, power = fdr_and_power(planted(seed, n, sizes, **options) for seed in range(100, 115))
    assert fdr < 0.06 and power > 0.2


@pytest.mark.parametrize(("n", "sizes"), [(24, []), (60, [1, 1])])
def test_patients_whose_effects_vary_keep_their_hits(n, sizes):
    studies = (planted(seed, n, sizes, shift=0.5, effects=(0.3, 1.7)) for seed in range(100, 120))
    with pytest.warns(bs.BorrowstatWarning, match="size of the effect"):
        fdr, power = fdr_and_power(studies)
    assert fdr < 0.06 and power > 0.75


def test_the_noisiest_features_do_not_make_the_factors():
    y, sheet, factors = confounded(0, 24)
    y[-20:] += np.random.default_rng(1).normal(0, 30, (20, 24))
    found = bs.hidden_factors(y, "~ group", sheet, values="as-is")
    assert found.shape[1] == 2
    assert cosines(np.column_stack([found, np.ones(24)]), factors.T).min() > 0.99


def test_the_weak_components_of_real_data_do_not_explain_a_real_effect_away(shared):
    folder = shared / "data/studies/srbct"
    y, sheet = (
        pd.read_csv(folder / x, sep="\t", index_col=0) for x in ("values.tsv.gz", "samples.tsv")
    )
    options = {"values": "intensities", "compare": [("type", "RMS", "EWS")]}
    plain, adjusted = (
        bs.differential(y, samples=sheet, hidden_factors=x, **options).table()["adj_p_value"]
        for x in (False, True)
    )
    assert (adjusted < 0.05).sum() >= (plain < 0.05).sum() > 100


def test_features_without_noise_spoil_nothing():
    y, sheet, factors = confounded(0, 24)
    y[:100] = 20 + np.outer(np.arange(1, 101) / 50, sheet["group"] == "b")
    found = bs.hidden_factors(y, "~ group", sheet, values="log")
    assert cosines(np.column_stack([found, np.ones(24)]), factors.T).min() > 0.99


def test_the_factors_are_found_beside_a_known_covariate_and_with_gaps():
    y, sheet, factors = confounded(0, 40)
    rng = np.random.default_rng(1)
    sheet["age"] = rng.normal(size=40)
    y += np.outer(rng.normal(0, 3, 2000), sheet["age"])
    y[rng.random(y.shape) < 0.02] = np.nan
    found, again = (bs.hidden_factors(y, "~ group + age", sheet, tested="group") for _ in range(2))
    assert_frame_equal(found, again, check_exact=True)
    assert cosines(np.column_stack([found, np.ones(40), sheet["age"]]), factors.T).min() > 0.98


@pytest.mark.parametrize(
    ("features", "strength", "method"), [(2000, 0.085, "sva"), (60_000, 0.04, "robust")]
)
def test_the_order_of_features_and_samples_changes_nothing(features, strength, method):
    """The further factors are so weak that sva's number of them depends on the shuffles."""
    y, sheet, _ = confounded(3, 20, features)
    rng = np.random.default_rng(0)
    y += strength * rng.normal(size=(features, 3)) @ rng.normal(size=(3, 20))
    found = bs.hidden_factors(y, "~ group", sheet, method=method)
    for _ in range(3):
        rows, columns = rng.permutation(features), rng.permutation(20)
        again = bs.hidden_factors(
            y[rows][:, columns], "~ group", {"group": sheet.group.array[columns]}, method=method
        )
        np.testing.assert_allclose(again, found.iloc[columns], atol=1e-8)


def test_changes_that_line_up_with_the_loadings_do_not_draw_the_factor():
    rng, group = np.random.default_rng(0), np.arange(30) % 2
    loadings, factor = rng.normal(size=3000), rng.normal(size=30)
    y = rng.normal(20, 1, (3000, 30)) + np.outer(loadings, factor)
    y[:150] += 8 * np.outer(np.sign(loadings[:150]), group)
    found = bs.hidden_factors(y, "~ group", {"group": group}, n=1)
    assert abs(np.corrcoef(found.hidden1, factor)[0, 1]) > 0.997


def test_a_large_study_does_not_take_a_factor_that_follows_the_groups_for_changes():
    y, sheet, factors = confounded(7, 1000)
    found = bs.hidden_factors(y, "~ group", sheet, n=2)
    assert cosines(np.column_stack([found, np.ones(1000)]), factors.T).min() > 0.995
    table = bs.lm_fit(y, "~ group + hidden1 + hidden2", sheet.join(found)).e_bayes()
    assert np.mean(table.top_table("group", n=None, max_adj_p=0.05).index >= 200) < 0.1


def test_noise_has_no_factors_and_a_small_study_is_refused():
    y, sheet = np.random.default_rng(1).normal(20, 1, (2000, 20)), {"group": list("ab") * 10}
    assert bs.hidden_factors(y, "~ group", sheet).shape == (20, 0)
    with pytest.raises(ValueError, match="has 8 and 2,000"):
        bs.hidden_factors(y[:, :10], "~ group", {"group": list("ab") * 5})
    with pytest.raises(ValueError, match="has 18 and 500"):
        bs.hidden_factors(y[:500], "~ group", sheet)
    with pytest.raises(ValueError, match="up to 9"):
        bs.hidden_factors(y, "~ group", sheet, n=10)


@pytest.mark.parametrize(
    ("name", "file", "design", "count"),
    [
        ("mouse", "expression", "mouse", 3),
        ("proteome", "abundance", "proteome", 2),
        ("methylation", "mvalues", "methylation_age", 4),
    ],
)
def test_sva_agrees(shared, name, file, design, count):
    y, cases = (
        read(shared / f"data/{name}/{file}.tsv.gz"),
        shared / "expected/sets-weights-factors/cases",
    )
    design = read(shared / f"expected/limma/inputs/design_{design}.tsv")
    theirs = read(cases / f"sva_{name}_samples.tsv.gz").iloc[:, :count]
    assert cosines(bs.hidden_factors(y, design, n=count, method="sva"), theirs).min() > 0.999
    assert (
        bs.hidden_factors(y, design, method="sva").shape[1]
        == read(cases / "number_of_factors.tsv.gz").loc[name, "be_seed1"]
    )


def test_subjects_in_the_sheet_are_not_taken_for_factors():
    rng, subject = np.random.default_rng(0), np.arange(36) // 3
    sheet = pd.DataFrame({"group": np.where(subject < 6, "a", "b"), "subject": subject})
    y = rng.normal(20, 1, (2000, 36))
    assert bs.hidden_factors(y, "~ group", sheet).shape[1] <= 1
    with pytest.raises(ValueError, match=r"Add \(1\|subject\)"):
        bs.hidden_factors(y + rng.normal(size=(2000, 12))[:, subject], "~ group", sheet)
