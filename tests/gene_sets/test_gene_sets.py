"""Sets of features: against the twin, against limma, and against the promise."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import borrowstat as bs
from expected import assert_close, read
from reference import gene_sets as twin
from studies import allow_statuses, seeds

TESTS = ["competitive", "self-contained"]


def p_values(y, fit, sets, **options):
    return bs.gene_sets(y, fit, sets, **options).top_table(n=None, sort=False)["p_value"]


def modules(rng, samples, features=2000):
    """Noise that correlates at 0.3 within each run of 20 features."""
    shared = rng.normal(size=(features // 20, samples)).repeat(20, axis=0)
    return np.sqrt(0.3) * shared + np.sqrt(0.7) * rng.normal(size=(features, samples))


MODULES = {f"m{k}": range(20 * k, 20 * k + 20) for k in range(100)}


@settings(max_examples=20)
@given(seeds)
def test_the_twin_agrees(seed):
    rng = np.random.default_rng(seed)
    samples = rng.integers(6, 15)
    design = np.column_stack([np.ones(samples), rng.normal(size=(samples, 2))])
    y = (modules(rng, samples, 200) + rng.normal(0, 0.5, samples)) * rng.lognormal(0, 1, (200, 1))
    sets = {"one": [3], "module": range(20), "any": rng.permutation(200)[: rng.integers(2, 150)]}
    moderated = bs.lm_fit(y, design, values="as-is").e_bayes(equal_variances=True)
    own, prior = moderated.statistics(2), moderated.df_prior * moderated.s2_prior
    for correlation in ("estimate", "camera"):
        expected = [
            twin.camera(y, design, own.t, own.df, x, correlation == "estimate")
            for x in sets.values()
        ]
        assert_allclose(
            p_values(y, moderated, sets, term=2, correlation=correlation), expected, 1e-8
        )
    expected = [twin.fry(y, design, x, prior) for x in sets.values()]
    assert_allclose(p_values(y, moderated, sets, term=2, test="self-contained"), expected, 1e-8)


@pytest.mark.parametrize(
    "options", [{}, {"test": "self-contained"}, {"correlation": 0.01}, {"ranks": True}]
)
def test_the_table_shows_the_df_that_turn_t_into_p(options):
    rng, sheet = np.random.default_rng(0), {"group": list("ab") * 10}
    y = rng.normal(size=(500, 20)) + np.outer(rng.normal(0, 3, 500), np.arange(20) % 2)
    sets = {"pair": [0, 1], "many": range(100), "absent": ["x"]}
    fit = bs.lm_fit(y, "~ group", sheet, values="as-is")
    table = bs.gene_sets(y, fit, sets, **options).top_table(sort=False)
    assert_allclose(table["p_value"], 2 * stats.t.sf(table["t"].abs(), table["df"]), 1e-9)
    assert table["df"].isna().tolist() == [False, False, True]
    assert (table.loc["pair", "df"] < 2) == (not options)


def study_of(kind, seed, shift=0.0):
    """Twelve subjects. The first ten modules rise by `shift`."""
    rng = np.random.default_rng(seed)
    repeats = 3 if kind in ("mixed", "within", "consensus") else 1
    subject = np.arange(12).repeat(repeats)
    sheet = pd.DataFrame({"subject": subject, "group": np.where(subject % 2, "b", "a")})
    sheet["time"] = np.resize(["x", "y", "y"], len(sheet))
    y, options, formula = modules(rng, len(sheet)), {}, "~ group"
    if repeats > 1:
        y += modules(rng, 12)[:, subject] * (
            1 if kind == "consensus" else rng.choice([0.2, 2], (100, 1)).repeat(20, 0)
        )
        formula = "~ group + time + (1|subject)"
        options = {"correlation": "consensus"} if kind == "consensus" else {}
    if kind == "weights":
        options["weights"] = rng.lognormal(0, 0.5, y.shape)
        y /= np.sqrt(options["weights"])
    term = "time" if kind == "within" else "group"
    y[:200] += shift * sheet[term].isin(["b", "y"]).to_numpy()
    y = 20 + y * rng.lognormal(0, 0.3, (2000, 1))
    if kind == "missing":
        y[rng.random(y.shape) < 0.25] = np.nan
    if kind == "voom":
        depths = rng.lognormal(0, 0.5, 12)
        y = bs.voom(
            rng.poisson(2 ** (y / 3 + rng.normal(-2, 1.5, (2000, 1))) * depths + 1), formula, sheet
        )
    return y, formula, sheet, options, term


KINDS = ["plain", "weights", "missing", "voom", "consensus", "mixed", "within"]


@allow_statuses
@pytest.mark.parametrize("kind", KINDS)
def test_correlated_null_sets_hold_their_level_and_true_ones_are_found(kind):
    def rejections(seeds, shift, **how):
        found = []
        for y, formula, sheet, options, term in (study_of(kind, seed, shift) for seed in seeds):
            fit = bs.lm_fit(y, formula, sheet, values="log", **options)
            found.append(p_values(y, fit, MODULES, term=term, **how) < 0.05)
        return np.array(found)

    for test in TESTS:
        assert rejections(range(100, 120), 0, test=test).mean() < 0.065
        assert rejections([0, 1], 3, test=test)[:, :10].mean() > 0.5
    assert rejections([0, 1], 0, correlation=0.01).mean() > 0.2


@allow_statuses
@pytest.mark.parametrize("kind", ["missing", "voom", "mixed"])
@pytest.mark.parametrize("test", TESTS)
def test_the_order_of_the_samples_changes_nothing(kind, test):
    y, formula, sheet, _, term = study_of(kind, 0)
    counts = None if kind != "voom" else np.round(2**y.values * y.library_sizes / 1e6 - 0.5)

    def tested(order):
        own = sheet.iloc[order].reset_index(drop=True)
        values = y[:, order] if counts is None else bs.voom(counts[:, order], formula, own)
        return p_values(
            values, bs.lm_fit(values, formula, own, values="log"), MODULES, term=term, test=test
        )

    places = np.arange(len(sheet))
    assert_allclose(tested(np.random.default_rng(0).permutation(places)), tested(places), 1e-5)


def test_one_offset_array_leaves_the_competitive_test_its_power():
    rng = np.random.default_rng(0)
    y = 20 + rng.normal(size=(4000, 12)) + 6 * (np.arange(12) == 0)
    y[:500, 6:] += 0.5
    fit = bs.lm_fit(y, "~ g", {"g": list("aaaaaabbbbbb")}, values="as-is")
    sets = dict(enumerate(np.arange(4000).reshape(-1, 50)))
    ours, limmas = (
        p_values(y, fit, sets, correlation=x).to_numpy() for x in ("estimate", "camera")
    )
    assert (ours[:10] < 0.05).mean() >= 0.9 and (limmas[:10] < 0.05).mean() == 0


def test_where_most_features_change_random_sets_hold_their_level_and_shifted_ones_are_found():
    rng = np.random.default_rng(0)
    change = rng.standard_t(4, (2000, 1)) * 2
    change[:200] += 4
    y = 20 + modules(rng, 6) + change * (np.arange(6) >= 3)
    fit = bs.lm_fit(y, "~ g", {"g": list("aaabbb")}, values="log")
    random = {k: rng.choice(2000, rng.integers(1, 60), replace=False) for k in range(4000)}
    p = p_values(y, fit, random)
    assert (p < 0.05).mean() < 0.06 and (p < 0.001).mean() < 0.002
    ours, limmas = (p_values(y, fit, MODULES, correlation=x)[:10] for x in ("estimate", "camera"))
    assert (ours < 0.01).mean() >= 0.7 and (limmas < 0.01).mean() <= 0.2


def test_the_probes_of_a_gene_count_once():
    rng = np.random.default_rng(0)
    gene = rng.permutation(np.r_[range(1000), rng.integers(0, 1000, 4000)])
    change = (rng.normal(0, 1.5, 1000) * (rng.random(1000) < 0.2))[gene, None]
    y = 20 + rng.normal(size=(5000, 40)) + change * (np.arange(40) >= 20)
    fit = bs.lm_fit(y, "~ g", {"g": ["a"] * 20 + ["b"] * 20}, values="log")
    sets = {k: rng.choice(1000, 30, replace=False) for k in range(1000)}
    table = bs.gene_sets(y, fit, sets, ids=gene).top_table(n=None)
    assert set(table["n"]) == {30} and 0.02 < (table["p_value"] < 0.05).mean() < 0.06


def test_a_file_whose_descriptions_are_ids_is_refused(tmp_path):
    (tmp_path / "s.gmt").write_text("A\tgene1\tgene2\tgene3\nB\tgene4\tgene5\n")
    with pytest.raises(ValueError, match="descriptions are ids"):
        bs.gene_sets(Y, FIT, bs.io.read_gene_sets(tmp_path / "s.gmt"))


STUDY = bs.simulate.two_groups(300, seed=1)
Y, FIT = STUDY.values, bs.lm_fit(STUDY.values, "~ group", STUDY.samples)
SETS = {
    "a": list(Y.index[:30]),
    "b": [*Y.index[20:90], Y.index[20], "other"],
    "none": ["x"],
    "all": Y.index,
}


def test_the_table_counts_each_member_once_and_leaves_untestable_sets_blank():
    result = pickle.loads(pickle.dumps(bs.gene_sets(Y, FIT, SETS)))
    table = result.top_table(sort=False)
    assert table["n"].tolist() == [30, 70, 0, 300]
    assert table["p_value"].isna().tolist() == table["direction"].isna().tolist() == [0, 0, 1, 1]
    assert table.loc["a", "estimate"] == pytest.approx(FIT.estimate()[:30].mean())
    assert set(result.members("a").index) == set(SETS["a"]) and "2 of 4 sets" in repr(result)


def test_other_ids_may_be_numbers_lists_or_an_annotation_in_any_order():
    numbers = {name: [Y.index.get_loc(x) for x in SETS[name] if x in Y.index] for name in SETS}
    expected, own = bs.gene_sets(Y, FIT, SETS).top_table(), np.arange(300.0)
    for ids in (
        own,
        pd.Series(own, Y.index)[::-1],
        dict(zip(Y.index, own, strict=True)),
        [f"Q{k};{k}" for k in range(300)],
    ):
        assert_frame_equal(bs.gene_sets(Y, FIT, numbers, ids=ids).top_table(), expected)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bs.gene_sets(Y, FIT, {"s": [7157, 672]}), "have 7157, 672, and the features gene"),
        (lambda: bs.gene_sets(Y, FIT, {"s": Y.index.str.upper()}), "another species"),
        (lambda: bs.gene_sets(Y, FIT, {"s": "gene1"}), "Give the sets as"),
        (lambda: bs.gene_sets(Y + 1, FIT, SETS), "the matrix that was fitted"),
        (lambda: bs.gene_sets(Y, FIT.e_bayes().treat(), SETS), "no threshold"),
        (lambda: bs.gene_sets(Y, FIT, SETS, term=[0, 1]), "one contrast"),
        (lambda: bs.gene_sets(Y, FIT, SETS, ids=["a"]), "one id for each"),
        (lambda: bs.gene_sets(None, Y.iloc[:, 0], SETS), "correlation="),
        (lambda: bs.gene_sets(Y, FIT, SETS, test="self-contained", correlation=0.1), "competitive"),
    ],
)
def test_refusals_name_the_way_out(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()


def real_case(shared, name):
    kind = name.partition("_")[0]
    sets = bs.io.read_gene_sets(shared / f"expected/sets-weights-factors/inputs/sets_{kind}.gmt")
    design = read(
        shared / f"expected/limma/inputs/design_{name.replace('rnaseq', 'rnaseq_means')}.tsv"
    )
    if kind == "mouse":
        y = read(shared / "data/mouse/expression.tsv.gz")[design.index]
        return y, design, bs.lm_fit(y, design), sets
    counts = read(shared / "data/rnaseq/counts.tsv.gz")
    counts = counts[bs.is_expressed(counts, min_cpm=0.5, min_samples=2, min_total=0)]
    y = bs.voom(counts, design, library_sizes="tmm", structural_zeros=False)
    return y, design, bs.lm_fit(y, design).contrasts({"c": [0, 1, -1, 0, 0, 0]}), sets


CAMERA = {
    "fixed": ({"correlation": 0.01}, 1e-3),
    "ranks": ({"correlation": 0.01, "ranks": True}, 1e-10),
    "estimated": ({"correlation": "camera"}, 1e-3),
    "ranks_estimated": ({"correlation": "camera", "ranks": True}, 1e-10),
}


@pytest.mark.parametrize("name", ["mouse", "mouse_3v3", "rnaseq"])
def test_limmas_camera_agrees(shared, name):
    """With voom's weights, limma's estimates depend on the order of the samples. Ours do not."""
    y, _, fit, sets = real_case(shared, name)
    expected = read(shared / f"expected/sets-weights-factors/cases/camera_{name}.tsv.gz")
    tests = fit.e_bayes(equal_variances=True)
    for column, (options, tolerance) in CAMERA.items():
        table = bs.gene_sets(y, tests, sets, **options).top_table(n=None).loc[expected.index]
        assert table["n"].tolist() == expected["n"].tolist()
        assert table["direction"].tolist() == expected[f"{column}.direction"].str.lower().tolist()
        if name == "rnaseq" and "estimated" in column:
            assert np.median(np.abs(np.log(table["p_value"] / expected[f"{column}.p"]))) < 0.05
        else:
            ours, theirs = (
                table[["p_value", "adj_p_value"]],
                expected[[f"{column}.p", f"{column}.adj_p"]],
            )
            assert_close(ours, theirs, tolerance, relative=True, name=column)


def test_limmas_camera_of_given_statistics_agrees(shared):
    y, _, fit, sets = real_case(shared, "mouse")
    expected = read(shared / "expected/sets-weights-factors/cases/camera_preranked_mouse.tsv.gz")
    t = pd.Series(fit.e_bayes(equal_variances=True).statistics().t, y.index)
    for column, statistics, options in [
        ("fixed", t, {"correlation": 0.01}),
        ("independent", t, {"correlation": 0}),
        ("ranks", t, {"correlation": 0.01, "ranks": True}),
        ("tied_ranks", t.round(), {"correlation": 0.01, "ranks": True}),
    ]:
        ours = p_values(None, statistics, sets, **options)[expected.index]
        assert_close(ours, expected[f"{column}.p"], 1e-10, relative=True, name=column)


@pytest.mark.parametrize("name", ["mouse", "mouse_3v3"])
def test_limmas_fry_agrees_where_it_does_not_depend_on_the_order(shared, name):
    y, design, fit, sets = real_case(shared, name)
    expected = read(shared / f"expected/sets-weights-factors/cases/fry_{name}.tsv.gz")
    members = [np.flatnonzero(y.index.isin(sets[x])) for x in expected.index]
    moderated, data = fit.e_bayes(equal_variances=True), (y.to_numpy(), design.to_numpy(float))
    assert_close([twin.fry(*data, x) for x in members], expected["none.p"], 1e-10, relative=True)
    standardised = [twin.fry(*data, x, moderated.df_prior * moderated.s2_prior) for x in members]
    ours = p_values(y, moderated, sets, test="self-contained")[expected.index]
    assert_close(ours, standardised, 1e-9, relative=True)


@allow_statuses
@pytest.mark.parametrize(
    "name", ["mouse/expression", "methylation/mvalues", "proteome/abundance", "rnaseq/counts"]
)
def test_sets_of_real_neighbours_hold_their_level_under_shuffled_labels(shared, name):
    """The sets are found in a third of the samples, and tested in the others."""
    rng, data = np.random.default_rng(0), read(shared / f"data/{name}.tsv.gz")
    is_counts = "counts" in name
    data = data[data.min(axis=1) > 10] if is_counts else data
    data = data.to_numpy()[:: len(data) // 4000]
    seen = (np.log2(data / data.sum(axis=0)) if is_counts else data)[:, ::3]
    seen = seen - seen.mean(axis=1, keepdims=True)
    seen /= np.linalg.norm(seen, axis=1, keepdims=True)
    sets = {k: np.argsort(-seen @ seen[k])[:50] for k in rng.choice(len(seen), 40, replace=False)}
    held_out, found = np.delete(data, np.s_[::3], axis=1), {test: [] for test in (*TESTS, 0.01)}
    for _ in range(100):
        design = np.column_stack([np.ones(n := held_out.shape[1]), rng.permutation(n) % 2])
        y = bs.voom(held_out, design) if is_counts else held_out
        fit = bs.lm_fit(y, design, values="log").e_bayes()
        for test, own in found.items():
            own.append(
                p_values(y, fit, sets, **{"test" if test in TESTS else "correlation": test}) < 0.05
            )
    rates = {test: np.mean(own, axis=1) for test, own in found.items()}
    print(name, {test: x.mean() for test, x in rates.items()})
    for test in TESTS:
        assert rates[test].mean() < 0.05 + 2 * rates[test].std() / 10
    assert rates[0.01].mean() > 0.15
