"""A weight for each sample or group, estimated from the study itself."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._base.arrays import Floats
from .._base.checks import listing
from .._base.errors import InputError, Option
from .._base.summary import Fact
from .._data.factors import as_levels
from .._data.matrix import Matrix, as_matrix
from .._data.scale import sampling_step
from .._linear.fit import LinearFit
from .._preprocess.counts import Voom
from .._preprocess.sample_weights import estimate_weights, sample_weights
from ._log import Log
from ._preparation import Prepared

# A variance that is understated by this factor adds nearly half to the false hits. Fewer features
# cannot estimate a group's variance that closely.
_FLATTERY, _FEWEST_FEATURES = 1.1, 200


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


def group_weights(
    prepared: Prepared,
    tested: Iterable[tuple[LinearFit, str | None]],
    groups: "pd.Series[Any]",
    log: Log,
) -> Floats | None:
    """A weight for each sample's group, if one variance for all would flatter one of the tests.

    That happens when the groups that count most in a contrast, such as the small ones, are noisier
    than those that give most of the residual df (Behrens and Fisher's problem).
    """
    fits, terms = zip(*tested, strict=True)
    model, levels = fits[0]._chosen.solution.model, as_levels(groups, repr(groups.name))
    # A hypothesis draws on each sample by its leverage there, and the variance by what is left.
    parts = [1 - (model.vectors**2).sum(axis=0)]
    for own in (x._chosen.hypothesis(term) for x, term in zip(fits, terms, strict=True)):
        rows = own.rows if own.joint is None else own.joint
        parts.append(((np.linalg.qr(rows.T)[0].T @ model.vectors) ** 2).sum(axis=0))
    shares = np.array([np.bincount(levels.codes, part) / part.sum() for part in parts])
    matrix = as_matrix(prepared.y)
    if len(matrix.values) < _FEWEST_FEATURES or (shares[1:] <= _FLATTERY * shares[0]).all():
        return None
    some, given, is_zero = (
        slice(None, None, sampling_step(len(matrix.values))),
        matrix.weights,
        matrix.is_zero,
    )
    sample = Matrix(
        matrix.values[some],
        weights=None if given is None else given[some],
        is_zero=None if is_zero is None else is_zero[some],
    )
    try:
        weights = estimate_weights(sample, model, levels.codes)
    except ValueError:
        return None
    variances = np.bincount(levels.codes, 1 / weights) / np.bincount(levels.codes)
    pooled, *true = shares @ variances
    if max(true) <= _FLATTERY * pooled:
        return None
    each = dict(zip(map(str, levels.categories), (variances / pooled).tolist(), strict=True))
    told = listing(f"{name} {each[name]:.2f}" for name in sorted(each, key=lambda x: -each[x]))
    log.steps.append(
        f"Gave each {groups.name} its own share of the variance (equal_variances): {told}."
    )
    log.model.append(Fact("group_variances", each, f"variances over the pooled one: {told}"))
    return weights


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
