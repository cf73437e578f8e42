"""Reads a matrix, an ExpressionSet or a SummarizedExperiment that R saved with saveRDS."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._base.checks import listing
from ..._base.errors import InputError, settled_by
from .._tables.r_data import unreadable
from .formats import Format
from .raw import RawMatrix, choose_samples
from .sheet import Sheet


def read_rds(path: Path, saved: Any, sheet: Sheet | None, quantity: str | None) -> RawMatrix:
    try:
        name, assays, rows, columns = _parts(saved)
        if quantity not in assays and (quantity or len(assays) > 1):
            raise settled_by("quantity", f"{path} has the assays {listing(assays)}. Choose one")
        assay = assays[quantity] if quantity else next(iter(assays.values()))
        matrix = assay.to_pandas() if hasattr(assay, "to_pandas") else pd.DataFrame(assay)
        if isinstance(assay, np.ndarray):
            values = np.ma.filled(assay.astype(float), np.nan)
        else:
            values = matrix.to_numpy(float, na_value=np.nan)
        ids = [str(x) for x in (matrix if rows is None else rows).index]
        samples = pd.DataFrame(index=matrix.columns.astype(str)) if columns is None else columns
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise unreadable(path, error) from None
    notes: list[str] = []
    samples = samples.set_axis(samples.index.astype(str))
    labels = list(samples.index)
    if columns is None and sheet and sheet.match(ids).count > sheet.match(labels).count:
        ids, samples, values = labels, pd.DataFrame(index=ids), values.T
        notes.append("The samples are in rows, so the matrix was transposed.")
    chosen, samples = choose_samples(str(path), samples, sheet, notes)
    features = {} if rows is None else {str(name): x.array for name, x in rows.items()}
    values, row_names = np.array(values[:, chosen]), pa.array(ids, pa.string())
    return RawMatrix(Format(name), values, row_names, samples, features, notes=notes)


def _parts(saved: Any) -> tuple[str, dict[str, Any], pd.DataFrame | None, pd.DataFrame | None]:
    """The class, the matrices by name, and the tables of features and of samples."""
    if hasattr(saved, "assayData"):
        assays = {"exprs": saved.assayData["exprs"]}
        return "ExpressionSet", assays, saved.featureData.data, saved.phenoData.data
    if hasattr(saved, "colData"):
        held = saved.assays.data.listData
        named = held.items() if isinstance(held, dict) else enumerate(held, 1)
        assays = {str(name): assay for name, assay in named}
        names, rows, own = saved.NAMES, saved.elementMetadata, saved.colData
        if (ranges := getattr(saved, "rowRanges", None)) is not None:
            # A gene has one range, or a list of exons.
            spans = ranges.ranges if hasattr(ranges, "ranges") else ranges.partitioning
            names, rows = spans.NAMES, ranges.elementMetadata
        return "SummarizedExperiment", assays, _frame(rows, names), _frame(own, own.rownames)
    if getattr(saved, "ndim", 0) != 2:
        raise TypeError("it is of another class")
    return "R matrix", {"": saved}, None, None


def _frame(table: Any, names: Any) -> pd.DataFrame:
    """The plain columns of one of Bioconductor's DataFrames."""
    columns = table.listData if isinstance(table.listData, dict) else {}
    vectors = {str(k): x for k, x in columns.items() if not isinstance(x, list)}
    plain = {name: x for name, x in vectors.items() if np.shape(x) == (len(names),)}
    return pd.DataFrame(plain, pd.Index([str(name) for name in names]))
