import re

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import borrowstat as bs
from studies import allow_statuses

pytestmark = allow_statuses


def repeats(units, each, share, seed=0, features=500):
    """Logs, in which `share` of the variance lies between donors. Every other donor is ill."""
    rng, donor = np.random.default_rng(seed), np.repeat(range(units), each)
    y = np.sqrt(share) * rng.normal(size=(features, units))[:, donor]
    y += np.sqrt(1 - share) * rng.normal(size=y.shape) + rng.normal(8, 2, (features, 1))
    sheet = {"donor": [f"d{k}" for k in donor], "state": np.where(donor % 2, "ill", "well")}
    return y, pd.DataFrame(sheet)


def cells(depth):
    rng, donor = np.random.default_rng(0), np.repeat(range(8), 40)
    means = depth * rng.lognormal(0, 1.2, 700) * rng.lognormal(0, 0.3, (8, 700))
    counts = rng.poisson(means[donor] * rng.lognormal(0, 0.5, (320, 700))).astype(float)
    obs = {"donor": [f"d{k}" for k in donor], "state": np.where(donor % 2, "ill", "well")}
    return anndata.AnnData(counts, pd.DataFrame(obs, map(str, range(320))))


def refusal(y, design, sheet, **options):
    try:
        bs.lm_fit(y, design, sheet, values="as-is", **options)
    except bs.InputError as error:
        assert bs.Option("cells_as_replicates", True) in error.options
        return str(error)
    return ""


@pytest.mark.parametrize(
    "call",
    [
        lambda x, **own: bs.lm_fit(x, "~ state", values="as-is", **own),
        lambda x, **own: bs.lm_fit(
            sparse.csr_array(x.X.T), "~ state", x.obs, values="as-is", **own
        ),
        lambda x, **own: bs.lm_fit(da.from_array(x.X.T), "~ state", x.obs, values="as-is", **own),
        lambda x, **own: bs.lm_fit(
            x, np.c_[np.ones(320), x.obs.state == "ill"], values="as-is", **own
        ),
        lambda x, **own: bs.anova(x, "~ state", values="as-is", **own),
        lambda x, **own: bs.t_test(x, "state", "ill", "well", values="as-is", **own),
        lambda x, **own: bs.lm_fit(bs.voom(x, "~ state", **own), "~ state"),
        lambda x, **own: bs.anova(bs.voom(x, "~ state", **own), "~ state"),
        lambda x, **own: bs.differential(x, "~ state", values="counts", **own),
    ],
)
def test_every_way_in_stops_at_cells_unless_told(call):
    with pytest.raises(bs.InputError, match=r"Add \(1\|donor\)") as caught:
        call(cells(1))
    assert bs.Option("pseudobulk", "donor") in caught.value.options
    call(cells(1), cells_as_replicates=True)


@pytest.mark.parametrize("depth", [0.3, 300])
def test_cells_are_stopped_however_deep_scaled_or_selected(depth):
    data = cells(depth)
    logs = np.log1p(data.X / data.X.sum(axis=1, keepdims=True) * 1e4).T
    logs = logs[logs.std(axis=1) > 0]
    scaled = (logs - logs.mean(axis=1, keepdims=True)) / logs.std(axis=1, keepdims=True)
    for y in (logs, scaled, logs[np.argsort(-logs.mean(axis=1))[:500]]):
        assert "'donor'" in refusal(y, "~ state", data.obs)


@pytest.mark.parametrize(("units", "each", "share"), [(4, 2, 0.8), (10, 6, 0.3), (10, 600, 0.02)])
def test_the_design_effect_is_the_ratio_of_true_to_assumed_variance(units, each, share):
    y, sheet = repeats(units, each, share)
    told = float(re.search(r"variances ([\d.]+) times", refusal(y, "~ state", sheet))[1])
    between = 1 + (each - 1) * share
    assumed = ((units - 2) * between + units * (each - 1) * (1 - share)) / (units * each - 2)
    assert told == pytest.approx(between / assumed, rel=0.15)


def test_a_likeness_too_small_to_matter_passes():
    # Among so many pairs it is far beyond chance.
    y, sheet = repeats(200, 2, 0.1)
    assert not refusal(y, "~ state", sheet)


def test_the_way_out_works_and_the_log_says_what_is_assumed():
    y, sheet = repeats(8, 3, 0.5)
    assert not refusal(y, "~ state + (1|donor)", sheet.assign(alias=sheet.donor + "x"))
    assert not refusal(y, "~ state", sheet, block="donor", correlation="consensus")
    blocked = bs.differential(y, "~ state", sheet, block="donor")
    assert "as independent replicates, but for (1|donor)." in str(blocked)
    assert "as independent replicates." in str(bs.differential(y, "~ state", sheet[["state"]]))


