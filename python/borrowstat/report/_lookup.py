"""A large table, packed small enough for a page to carry and search."""

import base64
import gzip
import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_LONGEST_TEXT, _MOST_ROWS = 80, 400_000


@dataclass(frozen=True)
class Lookup:
    """The `probabilities` are columns of −log₁₀ p, and the last of them is the adjusted one."""

    caption: str
    table: pd.DataFrame
    probabilities: Collection[str]
    fdr: float

    def packed(self, budget: int) -> tuple[str, int]:
        """As many leading rows as fit in `budget` bytes of base64, and their number."""
        rows, trial = min(len(self.table), _MOST_ROWS), self._encoded(20_000)
        if rows > 20_000:
            rows = min(rows, int(20_000 * budget / len(trial)))
            trial = self._encoded(rows)
        while len(trial) > budget and rows:
            rows = int(0.95 * rows * budget / len(trial))
            trial = self._encoded(rows)
        return trial, rows

    def _encoded(self, rows: int) -> str:
        columns = [self._column(str(name), x) for name, x in self.table.iloc[:rows].items()]
        text = f'{{"cut":{-np.log10(self.fdr)},"columns":[{",".join(columns)}]}}'
        return base64.b64encode(gzip.compress(text.encode(), 5, mtime=0)).decode()

    def _column(self, name: str, values: "pd.Series[Any]") -> str:
        own: dict[str, Any] = {"kind": "p" if name in self.probabilities else "plain"}
        if values.dtype.kind not in "iuf":
            numbers, levels = pd.factorize(values.astype("string").fillna(""))
            own["levels"] = [level[:_LONGEST_TEXT] for level in levels.tolist()]
        else:
            numbers = values.to_numpy(float, na_value=np.nan).clip(-1e300, 1e300)
        if own["kind"] == "p":
            # Rounding must not carry a feature across the FDR.
            cut, rounded = -np.log10(self.fdr), np.round(np.minimum(numbers, 1e10), 5)
            is_crossed = (rounded >= cut) != (numbers >= cut)
            numbers = np.where(
                numbers < 1e300, rounded + is_crossed * np.sign(numbers - rounded) / 1e5, numbers
            )
        listed = pd.Series(numbers).to_json(
            orient="records", double_precision=5 if own["kind"] == "p" else 3
        )
        return f'{json.dumps(own)[:-1]},"values":{listed}}}'
