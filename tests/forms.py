"""One study in each form that `differential` takes."""

import anndata
import dask.array as da
import numpy as np
import pandas as pd

import borrowstat as bs


def in_each_form(y, sheet, folder, **reading):
    """The data and the sheet to pass. The array forms lose the features' ids."""
    bs.io.write_table(y.rename_axis("id"), folder / "y.tsv")
    bs.io.write_table(sheet.rename_axis("sample"), folder / "sheet.tsv")
    values = np.ascontiguousarray(y.to_numpy())
    cells = anndata.AnnData(values.T.copy(), sheet.copy(), pd.DataFrame(index=y.index))
    return {
        "DataFrame": (y, sheet[::-1]),
        "array": (values, sheet),
        "dask": (da.from_array(values, (len(y) // 3, -1)), sheet),
        "AnnData": (cells, None),
        "file": (bs.io.read_study(folder / "y.tsv", folder / "sheet.tsv", **reading), None),
    }


def assert_identical_tables(forms, design, **options):
    tables = {x: bs.differential(y, design, s, **options).table() for x, (y, s) in forms.items()}
    expected = tables.pop("DataFrame")
    for form, table in tables.items():
        if form in ("array", "dask"):
            table.index = forms["DataFrame"][0].index[table.index].rename("id")
        pd.testing.assert_frame_equal(
            table, expected, check_exact=True, check_index_type=False, obj=form
        )


def hits(analysis):
    table = analysis.table().query("adj_p_value <= 0.05")
    return set(zip(table["term"], table.index, strict=True))
