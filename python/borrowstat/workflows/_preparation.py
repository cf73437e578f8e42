"""Settles what a matrix holds, and brings it to the log scale."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._base.checks import choice
from .._base.errors import InputError, Option
from .._data.cells import REPLICATES
from .._data.scale import LARGEST_LOG, Census, require_measured_zeros, require_no_code, unlike_logs
from .._design.design import Design
from .._preprocess.background import normexp
from .._preprocess.counts import LibrarySizes, Voom, is_expressed, voom
from .._preprocess.normalization import has_gaps, median_center, quantile_normalize
from .._preprocess.replicates import average_replicates
from .._preprocess.transforms import beta_to_m, log2
from ..io import Study
from ._composition import (
    has_detection_limit,
    is_per_million,
    is_relative,
    per_million_base,
    sample_shifts,
    scaled,
    scaled_logs,
)
from ._log import Log
from ._sheet import design_of

Kind = Literal["log", "counts", "intensities", "beta", "as-is"]
Normalization = Literal["none", "quantile", "median", "stable", "tmm"]

_BETA_CLIP = 0.001
_MEANINGS = {
    "counts": "raw read counts, for voom",
    "intensities": "unlogged intensities, ratios or TPM, to take log2 of",
    "beta": "methylation beta values, to turn into M-values",
    "log": "log values already",
    "as-is": "another measure, to test unchanged",
}


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """The steps before the test, in their order.

    Attributes:
        values: What the matrix holds. By default the file's format says, or it must look like logs.
        normexp: Correct intensities for background.
        offset: Add this to intensities before the logarithm: by default 1 for values per
            million that have zeros, and otherwise nothing.
        normalize: By default ``"stable"`` where the values are relative: intensities with gaps,
            zeros or one total, logs whose faint features have gaps, and logs of values per million.
            For counts it is `voom`'s default, and for all else ``"none"``.
        average_replicates: Average the rows that share an id.

    >>> bs.workflows.Preparation(values="intensities", offset=16).normexp
    False
    """

    values: Kind | None = None
    normexp: bool = False
    offset: float | None = None
    normalize: Normalization | None = None
    average_replicates: bool = False

    def __post_init__(self) -> None:
        for name, options in (("values", Kind), ("normalize", Normalization)):
            if (given := getattr(self, name)) is not None:
                vars(self)[name] = choice(given, name, get_args(options))


@dataclass(frozen=True)
class Prepared:
    """The matrix as it is tested, and the kind of values that it was made from."""

    y: pd.DataFrame | Voom
    kind: Kind
    rows: NDArray[np.intp]
    """The rows of the matrix that `y` stands for."""
    sample_weights: "pd.Series[float] | None" = None
    """Each sample's weight, if they were estimated."""

    @property
    def weights_to_fit(self) -> "pd.Series[float] | None":
        """Voom's own weights hold the `sample_weights` already."""
        return None if isinstance(self.y, Voom) else self.sample_weights

    @property
    def values(self) -> pd.DataFrame:
        return pd.DataFrame(self.y.values) if isinstance(self.y, Voom) else self.y


def prepare(
    study: Study,
    how: Preparation,
    design: str,
    samples: pd.DataFrame,
    log: Log,
    block: str | None = None,
    sample_weights: bool = False,
) -> Prepared:
    """The last two options are for voom."""
    kind, values = _kind_of_values(study, how.values, log), study.values
    if kind != "intensities" and (how.normexp or how.offset is not None):
        raise InputError(
            Option("normexp"),
            " and ",
            Option("offset"),
            " need ",
            Option("values", "intensities"),
            ".",
        )
    if kind == "counts":
        return _voom(values, how, design, samples, log, block, sample_weights)
    if how.normalize == "tmm":
        raise InputError(
            Option("normalize", "tmm"), " is for counts. Choose stable, quantile, median or none."
        )
    if (is_infinite := np.isinf(values.to_numpy())).any():
        values = values.mask(is_infinite)
        log.steps.append(f"Took {is_infinite.sum():,} infinite values as missing.")
    normalize, is_scaled = how.normalize, kind == "intensities"
    # What the user asks for is done. A default must first be borne out by the data.
    judge = design_of(design, samples) if normalize is None else None
    if kind == "intensities":
        if how.offset is None and not how.normexp:
            how = _for_zeros(values.to_numpy(), how)
        if normalize is None and not how.normexp and is_relative(values.to_numpy()):
            normalize = "stable"
        values = _logged(values, how, normalize == "stable", judge, log)
    elif kind == "beta":
        values = beta_to_m(values, clip=_BETA_CLIP)
        log.steps.append(f"Turned beta values, kept {_BETA_CLIP} from 0 and 1, into M-values.")
    else:
        log.steps.append(f"Took the values as {'logs' if kind == 'log' else 'they are'}.")
    if kind == "log" and normalize in (None, "stable"):
        if base := per_million_base(values.to_numpy()):
            values, normalize, is_scaled = scaled_logs(values, base, log), "stable", True
        elif normalize is None and has_detection_limit(values.to_numpy()):
            shifts = sample_shifts(values.to_numpy(), judge, log)
            values, normalize, is_scaled = values - shifts, "stable", True
            log.steps.append(
                f"Took {shifts.min():.2f} to {shifts.max():.2f} off the samples, so that the "
                f"stable features that they share agree (normalize)."
            )
    shared = "on the stable features that they share"
    if normalize == "quantile":
        over = f", {shared}" if has_gaps(values.to_numpy()) else ""
        values = quantile_normalize(values)
        log.steps.append(f"Normalised the samples to the same quantiles{over}.")
    elif normalize == "median" and not has_gaps(values.to_numpy()):
        values = median_center(values)
        log.steps.append("Subtracted each sample's median.")
    elif normalize == "median" or (normalize == "stable" and not is_scaled):
        values = median_center(values, using="stable")
        log.steps.append(f"Centred the samples {shared}.")
    elif normalize != "stable":
        log.steps.append("Did not normalise the samples (normalize).")
    if not how.average_replicates:
        return Prepared(values, kind, np.arange(len(values)))
    averaged = average_replicates(values)
    log.steps.append(f"Averaged {len(values):,} rows into {len(averaged):,} features.")
    return Prepared(averaged, kind, np.flatnonzero(~values.index.duplicated()))


