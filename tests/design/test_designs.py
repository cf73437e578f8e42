"""Formulas, names and labels: that the question asked is the one answered."""

import anndata
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

import borrowstat as bs
from expected import assert_close

STUDY = bs.simulate.two_groups(60)
Y, SHEET = STUDY.values, STUDY.samples.assign(sex=list("FFFFMMFFMMMM"), donor=list("uvwxyz") * 2)
SHUFFLE = np.random.default_rng(0).permutation(12)


def table(*args, **options):
    return bs.lm_fit(*args, **options).e_bayes().top_table(-1, n=None)


def test_the_order_of_labelled_inputs_does_not_matter():
    weights = pd.DataFrame(np.random.default_rng(1).lognormal(size=Y.shape), Y.index, Y.columns)
    formula, mixed = "~ group + age", SHEET.iloc[SHUFFLE]
    expected = table(Y, formula, SHEET, weights=weights, block="donor")
    design = bs.lm_fit(Y, formula, SHEET).design.iloc[SHUFFLE]
    numbered = mixed.reset_index(names="id")
    for arguments, block in [
        ((formula, mixed), "donor"),
        ((formula, numbered), numbered.donor),
        ((design,), mixed.donor),
        ((design.reset_index(),), SHEET.donor.to_numpy()),
        ((design.reset_index(drop=True), numbered), "donor"),
    ]:
        ours = table(Y, *arguments, weights=weights.iloc[::-1, SHUFFLE], block=block)
        assert_frame_equal(ours, expected)
    by_sample = weights.iloc[0]
    assert_frame_equal(
        table(Y, formula, SHEET, weights=by_sample.iloc[SHUFFLE]),
        table(Y, formula, mixed.assign(w=by_sample), weights="w"),
    )


def test_an_unlabelled_matrix_follows_the_sheet():
    weights = SHEET.age.iloc[SHUFFLE]
    expected = table(Y, "~ group", SHEET, weights=weights).to_numpy()
    np.testing.assert_array_equal(table(Y.to_numpy(), "~ group", SHEET, weights=weights), expected)


def test_numbers_as_names_match_their_text():
    y, sheet = Y.set_axis(list(map(str, range(1, 13))), axis=1), SHEET.assign(id=range(1, 13))
    ours = table(y, "~ group", sheet.iloc[SHUFFLE].reset_index(drop=True))
    assert_frame_equal(ours, table(Y, "~ group", SHEET))


def test_numbered_samples_are_matched_like_any_others():
    expected, sheet = table(Y, "~ group", SHEET), SHEET.reset_index(drop=True)
    y = Y.set_axis(range(12), axis=1)
    assert_close(table(y[SHUFFLE], "~ group", sheet), expected)
    assert_close(table(y, "~ group", sheet.iloc[SHUFFLE]), expected)
    with_ids = sheet.assign(id=np.arange(101.0, 113)).iloc[SHUFFLE].reset_index(drop=True)
    assert_close(table(Y.set_axis(range(101, 113), axis=1), "~ group", with_ids), expected)


def test_powers_mean_what_they_do_in_r():
    sheet = SHEET.assign(n=SHEET.age * 10**6, g=None, **{"g.x": SHEET.sex})
    design = bs.lm_fit(Y, "~ g.x + I(n^3)", sheet).design
    assert_close(design.iloc[:, -1], (SHEET.age * 1e6) ** 3)


def test_a_comparison_at_a_value_needs_a_term_that_has_one():
    def at_30(term):
        fit = bs.lm_fit(Y, f"~ group * {term}", SHEET)
        return fit.compare("group", "treated", "control", at={"age": 30}).estimate()

    assert_close(
        at_30("center(age)"), bs.lm_fit(Y, "~ group * I(age - 30)", SHEET).estimate("group")
    )
    with pytest.raises(ValueError, match=r"Use center\(age\)"):
        at_30("I(age - age.mean())")
    with pytest.raises(ValueError, match=r"Use center\(age\)"):
        fit = bs.lm_fit(Y, "~ group + group:I(age - age.max())", SHEET)
        fit.compare("group", "treated", "control", at={"age": 30})


@pytest.mark.parametrize("term", ["I(packs - packs.min())", "I(packs > packs.min())"])
def test_ties_do_not_hide_that_a_term_depends_on_all_values(term):
    sheet = SHEET.assign(packs=[0, 0, 0, 0, 9.5, 31, 0, 0, 0, 0, 4, 17])
    with pytest.raises(ValueError, match=r"Use center\(packs\)"):
        bs.lm_fit(Y, f"~ group * {term}", sheet).compare(
            "group", "treated", "control", at={"packs": 30}
        )


