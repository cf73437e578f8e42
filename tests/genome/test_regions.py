"""Regions as people type them, on chromosomes as files spell them."""

import numpy as np
import pandas as pd
import pytest

from borrowstat.genome import Region


@pytest.mark.parametrize(
    "text", ["chr6:25,000,000-35,000,000", "6:25-35Mb", "06:25e3–35000kb", "hla"]
)
def test_regions_as_people_type_them(text):
    region = Region.parse(text)
    assert (region.chrom, region.start, region.end) == ("6", 25e6, 35e6)


@pytest.mark.parametrize(
    ("text", "chrom"),
    [
        ("MHC", [6, 6, 6, 7]),
        ("MHC", [6.0, 6.0, 6.0, np.nan]),
        ("MHC", ["chr6", "06", "NC_000006.12", "chr16"]),
        ("MHC", np.array([b"6", b"6", b"6", b"7"])),
        ("X:25-35Mb", [23, 23, 23, 24]),
        ("23:25-35Mb", pd.Categorical(["chrX", "chrX", "chrX", "chrY"])),
        ("chrM:25-35Mb", ["26", "26", "26", "25"]),
    ],
)
def test_a_region_finds_its_chromosome_in_any_spelling(text, chrom):
    inside = Region.parse(text).contains(chrom=chrom, pos=[25e6, 35e6 + 1, np.nan, 30e6])
    assert inside.tolist() == [True, False, True, False]


def test_a_misspelt_region_is_an_error():
    with pytest.raises(ValueError, match="no chromosome"):
        Region.parse("MCH").contains(chrom=[6], pos=[3e7])
    with pytest.raises(ValueError, match="no region"):
        Region.parse("6:25-35")
