"""What a matrix holds. That is stated, known from the format, or asked for."""

from typing import Literal

from .._base.errors import InputError, Option
from .scale import LARGEST_LOG, Census, Values, require_measured_zeros, require_no_code, unlike_logs

Kind = Literal["log", "counts", "intensities", "beta", "as-is"]

_MEANINGS = {
    "counts": "raw read counts, for voom",
    "intensities": "unlogged intensities, ratios or TPM, to take log2 of",
    "beta": "methylation beta values, to turn into M-values",
    "log": "log values already",
    "as-is": "another measure, to test unchanged",
}


def kind_of(
    values: Values, name: str, stated: Kind | None, of_format: Kind | Literal["unknown"]
) -> Kind:
    """If neither the user nor the format says, only plain logs pass without a question."""
    census = Census.of(values)
    if not census.finite:
        raise ValueError(f"{name} has no finite values.")
    if stated in ("log", "as-is") and of_format != "unknown":
        raise InputError(
            f"{name} holds raw {of_format}, which cannot be tested unchanged. Leave ",
            Option("values", ...),
            " out.",
        )
    if stated == "log" and census.largest > LARGEST_LOG:
        raise _question(f"{name} has values as large as {census.largest:g}: no logs.")
    if stated:
        return stated
    if of_format != "unknown":
        return of_format
    require_no_code(values, name, "leave those cells empty")
    if doubt := unlike_logs(values, census):
        raise _question(f"{name} may not hold log values: {doubt}.")
    require_measured_zeros(census, name, "leave those cells empty")
    return "log"


def _question(doubt: str) -> InputError:
    parts: list[str | Option] = [f"{doubt} Say what it holds:"]
    for kind, meaning in _MEANINGS.items():
        parts += ["\n  ", Option("values", kind), " " * (14 - len(kind)) + meaning]
    return InputError(*parts)
