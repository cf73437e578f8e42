"""What an analysis found, and what should make its reader doubt that."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .._base.checks import listing
from .._explore.quality import QualityControl
from .._gene_sets.result import SetTests
from ._log import Log

# Two in three of a hundred estimates have one sign by chance once in a thousand studies.
_MOST, _FEWEST_FEATURES = 2 / 3, 100


def tell_tests(
    tests: Mapping[str, pd.DataFrame], fdr: float, log: Log
) -> dict[str, dict[str, int]]:
    """Logs each test's findings, and gives their numbers."""
    counts, doubts = {}, []
    for name, table in tests.items():
        tested, hits = table[table["p_value"].notna()], table[table["adj_p_value"] <= fdr]
        own = {"tested": len(tested), "hits": len(hits)}
        line = f"{name}: {len(hits):,} of {len(tested):,} features at FDR {fdr:g}"
        if "estimate" in table:
            own["up"], own["down"] = _directions(hits)
            line += f" ({own['up']:,} up, {own['down']:,} down)"
            doubts += _one_way(name, *_directions(tested))
        if "only_in" in table and len(alone := table["only_in"].dropna()):
            own["one_group_only"] = len(alone)
            each = " and ".join(f"{n:,} only in {x}" for x, n in alone.value_counts().items())
            line += f"; seen {each}, and so not tested"
        if zeros := int((table["status"] == "all_zero").sum()):
            own["all_zero"] = zeros
            line += f"; {zeros:,} with no counts in the groups compared, and so not tested"
        counts[name] = own
        log.findings.append(line)
    log.notes[:0] = doubts
    return counts


def tell_sets(sets: Mapping[str, SetTests], fdr: float, log: Log) -> None:
    for name, result in sets.items():
        table = result.top_table(n=None)
        hits, tested = table[table["adj_p_value"] <= fdr], int(table["p_value"].notna().sum())
        log.counts.setdefault("sets", {})[name] = {"tested": tested, "hits": len(hits)}
        top = f", led by {listing(hits.index[:3])}" if len(hits) else ""
        log.findings.append(f"{name}: {len(hits):,} of {tested:,} sets at FDR {fdr:g}{top}")


def _directions(table: pd.DataFrame) -> tuple[int, int]:
    return int((table["estimate"] > 0).sum()), int((table["estimate"] < 0).sum())


def _one_way(name: str, up: int, down: int) -> list[str]:
    if up + down < _FEWEST_FEATURES or max(up, down) <= _MOST * (up + down):
        return []
    return [
        f"{name}: most features move one way ({max(up, down) / (up + down):.0%} "
        f"{'up' if up > down else 'down'}). Unless that is expected, the samples differ in loading "
        "or composition, and many hits may be false. Compare them on stable features (normalize)."
    ]


def note_samples(quality: QualityControl, groups: "pd.Series[Any] | None", log: Log) -> None:
    table = quality.table
    if len(flagged := table.index[table["outlier"] & (table["reason"] != "group")]):
        log.notes.append(
            f"These samples stand apart from the rest, and were kept: {listing(flagged)}."
        )
    if groups is not None and table["resembles"].notna().any():
        rows = zip(table.index, groups, table["resembles"], strict=True)
        told = [f"{x} (labelled {own}, resembles {to})" for x, own, to in rows if pd.notna(to)]
        log.notes.insert(
            0,
            f"Labels may be swapped. These samples fit another {groups.name} far better than their "
            f"own, and were kept: {listing(told)}. Check the sheet, and whether the design lacks a "
            "batch. In a group of two, one wrong label has both samples named.",
        )
