"""From a matrix and its sheet to ranked tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from .._base.arrays import Floats
from .._base.checks import number_in
from .._base.errors import InputError
from .._data.cells import REPLICATES, refuse_cells
from .._design.blocks import Correlation
from .._design.formula_text import quoted
from .._explore.quality import QualityControl, quality_control
from .._linear.fit import LinearFit, lm_fit
from .._linear.moderated import ModeratedFit
from .._survival.cox import CoxFit, CoxTest, cox_fit
from ..io import Study
from ._findings import note_samples, tell_tests
from ._log import Log, distinct
from ._preparation import Preparation, Prepared, prepare
from ._sheet import Comparison, as_events, default_design, design_of, require_column, with_groups
from ._tables import chosen_tests, ranked, with_observed
from ._weights import group_weights, require_one_weighting, settling, weigh_samples

# Samples are compared in pairs, so a very large study is described by an even share of it.
_MOST_SAMPLES, _MOST_FEATURES = 1000, 50_000
UNPREPARED = Preparation()


@dataclass(frozen=True, eq=False, repr=False)
class StudyAnalysis:
    """The result of `differential` or `survival`.

    Attributes:
        prepared: What was fitted: its ``values``, their ``kind`` before preparation, and any
            estimated ``sample_weights``.
        features: The matrix's columns of text, for the features that were fitted.
        samples: The sample sheet, as it was fitted.
        variables: The sheet's columns that the model uses, the compared ones first.
        outcome: For survival, the columns of times and of events.
        result: The moderated or Cox fit.
        tests: Each test's ranked table, indexed by row of the values, since ids may repeat.
        overview: An even share of the values: at most 50,000 features and 1,000 samples.
        quality: The quality control of that share.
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

    def table(self) -> pd.DataFrame:
        """All the tests, one under another, indexed by id and with the matrix's columns of text."""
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
    trend: bool = False,
    robust: bool = False,
    threshold: float | None = None,
    preparation: Preparation = UNPREPARED,
    fdr: float = 0.05,
) -> StudyAnalysis:
    """Prepare a study, and give its moderated tests, as ``borrowstat de`` does.

    Args:
        study: The result of `io.read_study`.
        design: A formula; by default, the compared columns. If it has one term, that is tested.
        compare: Each a column, a level and its reference. Numbers there are taken as groups.
        contrast: Weighted sums of levels, such as ``"(b + c)/2 - a"``.
        term: Terms or coefficients of the design.
        block, correlation, weights: As for `lm_fit`, with columns of the sheet.
        sample_weights: Estimate a weight for each sample, instead of giving `weights`.
        equal_variances: Pool the groups' variances even if that flatters a test, as when a small
            group is the noisy one. Otherwise each group then gets a weight.
        trend, robust: As for `e_bayes`.
        threshold: Test for effects beyond this size, as `treat` does.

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
        if sample_weights:
            prepared = weigh_samples(prepared, design, samples, log)
    fitted = partial(
        lm_fit,
        prepared.y,
        design,
        samples,
        block=block,
        correlation=correlation,
        values="as-is",
        cells_as_replicates=REPLICATES in study.values.attrs,
    )
    given = weights if weights is not None else prepared.weights_to_fit
    fit = fitted(weights=given)
    asked = chosen_tests(fit, comparisons, contrast, term)
    factor, covariates = _groups(fit, [*compared, *term, *used])
    is_plain = weights is None and not sample_weights and not fit._has_blocks
    if factor is not None and is_plain and not equal_variances:
        by_group = group_weights(prepared, asked.values(), samples[factor], log)
        if by_group is not None:
            fit = fitted(weights=by_group)
            asked = chosen_tests(fit, comparisons, contrast, term)
    moderated, tests = fit.e_bayes(trend=trend, robust=robust), {}
    for name, (chosen, own_term) in asked.items():
        own = moderated._of(chosen)
        table = ranked(own.treat(threshold) if threshold else own, own_term)
        tests[name] = with_observed(table, chosen, own_term, prepared)
    beyond = f" for effects beyond {threshold:g}" if threshold else ""
    log.steps.append(f"Fitted {design} to each feature, with moderated tests{beyond}.")
    variables = [*compared, *used, block]
    return _analysis(
        study,
        prepared,
        samples,
        variables,
        None,
        moderated,
        tests,
        fdr,
        log,
        factor,
        covariates,
    )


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
