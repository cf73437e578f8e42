"""A fit says so when nearly all estimates of a term move one way."""

import numpy as np
import pytest

import borrowstat as bs
from expected import read

SHEET = {"g": list("aaaabbbb"), "donor": list("wxyzwxyz")}


def noise():
    return np.random.default_rng(0).normal(8, 0.3, (3000, 8))


@pytest.mark.parametrize("design", ["~ g", "~ 0 + g", "~ donor + g", "~ g + (1|donor)"])
def test_a_shift_gives_one_warning_and_the_same_estimates(design):
    y = noise() + np.repeat([0, 0.5], 4)
    words = r"9\d% of the estimates of g.* are positive.*bs.differential, or bs.normalize"
    with pytest.warns(bs.BorrowstatWarning, match=words) as caught:
        fit = bs.lm_fit(y, design, SHEET)
    assert [warning.filename for warning in caught] == [__file__]
    silent = bs.lm_fit(y, design, SHEET, values="as-is")
    assert np.array_equal(fit.estimate(-1), silent.estimate(-1))


def test_group_means_and_many_changes_in_one_direction_are_no_shift():
    y = noise()
    y[:900, 4:] += 2
    for design in ("~ g", "~ 0 + g", np.eye(2).repeat(4, axis=0)):
        bs.lm_fit(y, design, SHEET)


def test_a_real_spike_in_is_noticed_until_it_is_normalised(shared):
    y, sheet = (
        read(shared / "data/spike-ins/tmt_ecoli" / x) for x in ("values.tsv.gz", "samples.tsv")
    )
    sheet = sheet[sheet.group != "e7pt5"]
    logs = np.log2(y.loc[(y > 0).all(axis=1), sheet.index])
    with pytest.warns(
        bs.BorrowstatWarning, match=r"7\d% of the estimates of group\[T.e45\] are neg"
    ):
        bs.lm_fit(logs, "~ group", sheet)
    bs.lm_fit(bs.median_center(logs, using="stable"), "~ group", sheet)
