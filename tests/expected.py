"""Reads the real data and expected values, and compares at the manifests' tolerances."""

import functools
import json
import os
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def cases(folder, keep):
    """Parameters for the manifest's cases that `keep` accepts; one skipped one without the data."""
    shared = os.environ.get("BORROWSTAT_SHARED")
    if not shared:
        return [pytest.param(None, id="all")]
    manifest = json.loads(Path(shared, "expected", folder, "manifest.json").read_text())
    chosen = [pytest.param(case, id=case["id"]) for case in manifest["cases"] if keep(case)]
    assert chosen
    return chosen


@functools.cache
def _read(path):
    ids = pd.read_csv(path, sep="\t", nrows=0).columns[0]
    text = {ids: str, "Slide": str}
    table = pd.read_csv(path, sep="\t", dtype=text, float_precision="round_trip")
    return table.set_index(ids)


def read(path):
    """A table indexed by its first column, which is read as text."""
    return _read(path).copy()


def assert_close(ours, theirs, tolerance=1e-8, *, relative=False, name=""):
    """Relative error, or absolute below 1 unless `relative`. NaN must match NaN."""
    theirs = np.asarray(theirs, dtype=float)
    ours = np.broadcast_to(np.asarray(ours, dtype=float), theirs.shape)
    np.testing.assert_array_equal(np.isnan(ours), np.isnan(theirs), err_msg=name)
    differs = (ours != theirs) & ~np.isnan(theirs)
    scale = np.maximum(np.abs(theirs[differs]), 1e-300 if relative else 1)
    error = np.max(np.abs(ours[differs] - theirs[differs]) / scale, initial=0)
    assert error <= tolerance, f"{name}: off by {error:.2g}"


def assert_printed(values, printed):
    """Each value is within half a unit of the last digit of its printed form."""
    for value, text in zip(np.ravel(values), printed, strict=True):
        half_unit = 0.5 * 10.0 ** Decimal(text).as_tuple().exponent
        assert abs(value - float(text)) <= half_unit, (value, text)


def of_kind(kind):
    return pytest.mark.parametrize("case", cases("limma", lambda case: case["kind"] == kind))


def named(start):
    return pytest.mark.parametrize("case", cases("classical", lambda c: c["id"].startswith(start)))


def load_case(case, shared):
    y = read(shared / case["matrix"]).iloc[: case.get("first_features")]
    if "transform" in case:
        y = np.floor(4 * y) / 4
    if "mask" in case:
        y = y.mask(read(shared / case["mask"]) == 1)
    return y, read(shared / case["table"])
