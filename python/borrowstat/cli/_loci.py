"""Regions of the genome: those that the user excludes, and those that hits form."""

import math
import re
from dataclasses import dataclass
from typing import Any

import click
import numpy as np
import pandas as pd

_NUMBER = r"(\d[\d,_]*\.?\d*(?:e\+?\d+)?)\s*([km]?)(?:bp?)?"
_REGION = re.compile(rf"(?:chr)?([\w.]+)(?::\s*{_NUMBER}\s*[-–]\s*{_NUMBER})?", re.IGNORECASE)
_UNITS = {"": 1, "k": 1e3, "m": 1e6}
# The extended MHC lies within this on both GRCh37 and GRCh38.
_MHC = "6:25-35Mb"
_OTHER_NAME = {"23": "X", "X": "23", "24": "Y", "Y": "24", "M": "MT"}


@dataclass(frozen=True)
class Region:
    text: str
    chrom: str
    start: float = 0
    end: float = math.inf

    @classmethod
    def parse(cls, text: str) -> "Region":
        is_mhc = text.strip().upper() in ("MHC", "HLA")
        if match := _REGION.fullmatch(_MHC if is_mhc else text.strip()):
            chrom, start, start_unit, end, end_unit = match.groups()
            chrom = chrom.upper().lstrip("0")
            if start is None:
                return cls(text, chrom)
            low, high = (
                round(float(re.sub("[,_]", "", number)) * _UNITS[unit.lower()], 0)
                for number, unit in ((start, start_unit or end_unit), (end, end_unit))
            )
            # 6:25-35 lacks its unit: nobody means those ten bases.
            if low <= high >= 1000:
                return cls(f"{text} ({_MHC})" if is_mhc else text, chrom, low, high)
        raise click.UsageError(
            f"--exclude {text!r} is no region. Write MHC, a chromosome, 8:7-13Mb or "
            "chr17:43500000-44900000."
        )

    def holds(self, variants: pd.DataFrame) -> Any:
        """Marks the variants within, and those of the chromosome that have no position."""
        names = {name.upper(): name for name in variants["chrom"].cat.categories}
        name = names.get(self.chrom) or names.get(_OTHER_NAME.get(self.chrom, ""))
        if name is None and not re.fullmatch(r"\d+|[XYZW]|MT?", self.chrom):
            raise ValueError(f"--exclude {self.text!r} names no chromosome of these files.")
        mask = variants["chrom"].isin([name]).to_numpy(copy=True)
        pos = variants["pos"][mask].to_numpy(float, na_value=np.nan)
        mask[mask] = ~((pos < self.start) | (pos > self.end))
        return mask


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