def _kind_of_values(study: Study, stated: Kind | None, log: Log) -> Kind:
    """What the user or the format says. Otherwise only plain logs pass without a question."""
    path, values = study.sources[0].path, study.values.to_numpy()
    census = Census.of(values)
    if not census.finite:
        raise ValueError(f"{path} has no finite values.")
    if stated in ("log", "as-is") and study.kind != "unknown":
        raise InputError(
            f"{path} holds raw {study.kind} from {study.sources[0].format}, which cannot be tested "
            "unchanged. Leave ",
            Option("values", ...),
            " out.",
        )
    if stated == "log" and census.largest > LARGEST_LOG:
        raise _question(f"{path} has values as large as {census.largest:g}: no logs.")
    if stated == "intensities" and census.largest < LARGEST_LOG / 2:
        log.notes.append(
            f"The intensities reach only {census.largest:.3g}. Check that they are not logs "
            "already."
        )
    if stated:
        return stated
    if study.kind != "unknown":
        return study.kind
    require_no_code(values, path, "leave those cells empty")
    if doubt := unlike_logs(values, census):
        raise _question(f"{path} may not hold log values: {doubt}.")
    require_measured_zeros(census, path, "leave those cells empty")
    return "log"


def _question(doubt: str) -> InputError:
    parts: list[str | Option] = [f"{doubt} Say what it holds:"]
    for kind, meaning in _MEANINGS.items():
        parts += ["\n  ", Option("values", kind), " " * (14 - len(kind)) + meaning]
    return InputError(*parts)


def _for_zeros(values: NDArray[np.float64], how: Preparation) -> Preparation:
    """In values per million, a zero is a count and no gap: there are more where depth is low."""
    if (values == 1).any() and np.min(values, where=values > 1, initial=np.inf) > 1000 < np.nanmax(
        values
    ):
        raise ValueError(
            "The intensities hold 1, and then nothing below 1,000. If 1 stands for a missing "
            "value, leave those cells empty."
        )
    return replace(how, offset=1.0) if is_per_million(values) and values.min() == 0 else how


def _logged(
    values: pd.DataFrame, how: Preparation, scale: bool, judge: Design | None, log: Log
) -> pd.DataFrame:
    offset = how.offset or 0.0
    if how.normexp:
        values = normexp(values)
        log.steps.append("Corrected each sample for background by normexp.")
    elif (lowest := values.min().min()) < 0 and lowest + offset <= 0:
        raise InputError(
            f"Intensities as low as {lowest:g} have no logarithm. If that stands for a missing "
            "value, leave those cells empty. If a background was subtracted, use ",
            Option("normexp"),
            " or a larger ",
            Option("offset"),
            ". If they are logs already, use ",
            Option("values", "log"),
            ".",
        )
    elif not offset and (is_zero := values.to_numpy() == 0).any():
        values = values.mask(is_zero)
        log.notes.append(f"Took {is_zero.sum():,} zeros as missing. To keep them, add 1 (offset).")
    if scale:
        values = scaled(values, judge, log)
    log.steps.append(f"Took log2 of the intensities{f' plus {offset:g}' if offset else ''}.")
    return log2(values, offset=offset)


def _voom(
    counts: pd.DataFrame,
    how: Preparation,
    design: str,
    samples: pd.DataFrame,
    log: Log,
    block: str | None,
    sample_weights: bool,
) -> Prepared:
    if how.normalize not in (None, "tmm", "stable", "none") or how.average_replicates:
        raise InputError(
            "Counts take ",
            Option("normalize", "tmm"),
            ", stable or none, and no ",
            Option("average_replicates"),
            ".",
        )
    is_settled = REPLICATES in counts.attrs
    rows = np.flatnonzero(is_expressed(counts, design, samples, cells_as_replicates=is_settled))
    if not len(rows):
        raise ValueError("No feature has enough counts to test. Check that these are raw counts.")
    sizes: LibrarySizes = "total" if how.normalize == "none" else how.normalize or "stable"
    log.counts["features_with_low_counts"] = len(counts) - len(rows)
    log.steps += [
        f"Left out {len(counts) - len(rows):,} of {len(counts):,} features with too few counts.",
        f"Took log2 counts per million by voom, with {'total' if sizes == 'total' else 'TMM'} "
        "library sizes.",
    ]
    y = voom(
        counts.iloc[rows],
        design,
        samples,
        library_sizes=sizes,
        block=block,
        sample_weights=sample_weights,
        cells_as_replicates=is_settled,
    )
    if (factors := y.size_corrections) is not None:
        log.steps.append(
            f"Multiplied those sizes by {factors.min():.3g} to {factors.max():.3g}, so that the "
            "stable genes agree (normalize)."
        )
    return Prepared(y, "counts", rows)
