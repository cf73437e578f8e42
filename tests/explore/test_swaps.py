"""Swapped samples are named, and clean studies are left alone."""

import itertools

import numpy as np
import pytest

import borrowstat as bs
from expected import read


def study(seed, sizes, effect):
    """Samples differ in their noise, and share two hidden factors."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    y = rng.normal(size=(400, len(groups))) * rng.lognormal(0, 0.2, len(groups))
    y += 0.3 * rng.normal(size=(400, 2)) @ rng.normal(size=(2, len(groups)))
    return y + rng.normal(9, 5, (400, 1)) + effect * rng.normal(size=(400, len(sizes)))[
        :, groups
    ], groups


def named(y, groups, **options):
    return np.flatnonzero(
        bs.quality_control(y, groups, **options).table["resembles"].notna()
    ).tolist()


@pytest.mark.parametrize("sizes", [(3, 3), (5, 5), (4, 20), (3, 3, 3, 3)])
def test_a_swap_is_named(sizes):
    found = 0
    for seed in range(300, 310):
        y, groups = study(seed, sizes, 1.5)
        groups[[0, -1]] = groups[[-1, 0]]
        found += (flagged := named(y, groups)) == [0, len(groups) - 1]
        assert set(flagged) <= {0, len(groups) - 1}
    assert found >= 9


def test_clean_studies_raise_almost_no_alarm():
    shapes = [(2, 2), (3, 3), (2, 2, 2), (4, 4), (3, 12), (1, 5, 5), (3, 3, 3), (25, 25)]
    cases = enumerate(itertools.product(shapes, [0, 0.2, 0.5, 1, 3], range(10)))
    assert sum(bool(named(*study(1000 + k, *case[:2]))) for k, case in cases) <= 2


def test_a_batch_in_the_design_is_no_swap():
    y, groups = study(320, (3, 3), 0.3)
    batch = np.array([0, 0, 1, 0, 1, 1.0])
    y += np.outer(np.random.default_rng(0).normal(0, 3, len(y)), batch)
    assert named(y, groups) == [2, 3]
    assert named(y, groups, adjust=batch[:, None]) == []


def test_an_empty_sample_hides_no_swap():
    y, groups = study(321, (5, 5), 1.5)
    y[:, 1], groups[0] = np.nan, 1
    assert "0: group (resembles 0)" in repr(bs.quality_control(y, groups))


@pytest.mark.parametrize("name", ["mouse/expression", "proteome/abundance", "methylation/mvalues"])
def test_real_studies_raise_no_alarm(shared, name):
    path = shared / f"data/{name}.tsv.gz"
    y, sheet = read(path), read(path.with_name("samples.tsv"))
    for column in sheet.columns.intersection(["strain", "group", "Sex", "smoker", "Array"]):
        assert named(y, sheet[column].fillna("unknown").to_numpy()) == []


def test_swaps_in_the_mammary_study(shared):
    counts, sheet = (read(shared / "data/rnaseq" / x) for x in ("counts.tsv.gz", "samples.tsv"))
    y = bs.voom(counts[bs.is_expressed(counts, "~ group", sheet)], "~ group", sheet).values
    assert all(named(y, column, samples=sheet) == [] for column in sheet)
    for first, second in [(0, 2), (1, 7), (6, 11)]:
        groups = sheet["group"].to_numpy(copy=True)
        groups[[first, second]] = groups[[second, first]]
        assert {first, second} <= set(named(y, groups))
