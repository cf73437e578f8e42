"""Empirical Bayes moderation of a linear fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from .. import _core
from .._base.arrays import Floats, as_vector, is_pandas, require_squarable
from .._base.checks import choice, listing, number_in
from .._base.summary import Fact
from .._data.labels import feature_order
from .._inference.tables import Order, Statistics, TStatistics
from .chosen import ChosenContrasts
from .estimates import Estimates
from .inference import Inference

Estimator = Literal["moments", "likelihood"]


@dataclass(frozen=True, eq=False, repr=False)
class ModeratedFit(Inference):
    """The result of `LinearFit.e_bayes`: moderated t, F and B.

    Attributes:
        estimator: ``"moments"``, ``"likelihood"``, or ``"none"`` with under three variances.
        s2_prior: The prior variance; with a trend, one for each feature.
        df_prior: The prior df; if robust, one for each feature.
        covariate: What the trend follows, if there is one.
    """

    estimator: Estimator | Literal["none"]
    s2_prior: float | Floats
    df_prior: float | Floats
    covariate: Floats | None
    _proportion: float
    _effect_sd: tuple[float, float]

    @property
    def s2_post(self) -> Floats:
        """The moderated variances."""
        return self._s2

    def _last_columns(self, statistics: Statistics, order: Order) -> dict[str, Floats]:
        if not isinstance(statistics, TStatistics) or statistics.unscaled_se is None:
            return {}
        evidence = [statistics.t, statistics.unscaled_se, statistics.df, statistics.neg_log10_p]
        prior = [np.atleast_1d(self.s2_prior), np.atleast_1d(self.df_prior)]
        return {"b": _core.b_statistic(evidence, order, prior, self._proportion, self._effect_sd)}

    def _facts(self) -> list[Fact]:
        if self.estimator == "none":
            none = Fact(
                "prior", None, "prior: none, since fewer than three features have a variance"
            )
            return [*self.fit.summary().facts, none]
        df, s2 = _range(self.df_prior), _range(self.s2_prior)
        prior = {"df": df, "variance": s2, "estimator": self.estimator}
        words = f"prior: {_in_words(df)} df, variance {_in_words(s2)}, by {self.estimator}"
        return [*super()._facts(), Fact("prior", prior, words)]


def moderate(
    fit: Estimates,
    chosen: ChosenContrasts,
    trend: Any,
    robust: bool,
    estimator: str | None,
    winsor_tails: tuple[float, float],
    proportion: float,
    effect_sd: tuple[float, float],
) -> ModeratedFit:
    if estimator is not None:
        estimator = choice(estimator, "estimator", get_args(Estimator))
    tails = _pair(winsor_tails, "winsor_tails", 0.5)
    proportion = number_in(proportion, "proportion", 0, 1, "()")
    effect_sd = _pair(effect_sd, "effect_sd", np.inf)
    if effect_sd[0] > effect_sd[1]:
        raise ValueError(f"effect_sd must give its lower limit first, not {effect_sd}.")
    covariate = _covariate(fit, trend)
    used, (s2_prior, df_prior, s2_post, df_total) = _core.moderate(
        fit.s2,
        fit.df_residual,
        likelihood=None if estimator is None else estimator == "likelihood",
        covariate=covariate,
        robust=tails if robust else None,
    )
    options = [
        name for name, is_on in (("trend", covariate is not None), ("robust", robust)) if is_on
    ]
    return ModeratedFit(
        fit,
        chosen,
        s2_post,
        df_total,
        0.0,
        ", ".join(["moderated", *options]),
        used,
        s2_prior if covariate is not None or used == "none" else float(s2_prior[0]),
        np.resize(df_prior, len(s2_post)) if robust else float(df_prior[0]),
        covariate,
        proportion,
        effect_sd,
    )


def _covariate(fit: Estimates, trend: Any) -> Floats | None:
    if trend is None or isinstance(trend, bool | np.bool_):
        return fit.ave_expr if trend else None
    labels = trend.index if is_pandas(trend, "Series") else None
    values = as_vector(trend, "trend")[feature_order(labels, fit.features, "trend")]
    if len(values) != len(fit.s2):
        raise ValueError(
            f"trend must be True, or have a value for each of the {len(fit.s2)} features; it has "
            f"{len(values)}."
        )
    is_known = np.isfinite(values)
    if (lacking := np.flatnonzero(~is_known & np.isfinite(fit.ave_expr))).size:
        names = listing(lacking if fit.features is None else fit.features[lacking])
        raise ValueError(
            f"trend is not finite for {lacking.size} features ({names}). Fill it in, or leave "
            "those features out."
        )
    require_squarable(values, "trend")
    return np.where(is_known, values, np.nan)


def _pair(values: Any, name: str, limit: float) -> tuple[float, float]:
    if np.shape(values) != (2,):
        raise ValueError(f"{name} must be two numbers, not {values!r}.")
    first, second = (number_in(value, name, 0, limit, "()") for value in values)
    return first, second


def _range(values: Any) -> list[float]:
    return [float(np.nanmin(values)), float(np.nanmax(values))]


def _in_words(ends: list[float]) -> str:
    return " to ".join(f"{end:.3g}" for end in dict.fromkeys(ends))
