"""From p-values and covariates to v-values."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.arrays import Mask, as_vector, is_pandas
from .._base.checks import choice, listing, number_in
from .._base.errors import core_options
from .._data.vectors import aligned
from . import diagnostics
from .covariates import Covariate, check_names, is_table, levels_of, unpack
from .folds import LEAVE_ONE_OUT, fold_codes
from .null import Null, degrees_of_freedom, parameters
from .oracle import Oracle, groups
from .result import CfdrResult

ESTIMATORS = ("empirical", "parametric", "kernel", "local-parametric", "local-kernel")


@core_options()
def cfdr(
    p: ArrayLike,
    *,
    given: Any = None,
    annotations: Any = None,
    folds: Any,
    estimator: str | Oracle = "empirical",
    train: ArrayLike | None = None,
    neg_log10: bool = False,
    null: Null | None = None,
    null_df: float | None = None,
    null_correlation: Any = None,
) -> CfdrResult:
    """Test one trait while borrowing strength from related ones (Liley and Wallace 2021).

    Each p-value becomes a v-value: a p-value that is smaller where the covariates suggest
    enrichment. Benjamini-Hochberg on the v-values controls the false discovery rate. If hits
    come in clumps, as linked variants do, each must also have a p of at most that rate, or 0.001.

    Args:
        p: Two-sided p-values for the trait of interest. Give every test, not only the significant
            ones. A test with NaN here or in `given` gets NaN. Series are matched by label.
        given: The p-values of a related trait, or of several as a dict or DataFrame.
        annotations: A covariate that is not a p-value, or several as a dict or DataFrame: booleans,
            numbers, text or categoricals. Which values are enriched is learned. A test without a
            value is kept, below the rest or in a category of its own.
        folds: A label for each test, such that correlated tests share one: in a GWAS, the
            chromosome. Each fold is scored by the tests outside it, and more than 100 are pooled
            into 100. ``"leave-one-out"`` is for independent tests, one `given` and the default
            estimator.
        estimator: ``"empirical"``, ``"parametric"``, ``"kernel"``, ``"local-parametric"`` or
            ``"local-kernel"``; or a `conditional.Oracle`, for the oracle score in a simulation.
        train: A mask of the tests to learn the score from, such as LD-pruned variants. All are
            scored.
        neg_log10: Whether `p` and `given` are all -log10 p.
        null: The distribution of a single `given` among null tests, used as it is. By default it is
            fitted, and widened for any fold with more extreme values, such as the MHC's. With
            ``null_correlation=0`` too, nothing is corrected: that is the published method.
        null_df: Fit that null with t tails on these degrees of freedom: 1 is Cauchy.
        null_correlation: The correlation of the z-scores of `p` and `given` among null tests, which
            shared samples cause. By default it is estimated, from 1,000 tests or more. Pass 0 for
            disjoint cohorts, or a dict for those of several traits that are known. Its sign does
            not matter.

    >>> pair = bs.simulate.gwas_pair(50_000, p_only=0, shared=0.05, seed=1)
    >>> result = bs.cfdr(pair.p, given=pair.given, folds=pair.chrom)
    >>> bool(result.gained(0.05).sum() > result.lost(0.05).sum())
    True
    """
    traits, others = unpack(given, "given"), unpack(annotations, "annotations")
    check_names(traits + others)
    known = _known_correlations(null_correlation, traits)
    if not isinstance(estimator, Oracle):
        estimator = choice(estimator, "estimator", ESTIMATORS)
    if null is not None and null_df is not None:
        raise ValueError("null_df is for a null that is fitted. Give the Null its own df instead.")
    vectors = {covariate.title: covariate.values for covariate in traits + others}
    index, (p, *columns, folds, train) = aligned(p=p, **vectors, folds=folds, train=train)
    matched = dict(zip(vectors, columns, strict=True))
    traits = [replace(x, values=as_vector(matched[x.title], x.title)) for x in traits]
    others = [replace(x, values=matched[x.title]) for x in others]
    p = as_vector(p, "p")
    codes, members = fold_codes(folds)
    options: dict[str, Any] = {
        "train": None if train is None else _mask(train, len(p)),
        "estimator": groups(estimator) if isinstance(estimator, Oracle) else estimator,
        "neg_log10": bool(neg_log10),
    }

    analysis: _core.CfdrAnalysis
    unannotated: dict[str, int] = {}
    if len(traits) == 1 and not others:
        analysis = single = _core.cfdr_single(
            p,
            traits[0].values,
            codes,
            null=None if null is None else parameters(null),
            null_df=None if null_df is None else degrees_of_freedom(null_df, "null_df"),
            correlation=known[0],
            **options,
        )
        fitted, correlations = Null(*single["null"]), [single["correlation"]]
        null = fitted if single["is_null_used"] else None
        everyone, high, small = single["histogram"]
        null_fit = diagnostics.NullFit(fitted, high)
        strata = diagnostics.strata_of_cells(traits[0].name, everyone, small)
    else:
        if null is not None or null_df is not None or isinstance(estimator, Oracle):
            raise ValueError(
                "null, null_df and an Oracle describe a single given. With annotations or several "
                "traits, leave them out: each fold's own tests stand for the null."
            )
        if codes is None:
            raise ValueError(
                "Leave-one-out takes a single given. Independent tests can go in any folds: pass "
                "folds=np.arange(len(p)) % 10."
            )
        if len(codes) != len(p):
            raise ValueError(f"folds has {len(codes)} labels for {len(p)} tests.")
        complete, levels = levels_of(p, traits, others, bool(neg_log10))
        analysis = several = _core.cfdr_several(
            complete,
            [(x.title, x.values, rho) for x, rho in zip(traits, known, strict=True)],
            [level.of_each for level in levels],
            codes,
            **options,
        )
        null_fit, correlations = None, several["correlations"]
        names = [covariate.name for covariate in traits + others]
        strata = diagnostics.strata_of_levels(names, levels, several["strata"])
        unannotated = {x: own.missing for x, own in zip(names, levels, strict=True) if own.missing}

    def labels(chosen: list[int]) -> tuple[Any, ...]:
        if codes is None:
            return (LEAVE_ONE_OUT,) * len(chosen)
        return tuple(label for code in chosen for label in members[code].tolist())

    by_name = {x.name: rho for x, rho in zip(traits, correlations, strict=True)}
    return CfdrResult(
        analysis["neg_log10_v"],
        analysis["neg_log10_adj_v"],
        index,
        n_tests=analysis["n_tests"],
        n_folds=None if codes is None else analysis["n_folds"],
        is_clumped=analysis["is_clumped"],
        _p=p.copy(),
        _is_neg_log10=bool(neg_log10),
        _null_fit=null_fit,
        _strata=strata,
        estimator="oracle" if isinstance(estimator, Oracle) else estimator,
        null=null,
        null_correlation=by_name if is_table(given) else by_name.get("given"),
        missing_annotations=unannotated,
        widened_folds=labels(analysis["widened"]),
        p_alone_folds=labels(analysis["p_alone"]),
    )


def _known_correlations(value: Any, traits: list[Covariate]) -> list[float | None]:
    names = [trait.name for trait in traits]
    is_named = is_table(value) or is_pandas(value, "Series")
    by_name = dict(value) if is_named else dict.fromkeys(names, value)
    if unknown := [name for name in by_name if name not in names]:
        raise ValueError(
            f"null_correlation names {listing(unknown)}, but the traits in given are: "
            f"{listing(names) or 'none'}."
        )
    most = _core.CFDR_MAX_CORRELATION
    known = [by_name.get(name) for name in names]
    return [None if x is None else number_in(x, "null_correlation", -most, most) for x in known]


def _mask(train: Any, n: int) -> Mask:
    values = np.asarray(train)
    if values.shape != (n,):
        raise ValueError(f"train must be a mask of {n} tests, but its shape is {values.shape}.")
    if values.dtype != bool or np.ma.is_masked(train):
        values = as_vector(train, "train")
        if not np.isin(values, (0, 1)).all():
            raise ValueError(
                "train must be True or False for every test. For weights, pass train=weights > 0."
            )
    return np.ascontiguousarray(values, bool)
