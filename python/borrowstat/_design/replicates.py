"""The one check of whether the samples are replicates, and not cells or repeats of fewer units.

A column that the model leaves out may name such units. Their share of the variance is fitted by
moments to the residuals of all features together. It gives the design effect: how many times the
variance of an estimate exceeds what its test assumes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, Mask
from .._base.checks import listing
from .._base.errors import InputError, Option
from .._base.types import pd
from .design import Design
from .formula_text import quoted
from .model import MOST_COLUMNS, Model
from .random_terms import Levels

# At this design effect, the FDR is about twice what was asked for.
_LARGEST_EFFECT = 1.25
# Many columns are tried, and correlated features give the z-score a long tail.
_LEAST_Z = 5
# These bound the cost.
_MOST_SAMPLES, _MOST_FEATURES, _MOST_COEFFICIENTS = 2000, 500, 10


def require_replicates(
    values: Any,
    sheet: pd.DataFrame | None,
    design: Design,
    is_used: Mask,
    factors: Iterable[Levels] = (),
    terms: Sequence[str] = (),
) -> None:
    """Stops if the samples of a unit are so alike that a test of `terms` (by default, of any)
    would give false hits. `values` are some of the features, and `factors` are the random ones."""
    if sheet is None:
        return
    kept = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(is_used))[:_MOST_SAMPLES])
    unused = sheet.iloc[kept].drop(columns=list(design.formula.data) if design.formula else [])
    unused = unused.loc[:, ~unused.columns.duplicated()]
    fixed, blocks = design.matrix[kept], [_numbered(levels[kept]) for levels in factors]
    if blocks and design.formula:
        # The subjects are named, so a column that only respells another, as a visit does its day,
        # names no units.
        used = {_codes(x).tobytes() for _, x in design.formula.data.iloc[kept].items()}
        unused = unused.loc[:, [_codes(x).tobytes() not in used for _, x in unused.items()]]
    tested = [k for term in terms or design.terms for k in design.terms[term]]
    # What is constant within a random factor is tested against that factor already.
    tested = [k for k in tested if all(_centred(fixed[:, k], x).any() for x in blocks)]
    # Of many coefficients, those that split the samples most evenly are the likely tests.
    tested.sort(key=lambda k: -np.std(fixed[:, k] > fixed[:, k].mean()))
    units = list(_possible_units(unused, {k: fixed[:, k] for k in tested[:_MOST_COEFFICIENTS]}))
    if not units or fixed.shape[1] + sum(x.max() + 1 for x in blocks) > MOST_COLUMNS:
        return
    model = Model.of(np.hstack([fixed, *map(_indicators, blocks)]))
    step = -(-len(values) // _MOST_FEATURES)
    residuals = _residuals(np.array(values[::step][:, kept], float), model.vectors)
    df, found = len(kept) - model.rank, []
    # The squared distance of the samples' covariance from that of independent samples.
    gram = residuals @ residuals.T if len(residuals) < len(kept) else residuals.T @ residuals
    misfit = np.sum(gram**2) - df
    for name, k, levels, within in units if len(residuals) > 1 and df > 1 else ():
        excess, explained = _fit_units(residuals, model, k, levels, within)
        z = np.sqrt(explained * df * (df + 1) / 2 / max(misfit - explained, 1e-9))
        # The whole study has that many times more samples in each unit.
        effect = 1 + excess * is_used.sum() / len(kept)
        if z > _LEAST_Z and effect > 1:
            is_text = unused[name].dtype.kind not in "iuf"
            found.append((within is None, round(z, 3), is_text, str(name), effect, k))
    # Once the run must stop, every column that is clearly alike is named.
    if any(effect > _LARGEST_EFFECT for *_, effect, _ in found):
        found.sort(reverse=True)
        is_nested, _, _, name, effect, k = found[0]
        names = list(dict.fromkeys(x[3] for x in found))
        raise _refusal(names, effect, design, None if is_nested else k)


def _fit_units(
    residuals: Floats, model: Model, k: int, levels: Levels, within: Floats | None
) -> tuple[float, float]:
    """What the units add to coefficient `k`'s design effect, and how much misfit they explain."""
    basis, loadings = model.vectors, _indicators(levels)
    count, contrast = len(levels), model.combinations[:, k] @ basis
    is_in_model = np.sum((basis @ loadings) ** 2) > count - 1e-6
    loadings *= 1 if within is None else within[:, None]
    fitted = basis @ loadings
    left = np.diag(np.sum(loadings**2, axis=0)) - fitted.T @ fitted
    expected, df = np.trace(left), count - model.rank
    information = np.sum(left**2) - expected**2 / df
    if is_in_model or information < 1e-6 or not contrast.any():
        return 0, 0
    share = max(np.sum((residuals @ loadings) ** 2) - expected, 0) / information
    # For equal units within groups, this is about their size less one.
    others = np.sum((contrast @ loadings) ** 2) / (contrast @ contrast) - expected / df
    return share * others, share**2 * information


