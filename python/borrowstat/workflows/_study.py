"""From a matrix and its sheet to ranked tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._base.arrays import Floats
from .._base.checks import number_in
from .._base.errors import InputError, Option
from .._data.cells import REPLICATES, refuse_cells
from .._data.sets import GeneSets, SetsLike
from .._design.blocks import Correlation
from .._design.formula_text import quoted
from .._design.random_terms import term_name
from .._explore.quality import QualityControl, quality_control
from .._gene_sets.analysis import SetTest
from .._gene_sets.result import SetTests
from .._linear.fit import LinearFit, lm_fit
from .._linear.moderated import ModeratedFit
from .._survival.cox import CoxFit, CoxTest, cox_fit
from ..io import Study
from ._findings import note_samples, tell_sets, tell_tests
from ._hidden import note_left_out, with_hidden
from ._log import Log, distinct
from ._preparation import Preparation, Prepared, prepare
from ._sheet import Comparison, as_events, default_design, design_of, require_column, with_groups
from ._tables import chosen_tests, ranked
from ._testing import Testing, ids_in, test_sets, trend_of
from ._weights import require_one_weighting, settling, weigh_samples

# Samples are compared in pairs, so a very large study is described by an even share of it.
_MOST_SAMPLES, _MOST_FEATURES = 1000, 50_000
UNPREPARED = Preparation()


@dataclass(frozen=True, eq=False, repr=False)
class StudyAnalysis:
    """The result of `differential` or `survival`.

    Attributes:
        prepared: What was fitted: its ``values``, their ``kind`` before preparation, and any
            estimated ``sample_weights``.
        features: The annotation, for the features that were fitted.
        samples: The sample sheet, as it was fitted.
        variables: The sheet's columns that the model uses, the compared ones first.
        outcome: For survival, the columns of times and of events.
        result: The moderated or Cox fit.
        tests: Each test's ranked table, indexed by row of the values, since ids may repeat.
        overview: An even share of the values: at most 50,000 features and 1,000 samples.
        quality: The quality control of that share.
        sets: The tests of gene sets, for each test that has a direction.
    """

    prepared: Prepared
    features: pd.DataFrame
    samples: pd.DataFrame
    variables: tuple[str, ...]
    outcome: tuple[str, str] | None
    result: ModeratedFit | CoxFit
    tests: dict[str, pd.DataFrame]
    overview: pd.DataFrame
    quality: QualityControl
    fdr: float
    log: Log
    sets: dict[str, SetTests] = field(default_factory=dict)

    def set_table(self) -> pd.DataFrame:
        """The sets of all the tests, one under another, with a column ``term``."""
        if not self.sets:
            raise InputError(
                "No set was tested. That takes ", Option("sets"), ", and a test of one contrast."
            )
        tables = {name: result.top_table(n=None) for name, result in self.sets.items()}
        return pd.concat(tables, names=["term"]).reset_index("term")

    def table(self) -> pd.DataFrame:
        """All the tests, one under another, indexed by id and with the features' annotation."""
        stacked = pd.concat(self.tests.values())
        text = self.features.iloc[stacked.index].rename_axis("id")
        text.columns = pd.Index(distinct(text.columns, ["id", "term", *stacked.columns]))
        codes = np.repeat(np.arange(len(self.tests)), len(self.features))
        text["term"] = pd.Categorical.from_codes(codes, pd.Index(list(self.tests)))
        names = sorted(stacked.columns, key=lambda name: name == "status")
        return text.assign(**{name: stacked[name].array for name in names})

    def __repr__(self) -> str:
        return str(self.log)


