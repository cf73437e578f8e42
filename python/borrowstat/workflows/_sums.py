"""Which sums of cells a model needs, and what each cell type's sums can answer."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import pandas as pd

from .._base.checks import counted, listing
from .._base.errors import InputError, Option, reworded
from .._data.factors import as_levels, find_level
from .._data.h5ad import open_h5ad, read_frame
from .._design.blocks import Correlation
from .._design.formula_text import Names, in_our_spelling
from .._design.model import Model
from .._design.random_terms import split_random, term_name
from ..io import Study
from ..io._studies.pseudobulk import Pseudobulk, pseudobulk
from ._log import Log
from ._sheet import Comparison, default_design, design_of, with_groups


class Untestable(ValueError):
    """A cell type has too few sums for the model."""


@dataclass(frozen=True)
class Plan:
    """The sums, and the model as all of them together define it."""

    sums: Pseudobulk
    keys: list[str]
    """The donor, and then the other columns that were summed apart."""
    by: str | None
    design: str
    has_donor: bool
    compare: list[Comparison]
    has_other_tests: bool
    levels: dict[str, list[Any]]
    """The factors that are tested as terms, whose meaning would change with a level less."""
    block: str | None

    @classmethod
    def of(
        cls,
        cells: Any,
        donor: str | Sequence[str],
        by: str | None,
        min_cells: int,
        quantity: str | None,
        design: str | None,
        compare: Sequence[Comparison],
        contrast: Sequence[str],
        term: Sequence[str],
        block: str | None,
    ) -> Self:
        obs = _obs(cells)
        compared = [x[0] for x in with_groups(obs.iloc[:0], compare, Log())[1]]
        design = default_design(design, compared)
        used = _named(design, obs)
        if by in (*used, *compared):
            raise InputError(
                f"Each {by!r} is tested apart, so the model cannot use it. To compare cell types, "
                "leave ",
                Option("by"),
                " out.",
            )
        random = [x for columns in split_random(in_our_spelling(design))[1] for x in columns]
        factors = [name for name in used if name in random or _is_factor(name, design, obs)]
        keys = [donor] if isinstance(donor, str) else list(donor)
        keys = list(dict.fromkeys([*keys, *compared, *factors, *filter(None, [block])]))
        with reworded("layer", "quantity"):
            sums = pseudobulk(cells, keys, by=by, min_cells=min_cells, layer=quantity)
        if varying := [name for name in used if name in sums.varying]:
            raise InputError(
                f"{varying[0]!r} differs among the cells of one sum. Leave it out of the design "
                "or, if it marks a donor's samples, add it to the donor with ",
                Option("pseudobulk", varying[0]),
                ".",
            )

        # What is wrong for all the sums together is an error, and no reason to skip a type.
        whole = pd.concat([study.samples for study in sums.values()])
        whole, spelt = with_groups(whole[~whole.index.duplicated()], compare, Log())
        for column, *pair in spelt:
            for level in pair:
                find_level(as_levels(whole[column].array, column).categories, level, column)
        named = design_of(design, whole)
        formula = named.formula
        terms = [term] if isinstance(term, str) else term
        levels = {
            name: own
            for name, own in (formula.levels if formula else {}).items()
            if not (compare or contrast or terms) or any(name in _named(x, obs) for x in terms)
        }
        alone = [columns[0] for columns in named.random if len(columns) == 1]
        has_donor = keys[0] in (*(formula.levels if formula else ()), *alone, block)
        others = bool(contrast or terms)
        return cls(sums, keys, by, design, has_donor, list(compare), others, levels, block)

    @property
    def cell_types(self) -> list[str]:
        """Those with a sum, and then those whose sums were all dropped."""
        lost = [] if self.by is None else [str(x) for x in self.sums.dropped[self.by]]
        return list(dict.fromkeys([*self.sums, *lost]))

    def sheet(self, name: str) -> pd.DataFrame:
        return self.sums[name].samples if name in self.sums else self.sums.dropped.iloc[:0]

    def dropped(self, name: str) -> int:
        table = self.sums.dropped
        return len(table) if self.by is None else int((table[self.by].astype(str) == name).sum())

    def for_type(
        self, name: str, correlation: Correlation | None, notes: list[str]
    ) -> tuple[Study, list[Comparison], str]:
        """One cell type's study, the comparisons that it allows, and its design."""
        if name not in self.sums:
            raise Untestable(f"No donor has {self.sums.min_cells} of its cells.")
        study, design, donor = self.sums[name], self.design, self.keys[0]
        if study.samples[donor].duplicated().any() and not self.has_donor:
            if correlation is None or not (self.block or split_random(design)[1]):
                design += f" + {term_name([donor])}"
                notes.append(f"Donors have several sums, so {donor!r} got a random intercept.")
            else:
                raise InputError(
                    f"Donors have several sums, so {donor!r} needs a random intercept too. Leave ",
                    Option("correlation"),
                    " out, or make it the block.",
                )
        tested = dict.fromkeys([*(column for column, *_ in self.compare), *self.levels])
        for column in tested if correlation is None else ():
            cells = study.samples.groupby([donor, column], observed=True).size()
            if cells.max() > 1 and len(cells) > study.samples[donor].nunique():
                design += f" + {term_name([donor, column])}"
                notes.append(f"A donor's sums of one {column!r} share a random intercept.")
        sheet, spelt = with_groups(study.samples, self.compare, Log())
        for column, levels in self.levels.items():
            if lacks := _lacking(sheet, column, levels):
                raise Untestable(lacks)
        lacking = [_lacking(sheet, column, pair) for column, *pair in spelt]
        allowed = [x for x, lacks in zip(self.compare, lacking, strict=True) if not lacks]
        if self.compare and not (allowed or self.has_other_tests):
            raise Untestable(lacking[0])
        notes += [
            f"{lacks} Its comparisons were skipped." for lacks in dict.fromkeys(lacking) if lacks
        ]
        if Model.of(design_of(self.design, sheet).matrix).rank >= len(sheet):
            raise Untestable(f"With {counted(len(sheet), 'sum')}, there are no residual df.")
        return study, allowed, design


def _obs(cells: Any) -> pd.DataFrame:
    if isinstance(cells, str | PathLike):
        with open_h5ad(cells) as file:
            return read_frame(file["obs"])
    if not isinstance(obs := getattr(cells, "obs", None), pd.DataFrame):
        raise TypeError(f"cells must be an AnnData or an h5ad file, not {type(cells).__name__}.")
    return obs


def _named(formula: str, obs: pd.DataFrame) -> list[str]:
    """The columns in a formula or a term. An unknown name is refused when it is evaluated."""
    with suppress(NameError):
        names = Names.of(re.sub(r"\[[^]]*\](?=:|$)", "", formula), [*obs.columns, "n_cells"])
        return [name for name in names.columns if name in obs]
    return []


def _is_factor(name: str, formula: str, obs: pd.DataFrame) -> bool:
    is_coded = re.search(rf"\bC\(\s*`?{re.escape(name)}`?\s*[,)]", in_our_spelling(formula))
    return bool(is_coded) or obs[name].dtype.kind not in "iuf"


def _lacking(sheet: pd.DataFrame, column: str, levels: Sequence[object]) -> str:
    present = {str(x) for x in sheet[column]}
    absent = [x for x in levels if str(x) not in present]
    return f"It has no sum whose {column} is {listing(absent)}." if absent else ""
