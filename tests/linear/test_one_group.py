"""Features that only one of the compared groups has."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import borrowstat as bs
from studies import allow_statuses, seeds

pytestmark = allow_statuses
SHEET = pd.DataFrame(
    {"g": list("aaaabbbbcccc"), "sex": list("FFMM") * 3, "age": np.arange(12) % 5 + 0.5}
)


@settings(max_examples=20)
@given(
    seeds,
    st.sampled_from(["~ g", "~ 0 + g + age", "~ sex + C(g, contr.sum)", "~ g * sex"]),
    st.booleans(),
)
def test_counts_status_and_order_match_their_definitions(seed, formula, in_women):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random((80, 12)) < 0.6, np.nan, rng.normal(size=(80, 12)))
    at = {"sex": "F"} if in_women and "*" in formula else None
    chosen = bs.lm_fit(y, formula, SHEET, values="log").compare("g", "c", "b", at=at)
    used = SHEET["sex"] == "F" if at else True
    level, reference = (np.isfinite(y[:, (SHEET["g"] == x) & used]).sum(axis=1) for x in "cb")
    observed, is_alone = chosen.observed(y), (level > 0) != (reference > 0)
    assert observed["n_level"].tolist() == level.tolist()
    assert observed["n_reference"].tolist() == reference.tolist()
    assert observed["only_in"].dropna().tolist() == np.where(level, "c", "b")[is_alone].tolist()
    np.testing.assert_array_equal(chosen.status == "one_group_only", is_alone)
    assert np.isnan(chosen.estimate()[is_alone]).all()
    order = sorted(
        np.flatnonzero(is_alone), key=lambda k: (-level[k] - reference[k], -np.nanmean(y[k]))
    )
    assert chosen.one_group_only(y).index.tolist() == order


def test_only_two_groups_of_the_fitted_matrix_are_counted():
    y = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 12)))
    fit = bs.lm_fit(y, "~ g + sex + age", SHEET)
    assert fit.observed(y, "sex")["n_level"].tolist() == [6] * 5
    for term in ("g", "age"):
        with pytest.raises(ValueError, match="not of two groups"):
            fit.observed(y, term)
    with pytest.raises(ValueError, match="same order"):
        fit.observed(y[::-1], "sex")
