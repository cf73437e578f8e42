"""From single cells to the tests of each cell type, with sums of cells as the samples."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._base.checks import counted, listing, number_in
from .._base.errors import BorrowstatWarning, InputError, in_context
from .._base.summary import Fact
from .._data.sets import GeneSets, SetsLike
from .._design.blocks import Correlation
from .._gene_sets.analysis import SetTest
from ..io import Source
from ._log import Log, distinct
from ._preparation import Preparation
from ._sheet import Comparison
from ._study import UNPREPARED, StudyAnalysis, differential
from ._sums import Plan, Untestable
from ._weights import require_one_weighting

if TYPE_CHECKING:
    from .._base.types import AnnDataLike


@dataclass(frozen=True, eq=False, repr=False)
class CellTypeAnalysis:
    """The result of `differential_cells`.

    Attributes:
        analyses: The analysis of each cell type that was tested.
        skipped: The reason for each that was not.
        overview: A row for each cell type and test, with its cells, sums and hits.
        dropped: The sums of too few cells.
    """

    analyses: dict[str, StudyAnalysis]
    skipped: dict[str, str]
    overview: pd.DataFrame
    dropped: pd.DataFrame
    fdr: float
    log: Log

    def table(self) -> pd.DataFrame:
        """The tables of all cell types, one under another, with a column ``cell_type``."""
        tables = [analysis.table() for analysis in self.analyses.values()]
        stacked = pd.concat(tables).astype({"term": "category"})
        stacked.columns = pd.Index(distinct(stacked.columns, ["cell_type"]))
        codes = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        types = pd.Categorical.from_codes(codes, pd.Index(list(self.analyses)))
        stacked.insert(list(stacked).index("term"), "cell_type", pd.Index(types))
        return stacked

    def set_table(self) -> pd.DataFrame:
        """The sets of all cell types, one under another."""
        tables = {name: analysis.set_table() for name, analysis in self.analyses.items()}
        return pd.concat(tables, names=["cell_type"]).reset_index("cell_type")

    def __repr__(self) -> str:
        return str(self.log)


def differential_cells(
    cells: AnnDataLike | str | os.PathLike[str],
    design: str | None = None,
    *,
    pseudobulk: str | Sequence[str],
    by: str | None = None,
    min_cells: int = 10,
    quantity: str | None = None,
    compare: Sequence[Comparison] = (),
    contrast: Sequence[str] = (),
    term: Sequence[str] = (),
    block: str | None = None,
    correlation: Correlation | None = None,
    weights: str | None = None,
    sample_weights: bool = False,
    equal_variances: bool = False,
    as_written: bool = False,
    hidden_factors: bool = False,
    seed: int = 0,
    trend: bool | str = False,
    robust: bool = False,
    threshold: float | None = None,
    features: str | os.PathLike[str] | None = None,
    sets: SetsLike | None = None,
    set_test: SetTest = "competitive",
    set_ids: str | None = None,
    preparation: Preparation = UNPREPARED,
    fdr: float = 0.05,
) -> CellTypeAnalysis:
    """Sum cells by donor and test each cell type, as ``borrowstat de --pseudobulk`` does.

    A donor gets a sum for each level of the model's factors. If that gives it several, and it is
    not in the design, it gets a random intercept. The other options are those of `differential`.

    Args:
        cells: An AnnData of raw counts, or the path of an h5ad file.
        design: A formula in the columns of ``obs``; by default, the compared columns.
        pseudobulk: The column of donors, and then any others whose values must be summed apart.
        by: The column of cell types. Without it, all the cells are one type, ``"all"``.
        min_cells: Sums of fewer cells are dropped.
        quantity: The layer to sum instead of ``X``, or ``"raw"``.
        features: A table that describes the genes; see `io.Study.with_features`.

    >>> import anndata
    >>> obs = {"donor": list("abcdef") * 20, "state": ["ill", "well"] * 60}
    >>> counts = np.random.default_rng(1).poisson(np.linspace(1, 5, 50), (120, 50))
    >>> cells = anndata.AnnData(counts, obs)
    >>> analysis = bs.workflows.differential_cells(cells, "~ state", pseudobulk="donor")
    >>> analysis.overview[["cell_type", "sums", "hits"]].to_numpy().tolist()
    [['all', 6, 0]]
    """
    fdr = number_in(fdr, "fdr", 0, 1, "()")
    require_one_weighting(weights, sample_weights)
    plan = Plan.of(
        cells, pseudobulk, by, min_cells, quantity, design, compare, contrast, term, block
    )
    test = partial(
        differential,
        block=block,
        contrast=contrast,
        term=term,
        correlation=correlation,
        weights=weights,
        sample_weights=sample_weights,
        equal_variances=equal_variances,
        as_written=as_written,
        hidden_factors=hidden_factors,
        seed=seed,
        sets=None if sets is None else GeneSets.of(sets),
        set_test=set_test,
        set_ids=set_ids,
        trend=trend,
        robust=robust,
        threshold=threshold,
        preparation=preparation,
        fdr=fdr,
    )
    analyses, failures = dict[str, StudyAnalysis](), dict[str, ValueError]()
    first = next(iter(plan.sums.values()))
    first = first if features is None else first.with_features(features)
    for name in plan.cell_types:
        notes: list[str] = []
        try:
            study, comparisons, own_design = plan.for_type(name, correlation, notes)
            study = replace(study, features=first.features)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", BorrowstatWarning)
                analyses[name] = test(study, own_design, compare=comparisons)
        except ValueError as error:
            # A question about the model is for the user, unless one type's size raised it.
            if isinstance(error, InputError) and not _is_of_size(error):
                raise
            failures[name] = error
            continue
        notes += [str(x.message) for x in caught if x.category is BorrowstatWarning]
        analyses[name].log.notes.extend(notes)
    if not analyses:
        name = min(failures, key=lambda x: isinstance(failures[x], Untestable))
        raise in_context(f"No cell type can be tested. In {name}: " * bool(by), failures[name])
    skipped = {name: str(error) for name, error in failures.items()}
    overview = _overview(plan, analyses, skipped)
    log = _log(plan, analyses, skipped)
    log.sources += first.sources[1:]
    return CellTypeAnalysis(analyses, skipped, overview, plan.sums.dropped, fdr, log)


def _is_of_size(error: InputError) -> bool:
    return any(x.name in ("correlation", "sample_weights", "hidden_factors") for x in error.options)


def _overview(
    plan: Plan, analyses: Mapping[str, StudyAnalysis], skipped: Mapping[str, str]
) -> pd.DataFrame:
    rows = []
    for name in plan.cell_types:
        sheet = analyses[name].samples if name in analyses else plan.sheet(name)
        sizes = {"cells": int(sheet["n_cells"].sum()), "sums": len(sheet)}
        sizes["dropped_sums"] = plan.dropped(name)
        tests = {"skipped": {}} if name in skipped else analyses[name].log.counts["tests"]
        rows += [{"cell_type": name, "term": term, **sizes, **x} for term, x in tests.items()]
    table = pd.DataFrame(rows)
    return table.astype(dict.fromkeys(table.columns[2:], "Int64"))


def _log(plan: Plan, analyses: Mapping[str, StudyAnalysis], skipped: Mapping[str, str]) -> Log:
    sums, logs = plan.sums, {name: analysis.log for name, analysis in analyses.items()}
    kept = sum(int(study.samples["n_cells"].sum()) for study in sums.values())
    count = sum(len(study.samples) for study in sums.values())
    lost = {
        f"in a sum of fewer than {sums.min_cells} cells": int(sums.dropped["n_cells"].sum()),
        "without a label": sums.unlabelled,
    }
    own = next(iter(logs.values())).sources[0]
    dropped = {why: n for why, n in lost.items() if n}
    log = Log((Source(own.path, "cells", kept + sum(lost.values()), dropped, own.columns, ()),))
    keys = ", ".join([*plan.keys, *filter(None, [plan.by])])
    log.steps.append(f"Summed {kept:,} cells into {counted(count, 'sum')}, by {keys}.")
    if len(sums.dropped):
        small = counted(len(sums.dropped), "sum")
        log.steps.append(f"Dropped {small} of fewer than {sums.min_cells} cells.")
    log.steps += _merged({name: own.steps for name, own in logs.items()})
    log.notes += [f"Skipped {name}. {why}" for name, why in skipped.items()]
    if sums.unlabelled:
        log.notes.append(f"Left out {counted(sums.unlabelled, 'cell')} without a label in {keys}.")
    if plan.by is None:
        log.notes.append(
            "All cell types were summed together, so a change in their shares looks like a change "
            "in expression. Name their column to test each (by)."
        )
    elif len(logs) > 1:
        log.notes.append(
            "The FDR holds within each cell type and test. Among many, one may have a few hits by "
            "chance. Types with more cells have more power, so hits do not rank them by response."
        )
    log.notes += _merged({name: own.notes for name, own in logs.items()})
    log.findings += [f"{name}, {line}" for name, own in logs.items() for line in own.findings]
    for name, own_log in logs.items():
        facts = own_log.model
        words = "; ".join(fact.text for fact in facts)
        log.model.append(Fact(name, {x.name: x.value for x in facts}, f"{name}: {words}"))
    log.counts |= {
        "cells": kept,
        "cells_without_label": sums.unlabelled,
        "sums": count,
        "sums_dropped": len(sums.dropped),
        "cell_types": {name: own.counts for name, own in logs.items()},
        "skipped": dict(skipped),
    }
    return log


def _merged(lines: Mapping[str, Sequence[str]]) -> list[str]:
    """Each line once, after the cell types that have it, unless all do."""
    owners: dict[str, list[str]] = {}
    for place in range(max(map(len, lines.values()))):
        for name, own in lines.items():
            if place < len(own):
                owners.setdefault(own[place], []).append(name)
    return [
        line if len(names) == len(lines) else f"{listing(names, 30)}: {line}"
        for line, names in owners.items()
    ]
