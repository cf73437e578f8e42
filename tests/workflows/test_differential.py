"""One analysis from any data, which small changes of the input leave alone."""

import dataclasses
import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import borrowstat as bs
from borrowstat.workflows._plan import Options
from commands import ROOT
from expected import assert_close, read
from forms import assert_identical_tables, hits, in_each_form
from studies import allow_statuses, seeds

pytestmark = allow_statuses
TESTS = [("group", "b", "a"), ("group", "c", "a")]
KINDS = ["log", "intensities", "counts", "beta", "as-is"]
kinds = st.sampled_from(KINDS)


def simulate(seed, kind, features=2000):
    """Three groups of unequal size, of which the smallest is noisy. A fifth rise in b and c."""
    rng, group = np.random.default_rng(seed), np.repeat(list("abc"), [12, 6, 4])
    sd = 0.3 * np.sqrt(6 / rng.chisquare(6, (features, 1))) * np.where(group == "c", 1.6, 1)
    y = rng.normal(9, 1.5, (features, 1)) + sd * rng.normal(size=(features, 22))
    y[: features // 5, 12:] += rng.uniform(0.5, 2.5, (features // 5, 1))
    y += rng.normal(0, 0.3, 22) * (kind not in ("beta", "as-is"))
    forms = {"intensities": 2**y * 100, "counts": rng.poisson(2**y), "beta": bs.m_to_beta(y - 9)}
    sheet = pd.DataFrame({"group": group, "ones": 1.0}, [f"s{k}" for k in range(22)])
    ids = [f"g{k}" for k in range(features)]
    return pd.DataFrame(forms.get(kind, y), ids, sheet.index, float), sheet


def analyse(y, sheet, kind, **options):
    return bs.differential(y, samples=sheet, values=kind, **{"compare": TESTS} | options)


def p_values(analysis):
    return (
        analysis.table().astype({"term": str}).set_index("term", append=True).p_value.sort_index()
    )


@pytest.mark.parametrize("kind", KINDS)
def test_every_form_gives_the_same_table(kind, tmp_path):
    forms = in_each_form(*simulate(0, kind, 300), tmp_path)
    assert_identical_tables(forms, "~ group", compare=TESTS, values=kind)


@settings(max_examples=15)
@given(seeds, kinds)
def test_one_blank_cell_moves_under_two_percent_of_the_hits(seed, kind):
    y, sheet = simulate(seed, kind)
    before = hits(analyse(y, sheet, kind))
    y.iloc[seed % 2000, seed % 22] = 0 if kind in ("counts", "intensities") else np.nan
    assert len(before ^ hits(analyse(y, sheet, kind))) < 0.02 * len(before)


@settings(max_examples=10)
@given(seeds, kinds)
def test_unit_weights_and_any_order_change_nothing(seed, kind):
    (y, sheet), rng = simulate(seed, kind, 2500), np.random.default_rng(seed)
    expected = p_values(analyse(y, sheet, kind))
    shuffled = y.iloc[rng.permutation(len(y)), rng.permutation(22)]
    changed = analyse(shuffled, sheet, kind, weights="ones", compare=TESTS[::-1])
    pd.testing.assert_series_equal(p_values(changed), expected, rtol=1e-6, atol=0)


def test_each_test_has_its_own_fit_and_the_models_does_not_follow_their_order():
    y, sheet = simulate(0, "log")
    forward, backward = (analyse(y, sheet, "log", compare=x) for x in (TESTS, TESTS[::-1]))
    for name, table in forward.tests.items():
        assert_close(forward.results[name].top_table(n=None)["t"].to_numpy(), table["t"])
    np.testing.assert_array_equal(forward.result.s2_post, backward.result.s2_post)
    assert forward.result.fit.terms == ["group"]


@pytest.mark.parametrize(
    ("kind", "defaults"),
    [
        ("counts", ("stable", False, False)),
        ("intensities", ("stable", True, True)),
        ("log", ("stable", True, False)),
        ("beta", ("none", True, False)),
        ("as-is", ("none", False, False)),
    ],
)
def test_the_kind_selects_the_plan(kind, defaults):
    plan = analyse(*simulate(0, kind, 100), kind).plan
    assert (plan.normalize, plan.trend, plan.robust) == defaults
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.trend = True


def test_centred_rows_get_no_trend_and_ids_may_have_several_levels():
    y, sheet = simulate(0, "log", 100)
    y.index = pd.MultiIndex.from_arrays([y.index, range(100)])
    analysis = analyse(y.sub(y.mean(axis=1), axis=0).round(3), sheet, "log")
    assert analysis.plan.trend is False and ("g7", 7) in analysis.table().index


def test_a_trend_does_not_absorb_the_changes_among_log_ratios():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 0.07, (3000, 6)) * rng.lognormal(0, 0.5, (3000, 1))
    y[:300, :3] += rng.choice([-0.2, 0.2], (300, 1))
    sheet = {"g": list("aaabbb")}
    tables = (bs.differential(y, "~ g", sheet, trend=x).table() for x in (None, True))
    by_default, with_trend = (np.sum(table["adj_p_value"] < 0.05) for table in tables)
    assert by_default > 1.5 * with_trend + 20


