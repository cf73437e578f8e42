"""Groups that were loaded differently lose their low values alike, and so give no false hits."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import borrowstat as bs
from borrowstat._preprocess.detection import detection_curves
from expected import assert_close
from studies import allow_statuses

pytestmark = allow_statuses
hard_and_soft = pytest.mark.parametrize("softness", [0, 0.3])


def proteome(seed, n, loading, softness=0.3, changed=0, subject_sd=0):
    """Group b is loaded more, by this log, and its first `changed` proteins move."""
    rng = np.random.default_rng(seed)
    subjects, is_b = [f"p{k}" for k in range(n)], np.arange(2 * n) >= n
    sheet = pd.DataFrame({"group": np.repeat(["a", "b"], n), "subject": subjects * 2})
    y = rng.normal(25, 2, (1500, 1)) + rng.normal(0, 0.5, (1500, 2 * n))
    y += np.tile(rng.normal(0, subject_sd, (1500, n)), 2) + rng.normal(0, 0.3, 2 * n)
    y[:changed, is_b] += rng.choice([-3, 3], (changed, 1)) / np.sqrt(n)
    y += loading * is_b
    y[y < 24 + rng.logistic(0, softness, y.shape)] = np.nan
    return y, sheet


def hits(y, sheet, design="~ group"):
    fit = bs.lm_fit(y, design, sheet).compare("group", "b", "a").e_bayes()
    return fit.top_table(n=None, sort=False)["adj_p_value"].to_numpy() <= 0.05


def masked(y, sheet, design="~ group", **options):
    return np.isnan(bs.normalize(y, design, sheet, **options)) & ~np.isnan(y)


def test_curves_are_those_that_made_the_data():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 2, (20_000, 1)) + rng.normal(0, 0.5, (20_000, 4))

    def chances(x):
        return np.transpose([x > -9, x > -1, expit(x / 0.6), 0.7 * (x > 0.5)])

    is_seen = rng.random(y.shape) < np.transpose([chances(y[:, k])[:, k] for k in range(4)])
    knots, curves = detection_curves(np.where(is_seen, y, np.nan))
    assert np.abs(curves - chances(knots).T).mean(axis=1).max() < 0.04


@hard_and_soft
def test_a_large_null_study_has_no_hits(softness):
    y, sheet = proteome(1, 100, 2, softness)
    assert hits(bs.normalize(y), sheet).sum() > 30
    assert hits(bs.normalize(y, "~ group", sheet), sheet).sum() <= 1


@hard_and_soft
@pytest.mark.parametrize("n", [6, 40])
def test_the_fdr_is_held_and_most_true_hits_are_kept(n, softness):
    true = false = unmasked = 0
    for seed in range(10, 14):
        y, sheet = proteome(seed, n, 2, softness, changed=200)
        found = hits(bs.normalize(y, "~ group", sheet), sheet)
        true, false = true + found[:200].sum(), false + found[200:].sum()
        unmasked += hits(bs.normalize(y), sheet)[:200].sum()
    assert false <= 0.06 * (true + false) and true > 2 / 3 * unmasked


def test_abundant_features_are_not_shifted_by_those_at_the_limit():
    centres = []
    for seed in range(30, 34):
        y, sheet = proteome(seed, 100, 2, 0)
        table = (
            bs.lm_fit(bs.normalize(y, "~ group", sheet), "~ group", sheet)
            .e_bayes()
            .top_table(n=None)
        )
        centres.append(table["t"][table["ave_expr"] > 27].mean())
    assert abs(np.mean(centres)) < 0.1


@pytest.mark.parametrize("design", ["~ subject + group", "~ 0 + group + (1|subject)"])
def test_pairs_are_masked_by_their_group(design):
    studies = [proteome(seed, 30, 2, subject_sd=0.8) for seed in range(2, 7)]
    false = [hits(bs.normalize(y, design, sheet), sheet, design).sum() for y, sheet in studies]
    assert all(masked(y, sheet, design).mean() > 0.05 for y, sheet in studies)
    assert sum(false) <= 5


def test_pairs_that_were_loaded_differently_are_not_masked():
    y, sheet = proteome(2, 8, 0)
    y[y < 24 + np.tile(np.linspace(0, 3, 8), 2)] = np.nan
    assert not masked(y, sheet, "~ subject + group").any()


def test_a_loading_that_drifts_gives_no_slopes():
    rng, sheet = np.random.default_rng(3), pd.DataFrame({"order": np.linspace(0, 2, 100)})
    y = rng.normal(25, 2, (1500, 1)) + rng.normal(0, 0.5, (1500, 100)) + sheet["order"].to_numpy()
    y[y < 24] = np.nan
    before, after = (
        len(bs.lm_fit(z, "~ order", sheet).e_bayes().top_table(n=None, max_adj_p=0.05))
        for z in (bs.normalize(y), bs.normalize(y, "~ order", sheet))
    )
    assert before > 30 and after <= 1


@pytest.mark.parametrize("n", [3, 30])
def test_loadings_that_differ_at_random_cost_little(n):
    studies = [proteome(seed, n, 0) for seed in range(20, 30)]
    assert np.mean([masked(y, sheet).mean() for y, sheet in studies]) < 0.01


@pytest.mark.parametrize("design", ["~ group", "~ group + batch"])
def test_one_poor_sample_does_not_set_the_limit(design):
    y, sheet = proteome(4, 6, 0)
    sheet["batch"] = ["alone"] + ["rest"] * 11
    y[y[:, 0] < 27, 0] = np.nan
    assert masked(y, sheet, design).mean() < 0.01


def test_blanks_cost_the_other_groups_only_the_features_that_they_have():
    y, sheet = proteome(4, 4, 0)
    blanks = np.where(y[:, :3] > 29, y[:, :3] - 5, np.nan)
    groups = {"group": [*sheet["group"], *["blank"] * 3]}
    is_masked = masked(np.hstack([y, blanks]), groups)
    assert is_masked[np.isnan(blanks).all(axis=1)].mean() < 0.01


def test_losses_at_every_level_alike_mask_little():
    y, sheet = proteome(5, 20, 0)
    y[:, :20][np.random.default_rng(5).random((1500, 20)) < 0.3] = np.nan
    assert masked(y, sheet).mean() < 0.05


def test_a_group_loses_a_feature_only_where_a_lone_value_is_left():
    y, sheet = proteome(6, 4, 2, changed=200)
    z = bs.normalize(y, "~ group", sheet)
    assert np.isnan(z).sum() > np.isnan(y).sum() + 500
    is_lone = np.isfinite(z).sum(axis=1) == 1
    for group in (slice(4), slice(4, 8)):
        np.testing.assert_array_equal(*(np.isnan(x[~is_lone, group]).all(axis=1) for x in (y, z)))


def test_the_order_of_rows_and_samples_does_not_matter():
    y, sheet = proteome(7, 8, 2)
    rng = np.random.default_rng(7)
    rows, columns = rng.permutation(1500), rng.permutation(16)
    shuffled = sheet.iloc[columns].reset_index(drop=True)
    assert_close(
        bs.normalize(y[rows][:, columns], "~ group", shuffled),
        bs.normalize(y, "~ group", sheet)[rows][:, columns],
    )


def test_one_blank_cell_changes_nearly_nothing():
    y, sheet = proteome(8, 8, 2)
    complete, before = y[~np.isnan(y).any(axis=1)], masked(y, sheet)
    y[np.nanargmax(y[:, 0]), 0] = complete[0, 0] = np.nan
    assert (masked(y, sheet) != before).sum() < 0.01 * before.sum()
    assert not masked(complete, sheet).any()


def test_an_empty_sample_and_empty_rows_are_passed_over():
    y, sheet = proteome(9, 8, 2)
    expected = masked(y[:, 1:], sheet[1:].reset_index(drop=True))
    y[:, 0] = np.nan
    found = masked(np.vstack([y, np.full((500, 16), np.nan)]), sheet)
    assert (found[:1500, 1:] != expected).sum() < 0.001 * expected.sum()


def test_with_controls_the_curves_are_theirs():
    y, sheet = proteome(10, 40, 2)
    z = bs.normalize(y, "~ group", sheet, controls=np.arange(1500) < 700)
    assert hits(z, sheet).sum() <= 1
    assert not masked(y, sheet, controls=~np.isnan(y).any(axis=1)).any()


def test_the_count_is_told_and_the_analysis_takes_the_same_step():
    y, sheet = proteome(11, 5, 2)
    count = masked(y, sheet).sum()
    with pytest.warns(bs.BorrowstatWarning, match=f"Masked {count:,} values"):
        z = bs.normalize(y, "~ group", sheet)
    analysis = bs.differential(y, "~ group", sheet, values="log")
    assert f"Masked {count:,} values" in str(analysis)
    assert analysis.log.counts["values_masked"] == count
    np.testing.assert_array_equal(analysis.normalized(), z)


@hard_and_soft
def test_a_real_proteome_split_at_random(shared, softness):
    y = pd.read_csv(shared / "data/studies/somascan/values.tsv.gz", sep="\t", index_col=0)
    rng, sheet = np.random.default_rng(12), pd.DataFrame({"group": np.repeat(["a", "b"], 85)})
    y = np.log2(y.to_numpy()[:, rng.permutation(170)]) + np.repeat([0, 2], 85)
    y[y < np.quantile(y, 0.2) + rng.logistic(0, softness, y.shape)] = np.nan
    assert hits(bs.normalize(y), sheet).sum() > 100
    assert hits(bs.normalize(y, "~ group", sheet), sheet).sum() <= 3
