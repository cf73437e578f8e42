"""Mixed models with whole covariance matrices, as in Bates et al. (2015)."""

import numpy as np
from scipy import optimize, stats


class Feature:
    """One feature's observed samples. θ holds the residual variance, and then each factor's."""

    def __init__(self, y, design, factors, weights=None):
        weights = np.ones(len(y)) if weights is None else weights
        seen = np.isfinite(y) & (weights > 0)
        self.y, self.x, self.weights = y[seen], design[seen], weights[seen]
        self.z = [np.equal.outer(f[seen], np.unique(f[seen])) * 1.0 for f in factors]
        self.kernels = [np.diag(1 / self.weights), *(z @ z.T for z in self.z)]
        self.df = len(self.y) - design.shape[1]

    def parts(self, theta):
        """V⁻¹, C, B and P."""
        inverse = np.linalg.inv(np.tensordot(theta, self.kernels, 1))
        c = np.linalg.inv(self.x.T @ inverse @ self.x)
        b = inverse @ self.x @ c
        return inverse, c, b, inverse - b @ self.x.T @ inverse

    def criterion(self, theta):
        inverse, c, _, p = self.parts(theta)
        logs = np.linalg.slogdet(inverse)[1] + np.linalg.slogdet(c)[1]
        return -logs + self.y @ p @ self.y + self.df * np.log(2 * np.pi)

    def score(self, theta):
        p = self.parts(theta)[3]
        return np.array([np.trace(p @ k) - self.y @ p @ k @ p @ self.y for k in self.kernels])

    def information(self, theta):
        """The expected and the observed."""
        p = self.parts(theta)[3]
        pairs = [[p @ a @ p @ b for b in self.kernels] for a in self.kernels]
        expected = np.trace(np.array(pairs), axis1=2, axis2=3) / 2
        return expected, np.array(pairs) @ (p @ self.y) @ self.y - expected

    def satterthwaite(self, theta, contrast, information, used):
        _, c, b, _ = self.parts(theta)
        g = np.array([contrast @ b.T @ k @ b @ contrast for k in self.kernels])[used]
        return (
            2
            * (contrast @ c @ contrast) ** 2
            / (g @ np.linalg.solve(information[np.ix_(used, used)], g))
        )

    def t_test(self, theta, contrast):
        """The estimate, its standard error, df and p."""
        _, c, b, _ = self.parts(theta)
        estimate, se = contrast @ b.T @ self.y, np.sqrt(contrast @ c @ contrast)
        df = self.satterthwaite(theta, contrast, self.information(theta)[1], theta > 0)
        return estimate, se, df, 2 * stats.t.sf(abs(estimate / se), df)

    def f_test(self, theta, contrasts):
        """F and its denominator df."""
        vectors = np.linalg.eigh(contrasts @ self.parts(theta)[1] @ contrasts.T)[1]
        estimate, se, df, _ = np.array([self.t_test(theta, c) for c in vectors.T @ contrasts]).T
        mean = (df / (df - 2)).sum()
        return np.mean((estimate / se) ** 2), 2 * mean / (mean - len(df)) if min(df) > 2 else min(
            df
        )

    def strata(self):
        """The mean square, df and multiples of θ of each stratum. Factors are fitted last first."""
        root = np.sqrt(self.weights)
        columns, projectors = [self.x], []
        for z in [None, *reversed(self.z)]:
            columns += [] if z is None else [z]
            whitened = np.hstack(columns) * root[:, None]
            projectors.append(whitened @ np.linalg.pinv(whitened, 1e-10))
        strata = []
        for q in np.diff([*projectors, np.eye(len(root))], axis=0)[::-1] * np.outer(root, root):
            df = round(np.trace(q @ self.kernels[0]))
            multiples = np.array([np.trace(q @ k) for k in self.kernels]) / df
            strata.append((self.y @ q @ self.y / df, df, multiples))
        return strata

    def moderated(self, priors, contrast, start):
        """The estimate, its standard error and df, under a (df, variance) for each stratum."""
        rows = np.array([multiples for *_, multiples in self.strata()])
        d0, s0 = np.transpose(priors)

        def penalised(theta):
            v = rows @ theta
            slope = self.score(theta) + (d0 * (1 / v - s0 / v**2)) @ rows
            return self.criterion(theta) + d0 @ (np.log(v) + s0 / v), slope

        bounds = [(1e-6, None)] + [(0, None)] * len(self.z)
        options = {"ftol": 0, "gtol": 1e-10}
        theta = optimize.minimize(penalised, start, jac=True, bounds=bounds, options=options).x
        information = self.information(theta)[0] + rows.T * d0 / (rows @ theta) ** 2 @ rows / 2
        spread = np.linalg.inv(information)
        _, c, b, p = self.parts(theta)
        u, each = b @ contrast, list(enumerate(self.kernels))
        kenward = sum(spread[i, j] * u @ a @ p @ k @ u for i, a in each for j, k in each)
        step = -spread @ penalised(theta)[1] / 2
        variance = contrast @ c @ contrast + 2 * kenward + step @ [u @ k @ u for k in self.kernels]
        df = self.satterthwaite(theta, contrast, information, theta >= 0)
        return u @ self.y, np.sqrt(variance), df
