"""One Cox proportional-hazards model for each feature."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from .. import _core, tails
from .._base.arrays import Floats
from .._base.checks import choice
from .._base.errors import InputError, Option
from .._base.statuses import COX, Statuses
from .._base.summary import Fact
from .._base.types import ColumnLike, DesignLike, MatrixLike, SheetLike
from .._data.matrix import FeatureSample, as_matrix
from .._data.samples import Samples
from .._data.scale import Scale, require_logs
from .._design.codes import require_true_slopes
from .._design.covariates import read_covariates, standardised
from .._inference.p_values import neg_log10_p_of_z
from .._inference.tables import Order, SingleTest, Statistics
from .outcome import read_outcome

Ties = Literal["efron", "breslow"]
CoxTest = Literal["wald", "lr"]


def cox_fit(
    y: MatrixLike,
    samples: SheetLike | None = None,
    *,
    time: ColumnLike,
    event: ColumnLike,
    adjust: DesignLike | None = None,
    ties: Ties = "efron",
    test: CoxTest = "wald",
    values: Scale | None = None,
    layer: str | None = None,
) -> CoxFit:
    """Relate each feature to survival. A sample without a finite value leaves that feature's fit.

    Args:
        y: Values with features in rows, or an AnnData. Hazard ratios are per unit of these.
        samples: The sample sheet.
        time: The column, or the values, of the time to the event or to censoring.
        event: The column, or the values, that are 1 for an event and 0 for censoring.
        adjust: Covariates of every model: a formula or numeric design, as for `lm_fit`.
        ties: ``"efron"`` or ``"breslow"``.
        test: The p-value that ranks the features and is adjusted: ``"wald"``, or ``"lr"`` for the
            likelihood ratio, which also covers features whose hazard ratio is 0 or infinite.
        values: ``"as-is"`` fits values that have the size of raw counts or intensities.
        layer: The layer of an AnnData to fit instead of ``X``.

    >>> fit = bs.cox_fit([[3, 1, 2, 0, 1]], time=[1, 2, 3, 4, 5], event=[1, 1, 1, 1, 0])
    >>> fit.statistics().hazard_ratio.round(2)
    array([2.51])
    """
    is_efron = choice(ties, "ties", get_args(Ties)) == "efron"
    is_wald = choice(test, "test", get_args(CoxTest)) == "wald"
    matrix = as_matrix(y, "y", layer)
    known = Samples(matrix, samples)
    times, ended = read_outcome(known, time, event)
    if not ended.any():
        raise InputError(
            "No sample has an event, so there is nothing to fit. Check ", Option("event", ...), "."
        )
    design = read_covariates(adjust, known)
    covariates = standardised(design, known)
    if covariates.shape[1] >= ended.sum():
        raise ValueError(
            f"{ended.sum()} events cannot support a feature and {covariates.shape[1]} covariate "
            "columns. Drop a term. A column of text costs one column for each distinct value."
        )
    sample = FeatureSample.of(matrix.values)
    require_logs(sample.values, values, any_measure=True)
    require_true_slopes(design, sample)
    (estimate, se, log_likelihood, lr_chi2, mean, n, events), status = _core.cox_fit(
        matrix.values, times, ended, covariates.ravel(), efron=is_efron
    )
    COX.warn(status)
    z = estimate / se
    wald, lr = neg_log10_p_of_z(z), neg_log10_p_of_z(np.sqrt(lr_chi2))
    neg_log10_p = wald if is_wald else lr
    statistics = CoxStatistics(
        "feature",
        10**-neg_log10_p,
        neg_log10_p,
        estimate,
        se,
        _ratio(estimate),
        z,
        10**-wald,
        lr_chi2,
        10**-lr,
    )
    model = {"samples": known.count, "events": int(ended.sum()), "ties": ties, "test": test}
    words = (
        f"{known.count:,} samples, {ended.sum():,} events; {ties.capitalize()} ties, "
        f"{'Wald' if is_wald else 'likelihood-ratio'} test"
    )
    facts = (Fact("model", model, words), *([] if design is None else design.facts()))
    counts = n.astype(np.intp), events.astype(np.intp)
    return CoxFit(matrix.features, mean, status, facts, statistics, *counts, log_likelihood)


def _ratio(log_ratio: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(log_ratio)


@dataclass(frozen=True, eq=False, repr=False)
class CoxStatistics(Statistics):
    """The tests of `cox_fit`, in the order of the features. `estimate` is ln `hazard_ratio`."""

    estimate: Floats
    se: Floats
    hazard_ratio: Floats
    z: Floats
    wald_p_value: Floats
    lr_chi2: Floats
    lr_p_value: Floats

    def _columns(self, ave_expr: Floats, confidence: float | None) -> dict[str, Floats]:
        margin = self.se * tails.norm_isf((1 - (confidence or 0.95)) / 2)
        low, high = self.estimate - margin, self.estimate + margin
        columns = {"estimate": self.estimate, "se": self.se}
        if confidence is not None:
            columns |= {"ci_low": low, "ci_high": high}
        ratios = {"hazard_ratio": self.hazard_ratio, "hr_low": _ratio(low), "hr_high": _ratio(high)}
        return columns | ratios | {"ave_expr": ave_expr, "z": self.z}


@dataclass(frozen=True, eq=False, repr=False)
class CoxFit(SingleTest[CoxStatistics]):
    """The result of `cox_fit`. In `top_table`, ``hr_low`` and ``hr_high`` are at 95% by default.

    Attributes:
        n_samples: The samples in each feature's fit.
        n_events: The events among them.
        log_likelihood: Each fit's log partial likelihood.
    """

    n_samples: NDArray[np.intp]
    n_events: NDArray[np.intp]
    log_likelihood: Floats
    _statuses: ClassVar[Statuses] = COX

    def _last_columns(self, statistics: Statistics, order: Order) -> dict[str, Floats]:
        tests = self._statistics
        return {"wald_p_value": tests.wald_p_value, "lr_p_value": tests.lr_p_value}
