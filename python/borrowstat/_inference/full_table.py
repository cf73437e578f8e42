"""A test's whole table, as the analyses keep it."""

from typing import Any

import pandas as pd

from .adjustment import p_adjust


def ranked(test: Any, confidence: float | None = None) -> pd.DataFrame:
    """For a linear or Cox fit with one test. The index is the row, since ids may repeat."""
    table: pd.DataFrame = test.top_table(n=None, sort=False, confidence=confidence).reset_index(
        drop=True
    )
    adjusted = p_adjust(table["neg_log10_p"].to_numpy(), neg_log10=True)
    table.insert(list(table).index("neg_log10_p") + 1, "neg_log10_adj_p", adjusted)
    table["status"] = test.status
    return table.sort_values("neg_log10_p", ascending=False, kind="stable")