def differential(
    study: Study,
    design: str | None = None,
    *,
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
    sets: SetsLike | None = None,
    set_test: SetTest = "competitive",
    set_ids: str | None = None,
    preparation: Preparation = UNPREPARED,
    fdr: float = 0.05,
) -> StudyAnalysis:
    """Prepare a study, and give its moderated tests, as ``borrowstat de`` does.

    Args:
        study: The result of `io.read_study`.
        design: A formula; by default, the compared columns. If it has one term, that is tested.
        compare: Each a column, a level and its reference. Numbers there are taken as groups.
        contrast: Weighted sums of levels, such as ``"(b + c)/2 - a"``, or ``"late = b - a"``.
        term: Terms or coefficients of the design.
        block, correlation, weights, as_written: As for `lm_fit`, with columns of the sheet.
        sample_weights: Estimate a weight for each sample, instead of giving `weights`.
        equal_variances: Pool the groups' variances even if that misleads a test, as when a small
            group is the noisy one. Otherwise each group then gets its own.
        hidden_factors, seed: Add the result of `hidden_factors` to the design.
        trend, robust: As for `e_bayes`. The trend may be a column of the features' annotation.
        threshold: Test for effects beyond this size, as `treat` does.
        sets, set_test: Sets of features to test, as `gene_sets` does.
        set_ids: The column of the annotation that holds the sets' ids. By default the ids
            themselves, or the column that matches more.

    >>> simulated = bs.simulate.two_groups(seed=1)
    >>> bs.io.write_table(simulated.values, "y.tsv")
    >>> bs.io.write_table(simulated.samples, "s.tsv")
    >>> study = bs.io.read_study("y.tsv", "s.tsv")
    >>> analysis = bs.workflows.differential(study, compare=[("group", "treated", "control")])
    >>> analysis.table().index[0], list(analysis.tests)
    ('gene1721', ['treated - control'])
    """
    log = _new_log(study, preparation)
    require_one_weighting(weights, sample_weights)
    samples, comparisons = with_groups(study.samples, compare, log)
    compared = list(dict.fromkeys(column for column, *_ in comparisons))
    design = default_design(design, compared)
    used = _columns_in(design, samples, log, may_be_mixed=True)
    with settling():
        # Voom estimates the correlation, and a known one is often one that it could not.
        blocks = block if correlation in (None, "consensus") else None
        prepared = prepare(study, preparation, design, samples, log, blocks, sample_weights)
        if hidden_factors:
            own = design_of(design, samples)
            tested = [
                x
                for x in own.terms
                if own.formula and set(own.formula.variables[x]) & set(compared)
            ]
            tested += [own.spelling(x) for x in ([term] if isinstance(term, str) else term)]
            is_known = tested and not contrast and set(tested) <= set(own.terms)
            term = term or ([] if compare or contrast or len(own.terms) != 1 else list(own.terms))
            prepared, design, samples = with_hidden(
                study, prepared, design, samples, tested if is_known else None, block, seed, log
            )
        if sample_weights:
            prepared = weigh_samples(prepared, design, samples, log)

    def fitted(relative_variances: Any) -> LinearFit:
        return lm_fit(
            prepared.y,
            design,
            samples,
            weights=weights if weights is not None else prepared.weights_to_fit,
            block=block,
            correlation=correlation,
            relative_variances=relative_variances,
            as_written=as_written,
            values="as-is",
            cells_as_replicates=REPLICATES in study.values.attrs,
        )

    fit, features = fitted(None), study.features.iloc[prepared.rows]
    prior = {"trend": trend_of(trend, features, log), "robust": robust}
    is_settled = equal_variances or sample_weights or weights is not None or correlation is not None
    testing = Testing(prepared, samples, fitted, prior, not is_settled, log)
    results = {
        name: (testing.moderated(name, fit, choice), choice.term)
        for name, choice in chosen_tests(fit, comparisons, contrast, term, log).items()
    }
    tests = {name: testing.table(*result, threshold) for name, result in results.items()}
    set_tests = {}
    if sets is not None:
        ids = ids_in(sets := GeneSets.of(sets), features, set_ids, log)
        set_tests = test_sets(results, prepared, sets, ids, set_test, log)
    beyond = f" for effects beyond {threshold:g}" if threshold else ""
    whole = design if block is None else f"{design} + {term_name([block])}"
    log.steps.append(f"Fitted {whole} to each feature, with moderated tests{beyond}.")
    moderated = next(iter(results.values()))[0]
    moderated = moderated._of(moderated.fit._choosing())
    variables = [*compared, *used, block]
    groups = _groups(fit, [*compared, *term, *used])
    analysis = _analysis(
        study, prepared, samples, variables, None, moderated, tests, fdr, log, *groups
    )
    tell_sets(set_tests, analysis.fdr, log)
    shown = samples.index.get_indexer(analysis.overview.columns)
    columns = fit._chosen.design.matrix[shown]
    note_left_out(analysis.quality.pca, samples.iloc[shown], columns, analysis.variables, log)
    return replace(analysis, sets=set_tests)