@pytest.mark.parametrize("rest", ["", " + group * sex", " * weight"])
def test_a_factor_cut_in_the_formula_is_like_a_column_of_the_sheet(rest):
    rng = np.random.default_rng(0)
    y, (age, weight) = rng.normal(size=(5, 80)), rng.normal(58, 10, (2, 80))
    sheet = {"group": list("ab") * 40, "sex": list("FFFMM") * 16, "age": age, "weight": weight}
    cut = bs.lm_fit(y, "~ group * C(age > 50)" + rest, sheet)
    column = bs.lm_fit(y, "~ group * old" + rest, sheet | {"old": np.where(age > 50, "y", "n")})
    for at, same in [({}, {}), ({"age": 40}, {"old": "n"})]:
        assert_close(
            cut.compare("group", "b", "a", at=at).estimate(),
            column.compare("group", "b", "a", at=same).estimate(),
        )


@pytest.mark.parametrize("rest", ["", " * weight", " * np.log(weight)", " + group * sex"])
@pytest.mark.parametrize(
    "old",
    [
        *("I(age > 50)", "{age <= 50}", "I(1 * (age > 50))", "np.greater(age, 50)"),
        *("I(site == 'north')", "is_old", "zero_one", "one_two", "scale(one_two)"),
    ],
)
def test_every_spelling_of_two_groups_gives_the_same_answers(old, rest):
    rng = np.random.default_rng(0)
    y, (age, weight) = rng.normal(size=(5, 80)), rng.normal(58, 10, (2, 80))
    is_old = age > 50
    sheet = {"group": list("ab") * 40, "sex": list("FFFMM") * 16, "age": age, "weight": weight}
    sheet |= {"old": np.where(is_old, "y", "n"), "is_old": is_old}
    sheet |= {"zero_one": 1 * is_old, "one_two": 1 + is_old}
    sheet["site"] = np.where(is_old, "north", rng.choice(["east", "west"], 80))

    def answers(term):
        formula = f"~ group * {term}{rest}"
        fit = bs.lm_fit(y, formula, sheet, cells_as_replicates=True)
        anova = bs.anova(y, formula, sheet, ss_type=3, cells_as_replicates=True)
        chosen = fit.compare("group", "b", "a"), fit.contrasts({"change": "b - a"})
        return [*(x.estimate() for x in chosen), anova.statistics("group").f]

    np.testing.assert_allclose(answers(old), answers("old"), 1e-8)


def test_groups_cut_at_a_quantile_are_weighed_equally():
    rng = np.random.default_rng(0)
    y, age, is_b = rng.normal(size=(5, 40)), rng.normal(58, 10, 40), np.arange(40) % 2 == 1
    sheet, is_old = {"group": np.where(is_b, "b", "a"), "age": age}, age > np.quantile(age, 0.7)
    within = [y[:, x & is_b].mean(axis=1) - y[:, x & ~is_b].mean(axis=1) for x in (is_old, ~is_old)]
    for call in "IC":
        fit = bs.lm_fit(y, f"~ group * {call}(age > age.quantile(0.7))", sheet)
        assert_close(fit.compare("group", "b", "a").estimate(), np.mean(within, axis=0))


def test_type_iii_keeps_the_model_of_an_indicator_without_its_margin():
    rng = np.random.default_rng(0)
    y, dose, given = rng.normal(size=(5, 40)), rng.random(40), 1 * (rng.random(40) < 0.3)
    sheet = {"group": list("ab") * 20, "dose": dose, "given": given, "taken": dose * given}
    f = [
        bs.anova(y, f"~ group + {term}", sheet, ss_type=3).statistics("group").f
        for term in ("dose:given", "taken")
    ]
    assert_close(*f)


def test_duplicate_feature_ids_survive():
    ours = table(Y.set_axis(["same"] * 60), "~ group", SHEET)
    assert list(ours.index) == ["same"] * 60
    np.testing.assert_array_equal(ours, table(Y, "~ group", SHEET))


def test_anndata_goes_in_directly():
    weights = np.random.default_rng(1).lognormal(size=Y.shape)
    layers = {"log": sparse.csr_matrix(Y.to_numpy().T), "w": weights.T}
    data = anndata.AnnData(Y.to_numpy().T * 2, SHEET, pd.DataFrame(index=Y.index), layers=layers)
    same = {"check_index_type": False}
    assert_frame_equal(table(data, "~ group"), table(Y * 2, "~ group", SHEET), **same)
    expected = table(Y, "~ group", SHEET, weights=weights)
    for given in ("w", weights.T):
        assert_frame_equal(table(data, "~ group", layer="log", weights=given), expected, **same)
    with pytest.raises(ValueError, match=r"no layer 'raw'. It has: log, w"):
        bs.lm_fit(data, "~ group", layer="raw")


