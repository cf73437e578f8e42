"""Empirical Bayes moderation of a linear fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from .. import _core
from .._base.arrays import Floats, as_vector, is_pandas, require_squarable
from .._base.checks import choice, listing, number_in
from .._base.summary import Fact
from .._data.labels import feature_order
from .._inference.tables import Order, Statistics, TStatistics
from .estimates import Estimates
from .inference import Inference
from .own_variance import OwnVariances
from .prior import Estimator, Shrinkage, StratumPrior


@dataclass(frozen=True, eq=False, repr=False)
class ModeratedFit(Inference):
    """The result of `LinearFit.e_bayes`: moderated t, F and B.

    Attributes:
        estimator: ``"moments"``, ``"likelihood"``, or ``"none"`` with under three variances.
        s2_prior: The prior variance; with a trend, one for each feature.
        df_prior: The prior df; if robust, one for each feature.
        covariate: What the trend follows, if there is one.
        random_priors: For each random intercept, those first three for its stratum: the mean
            square between its levels. The fit's own are the residual stratum's.
    """

    estimator: Estimator | Literal["none"]
    s2_prior: float | Floats
    df_prior: float | Floats
    covariate: Floats | None
    random_priors: dict[str, StratumPrior]
    _proportion: float
    _effect_sd: tuple[float, float]

    @property
    def s2_post(self) -> Floats:
        """The moderated variances, pooled over all the samples."""
        return self._s2

    def _last_columns(self, statistics: Statistics, order: Order) -> dict[str, Floats]:
        columns = super()._last_columns(statistics, order)
        if not isinstance(statistics, TStatistics) or statistics.unscaled_se is None:
            return columns
        evidence = [statistics.t, statistics.unscaled_se, statistics.df, statistics.neg_log10_p]
        prior = [np.atleast_1d(self.s2_prior), np.atleast_1d(self.df_prior)]
        if self.random_priors:
            # No one prior stands behind a test of a mixed model.
            prior[0] = self.s2_post
        if self.random_priors or self._own:
            # The test's df are finite, even if the prior's are not.
            prior[1] = np.zeros(1)
        b = _core.b_statistic(evidence, order, prior, self._proportion, self._effect_sd)
        return {"b": b} | columns

    def _facts(self) -> list[Fact]:
        priors = [StratumPrior(self.estimator, self.s2_prior, self.df_prior).fact("prior")]
        priors += [own.fact(f"prior for {name}") for name, own in self.random_priors.items()]
        if all(prior.value is None for prior in priors):
            return [*self.fit.summary().facts, priors[0]]
        return [*super()._facts(), *priors]


def moderate(
    fit: Estimates,
    equal_variances: bool,
    trend: Any,
    robust: bool,
    estimator: str,
    winsor_tails: tuple[float, float],
    proportion: float,
    effect_sd: tuple[float, float],
) -> ModeratedFit:
    method: Estimator = choice(estimator, "estimator", get_args(Estimator))
    tails = _pair(winsor_tails, "winsor_tails", 0.5)
    proportion = number_in(proportion, "proportion", 0, 1, "()")
    effect_sd = _pair(effect_sd, "effect_sd", np.inf)
    if effect_sd[0] > effect_sd[1]:
        raise ValueError(f"effect_sd must give its lower limit first, not {effect_sd}.")
    covariate = _covariate(fit, trend)

    shrinkage = Shrinkage(method, covariate, tails if robust else None)
    solution, errors, priors, s2, df = fit._chosen.errors.moderated(fit._chosen.solution, shrinkage)
    chosen, residual = (
        replace(fit._chosen, solution=solution, errors=errors),
        priors.pop("residual"),
    )
    parts = {"moderated": True, "trend": covariate is not None, "robust": robust}
    parts["equal variances"] = equal_variances
    kind = ", ".join(name for name, is_on in parts.items() if is_on)
    own = None if equal_variances else OwnVariances(fit._data)
    return ModeratedFit(
        fit, chosen, s2, df, 0.0, kind, own, *residual, covariate, priors, proportion, effect_sd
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
