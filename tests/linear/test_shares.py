"""Each term's share of a feature's variance."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import borrowstat as bs

RNG = np.random.default_rng(0)
SHEET = pd.DataFrame({"subject": np.arange(240) // 4, "visit": list("abcd") * 60})
SHEET["group"] = np.where(SHEET["subject"] % 2, "x", "y")
Y = 20 + (SHEET["group"] == "x").to_numpy() * 2 + RNG.normal(size=(400, 240))


def test_known_shares_are_recovered_under_any_coding():
    y = Y + np.sqrt(2) * RNG.normal(size=(400, 60))[:, SHEET["subject"]]
    shares, recoded = (
        bs.lm_fit(
            y, f"~ {start}group + visit + (1|subject)", SHEET, values="as-is"
        ).variance_shares()
        for start in ("", "0 + ")
    )
    assert list(shares) == ["group", "visit", "(1|subject)", "residual"]
    assert_allclose(shares.mean(), [0.25, 0, 0.5, 0.25], atol=0.015)
    assert_allclose(recoded, shares, atol=1e-9)


@pytest.mark.parametrize("ss_type", [1, 2, 3])
def test_anova_takes_what_noise_explains_off_each_sum_of_squares(ss_type):
    result = bs.anova(Y, "~ group * visit", SHEET, ss_type=ss_type, values="log")
    tests = [result.statistics(term) for term in result.terms]
    parts = np.column_stack([*((x.ss - x.df1 * result.s2).clip(0) / 239 for x in tests), result.s2])
    assert_allclose(result.variance_shares(), parts / parts.sum(axis=1)[:, None], atol=1e-12)


def test_what_correlated_terms_explain_together_is_shared_and_weights_have_no_unit():
    sheet = SHEET.assign(batch=np.where(np.arange(240) < 8, "x", SHEET["group"]))
    shares = bs.anova(Y, "~ group + batch", sheet, values="log").variance_shares()
    assert shares["shared"].mean() > 0.4 and shares["batch"].mean() < 0.01
    for weights in (np.full(240, 9.0), np.full(Y.shape, 9.0)):
        weighted = bs.anova(Y, "~ group + batch", sheet, weights=weights, values="log")
        assert_allclose(weighted.variance_shares(), shares, atol=1e-9)