def test_the_baseline_ignores_case_follows_a_categorical_and_is_printed():
    group = SHEET.group.map({"control": "ctrl", "treated": "Treated"})
    assert "baseline ctrl" in repr(bs.lm_fit(Y, "~ group", SHEET.assign(group=group)))
    ordered = pd.Categorical(group, ["unused", "Treated", "ctrl"])
    assert "baseline Treated" in repr(
        bs.lm_fit(Y, "~ group", SHEET.assign(group=ordered)).e_bayes()
    )


@pytest.mark.parametrize(
    "formula", ["~ group * sex", "~ 0 + group:sex", "~ C(sex, contr.sum) * C(group, contr.helmert)"]
)
def test_comparisons_do_not_depend_on_the_coding(formula):
    means = Y.T.groupby([SHEET.group, SHEET.sex]).mean().T
    within = means["treated"] - means["control"]
    fit = bs.lm_fit(Y, formula, SHEET)
    assert_close(fit.compare("group", "treated", "control").estimate(), within.mean(axis=1))
    assert_close(fit.compare("group", "treated", "control", at={"sex": "M"}).estimate(), within.M)
    text = "(treated:M - control:M) - (F:treated - group=control:sex=F)"
    assert_close(fit.contrasts({"interaction": text}).estimate(), within.M - within.F)


def test_a_comparison_is_at_the_mean_of_an_interacting_covariate():
    centred = bs.lm_fit(Y, "~ group * I(age - age.mean())", SHEET)
    for fit in (centred, bs.lm_fit(Y, "~ group * age", SHEET)):
        assert_close(
            fit.compare("group", "treated", "control").estimate(), centred.estimate("group")
        )


@pytest.mark.parametrize(
    "levels", [["a:b", "T cell", "24h-1"], ["1", "2", "3"], ["CD4+", "CD4", "x (y)"]]
)
def test_contrasts_take_any_level_name(levels):
    a, b, c = levels
    fit = bs.lm_fit(Y, "~ kind + age", SHEET.assign(kind=levels * 4))
    expected = fit.contrasts({"x": {b: 0.5, c: 0.5, a: -1}}).estimate()
    for text in (f"({b} + {c})/2 - {a}", f"-{a} + 0.5*`{b}` + 0.5 * {c}"):
        assert_close(fit.contrasts({"x": text}).estimate(), expected)
    halves = [fit.compare("kind", level, a).estimate() / 2 for level in (b, c)]
    assert_close(expected, sum(halves))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a-b - b", "one name or several"),
        ("a - d", "no known name at 'd'"),
        ("a * b", "weighted sum"),
        ("a - 1", "weighted sum"),
        ("a - a", "not all zero"),
        ("print('x')", "no known name"),
        ("F - a", "ambiguous. Write one of: kind=F, sex=F"),
    ],
)
def test_a_doubtful_contrast_is_refused(text, message):
    fit = bs.lm_fit(Y, "~ kind + sex", SHEET.assign(kind=["a", "b", "a-b", "F"] * 3))
    with pytest.raises(ValueError, match=message):
        fit.contrasts({"x": text})


def test_a_term_never_tests_the_intercept_unasked():
    tables = [
        bs.lm_fit(Y, f, SHEET).e_bayes(equal_variances=True).top_table(n=None)
        for f in ("~ donor", "~ 0 + donor")
    ]
    assert (tables[0].df1 == 5).all()
    assert_close(tables[1], tables[0])


def test_only_the_confounded_terms_are_refused():
    fit = bs.lm_fit(Y, "~ group + batch + age", SHEET.assign(batch=SHEET.group)).e_bayes()
    assert_close(fit.top_table("age", n=None), table(Y, "~ group + age", SHEET))
    with pytest.raises(ValueError, match=r"cannot estimate group: .*group\[T.treated\], batch"):
        fit.top_table("group")