def _possible_units(
    sheet: pd.DataFrame, coefficients: dict[int, Floats]
) -> Iterator[tuple[Any, int, Levels, Floats | None]]:
    """Each column and coefficient for which the column's levels could be the replicates.

    Four or more lie within a group, and each side has two; the subtypes of a disease fail that,
    since the controls are all one. Or three or more have samples on both sides, and each may
    respond in its own way; then the coefficient's column, centred within them, comes last.
    """
    for name, column in sheet.items():
        # Fractions measure something, and name nothing.
        if column.dtype.kind == "f" and np.modf(column.to_numpy(float, na_value=0))[0].any():
            continue
        # A sample without a level is a unit of its own, but does not show that a group has two.
        is_known = column.notna().to_numpy()
        codes = _codes(column)
        levels = _numbered(np.where(is_known, codes, -1 - np.arange(len(codes))))
        for k, x in coefficients.items() if levels.max() + 1 < len(levels) else ():
            within = _centred(x, levels)
            spans = np.bincount(levels, within != 0) > 0
            sides = (set(levels[is_known & side]) for side in (x > x.mean(), x <= x.mean()))
            if len(set(levels[is_known & ~spans[levels]])) >= 4 and min(map(len, sides)) >= 2:
                yield name, k, levels, None
            if spans.sum() >= 3:
                yield name, k, levels, within / np.abs(within).max()


def _residuals(values: Floats, basis: Floats) -> Floats:
    """Scaled so that, for independent samples, their cross-product is the residual projection."""
    is_seen = np.isfinite(values)
    values[~is_seen] = 0
    # So that no square overflows.
    values /= np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-300)
    means = values.sum(axis=1, keepdims=True) / np.maximum(is_seen.sum(axis=1, keepdims=True), 1)
    values = np.where(is_seen, values, means)
    residuals = values - values @ basis.T @ basis
    sizes = np.linalg.norm(residuals, axis=1)
    varies = sizes > 1e-9 * np.linalg.norm(values, axis=1)
    residuals = residuals[varies] / sizes[varies, None]
    # A noisy group is not a correlated one, so each sample gets the variance that is expected.
    expected = np.maximum(1 - np.sum(basis**2, axis=0), 0)
    residuals *= np.sqrt(expected / np.maximum(np.sum(residuals**2, axis=0), 1e-12))
    return np.asarray(residuals)


def _codes(column: pd.Series[Any]) -> NDArray[np.intp]:
    """In the order of first appearance, so that two spellings of one column agree."""
    return pd.factorize(column.astype(str) if column.dtype == object else column)[0]


def _numbered(codes: Any) -> Levels:
    return np.unique(codes, return_inverse=True)[1].astype(np.uint32)


def _indicators(levels: Levels) -> Floats:
    return np.equal.outer(levels, np.arange(levels.max() + 1)).astype(float)


def _centred(x: Floats, levels: Levels) -> Floats:
    centred = x - (np.bincount(levels, x) / np.bincount(levels))[levels]
    return np.where(np.abs(centred) > 1e-9 * np.abs(x).max(), centred, 0)


def _refusal(names: list[str], effect: float, design: Design, spanned: int | None) -> InputError:
    term = next((x for x, columns in design.terms.items() if spanned in columns), None)
    name, also = (
        names[0],
        f" So are those of {listing(map(repr, names[1:]), 3)}." if names[1:] else "",
    )
    unit, alike = quoted(name), repr(name)
    if term is not None:
        inner = design.formula.variables[term] if design.formula else ["condition"]
        unit, alike = f"{unit}/{':'.join(map(quoted, inner))}", f"{alike} and {term}"
    return InputError(
        f"Samples with the same {alike} are alike across the features, as the cells or repeats of "
        f"one donor are.{also} As replicates they would make variances {effect:,.1f} times too "
        f"small, and give false hits. Add (1|{unit}) to the formula of a linear fit, or sum the "
        "raw counts with ",
        Option("pseudobulk", name),
        ". If each sample is independent, and these are kinds such as subtypes, pass ",
        Option("cells_as_replicates", True),
        ".",
    )
