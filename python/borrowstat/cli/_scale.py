"""Settles what a matrix holds, and brings it to the log scale."""

from typing import Any

import numpy as np
import pandas as pd

import borrowstat as bs

from ._run import Run

_LARGEST_LOG = 64
# log2(x + 1) of a count goes from 0 to 1. A wider gap than this sets the zeros apart.
_ZERO_GAP = 2
_BETA_CLIP = 0.001
_CHOICES = """Say what it holds:
  --values counts        raw read counts, for voom
  --values intensities   unlogged intensities, ratios or TPM, to take log2 of
  --values beta          methylation beta values, to turn into M-values
  --values log           log values already
  --values as-is         another measure, to test unchanged"""


def kind_of_values(run: Run, study: Any) -> str:
    """What the user or the format says. Otherwise only plain logs pass without a question."""
    stated, source = run.options.values, study.sources[0]
    values = study.values.to_numpy()
    is_finite = np.isfinite(values)
    if not is_finite.any():
        raise ValueError(f"{source.path} has no finite values.")
    largest = max(values.max(initial=0, where=is_finite), -values.min(initial=0, where=is_finite))
    if stated in ("log", "as-is") and study.kind != "unknown":
        raise ValueError(
            f"{source.path} holds raw {study.kind} from {source.format}, which cannot be tested "
            "unchanged. Leave --values out."
        )
    if stated == "log" and largest > _LARGEST_LOG:
        raise ValueError(f"{source.path} has values as large as {largest:g}: no logs. {_CHOICES}")
    if stated == "intensities" and largest < _LARGEST_LOG / 2:
        run.note(f"The intensities reach only {largest:.3g}. Check that they are not logs already.")
    if stated or study.kind != "unknown":
        return str(stated or study.kind)
    rows = (
        values[is_finite.any(axis=1)] if len(values) < 40_000 else values[:: len(values) // 20_000]
    )
    if doubt := _unlike_logs(np.ma.masked_invalid(rows), largest):
        raise ValueError(f"{source.path} may not hold log values: {doubt}. {_CHOICES}")
    lowest = values.min(initial=np.inf, where=is_finite & (values != 0))
    if lowest > _ZERO_GAP and (zeros := np.count_nonzero(values == 0)):
        raise ValueError(
            f"{source.path} has {zeros:,} zeros, and no other value below {lowest:.3g}. If they "
            "stand for missing values, leave those cells empty. If they were measured, pass "
            "--values log."
        )
    return "log"


def _unlike_logs(rows: Any, largest: float) -> str:
    values = rows.compressed()
    if largest > _LARGEST_LOG or not len(values):
        is_whole = (values % 1 == 0).all()
        return f"they {'are whole numbers, and ' * bool(is_whole)}reach {largest:,.0f}"
    low, quarter, middle, high = np.quantile(values, [0.001, 0.25, 0.5, 0.99])
    if low >= 0 and (values % 1 == 0).mean() > 0.9:
        return "they are whole numbers"
    if values.min() >= 0 and largest <= 1:
        return "all lie between 0 and 1"
    # Subtracting a background leaves some values a little below zero.
    if quarter < 0 and -low > high / 5:
        return ""
    if high - middle > 6 * (middle - np.quantile(values, 0.01)) or (low >= 0 and middle < 3):
        return "most are small and positive, as unlogged ratios and abundances are"
    spread = pd.DataFrame({"mean": rows.mean(axis=1), "sd": rows.std(axis=1)})
    # Logs at an array's floor vary little too, so only the upper half tells.
    spread = spread[spread["mean"] > spread["mean"].median()].rank()
    if len(spread) >= 30 and spread.corr().to_numpy()[0, 1] > 0.4:
        return "their spread grows with their level"
    return ""


def log_values(
    run: Run, study: Any, kind: str, design: str, samples: pd.DataFrame
) -> tuple[Any, Any]:
    """What to fit (a table, or voom's result), and the rows of the matrix that it stands for."""
    options, values = run.options, study.values
    if kind != "intensities" and (options.normexp or options.offset is not None):
        raise ValueError("--normexp and --offset are for unlogged intensities (--values).")
    if kind == "counts":
        return _voom(run, values, design, samples)
    if options.normalize == "tmm":
        raise ValueError("--normalize tmm is for counts. Choose quantile, median or none.")
    if (is_infinite := np.isinf(values.to_numpy())).any():
        values = values.mask(is_infinite)
        run.steps.append(f"Took {is_infinite.sum():,} infinite values as missing.")
    if kind == "intensities":
        values = _logged(run, values)
    elif kind == "beta":
        values = bs.beta_to_m(values, clip=_BETA_CLIP)
        run.steps.append(f"Turned beta values, kept {_BETA_CLIP} from 0 and 1, into M-values.")
    else:
        run.steps.append(f"Took the values as {'logs' if kind == 'log' else 'they are'}.")
    if options.normalize == "quantile":
        values = bs.quantile_normalize(values)
        run.steps.append("Normalised the samples to the same quantiles.")
    elif options.normalize == "median":
        values = bs.median_center(values)
        run.steps.append("Subtracted each sample's median.")
    else:
        run.steps.append("Did not normalise the samples (--normalize).")
    if not options.average_replicates:
        return values, np.arange(len(values))
    averaged = bs.average_replicates(values)
    run.steps.append(f"Averaged {len(values):,} rows into {len(averaged):,} features.")
    return averaged, np.flatnonzero(~values.index.duplicated())


def _logged(run: Run, values: pd.DataFrame) -> Any:
    offset = run.options.offset or 0.0
    if run.options.normexp:
        values = bs.normexp(values)
        run.steps.append("Corrected each sample for background by normexp.")
    elif (lowest := values.min().min()) < 0 and lowest + offset <= 0:
        raise ValueError(
            f"Intensities as low as {lowest:g} have no logarithm. If a background was subtracted, "
            "use --normexp or a larger --offset. If they are logs already, use --values log."
        )
    elif not offset and (is_zero := values.to_numpy() == 0).any():
        values = values.mask(is_zero)
        run.note(f"Took {is_zero.sum():,} zeros as missing. To keep them, add --offset 1.")
    run.steps.append(f"Took log2 of the intensities{f' plus {offset:g}' if offset else ''}.")
    return bs.log2(values, offset=offset)


def _voom(run: Run, counts: pd.DataFrame, design: str, samples: pd.DataFrame) -> tuple[Any, Any]:
    options = run.options
    if options.normalize not in (None, "tmm", "none") or options.average_replicates:
        raise ValueError("Counts take --normalize tmm or none, and no --average-replicates.")
    rows = np.flatnonzero(bs.is_expressed(counts, design, samples))
    if not len(rows):
        raise ValueError("No feature has enough counts to test. Check that these are raw counts.")
    sizes = "total" if options.normalize == "none" else "tmm"
    run.counts["features_with_low_counts"] = len(counts) - len(rows)
    run.steps += [
        f"Left out {len(counts) - len(rows):,} of {len(counts):,} features with too few counts.",
        f"Took log2 counts per million by voom, with {sizes.replace('tmm', 'TMM')} library sizes.",
    ]
    return bs.voom(counts.iloc[rows], design, samples, library_sizes=sizes), rows