def test_an_empty_cell_leaves_the_rest_of_an_interaction_to_test():
    sheet = {"a": list("xxxxyyyyzzzz"), "b": list("ppqqppqqpppp")}
    fit = bs.lm_fit(Y, "~ a * b", sheet)
    expected = fit.against("~ a + b").ordinary().statistics()
    assert (expected.df1 == 1).all()
    assert_close(fit.ordinary().statistics("a:b").f, expected.f)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Y, "~ group", SHEET.rename({"sample3": "s3"})), r"the matrix: sample3.* sheet: s3"),
        ((Y, "~ group", SHEET.iloc[1:]), "Only in the matrix: sample1"),
        ((Y, "~ group", SHEET.iloc[[0, *range(12)]]), "More than once .*: sample1"),
        ((Y, "~ group", SHEET.add_prefix("x", axis=0).reset_index()), "do not match"),
        ((Y, "~ group", SHEET.reset_index(drop=True)), "do not match any name"),
        ((Y.add_prefix("X"), "~ group", SHEET.set_axis(range(101, 113))), "do not match any name"),
        (
            (Y.set_axis(range(12), axis=1), "~ sex", {"id": SHUFFLE, "sex": list("FM") * 6}),
            "any of: the index, id",
        ),
        ((Y, "~ age", SHEET.assign(age=["n/a", *SHEET.age[1:].astype(str)])), "but also 'n/a'"),
        ((Y, [0] * 6 + [1] * 6), "no intercept"),
        ((Y, SHEET[["age"]].astype("category")), "categorical columns"),
        ((Y, "~ C(donor, levels=list('uvwxy'))", SHEET), r"not in C.*sample6, sample12"),
        ((Y.T, "~ group", SHEET), "transpose it"),
        ((Y, "~ age", SHEET.assign(age=SHEET.age[2:])), r"2 of 12 .* 'age' \(sample1, sample2\)"),
        ((Y, "~ poly(age, 2)", SHEET.assign(age=SHEET.age[1:])), r"\(sample1\)"),
        ((Y, "~ sex", SHEET.assign(sex=[" ", *"FM" * 5, None])), r"\(sample1, sample12\)"),
        ((Y, "~ sex", SHEET.assign(sex=["F", "F ", "M"] * 4)), "differ only in spaces"),
        ((Y, "~ np.log(age)", SHEET.assign(age=range(12))), r"no finite value .*\(sample1\)"),
        ((Y, "~ day", SHEET.assign(day=pd.date_range("2020", periods=12))), "dates"),
        ((Y, "~ group * donor", SHEET), "no residual df"),
        ((Y, "~ gruop", SHEET), "columns are: group, age"),
        ((Y, "~ group"), "needs the sample sheet"),
        ((Y, "y ~ group", SHEET), "begin the formula"),
        ((Y, "~ group + (age | donor)", SHEET), "random slope"),
        ((Y, "~ group + 1 | donor", SHEET), "in parentheses"),
        ((Y, np.ones((5, 1))), "a row for each of the 12 samples"),
        ((Y.iloc[:0], "~ group", SHEET), "at least one"),
        ((Y.assign(symbol="x"), "~ group", SHEET), "these columns do not: symbol"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bs.lm_fit(*arguments)


def test_a_bad_question_is_named():
    fit = bs.lm_fit(Y, "~ group + age", SHEET)
    for ask, message in [
        (lambda: fit.e_bayes().top_table(), "choices are: group, age"),
        (lambda: fit.e_bayes().top_table("sex"), "no term 'sex'"),
        (lambda: fit.compare("group", "Treated", "control"), "levels are: control, treated"),
        (lambda: fit.compare("group", "control", "control"), "two different levels"),
        (lambda: fit.compare("age", 30, 20), r"write C\(age\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            ask()


def test_table_filters_apply_after_the_adjustment():
    moderated = bs.lm_fit(Y, "~ group", SHEET).e_bayes()
    whole = moderated.top_table(n=None, adjust="holm")
    assert whole.p_value.is_monotonic_increasing
    np.testing.assert_array_equal(whole.adj_p_value, bs.p_adjust(whole.p_value, "holm"))
    expected = whole[(whole.adj_p_value <= 0.8) & (whole.estimate.abs() >= 0.5)]
    assert 0 < len(expected) < (whole.adj_p_value <= 0.8).sum()
    options = {"adjust": "holm", "max_adj_p": 0.8, "min_estimate": 0.5}
    assert_frame_equal(moderated.top_table(n=None, **options), expected)
    assert_frame_equal(moderated.top_table(n=None, adjust="holm", sort=False), whole.loc[Y.index])
    assert moderated.top_table(n=0).empty


def test_the_weights_of_levels_must_cancel():
    y, sheet = [1.0, 2, 4, 7, 8, 9], {"g": list("aabbcc")}
    for formula, contrast in [("~ g", "b"), ("~ g", "b + c - a"), ("~ 0 + g", "b + c - a")]:
        with pytest.raises(ValueError, match="add up to 1,"):
            bs.lm_fit(y, formula, sheet).contrasts({"x": contrast})
    mean = bs.lm_fit(y, "~ 0 + g", sheet).contrasts({"x": "(b + c)/2"})
    assert mean.estimate() == pytest.approx([7])


@pytest.mark.parametrize("formula", ["~ .", "~ . - age", "~ (.)^2"])
def test_a_dot_is_refused_plainly(formula):
    study = bs.simulate.two_groups(5)
    with pytest.raises(ValueError, match="in place of the dot"):
        bs.lm_fit(study.values, formula, study.samples)
