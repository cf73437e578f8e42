"""Tests sets of features for one contrast."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, Literal, get_args

import numpy as np

from .. import _core
from .._base.arrays import Floats, as_vector, is_pandas
from .._base.checks import choice, number_in
from .._base.errors import InputError, Option
from .._base.types import MatrixLike, pd
from .._data.labels import labels_or_positions
from .._data.sets import GeneSets, Lists, SetsLike
from .._inference.tables import Term, TStatistics
from .._linear.fit import LinearFit
from .._linear.inference import Inference
from .._linear.scatter import Scatter, unit_residuals
from .competitive import by_means, by_means_of_noise, by_ranks, estimated_correlations
from .genes import Genes
from .result import SetTests

SetTest = Literal["competitive", "self-contained"]
SetCorrelation = float | Literal["estimate", "camera"]


def gene_sets(
    y: MatrixLike | None,
    fit: LinearFit | Inference | Mapping[Any, float] | pd.Series[float],
    sets: SetsLike,
    *,
    test: SetTest = "competitive",
    term: Term = None,
    ids: Collection[Any] | None = None,
    correlation: SetCorrelation = "estimate",
    ranks: bool = False,
    layer: str | None = None,
) -> SetTests:
    """Test whether the features of each set move together, up or down.

    Args:
        y: The matrix that was fitted, or the result of `voom`. It shows how features correlate.
        fit: A fit with one contrast chosen, or its `e_bayes` if you want options there. With
            `y=None`, it may be a statistic for each id from elsewhere; then give `correlation`.
        sets: The ids in each set, by its name; see `io.read_gene_sets`.
        test: ``"competitive"`` asks whether a set moves more than the other features, as camera
            does. ``"self-contained"`` asks whether it moves at all, as fry does.
        term: The contrast or coefficient, if the fit has several.
        ids: Each feature's id in the sets, such as its symbol, if that is not its own. Features
            with one id, such as the probes of a gene, are averaged.
        correlation: For the competitive test, the correlation within a set. A number fixes it, as
            limma's 0.01 does. ``"camera"`` is limma's estimate, which has less power.
        ranks: Compare the ranks of the statistics in the competitive test.
        layer: The layer of an AnnData that was fitted.

    >>> study = bs.simulate.two_groups(seed=1)
    >>> chosen = bs.lm_fit(study.values, "~ group", study.samples)
    >>> risen = chosen.e_bayes().top_table(n=200).query("estimate > 0").index
    >>> sets = {"risen": risen, "any": study.values.index[:50]}
    >>> list(bs.gene_sets(study.values, chosen, sets).top_table(max_adj_p=0.05).index)
    ['risen']
    """
    test, sets = choice(test, "test", get_args(SetTest)), GeneSets.of(sets)
    if isinstance(correlation, str):
        correlation = choice(correlation, "correlation", ("estimate", "camera"))
    else:
        correlation = number_in(correlation, "correlation", 0, 1)
    if test == "self-contained" and (ranks or correlation != "estimate"):
        raise ValueError("correlation= and ranks= are for the competitive test. Leave them out.")
    if not isinstance(fit, LinearFit | Inference):
        return _of_given_statistics(fit, sets, ids, correlation, ranks)
    if y is None:
        raise TypeError("Give the matrix that was fitted as y.")

    tests = fit.e_bayes() if isinstance(fit, LinearFit) else fit
    own = tests.statistics(term)
    if not isinstance(own, TStatistics) or tests.threshold:
        raise ValueError(
            "Sets are tested for a direction, which takes one contrast and no threshold. Choose "
            f"one of {own.term} with compare() or contrasts(), and leave treat() out."
        )
    kept, residuals, scatter = unit_residuals(
        tests, term, y, layer, ~np.isnan(own.p_value), pooled=test == "self-contained"
    )
    genes = Genes.of(ids, labels_or_positions(tests.features, len(own.t)), kept)
    members = sets._members(genes.ids, genes.every_id)
    with np.errstate(divide="ignore", invalid="ignore"):
        if test == "self-contained":
            # A scale that counts the contrast among the residuals does not depend on which of
            # those directions is the contrast. That makes the mean's t exact (Wu et al. 2010).
            scale = np.sqrt((own.df * own.se**2 + own.estimate**2) / (own.df + 1))
            residuals *= (tests.fit.unscaled_se(term) * np.sqrt(tests.fit.s2) / scale)[kept, None]
            found = _self_contained(
                members, genes, (own.estimate / scale)[kept], residuals, scatter
            )
        else:
            scores = (own.t if ranks else _normal_scores(own))[kept]
            found = _competitive(members, genes, scores, residuals, scatter, correlation, ranks)
    columns = {"estimate": members.means(genes.means(own.estimate[kept]))} | found
    statistic = genes.labelled_means(own.t[kept], "t")
    return SetTests(own.term, test, sets, members, statistic, columns)


def _self_contained(
    members: Lists, genes: Genes, effects: Floats, residuals: Floats, scatter: Scatter
) -> dict[str, Floats]:
    se, df = scatter.standard_errors(members.means(genes.means(residuals)))
    return _tested(members.means(genes.means(effects)) / se, df)


def _competitive(
    members: Lists,
    genes: Genes,
    scores: Floats,
    residuals: Floats,
    scatter: Scatter,
    correlation: SetCorrelation,
    ranks: bool,
) -> dict[str, Floats]:
    if genes.features is not None:
        # Means are less noisy. On this scale a typical gene's noise has variance 1 again.
        residuals = genes.means(residuals)
        noise = np.sqrt(np.nanmean(scatter.standard_errors(residuals)[0] ** 2))
        scores, residuals = genes.means(scores) / noise, residuals / noise
    if not isinstance(correlation, str):
        return _at_correlation(members, scores, correlation, ranks)
    is_centred = correlation == "estimate"
    found, df = estimated_correlations(members, residuals, scatter, centred=is_centred)
    used, df = np.nan_to_num(found).clip(0, 1 if ranks else None), np.minimum(df, len(scores) - 2)
    if is_centred and not ranks:
        t, df = by_means_of_noise(members, scores, used, df)
    else:
        t = (by_ranks if ranks else by_means)(members, scores, used)
    return {"correlation": found} | _tested(t, df)


def _of_given_statistics(
    given: Any, sets: GeneSets, ids: Any, correlation: SetCorrelation, ranks: bool
) -> SetTests:
    if not (isinstance(given, Mapping) or is_pandas(given, "Series")):
        raise TypeError(f"fit must be the result of lm_fit, not a {type(given).__name__}.")
    if isinstance(correlation, str):
        raise InputError(
            "Statistics alone do not show how a set's features correlate, and too low a guess "
            "gives many false sets. Give the matrix and its fit, or else ",
            Option("correlation", ...),
            ".",
        )
    series = pd.Series(given, dtype=float)
    values = as_vector(series, "The statistics")
    kept = np.flatnonzero(np.isfinite(values))
    genes = Genes.of(ids, series.index, kept)
    members = sets._members(genes.ids, genes.every_id)
    statistic = genes.labelled_means(values[kept], "statistic")
    columns = _at_correlation(members, genes.means(values[kept]), correlation, ranks)
    return SetTests("the given statistics", "competitive", sets, members, statistic, columns)


def _at_correlation(
    members: Lists, scores: Floats, correlation: float, ranks: bool
) -> dict[str, Floats]:
    with np.errstate(divide="ignore", invalid="ignore"):
        t = (by_ranks if ranks else by_means)(members, scores, np.array(correlation))
    return _tested(t, np.full(len(t), np.inf if ranks else len(scores) - 2.0))


def _normal_scores(own: TStatistics) -> Floats:
    from scipy.special import ndtri_exp

    return np.asarray(-np.sign(own.t) * ndtri_exp(-np.log(10) * own.neg_log10_p - np.log(2)))


def _tested(t: Floats, df: Floats) -> dict[str, Floats]:
    t = np.where(np.isfinite(t) & (df > 0), t, np.nan)
    _, p, neg_log10_p = _core.t_tests(t, np.ones(len(t)), np.where(df > 0, df, 1.0), 0.0)
    df = np.where(np.isnan(t), np.nan, df)
    return {"t": t, "df": df, "p_value": p, "neg_log10_p": neg_log10_p}