def survival(
    study: Study,
    design: str | None = None,
    *,
    time: str,
    event: str,
    event_value: object = None,
    test: CoxTest = "wald",
    preparation: Preparation = UNPREPARED,
    fdr: float = 0.05,
) -> StudyAnalysis:
    """Prepare a study, and fit a Cox model to each feature, as ``borrowstat de --time`` does.

    Args:
        study: The result of `io.read_study`.
        design: A formula for the covariates.
        time, event: Columns of the sheet. Events are 1 or TRUE.
        event_value: What marks an event otherwise, such as ``"dead"``.
        test: As for `cox_fit`.

    >>> arrays = bs.simulate.array_study(50, normals=0)
    >>> bs.io.write_table(arrays.intensities, "y.tsv")
    >>> bs.io.write_table(arrays.samples, "s.tsv")
    >>> study = bs.io.read_study("y.tsv", "s.tsv")
    >>> raw = bs.workflows.Preparation(values="intensities")
    >>> list(bs.workflows.survival(study, time="months", event="died", preparation=raw).tests)
    ['survival']
    """
    log, samples = _new_log(study, preparation), study.samples.copy()
    for name in (time, event):
        require_column(samples, name)
    samples[event] = as_events(samples[event], event_value)
    used = _columns_in(design or "~ 1", samples, log)
    prepared = prepare(study, preparation, design or "~ 1", samples, log)
    fit = cox_fit(
        prepared.values, samples, time=time, event=event, adjust=design, test=test, values="as-is"
    )
    adjusted = f", adjusted for {design}" if design else ""
    log.steps.append(f"Fitted a Cox model to each feature{adjusted}.")
    tests = {"survival": ranked(fit, None).drop(columns=["wald_p_value", "lr_p_value"])}
    return _analysis(study, prepared, samples, [*used, event], (time, event), fit, tests, fdr, log)


def _new_log(study: object, preparation: object) -> Log:
    if not (isinstance(study, Study) and isinstance(preparation, Preparation)):
        raise TypeError(
            "A workflow takes the result of bs.io.read_study, and a bs.workflows.Preparation. For "
            "a matrix in memory, use lm_fit or cox_fit."
        )
    log = Log(study.sources)
    if REPLICATES in study.values.attrs and study.sources[0].format != "pseudobulk":
        try:
            refuse_cells(study.values.to_numpy(), "")
        except InputError:
            log.notes.append(
                "The samples look like single cells, and were taken as independent. If several "
                "come from one donor, many hits may be false."
            )
    return log


def _columns_in(
    formula: str, samples: pd.DataFrame, log: Log, may_be_mixed: bool = False
) -> list[str]:
    """Also notes the slopes that a reader might take for groups."""
    design = design_of(formula, samples, may_be_mixed=may_be_mixed)
    for name, codes in design.possible_codes().items():
        sizes = np.unique(codes, return_counts=True)[1]
        if len(sizes) <= 12 or np.ptp(sizes) == 0:
            log.notes.append(
                f"{name!r} was fitted as a slope. If it numbers groups, write C({quoted(name)})."
            )
    fixed = [] if design.formula is None else list(design.formula.data.columns)
    return [*fixed, *(column for columns in design.random for column in columns)]


def _groups(fit: LinearFit, names: Sequence[str]) -> tuple[str | None, Floats | None]:
    """The first of `names` that is a factor, and the design's columns that do not involve it."""
    design = fit._chosen.design
    if (formula := design.formula) is None:
        return None, None
    factor = next((name for name in names if name in formula.levels), None)
    others = [at for term, at in formula.terms.items() if factor not in formula.variables[term]]
    columns = [column for at in others for column in at]
    return factor, design.matrix[:, columns] if factor and columns else None


def _analysis(
    study: Study,
    prepared: Prepared,
    samples: pd.DataFrame,
    variables: Sequence[str | None],
    outcome: tuple[str, str] | None,
    result: ModeratedFit | CoxFit,
    tests: dict[str, pd.DataFrame],
    fdr: float,
    log: Log,
    groups: str | None = None,
    covariates: Floats | None = None,
) -> StudyAnalysis:
    fdr = number_in(fdr, "fdr", 0, 1, "()")
    counts = tell_tests(tests, fdr, log)
    log.counts |= {"samples": len(samples), "features_read": len(study.values), "tests": counts}
    log.model += result.summary().without("terms").facts

    values = prepared.values
    steps = -(-np.array(values.shape) // (_MOST_FEATURES, _MOST_SAMPLES))
    overview = values.iloc[:: steps[0], :: steps[1]]
    labels = None if groups is None else samples[groups].iloc[:: steps[1]]
    adjust = None if covariates is None else covariates[:: steps[1]]
    quality = quality_control(
        overview, None if labels is None else labels.to_numpy(), adjust=adjust
    )
    note_samples(quality, labels, log)
    shown = tuple(name for name in dict.fromkeys(variables) if name is not None)
    features = study.features.iloc[prepared.rows]
    return StudyAnalysis(
        prepared, features, samples, shown, outcome, result, tests, overview, quality, fdr, log
    )
