"""The last step of normalising: most features' estimates should lie around zero.

Many small changes in one direction move the stable features too. In a large study that would be
several standard errors, and the unchanged features would all seem to move the other way.
"""

import numpy as np

from .. import _core
from .._base.arrays import Floats, Mask
from .._data.scale import Values
from .._design.design import Design
from .._design.model import Model
from .._design.nested import moderated_variances

# This many coefficients bound the cost in a design with hundreds of pairs or plates.
_MOST_CENTRED = 40


def centring_shifts(logs: Values, shifts: Floats, design: Design) -> Floats:
    """The further shifts that centre the bulk of each coefficient's estimates on zero."""
    model = Model.of(_disentangled(design))
    rows = _differences(model)
    fit = model.solve(logs - shifts)
    sd = np.where(varies(logs), np.sqrt(moderated_variances(fit.s2, fit.df)[0]), np.nan)
    # A coefficient that rests on few samples, such as one pair's, has little to gain.
    parts = (rows @ model.vectors) ** 2
    effective_samples = parts.sum(axis=1) ** 2 / (parts**2).sum(axis=1)
    chosen = np.argsort(-effective_samples.round(6), kind="stable")[:_MOST_CENTRED]
    centres = np.zeros(len(rows))
    centres[chosen] = [_core.robust_centre(x, se * sd) for x, se in fit.estimates(rows[chosen])]
    return np.asarray(np.linalg.lstsq(rows, centres, rcond=None)[0] @ model.vectors)


def _differences(model: Model) -> Floats:
    """The coefficients as contrasts of the effects. Of means, as in ``~ 0 + group``, their
    differences. There are none if the design has no constant, as with dye swaps."""
    constant = model.constant
    is_estimable = [model.can_estimate(unit) for unit in np.eye(model.combinations.shape[1])]
    rows = model.combinations.T[is_estimable]
    levels = rows @ constant
    is_mean = np.abs(levels) > 1e-7 * np.linalg.norm(rows, axis=1)
    means = rows[is_mean] / levels[is_mean, None]
    differences = np.vstack([rows[~is_mean], means[1:] - means[:1]])
    return differences if np.isclose(constant @ constant, 1) else differences[:0]


def _disentangled(design: Design) -> Floats:
    """The same model, with each term made orthogonal to the earlier ones that share a variable.

    In ``~ group * age`` the coefficient of group is then the usual difference. That at age 0 is so
    noisy that changed features would pass for the bulk. Any numeric columns may share a variable.
    """
    if (formula := design.formula) is None:
        return Model.of(design.matrix).vectors.T
    columns, terms = design.matrix.copy(), list(formula.terms)
    intercept = [k for k, name in enumerate(design.columns) if name == "Intercept"]
    for place, term in enumerate(terms):
        own, variables = formula.terms[term], set(formula.variables[term])
        related = (x for x in terms[:place] if variables & set(formula.variables[x]))
        if earlier := [k for other in related for k in formula.terms[other]]:
            basis = Model.of(design.matrix[:, intercept + earlier]).vectors
            rest = columns[:, own] - basis.T @ (basis @ columns[:, own])
            is_new = np.linalg.norm(rest, axis=0) > 1e-9 * np.linalg.norm(columns[:, own], axis=0)
            columns[:, own] = rest * is_new
    return columns


def varies(y: Values) -> Mask:
    return np.asarray(np.fmin.reduce(y, axis=1) < np.fmax.reduce(y, axis=1))
