"""From raw intensities to log values that can be compared."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from .. import _core
from .._arrays import is_pandas
from .._checks import BorrowstatWarning, choice, listing, number_in
from .._matrix import Matrix, feature_order, is_anndata, labels_or_positions
from .._samples import Samples
from .values import as_arrays, like, refuse

# By the core's code for how a fit ended.
_NORMEXP_FAULTS = {
    1: "are constant or have fewer than four values",
    2: "show no signal above the background, as their values are not skewed to the right",
    4: "gave a fit that did not converge",
}
_NO_NOISE = 3
# What annotation files write for a probe without a gene. In flies, na and nan are genes.
_NO_ID = r"\s*([-.?_]*|NA|#?N/A|<NA>|NaN|NULL)\s*"


def normexp(
    y: Any,
    *,
    background: Any = None,
    method: str = "saddle",
    offset: float = 0.0,
    layer: str | None = None,
) -> Any:
    """Correct each array for background: the expected signal, given normal noise. It is positive.

    Args:
        y: Raw intensities with spots in rows, one array as a vector, or an AnnData.
        background: Local backgrounds to subtract first: a matrix like `y`, or a layer's name.
        method: The likelihood: ``"saddle"`` (limma's default) or the exact one, ``"mle"``.
        offset: Added afterwards, to damp the variance of the logs of weak spots; 16 to 50 is usual.
        layer: The layer of an AnnData to use instead of ``X``.

    >>> rng = np.random.default_rng(0)
    >>> signal = rng.exponential(500, (5000, 2))
    >>> corrected = bs.normexp(signal + rng.normal(100, 10, signal.shape))
    >>> bool(corrected.min() > 0), bool(abs(np.mean(corrected - signal)) < 2)
    (True, True)
    """
    matrix = as_arrays(y, layer)
    values, outcomes = _core.normexp(
        matrix.values,
        None if background is None else _background(background, y, matrix),
        exact=choice(method, "method", ("saddle", "mle")) == "mle",
        offset=number_in(offset, "offset", 0, math.inf, "[)"),
    )
    names = Samples(matrix).names
    for code, fault in _NORMEXP_FAULTS.items():
        if (failed := outcomes == code).any():
            raise ValueError(
                f"{failed.sum()} of {len(failed)} samples {fault} ({names(failed)}). normexp needs "
                "raw intensities, not logs, with spots in rows. Leave failed arrays out."
            )
    if (clean := outcomes == _NO_NOISE).any():
        warnings.warn(
            f"{clean.sum()} of {len(clean)} samples show no background noise ({names(clean)}), so "
            "only their minimum was subtracted. They may be corrected or floored already. Add an "
            "offset before taking logs.",
            BorrowstatWarning,
            stacklevel=2,
        )
    return like(y, matrix, values)


def _background(given: Any, y: Any, matrix: Matrix) -> Any:
    source, layer = (y, given) if isinstance(given, str) else (given, None)
    local = as_arrays(source, layer, "background")
    if local.values.shape != matrix.values.shape:
        raise ValueError(
            f"background must have the shape of y, {matrix.values.shape}, not {local.values.shape}."
        )
    values = local.values[feature_order(local.features, matrix.features, "background")]
    if local.samples is not None and not local.samples.equals(matrix.samples):
        values = values[:, Samples(matrix).order(local.samples, "background")]
    return values


def quantile_normalize(y: Any, *, layer: str | None = None) -> Any:
    """Give every sample the same distribution: the mean of their quantiles.

    Tied values get the target at their mean rank. A sample with missing values is stretched over
    the whole target, which assumes that they are missing at random.

    >>> bs.quantile_normalize([[1, 2], [2, np.nan], [3, 4], [4, 6]]).round(3).T
    array([[1.5  , 2.667, 3.833, 5.   ],
           [1.5  ,   nan, 3.25 , 5.   ]])
    """
    matrix = as_arrays(y, layer)
    return like(y, matrix, _core.quantile_normalize(matrix.values))


def median_center(y: Any, *, layer: str | None = None) -> Any:
    """Subtract each sample's median from its log values.

    >>> bs.median_center([[1, 10], [2, 30], [6, np.nan]]).T
    array([[ -1.,   0.,   4.],
           [-10.,  10.,  nan]])
    """
    matrix = as_arrays(y, layer)
    return like(y, matrix, _core.median_center(matrix.values))


def log2(y: Any, *, offset: float = 0.0, layer: str | None = None) -> Any:
    """log₂(y + offset). A value that has no logarithm is an error, not a silent NaN or −inf.

    >>> bs.log2([0, 3, np.nan], offset=1)
    array([ 0.,  2., nan])
    """
    matrix, offset = as_arrays(y, layer), number_in(offset, "offset", 0, math.inf, "[)")
    refuse(
        matrix,
        lambda x: np.add(x, offset, dtype=np.float64) <= 0,
        "are zero or negative" + (f" after adding {offset:g}" if offset else ""),
        "If they mean 'not detected', set them to NaN. Otherwise use normexp or a larger offset, "
        "and check that the values are not logs already.",
    )
    values = np.add(matrix.values, offset, dtype=np.float64)
    return like(y, matrix, np.log2(values, out=values))


def beta_to_m(beta: Any, *, clip: float = 0.0, layer: str | None = None) -> Any:
    """Methylation M-values, log₂(β/(1 − β)).

    A β of 0 or 1 is an error, unless `clip` moves β into [clip, 1 − clip] first.

    >>> bs.beta_to_m([0.2, 0.5, 1.0], clip=1 / 1025).round(6)
    array([-2.,  0., 10.])
    """
    matrix, clip = as_arrays(beta, layer, "beta"), number_in(clip, "clip", 0, 0.5, "[)")
    way_out = "Divide percentages by 100; M-values need no conversion."
    refuse(matrix, lambda x: (x < 0) | (x > 1), "are outside [0, 1]", way_out)
    if not clip:
        way_out = "Their M-values would be infinite. Pass clip=0.001, or set them to NaN."
        refuse(matrix, lambda x: (x == 0) | (x == 1), "are exactly 0 or 1", way_out)
    values = np.subtract(1, matrix.values, dtype=np.float64)
    with np.errstate(divide="ignore"):
        np.log2(np.divide(matrix.values, values, out=values), out=values)
    if clip:
        limit = math.log2(1 - clip) - math.log2(clip)
        values.clip(-limit, limit, out=values)
    return like(beta, matrix, values)


def m_to_beta(m: Any, *, layer: str | None = None) -> Any:
    """Methylation beta values, 2ᴹ/(1 + 2ᴹ).

    >>> bs.m_to_beta([-2, 0, 2])
    array([0.2, 0.5, 0.8])
    """
    from scipy.special import expit

    matrix = as_arrays(m, layer, "m")
    values = np.multiply(matrix.values, math.log(2), dtype=np.float64)
    return like(m, matrix, expit(values, out=values))


def average_replicates(y: Any, ids: Any = None, *, layer: str | None = None) -> Any:
    """The mean of the rows that share an id, with the ids in order of first appearance.

    Args:
        y: Values with spots in rows, or an AnnData. Missing values are left out.
        ids: An id for each row, or a column of an AnnData's ``var``. By default, the row labels.
        layer: The layer of an AnnData to use instead of ``X``.

    >>> bs.average_replicates([[1, 2], [5, 5], [3, np.nan]], ["b", "a", "b"])
         0    1
    b  2.0  2.0
    a  5.0  5.0
    """
    import pandas as pd

    matrix = as_arrays(y, layer)
    rows = len(matrix.values)
    if ids is None and (ids := matrix.features) is None:
        raise ValueError("y has no row labels, so pass an id for each row.")
    if isinstance(ids, str) and is_anndata(y):
        if ids not in y.var:
            raise ValueError(f"y.var has no column {ids!r}. It has: {listing(y.var, 30)}.")
        ids = y.var[ids]
    if is_pandas(ids, "Series"):
        ids = ids.iloc[feature_order(ids.index, matrix.features, "ids")]
    if np.shape(ids) != (rows,):
        raise ValueError(f"ids must have one id for each of the {rows} rows, not {np.shape(ids)}.")
    codes, unique = pd.Index(ids).factorize()
    is_placeholder = np.asarray(unique.astype(str).str.fullmatch(_NO_ID), bool)
    if (lacking := np.append(is_placeholder, True)[codes]).any():
        names = labels_or_positions(matrix.features, rows)[lacking]
        raise ValueError(
            f"{lacking.sum()} rows have no id ({listing(names)}). Name them, or leave them out."
        )
    means = _core.group_means(matrix.values, codes.astype(np.uint32))
    return like(y, matrix, means, pd.Index(np.asarray(unique), name=getattr(ids, "name", None)))
