"""What a user would write in NumPy and SciPy for a large cohort, with BLAS doing all it can."""

import numpy as np
from scipy import linalg


def t_with_gaps(y, design, column=1, rows=64):
    """Products in blocks; each feature takes its missing rows out of one Gram matrix."""
    gram, t = design.T @ design, np.empty(len(y))
    unit = np.eye(len(gram))[column]
    for start in range(0, len(y), rows):
        is_missing = np.isnan(y[start : start + rows])
        filled = np.where(is_missing, 0, y[start : start + rows])
        each = zip(filled @ design, np.einsum("ij,ij->i", filled, filled), is_missing, strict=True)
        for feature, (side, squares, gaps) in enumerate(each, start):
            lost = design[gaps]
            factor = linalg.cho_factor(gram - lost.T @ lost, overwrite_a=True, check_finite=False)
            beta, inverse = linalg.cho_solve(factor, np.c_[side, unit], check_finite=False).T
            s2 = (squares - beta @ side) / (len(design) - len(lost) - len(gram))
            t[feature] = beta[column] / np.sqrt(s2 * inverse[column])
    return t


def t_within_pairs(y, weights):
    """The closed form for one treatment, where samples 2k and 2k + 1 are a pair."""
    differences = y[:, 1::2] - y[:, ::2]
    w = np.ones(differences.shape) if weights is None else 1 / weights[:, ::2]
    if weights is not None:
        w = 1 / (w + 1 / weights[:, 1::2])
    is_whole = differences == differences
    w, differences = w * is_whole, np.where(is_whole, differences, 0)
    total = w.sum(axis=1)
    estimate = np.einsum("ij,ij->i", w, differences) / total
    differences -= estimate[:, None]
    squares = np.einsum("ij,ij,ij->i", w, differences, differences)
    return estimate / np.sqrt(squares / (is_whole.sum(axis=1) - 1) / total)


def cox_z(y, time, event, covariates):
    """Newton's method from the fit of the covariates alone, for times without ties."""
    order = np.argsort(-time)
    covariates, is_event = covariates[order], event[order]

    def newton(x, beta):
        of_events = x[is_event].sum(axis=0)
        while True:
            risk = np.exp(x @ beta)
            at_risk = np.cumsum(risk)
            means = np.cumsum(x * risk[:, None], axis=0)[is_event] / at_risk[is_event, None]
            hazard = np.cumsum((is_event / at_risk)[::-1])[::-1]
            rooted = x * np.sqrt(risk * hazard)[:, None]
            information, score = rooted.T @ rooted - means.T @ means, of_events - means.sum(axis=0)
            step = np.linalg.solve(information, score)
            beta = beta + step
            if step @ score < 1e-13:
                return beta, information

    start, z = np.append(newton(covariates, np.zeros(covariates.shape[1]))[0], 0), []
    for row in y:
        beta, information = newton(np.column_stack([covariates, row[order]]), start)
        z.append(beta[-1] / np.sqrt(np.linalg.inv(information)[-1, -1]))
    return np.array(z)


def without_batches(y, kept, batch):
    """Least squares with batches coded to sum to zero, as two matrix products."""
    levels = np.equal.outer(batch, np.unique(batch)).astype(float)
    coded = levels[:, :-1] - levels[:, -1:]
    solver = np.linalg.pinv(np.hstack([kept, coded]))[kept.shape[1] :]
    effects = (y @ solver.T) @ coded.T
    return np.subtract(y, effects, out=effects)


def principal_components(y, count=5, rows=2048):
    """Scores and loadings from the Gram matrix of centred blocks."""
    gram = np.zeros((y.shape[1],) * 2)
    for start in range(0, len(y), rows):
        block = y[start : start + rows]
        block = block - block.mean(axis=1, keepdims=True)
        gram += block.T @ block
    values, vectors = linalg.eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1))
    sizes, vectors = np.sqrt(values[::-1]), vectors[:, ::-1]
    return vectors * sizes, y @ (vectors / sizes)


def sample_quality(y):
    """The quartiles of the samples and of their relative log expression, and their correlations."""
    columns = np.ascontiguousarray(y.T)
    quartiles = np.quantile(columns, [0.25, 0.5, 0.75], axis=1)
    relative = np.quantile(columns - np.median(y, axis=1), [0.25, 0.5, 0.75], axis=1)
    return quartiles, relative, np.corrcoef(columns), principal_components(y)[0]


def sparse_t(y, design, column=1):
    q, r = np.linalg.qr(design)
    effects, row = y @ q, np.linalg.inv(r)[column]
    squares = np.asarray(y.multiply(y).sum(axis=1)).ravel() - (effects * effects).sum(axis=1)
    return effects @ row / np.sqrt(squares / (len(q) - len(r)) * (row @ row))
