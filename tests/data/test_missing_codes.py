"""A number that stands for missing values is refused; floors, zeros and rounding are not."""

import numpy as np
import pandas as pd
import pytest

import borrowstat as bs
from studies import LOGS, allow_statuses

pytestmark = allow_statuses
SHEET = bs.simulate.two_groups().samples


def counts(y, rng):
    return rng.poisson(4 ** (y - 7))


MEASURED = {
    "log2(x + 1/2)": lambda y, rng: np.log2(counts(y, rng) + 0.5),
    "log2(x + 1/8), inflated": lambda y, rng: np.log2(
        counts(y, rng) * (rng.random(y.shape) < 0.7) + 0.125
    ),
    "log10(x + 0.01)": lambda y, rng: np.log10(counts(y, rng) / rng.uniform(4, 9, 12) + 0.01),
    "ratios of counts": lambda y, rng: np.log2((counts(y, rng) + 1) / (counts(y, rng) + 1)),
    "floor": lambda y, rng: (y - 8).clip(-1),
    "ceiling": lambda y, rng: y.clip(None, 10),
    "half saturated": lambda y, rng: (y + 8).clip(None, 16),
    "clipped scores": lambda y, rng: rng.standard_t(2, y.shape).clip(-3, 3),
    "rounded floor": lambda y, rng: y.round(1).clip(6),
    "quarters": lambda y, rng: ((y - 8) * 4).round() / 4,
    "two decimals": lambda y, rng: (y - y.mean(axis=1, keepdims=True)).round(2),
}


def matrix(make, seed):
    rng = np.random.default_rng(seed)
    return np.array(make(bs.simulate.two_groups(3000, seed=seed).values.to_numpy(), rng)), rng


@pytest.mark.parametrize("code", [-1, -9, -999, 99])
@pytest.mark.parametrize("kind", ["intensities", "proteins with gaps", "ratios", "M-values"])
def test_a_code_is_refused_until_it_is_meant(kind, code):
    y, rng = matrix(LOGS[kind], 11)
    y[rng.random(y.shape) < 0.01] = code
    with pytest.raises(bs.InputError, match=f"exactly {code},") as refusal:
        bs.lm_fit(y, "~ group", SHEET)
    assert len(bs.lm_fit(y, "~ group", SHEET, values="as-is").s2) == len(y)
    assert refusal.value.options == (bs.Option("values", "log" if abs(code) < 64 else "as-is"),)


def test_a_code_for_faint_values_or_among_zeros_is_refused():
    faint, _ = matrix(lambda y, rng: np.where(y < 5, -1, y), 12)
    among_zeros, rng = matrix(
        lambda y, rng: np.log2(counts(y, rng) / rng.uniform(1, 2, 12) + 1), 12
    )
    among_zeros[rng.random(faint.shape) < 0.03] = -1
    for y in (faint, among_zeros):
        with pytest.raises(bs.InputError, match="exactly -1,"):
            bs.lm_fit(y, "~ group", SHEET)


@pytest.mark.parametrize("cycles", [40, 45])
@pytest.mark.parametrize("level", [29, 36])
def test_a_ct_for_not_detected_is_refused_though_a_few_values_come_close(level, cycles):
    """At the higher level most of the panel is undetected."""
    rng = np.random.default_rng(0)
    ct = rng.normal(level, 4, (400, 1)) + rng.normal(0, 0.7, (400, 12)) + cycles - 40
    is_missed = (ct + rng.logistic(0, 1, ct.shape) > cycles - 5) | (ct > cycles)
    ct[0, 0], is_missed[0, 0] = cycles - 0.1, False
    for analyse in (bs.lm_fit, bs.differential):
        with pytest.raises(bs.InputError, match=f"exactly {cycles},.*'not detected'"):
            analyse(np.where(is_missed, cycles, ct), "~ group", SHEET)
        analyse(np.where(is_missed, np.nan, ct), "~ group", SHEET)


def test_a_real_qpcr_study_is_refused_until_its_undetected_wells_are_blank(shared):
    ct, sheet = (
        pd.read_csv(shared / "data/studies/qpcr" / name, sep="\t", index_col=0)
        for name in ("values.tsv.gz", "samples.tsv")
    )
    with pytest.raises(bs.InputError, match=r"12% of the values of .* are exactly 40,"):
        bs.differential(ct, "~ group", sheet)
    assert bs.differential(ct.mask(ct == 40), "~ group", sheet).table()["p_value"].count() > 350


@pytest.mark.parametrize("kind", MEASURED)
def test_measured_spikes_pass(kind):
    for seed in range(20, 25):
        y, _ = matrix(MEASURED[kind], seed)
        np.testing.assert_allclose(
            bs.lm_fit(y, "~ group", SHEET).ave_expr, y.mean(axis=1), 0, 1e-12
        )