def test_the_donor_is_named_before_what_goes_with_it():
    y, sheet = repeats(12, 4, 0.4)
    number = np.repeat(range(12), 4)
    sheet = sheet.assign(years=30 + number, cage=[f"c{k % 4}" for k in number], bmi=number + 0.5)
    told = refusal(y, "~ state", sheet)
    assert "Add (1|donor)" in told and "'years'" in told and "bmi" not in told
    rng = np.random.default_rng(0)
    rows, order = rng.permutation(len(y)), rng.permutation(len(sheet))
    assert refusal(y[rows][:, order], "~ state", sheet.iloc[order, ::-1]) == told


def test_slopes_missing_values_and_a_donor_in_both_groups_hide_nothing():
    y, sheet = repeats(10, 4, 0.5)
    assert refusal(y, "~ age", sheet.assign(age=np.repeat(np.linspace(20, 70.5, 10), 4)))
    y[np.random.default_rng(0).random(y.shape) < 0.2], y[0], y[1] = np.nan, np.nan, 3
    y[2] *= 1e300
    sheet.loc[0, "state"], sheet.loc[9, "donor"] = "ill", None
    assert "Add (1|donor)" in refusal(y, "~ state", sheet)


def test_paired_cells_need_a_block_for_each_donor_and_state():
    y, sheet = repeats(12, 20, 0.1)
    sheet["donor"] = np.repeat(list("abcdef"), 40)
    assert "Add (1|donor/state)" in refusal(y, "~ state", sheet)
    assert not refusal(y, "~ state + (1|donor/state)", sheet)
    sheet["library"] = sheet.donor + sheet.state
    assert "Add (1|library)" in refusal(y, "~ state + (1|donor)", sheet)


def test_columns_that_name_no_replicates_pass():
    rng, k = np.random.default_rng(0), np.arange(48)
    is_ill = k < 24
    sheet = pd.DataFrame(
        {
            "state": np.where(is_ill, "ill", "well"),
            "spelling": np.where(is_ill, "case", "control"),
            "subtype": np.where(is_ill, k % 4, -1),
            "stage": np.where(is_ill, k % 4, np.nan),
            "batch": k // 4 % 3,
            "cage": k // 3,
            "id": [f"s{x}" for x in k],
            "notes": [[x % 2] for x in k],
            "day": pd.to_datetime(k % 5, unit="D"),
        }
    )
    y = rng.normal(size=(500, 48)) + rng.normal(size=(500, 3))[:, sheet.batch]
    y += rng.normal(size=(500, 5))[:, sheet.subtype]
    assert not refusal(y, "~ state", sheet.drop(columns="cage"))
    assert not refusal(rng.normal(size=(500, 48)), "~ state", sheet)


def test_neither_a_noisy_group_nor_correlated_features_look_like_units():
    k = np.arange(24)
    sheet = {"is_ill": k < 6, "batch": k % 3, "cage": k // 3}
    for seed in range(20):
        rng = np.random.default_rng(seed)
        noise = rng.normal(size=(500, 24))
        assert not refusal(noise * np.where(k < 6, 3, 1), "~ is_ill", sheet)
        patterns = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 24))
        assert not refusal(noise + patterns, "~ is_ill", sheet)


def test_only_the_samples_and_terms_that_are_tested_count():
    y, sheet = repeats(16, 2, 0.8)
    sheet["visit"] = ["before", "after"] * 16
    assert refusal(y, "~ state + visit", sheet)
    assert bs.differential(y, "~ state + visit", sheet, term="visit").tests
    assert not refusal(y, "~ state", sheet, weights=np.tile([1.0, 0], 16))


def test_a_survival_screen_stops_at_repeats():
    y, sheet = repeats(20, 3, 0.6, features=100)
    sheet = sheet.assign(months=np.repeat(np.linspace(1, 40, 20), 3), died=1)
    with pytest.raises(bs.InputError, match="same 'donor'"):
        bs.workflows.survival(y, samples=sheet, time="months", event="died")


def test_sums_of_one_donors_libraries_are_not_replicates():
    data = cells(3)
    data.obs["library"] = np.repeat(range(32), 10)
    options = {"design": "~ state", "pseudobulk": "library"}
    with pytest.raises(bs.InputError, match="same 'donor'"):
        bs.workflows.differential_cells(data, **options)
    assert bs.workflows.differential_cells(data, cells_as_replicates=True, **options).analyses


def test_a_label_of_each_day_is_no_unit_once_the_subjects_are_named():
    rng, (subject, day) = np.random.default_rng(0), np.divmod(np.arange(80), 8)
    sheet = {"subject": subject, "day": day, "visit": [f"v{k}" for k in day]}
    y = rng.normal(size=(500, 80)) + rng.normal(size=(500, 8))[:, day]
    assert bs.lm_fit(y, "~ I(day) + (1|subject)", sheet).terms == ["I(day)"]
    with pytest.raises(ValueError, match="same 'visit'"):
        bs.lm_fit(y, "~ I(day)", sheet)
