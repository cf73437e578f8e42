"""Fitted values, residuals, all terms at once, and the loadings and associations of components."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import borrowstat as bs
from studies import allow_statuses

STUDY = bs.simulate.two_groups(200, seed=1)
Y, SHEET = STUDY.values, STUDY.samples


@allow_statuses
def test_fitted_values_are_those_of_least_squares_and_missing_where_a_group_is():
    y, weights = Y.copy(), np.r_[0, np.arange(1.0, 12)]
    is_treated = (SHEET["group"] == "treated").to_numpy()
    y.iloc[0, is_treated] = np.nan
    fit = bs.lm_fit(y, "~ group + age", SHEET, weights=weights)
    design, root = fit.design.to_numpy(), np.sqrt(weights)[:, None]
    expected = (design @ np.linalg.lstsq(design * root, Y.to_numpy().T * root, rcond=None)[0]).T
    assert_allclose(fit.fitted_values()[1:], expected[1:])
    assert_array_equal(fit.fitted_values().iloc[0].isna(), is_treated)
    assert_allclose(fit.residuals(y), y - fit.fitted_values())
    with pytest.raises(ValueError, match="that was fitted"):
        fit.residuals(2 * y)


def test_all_terms_has_each_terms_table():
    moderated = bs.lm_fit(Y, "~ group + age", SHEET).e_bayes()
    every, one = moderated.all_terms(), moderated.top_table("age", n=None, sort=False, adjust="fdr")
    for name in ("estimate", "se", "t", "p_value", "adj_p_value"):
        assert_allclose(every[name]["age"], one[name])
    assert_array_equal(bs.p_adjust(one["p_value"], "fdr"), bs.p_adjust(one["p_value"], "bh"))


def test_loadings_and_scores_give_the_centred_matrix_back():
    result = bs.pca(Y, components=11)
    assert_allclose(result.loadings @ result.scores.T, Y.sub(Y.mean(axis=1), axis=0), atol=1e-9)
    assert_allclose((result.loadings**2).sum(), 1)


def test_associations_are_the_adjusted_r_squared_beyond_the_design():
    rng = np.random.default_rng(0)
    sheet = {"batch": [1, 2, 3] * 10, "dose": rng.normal(size=30), "id": list(map(str, range(30)))}
    y = rng.normal(size=(500, 30)) + 2 * np.tile(rng.normal(size=(500, 3)), 10)
    table = (result := bs.pca(y)).associations(sheet)
    assert list(table.index) == ["batch", "dose"] and table.loc["batch", "p_value"] < 1e-10
    unexplained = 1 - np.corrcoef(result.scores["PC3"], sheet["dose"])[0, 1] ** 2
    assert table.loc["dose", "PC3"] == pytest.approx(max(1 - unexplained * 29 / 28, 0))
    assert list(result.associations(sheet, "~ C(batch)").index) == ["dose"]