def test_the_typed_options_are_the_plans_fields():
    fields = {field.name for field in dataclasses.fields(bs.workflows.Plan)}
    assert set(Options.__annotations__) - {"preparation"} == fields - {"design"}
    y, sheet = simulate(0, "log", 100)
    with pytest.raises(TypeError, match="clasic"):
        analyse(y, sheet, "log", clasic=True)
    with pytest.raises(TypeError, match="trend"):
        bs.workflows.survival(y, samples=sheet, time="ones", event="ones", trend=True)


@pytest.mark.parametrize(
    ("matrix", "expected", "options"),
    [
        ("logs", "sample_weights", {"weights": "weight"}),
        ("logs", "block", {"block": "donor"}),
        ("counts", "voom", {"values": "counts"}),
    ],
)
def test_classic_is_limma(matrix, expected, options):
    y, sheet, theirs = (
        read(ROOT / f"tests/linear/limma_study/{x}.tsv") for x in (matrix, "samples", expected)
    )
    term = ["group[T.b]"]
    table = bs.differential(y, "~ group + age", sheet, term=term, classic=True, **options).table()
    assert_close(table.loc[theirs.index, "p_value"], theirs["p_value"], 1e-8, relative=True)


def test_classic_chooses_the_estimator_by_the_features_that_have_a_variance():
    y, sheet = simulate(0, "log", 100)
    y.iloc[0] = np.nan
    assert analyse(y, sheet, "log", classic=True).result.estimator == "moments"
    y.iloc[1, 0] = np.nan
    assert analyse(y, sheet, "log", classic=True).result.estimator == "likelihood"


def test_a_global_shift_gives_both_counts_and_controls_keep_it():
    y, sheet = simulate(0, "as-is", 500)
    y.iloc[:450, 12:18] += 1
    first = {"compare": TESTS[:1]}
    plain, analysis = (analyse(y, sheet, "log", normalize=x, **first) for x in ("none", None))
    assert f"; {len(hits(plain))} without normalising" in str(analysis)
    assert len(hits(analysis)) < 200
    assert len(hits(analyse(y, sheet, "log", controls=y.index[450:], **first))) > 440
    assert "without normalising" not in str(analyse(*simulate(0, "as-is")[:2], "log", **first))


def test_statistics_come_before_the_annotation_but_for_names():
    y, sheet = simulate(0, "log", 100)
    features = pd.DataFrame({"Peptides": 3, "se": "x", "Gene names": y.index.str.upper()}, y.index)
    table = analyse(y, sheet, "log", features=features[::-1]).table()
    assert list(table)[:6] == ["Gene names", "term", "estimate", "se", "ci_low", "ci_high"]
    assert list(table)[-3:] == ["status", "Peptides", "se_input"]
    assert (table["Gene names"] == table.index.str.upper()).all()


def test_memory_gets_the_checks_of_a_file():
    y, sheet = simulate(0, "counts", 100)
    with pytest.raises(bs.InputError, match='values="counts"'):
        bs.differential(y, "~ group", sheet)
    untouched = y.copy()
    summed = pd.concat([y, y.sum().to_frame("__no_feature").T])
    assert "1 dropped: summary row" in str(bs.differential(summed, "~ group", sheet))
    with pytest.raises(ValueError, match="Only in the matrix: s0"):
        analyse(y, sheet[1:], "counts")
    with pytest.raises(ValueError, match="sample sheet too"):
        analyse(y, None, "counts")
    analyse(y, sheet, "intensities")
    pd.testing.assert_frame_equal(y, untouched)


def test_a_notebook_shows_the_findings_and_text_stays_text():
    y, sheet = simulate(0, "log", 100)
    y.index = "<b>" + y.index
    sheet["group"] = sheet["group"].replace("b", "<i>b")
    analysis = pickle.loads(
        pickle.dumps(analyse(y, sheet, "log", compare=[("group", "<i>b", "a")]))
    )
    for shown in (analysis, analysis.result, bs.report.Page("<i>", "")):
        assert "&lt;i&gt;" in shown._repr_html_().replace("&amp;", "&")
        assert "<i>" not in shown._repr_html_()
    assert f"&lt;b&gt;{analysis.table().index[0][3:]}" in analysis._repr_html_()


def test_survival_and_cell_types_take_data_in_memory(tmp_path):
    y, sheet = simulate(0, "log", 100)
    sheet = sheet.assign(months=np.arange(22) * 7 % 22 + 1, died=[1, 1] * 10 + [0, 0])
    tables = [
        bs.workflows.survival(data, samples=own, time="months", event="died").table().to_numpy()
        for data, own in in_each_form(y, sheet, tmp_path).values()
    ]
    np.testing.assert_array_equal(tables[1:], tables[:-1])

    counts = np.random.default_rng(0).poisson(np.linspace(1, 5, 50)[:, None], (50, 120))
    obs = pd.DataFrame({"donor": list("abcdef") * 20, "state": ["ill", "well"] * 60}).rename(str)
    forms = [
        (anndata.AnnData(counts.T, obs), None),
        (counts, obs),
        (sparse.coo_matrix(counts), obs),
    ]
    forms.append((pd.DataFrame(counts, columns=obs.index), obs[::-1]))
    first, *others = (
        bs.workflows.differential_cells(cells, "~ state", own, pseudobulk="donor").table()
        for cells, own in forms
    )
    for table in others:
        pd.testing.assert_frame_equal(table, first)
