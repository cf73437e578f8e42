"""A design with its names: which contrast of the coefficients each name stands for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.arrays import Floats, as_floats, is_pandas, require_squarable
from .._base.checks import listing
from .._base.results import Result
from .._base.summary import Fact
from .._data.factors import find_level
from .._data.matrix import frame_values
from .._data.samples import Samples
from .contrast_text import parse_contrast
from .formula_text import in_our_spelling, term_key
from .random_terms import Levels, read_random, split_random, term_name

if TYPE_CHECKING:
    from .formula import Formula
    from .means import Means

_USE_A_FORMULA = 'Use a formula, as in lm_fit(y, "~ group", {"group": labels}).'


@dataclass(frozen=True, eq=False)
class Design(Result):
    matrix: Floats
    columns: tuple[str, ...]
    formula: Formula | None = None
    random: Mapping[tuple[str, ...], Levels] = field(default_factory=dict)
    """The factor of each random intercept, by the columns that make it."""

    @classmethod
    def of(cls, design: Any, samples: Samples, *, may_be_mixed: bool = False) -> Design:
        """From a formula, or from numbers with a row for each sample."""
        formula, random = None, {}
        if hasattr(type(design), "to_pandas"):
            design = design.to_pandas()
        if isinstance(design, str):
            from .formula import Formula

            fixed, groupings = split_random(in_our_spelling(design))
            if groupings and not may_be_mixed:
                raise ValueError(
                    f"The formula {design!r} has a random intercept, which only a linear fit takes "
                    f"(lm_fit). Here, leave {term_name(groupings[0])} out, or make it a fixed term."
                )
            formula, matrix = Formula.evaluate(fixed, samples)
            formula, columns = replace(formula, text=design), formula.columns
            random = read_random(groupings, samples)
        elif is_pandas(design, "DataFrame") or is_pandas(design, "Series"):
            frame = design.to_frame() if design.ndim == 1 else design
            frame = samples.aligned(frame, "the design")
            if factors := list(frame.select_dtypes("category")):
                raise ValueError(
                    f"The design has categorical columns ({listing(factors)}). {_USE_A_FORMULA}"
                )
            matrix = np.array(frame_values(frame, "A numeric design"), dtype=np.float64)
            columns = tuple(map(str, frame.columns))
        else:
            matrix = as_floats(design, "The design").copy()
            matrix = matrix[:, None] if matrix.ndim == 1 else matrix
            if matrix.ndim != 2 or len(matrix) != samples.count:
                raise ValueError(
                    f"The design must have a row for each of the {samples.count} samples (the "
                    f"columns of the matrix), but its shape is {matrix.shape}."
                )
            columns = tuple(f"x{position}" for position in range(matrix.shape[1]))
        if not columns or len(set(columns)) < len(columns):
            raise ValueError(f"The design needs columns with distinct names, not {list(columns)}.")
        is_finite = np.isfinite(matrix)
        if not is_finite.all():
            column = is_finite.all(axis=0).argmin()
            samples.require(is_finite[:, column], f"no finite value for {columns[column]!r}")
        sizes = np.maximum(matrix.max(axis=0), -matrix.min(axis=0))
        for column in np.flatnonzero((sizes < 1e-100) | (sizes > 1e100)):
            require_squarable(matrix[:, column], f"the design's column {columns[column]!r}")
        if formula is None and np.ndim(design) == 1 and np.ptp(matrix) > 0:
            raise ValueError(
                f"One vector is no design: it has no intercept. {_USE_A_FORMULA} If you mean "
                f"none, as for dye swaps, pass it as a column: x[:, None]."
            )
        return cls(matrix, columns, formula, random)

    @property
    def terms(self) -> dict[str, list[int]]:
        """The columns of each term but the intercept."""
        if self.formula is not None:
            return self.formula.terms
        varies = (self.matrix != self.matrix[0]).any(axis=0) | (self.matrix[0] == 0)
        return {name: [k] for k, name in enumerate(self.columns) if varies[k]}

    @property
    def random_terms(self) -> dict[str, Levels]:
        return {term_name(columns): levels for columns, levels in self.random.items()}

    @cached_property
    def _means(self) -> Means:
        from .means import Means

        assert self.formula is not None
        return Means(self.formula, self.matrix)

    def spelling(self, name: str) -> str:
        """The design's own name for a term or coefficient, if it has one."""
        known = [*self.columns, *self.terms]
        if name in known or self.formula is None:
            return name
        return next((own for own in known if term_key(own) == term_key(name)), name)

    def term(self, name: str | int) -> tuple[list[str], Floats]:
        """The labels and contrasts that test a term, or a coefficient by name or position."""
        if isinstance(name, int | np.integer) and -len(self.columns) <= name < len(self.columns):
            name = self.columns[name]
        elif isinstance(name, str) and name not in self.columns:
            name = self.spelling(name)
        if name in self.columns:
            return [str(name)], self._units([self.columns.index(str(name))])
        terms = self.terms
        if name not in terms:
            raise ValueError(
                f"The design has no term {name!r}. Its terms are: {listing(terms, 30)}. Its "
                f"coefficients are: {listing(self.columns, 30)}."
            )
        columns = terms[str(name)]
        if not columns:
            raise ValueError(f"The design cannot estimate {name}: it has only one level.")
        labels, units = [self.columns[k] for k in columns], self._units(columns)
        if len(columns) > 1 and np.allclose(self.matrix[:, columns].sum(axis=1), 1, 0, 1e-12):
            # Group means hold the intercept, so the question is whether they differ.
            present = np.flatnonzero(self.matrix[:, columns].any(axis=0))
            first, rest = present[0], present[1:]
            return [f"{labels[k]} - {labels[first]}" for k in rest], units[rest] - units[first]
        return labels, units

    def difference(
        self, factor: str, level: object, reference: object, at: Mapping[str, object]
    ) -> Floats:
        """The contrast of one level of a factor with another."""
        if (formula := self.formula) is None:
            raise ValueError(
                "compare needs a formula, to know the factors. With a numeric design, use "
                f"contrasts() on its columns: {listing(self.columns, 30)}."
            )
        if factor in formula.data and factor not in formula.levels:
            values = sorted(formula.data[factor].unique())
            if len(values) > 2:
                raise ValueError(
                    f"{factor!r} is numeric, so it was fitted as a slope. To compare its values "
                    f"as groups, write C({factor}) in the formula."
                )
            level, reference = (values[find_level(values, x, factor)] for x in (level, reference))
        fixed = {name: formula.value(name, value) for name, value in at.items()}
        first, second = (
            self._means.at(fixed | {factor: formula.value(factor, value)}, factor)
            for value in (level, reference)
        )
        if np.array_equal(first, second):
            raise ValueError(f"Compare two different levels, not {level!r} with {reference!r}.")
        return first - second

    def contrast(self, given: Any) -> Floats:
        """A contrast from an expression, from weights by name, or from a weight for each column."""
        cells = {} if self.formula is None else self.formula.named_cells
        if isinstance(given, str):
            given = parse_contrast(given, [*self.columns, *cells])
        if not isinstance(given, Mapping) and not is_pandas(given, "Series"):
            weights = as_floats(given, "A contrast")
            if weights.shape != (len(self.columns),):
                raise ValueError(
                    f"A contrast needs a weight for each column ({listing(self.columns, 30)}), "
                    f"but its shape is {weights.shape}."
                )
            return weights
        rows = [self._named_row(str(name), cells) for name, _ in given.items()]
        weights = as_floats([weight for _, weight in given.items()], "A contrast")
        self._require_balance({n: w for (n, _), w in zip(given.items(), weights, strict=True)})
        parts = weights[:, None] * np.reshape(rows, (len(rows), len(self.columns)))
        # What the levels share must cancel exactly, even with weights such as thirds.
        total = parts.sum(axis=0)
        return np.where(np.abs(total) < 1e-14 * np.abs(parts).sum(axis=0), 0.0, total)

    def _require_balance(self, weights: Mapping[Any, float]) -> None:
        """Unless the weights of levels cancel, the test is of the overall mean too."""
        levels = np.array([w for name, w in weights.items() if str(name) not in self.columns])
        is_group_mean = "Intercept" not in self.columns and np.ptp(np.sign([*levels, 0])) < 2
        if abs(levels.sum()) > 1e-9 * np.abs(levels).sum() and not is_group_mean:
            raise ValueError(
                f"The weights of the levels in {listing(weights)} add up to {levels.sum():g}, so "
                "nearly every feature would differ. Balance them, as in '(b + c)/2 - a', or name "
                f"coefficients instead: {listing(self.columns, 30)}."
            )

    def _named_row(self, name: str, cells: Mapping[str, list[dict[str, Any]]]) -> Floats:
        if name in self.columns:
            return self._units([self.columns.index(name)]).ravel()
        if self.formula is None or name not in cells:
            known = [*self.columns, *sorted(cell for cell in cells if "=" not in cell)]
            raise ValueError(f"The design has no level or column {name!r}: {listing(known, 30)}.")
        if len(cells[name]) > 1:
            full = [":".join(f"{n}={v}" for n, v in cell.items()) for cell in cells[name]]
            raise ValueError(f"{name!r} is ambiguous. Write one of: {listing(sorted(full))}.")
        return self._means.at(cells[name][0])

    def _units(self, columns: Sequence[int]) -> Floats:
        return np.equal.outer(columns, np.arange(len(self.columns))).astype(np.float64)

    def possible_codes(self) -> dict[str, Floats]:
        """The formula's plain slopes whose values are whole and mostly shared, as codes are."""
        slopes = {} if self.formula is None else self.formula.slopes()
        return {
            name: values
            for name, values in slopes.items()
            if (values % 1 == 0).all() and 3 <= len(np.unique(values)) <= 0.75 * len(values)
        }

    def facts(self) -> list[Fact]:
        if (formula := self.formula) is None:
            return [Fact("columns", list(self.columns), f"columns: {listing(self.columns)}")]
        design = Fact("design", formula.text, f"design: {formula.text}")
        return [design, *formula.baselines(self.matrix)]
