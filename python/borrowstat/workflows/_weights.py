"""A weight for each sample, estimated from the study itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from .._base.errors import InputError, Option
from .._base.summary import Fact
from .._preprocess.counts import Voom
from .._preprocess.sample_weights import sample_weights
from ._log import Log
from ._preparation import Prepared


def require_one_weighting(weights: str | None, are_estimated: bool) -> None:
    if are_estimated and weights is not None:
        raise InputError(
            "Give ", Option("weights"), " or ", Option("sample_weights"), ", not both."
        )


def weigh_samples(prepared: Prepared, design: str, samples: pd.DataFrame, log: Log) -> Prepared:
    """Voom has estimated its own."""
    if isinstance(prepared.y, Voom):
        weights = pd.Series(prepared.y.sample_weights, samples.index, dtype=float)
    else:
        weights = sample_weights(prepared.y, design, samples, values="as-is")
    span = f"{weights.min():.3g} ({weights.idxmin()}) to {weights.max():.3g}"
    log.steps.append(f"Estimated a weight for each sample, from {span}.")
    each = {str(name): weight for name, weight in weights.items()}
    log.model.append(Fact("sample_weights", each, f"sample weights: {span}"))
    return replace(prepared, sample_weights=weights)


@contextmanager
def settling() -> Iterator[None]:
    """A workflow has no prior to raise, so weights that do not settle have another way out."""
    try:
        yield
    except InputError as error:
        if all(option.name != "prior_features" for option in error.options):
            raise
        raise InputError(
            "The sample weights do not settle. Check that no sample is there twice, or leave ",
            Option("sample_weights"),
            " out.",
        ) from None
