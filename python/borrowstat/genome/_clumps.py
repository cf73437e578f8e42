"""Loci as clumps of hits."""

from typing import Any

import numpy as np
import pandas as pd


def clump(
    variants: pd.DataFrame, evidence: Any, hits: Any, hits_of_p: Any, distance: int
) -> pd.DataFrame:
    """The loci, best first, indexed by the row of their lead.

    The best hit that is left leads a locus, and takes the other hits within `distance` of it.
    """
    rows = np.flatnonzero(hits)
    places = _places(variants, rows, distance)
    order = np.argsort(places, kind="stable")
    rows, places = rows[order], places[order]
    first = np.searchsorted(places, places - distance)
    stop = np.searchsorted(places, places + distance, "right")
    locus = np.full(len(rows), -1)
    leads: list[int] = []
    by_evidence = np.argsort(-evidence[rows], kind="stable")
    # Hits that are taken already are passed over in bulk, so the loop is in effect over loci.
    for batch in np.split(by_evidence, range(256, len(rows), 256)):
        for k in batch[locus[batch] < 0].tolist():
            if locus[k] < 0:
                window = locus[first[k] : stop[k]]
                window[window < 0] = len(leads)
                leads.append(k)

    members = variants["pos"].iloc[rows].groupby(locus)
    known = np.sort(_places(variants, np.flatnonzero(hits_of_p), distance))
    near = np.searchsorted(known, places[leads] + distance, "right")
    near -= np.searchsorted(known, places[leads] - distance)
    columns = {"start": members.min().array, "end": members.max().array}
    columns |= {"hits": members.size().array}
    return pd.DataFrame({**columns, "missed_by_p": near == 0}, rows[leads])


def _places(variants: pd.DataFrame, rows: Any, distance: int) -> Any:
    """One axis for all chromosomes. A variant without a position is far from every other."""
    pos = variants["pos"].iloc[rows].to_numpy(np.int64, na_value=-1)
    chrom = variants["chrom"].cat.codes.to_numpy()[rows].astype(np.int64)
    return np.where(pos < 0, -(rows + 1) * (distance + 1), (chrom << 38) + pos)
