"""What is asked of a fit: the contrasts that were chosen or, until then, the design's terms."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats
from .._base.checks import listing
from .._base.results import Result
from .._base.statuses import LINEAR
from .._design.design import Design
from .._design.model import Hypothesis, Solution
from .._design.zeros import SolutionWithZeros
from .._inference.tables import Term
from .errors import Errors
from .sides import Sides


@dataclass(frozen=True, eq=False)
class ChosenContrasts(Result):
    design: Design
    solution: Solution
    errors: Errors
    hypotheses: tuple[Hypothesis, ...] = ()

    @property
    def terms(self) -> list[str]:
        return [chosen.name for chosen in self.hypotheses] or list(self.design.terms)

    def of_contrasts(self, name: str, labels: list[str], contrasts: Floats) -> Hypothesis:
        return self.solution.model.hypothesis(name, labels, contrasts, self.design.columns)

    def hypothesis(self, term: Term) -> Hypothesis:
        if term is None:
            if len(terms := self.terms) != 1:
                known = terms or self.design.columns
                raise ValueError(f"Name the term to test. The choices are: {listing(known, 30)}.")
            term = terms[0]
        names = [term] if isinstance(term, str | int | np.integer) else list(term)
        if not names:
            raise ValueError("Name at least one term to test.")
        title = ", ".join(map(str, names))
        if not self.hypotheses:
            labels, rows = zip(*map(self.design.term, names), strict=True)
            return self.of_contrasts(
                title, [label for part in labels for label in part], np.vstack(rows)
            )
        by_name: dict[str | int, Hypothesis] = {chosen.name: chosen for chosen in self.hypotheses}
        by_name |= dict(enumerate(self.hypotheses))
        if unknown := [name for name in names if name not in by_name]:
            raise ValueError(
                f"There is no contrast {unknown[0]!r}. The choices are: {listing(self.terms, 30)}."
            )
        parts = [by_name[name] for name in names]
        if len(parts) == 1:
            return parts[0]
        stacked = np.vstack([part.rows for part in parts])
        return Hypothesis(title, tuple(part.name for part in parts), stacked, stacked)

    def sides(self, term: Term) -> Sides | None:
        return Sides.of(self.design, self.solution, self.hypothesis(term))

    def status(self) -> NDArray[np.object_]:
        solution, codes = self.solution, self.solution.status
        is_partial = codes == LINEAR.code("not_estimable")
        rows = [row for chosen in self.hypotheses for row in chosen.rows]
        if rows and is_partial.any():
            estimates = [pair[0] for pair in solution.estimates(np.array(rows))]
            own = np.select(
                [solution.df == 0, solution.s2 == 0],
                [LINEAR.code("no_residual_df"), LINEAR.code("zero_variance")],
            )
            codes = np.where(is_partial & np.isfinite(estimates).all(axis=0), own, codes)
            if len(rows) == 1 and (sides := self.sides(None)):
                codes[is_partial & sides.in_one_only(solution)] = LINEAR.code("one_group_only")
        names = LINEAR.names(codes)
        if isinstance(solution, SolutionWithZeros):
            names[solution.compares_zeros(self._tested())] = "all_zero"
        return names

    def _tested(self) -> list[Floats]:
        """The contrasts of each chosen hypothesis or, if there is none, each coefficient."""
        if self.hypotheses:
            return [own.rows if own.joint is None else own.joint for own in self.hypotheses]
        model, units = self.solution.model, np.eye(len(self.design.columns))
        rows = (units[k] for columns in self.design.terms.values() for k in columns)
        return [row[None] @ model.combinations.T for row in rows if model.can_estimate(row)]

    @property
    def sample_rows(self) -> Floats:
        """For each sample, the contrast of the effects that is its fitted value."""
        return self.design.matrix @ self.solution.model.combinations.T

    def fitted(self) -> Floats:
        """Where a feature cannot estimate a value, this is one of the many that would fit."""
        rows = self.sample_rows
        effects = self.solution.effects.reshape(-1, rows.shape[1] + 1)
        return np.asarray(effects @ np.vstack([rows.T, np.ones(len(rows))]))

    def single(self, term: Term) -> list[Floats]:
        """One contrast's estimates and unscaled standard errors."""
        hypothesis = self.hypothesis(term)
        if hypothesis.joint is not None:
            raise ValueError(
                f"{hypothesis.name} is not a single contrast. Choose one with compare(), or name "
                f"a coefficient: {listing(self.design.columns, 30)}."
            )
        return self.solution.estimates(hypothesis.rows)[0]
