"""A formula's names mean the sheet's columns as the user sees them, or the fit stops."""

import numpy as np
import pandas as pd
import pytest

import borrowstat as bs
from expected import assert_close

RNG = np.random.default_rng(0)
Y = RNG.normal(8, 1, (30, 60))
SHEET = pd.DataFrame({"g": list("ab") * 30, "batch": np.repeat([1, 2, 3], 20)})
SHEET["age"] = RNG.integers(20, 60, 60)


@pytest.mark.parametrize("words", [["unknown"], ["n.d.", ">89", "45y"], list("abcdefghijkl")])
def test_stray_words_do_not_turn_ages_into_levels(words):
    sheet = SHEET.assign(age=[*words, *map(str, SHEET.age[len(words) :])])
    with pytest.raises(ValueError, match=f"holds numbers, but also '{words[0]}'"):
        bs.lm_fit(Y, "~ g + age", sheet)
    assert len(bs.lm_fit(Y, "~ C(age)", sheet).design.columns) == sheet.age.nunique()


def test_ages_with_a_unit_and_a_stray_word_are_refused():
    sheet = SHEET.assign(age=["unknown", *(f"{k} y" for k in range(20, 79))])
    with pytest.raises(ValueError, match="numbers as text"):
        bs.lm_fit(Y, "~ age", sheet)


@pytest.mark.parametrize(
    "name", ["age-at-dx", "age - g", "age+g", "age/batch", "g:age", "log(age)"]
)
def test_a_column_whose_name_is_arithmetic_needs_backticks(name):
    sheet = SHEET.assign(**{name: RNG.normal(size=60)})
    with pytest.raises(ValueError, match="may be the column") as refusal:
        bs.lm_fit(Y, f"~ {name}", sheet)
    assert_close(bs.lm_fit(Y, f"~ `{name}`", sheet).design.iloc[:, 1], sheet[name])
    if name != "age-at-dx":
        expression = str(refusal.value).split("'")[-2]
        meant = bs.lm_fit(Y, f"~ {name}", SHEET).design
        pd.testing.assert_frame_equal(bs.lm_fit(Y, f"~ {expression}", sheet).design, meant)


def test_a_subtracted_name_must_be_a_column_too():
    with pytest.raises(ValueError, match="no column 'at', 'dx'"):
        bs.lm_fit(Y, "~ age-at-dx", SHEET)


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("C", "~ g + C(batch)"),
        ("log", "~ log(age)"),
        ("np", "~ np.log(age)"),
        ("I", "~ I(age ** 2)"),
        ("center", "~ scale(age, center=False) + center(age)"),
        ("Treatment", "~ C(g, Treatment('b'))"),
    ],
)
def test_a_column_hides_no_function(name, formula):
    other = RNG.choice(["u", "v"], 60)
    plain, hiding = (SHEET.assign(**{column: other}) for column in ("x", name))
    pd.testing.assert_frame_equal(*(bs.lm_fit(Y, formula, s).design for s in (plain, hiding)))
    both = bs.lm_fit(Y, f"{formula} + {name}", hiding)
    expected = bs.lm_fit(Y, f"{formula} + x", plain)
    assert both.terms == [*expected.terms[:-1], name]
    assert_close(
        both.compare(name, "v", "u").estimate(), expected.compare("x", "v", "u").estimate()
    )


def test_factors_named_a_b_and_c_have_their_type_iii_tests():
    sheet = pd.DataFrame(RNG.choice(["lo", "hi"], (60, 3)), columns=list("ABC"))
    ours = bs.anova(Y, "~ A * B * C", sheet, ss_type=3).statistics("A:C")
    renamed = bs.anova(Y, "~ A * B * D", sheet.rename(columns={"C": "D"}), ss_type=3)
    assert_close(ours.f, renamed.statistics("A:D").f)


@pytest.mark.parametrize(
    ("formula", "same"),
    [
        ("~ C(batch.astype(int))", "~ C(batch)"),
        ("~ I(g.astype(str) == 'b')", "~ g"),
        ("~ {age.clip(0, 99)}", "~ age"),
        ("~ g %in% age", "~ age / g"),
        ("~ 2nd + .x", "~ age + g"),
        ("~ Q('C')", "~ g"),
        ("~ C(class) + lambda", "~ C(batch) + age"),
    ],
)
def test_python_and_odd_names_work_in_a_formula(formula, same):
    odd = {"2nd": "age", ".x": "g", "C": "g", "class": "batch", "lambda": "age"}
    sheet = SHEET.assign(**{name: SHEET[column] for name, column in odd.items()})
    assert_close(bs.lm_fit(Y, formula, sheet).s2, bs.lm_fit(Y, same, SHEET).s2)


def test_stray_words_are_seen_in_a_categorical_and_through_q():
    ages = pd.Series(["unknown", *map(str, SHEET.age[1:])])
    for formula, column in (("~ age", ages.astype("category")), ("~ Q('age')", ages)):
        with pytest.raises(ValueError, match="but also 'unknown'"):
            bs.lm_fit(Y, formula, SHEET.assign(age=column))
