"""What the design lacks: hidden factors to add, and columns of the sheet to point out."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from .._base.arrays import Floats
from .._base.errors import InputError, Option
from .._base.summary import Fact
from .._design.design import Design
from .._design.model import Model
from .._explore.components import related
from .._explore.pca import PrincipalComponents
from .._preprocess.counts import Voom, voom
from .._preprocess.hidden_factors import hidden_factors
from ..io import Study
from ._log import Log, distinct
from ._preparation import Prepared
from ._sheet import design_of

# A column is pointed out if it would take this share of all the variance, and is no chance finding.
_STRONG, _LEVEL = 0.05, 0.01
# Noise gives the first component of twelve samples about a tenth.
_DOMINANT = 0.25
_ENTANGLED = 0.3


def with_hidden(
    study: Study,
    prepared: Prepared,
    design: str,
    samples: pd.DataFrame,
    tested: Sequence[str] | None,
    block: str | None,
    seed: int,
    log: Log,
) -> tuple[Prepared, str, pd.DataFrame]:
    """The values, the design and the sheet, with any hidden factors in them."""
    named = design_of(design, samples)
    if block is not None or named.random:
        raise InputError(
            "Hidden factors would be mistaken for the subjects. Keep the random intercepts, and "
            "leave out ",
            Option("hidden_factors"),
            ".",
        )
    found = hidden_factors(prepared.y, design, samples, tested=tested, seed=seed, values="as-is")
    found = found.set_axis(distinct(found.columns, samples.columns), axis=1)
    log.steps.append(
        f"Found {found.shape[1] or 'no'} hidden factor{'s' * (found.shape[1] != 1)} (seed {seed})."
    )
    log.model.append(Fact("hidden_factors", found.to_dict(), f"hidden factors: {found.shape[1]}"))
    for term, share in _overlaps(named, found, tested).items():
        if share >= _ENTANGLED:
            log.notes.insert(
                0,
                f"The hidden factors explain {share:.0%} of {term}. If they are a batch, hits "
                f"without them are false. If they are part of the effect, as severity or tumour "
                f"purity is, they remove true hits. Compare with a run without them "
                f"(hidden_factors).",
            )
    samples, design = samples.join(found), " + ".join([design, *found.columns])
    if isinstance(first := prepared.y, Voom) and found.shape[1]:
        counts, weighs = study.values.iloc[prepared.rows], first.sample_weights is not None
        prepared = replace(
            prepared,
            y=voom(
                counts,
                design,
                samples,
                library_sizes=first.library_sizes,
                sample_weights=weighs,
                cells_as_replicates=True,
            ),
        )
    return prepared, design, samples


def _overlaps(
    design: Design, found: pd.DataFrame, tested: Sequence[str] | None
) -> dict[str, float]:
    """The share of each tested term's variance that the factors, which are orthonormal, explain."""
    shares = {}
    for term in tested or design.terms:
        columns = design.matrix[:, design.terms[term]]
        columns = columns - columns.mean(axis=0)
        shares[term] = float(
            np.sum((found.to_numpy().T @ columns) ** 2) / max(np.sum(columns**2), 1e-300)
        )
    return shares


def note_left_out(
    components: PrincipalComponents,
    sheet: pd.DataFrame,
    columns: Floats,
    used: Collection[str],
    log: Log,
) -> None:
    """`columns` are the design's, for the samples of the `components`."""
    scores, shares = components.scores, components.variance_share
    others = sheet[[name for name in sheet.columns if name not in used]]
    table = related(scores, shares, others, columns)
    strong = table[(table["variance_share"] >= _STRONG) & (table["p_value"] * len(table) <= _LEVEL)]
    if len(strong):
        told = ", ".join(
            f"{name!r} ({share:.0%})" for name, share in strong["variance_share"][:5].items()
        )
        log.notes.append(
            f"These columns are not in the design, and explain much of the variance that it "
            f"leaves: {told}. Add any that is no result of what you test, or hits may be due to "
            f"it. One that names subjects needs a random intercept."
        )
    elif (
        not any(fact.name == "hidden_factors" for fact in log.model)
        and len(sheet) - columns.shape[1] >= 10
    ):
        basis = Model.of(np.column_stack([np.ones(len(sheet)), columns])).vectors
        first = np.nan_to_num(scores["PC1"].to_numpy())
        left = shares[0] * (1 - np.sum((basis @ first) ** 2) / max(first @ first, 1e-300))
        if left >= _DOMINANT and not any(fact.name.startswith("random") for fact in log.model):
            log.notes.append(
                f"One pattern that neither the design nor the sheet explains takes {left:.0%} of "
                f"the variance. If it is a batch or a mix of cell types, hits may be due to it "
                "(hidden_factors)."
            )
