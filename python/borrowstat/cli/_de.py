"""`borrowstat de`: options in, one analysis, files out."""

from types import SimpleNamespace
from typing import Any

import click

import borrowstat as bs

from ._run import Run, results_name, running
from ._terminal import as_flag

_READING = (
    "id_column sample_column matrix_worksheet sheet_worksheet decimal cells_as_replicates long "
    "transcripts"
)
_CELLS = "pseudobulk by min_cells"
_PREPARING = "values normexp offset normalize average_replicates"
_LINEAR = (
    "compare contrast term block correlation weights sample_weights equal_variances trend robust "
    "threshold as_written hidden_factors seed set_test set_ids"
)
_SURVIVAL = "time event event_value"


def run_de(options: SimpleNamespace) -> None:
    options.trend = options.trend or options.trend is not None
    _check_usage(options)
    inputs = [
        path
        for path in (
            options.matrix,
            options.sheet,
            options.features,
            options.transcripts,
            *options.sets,
        )
        if path
    ]
    names = [
        results_name(options),
        *([] if options.no_report else ["report.html"]),
        *["sets.tsv"] * bool(options.sets),
    ]
    with running(options, options.output, names, inputs) as run:
        shared = _given(options, "design fdr")
        shared["preparation"] = bs.workflows.Preparation(**_given(options, _PREPARING))
        analyse = _cells if options.pseudobulk else _study
        if options.sets:
            shared["sets"] = bs.io.read_gene_sets(*options.sets)
        analysis = analyse(run, options, shared)
        run.write(results_name(options), analysis.table())
        if options.sets:
            run.write("sets.tsv", analysis.set_table())


def _given(options: SimpleNamespace, names: str) -> dict[str, Any]:
    return {name: x for name in names.split() if (x := getattr(options, name)) is not None}


def _study(
    run: Run, options: SimpleNamespace, shared: dict[str, Any]
) -> bs.workflows.StudyAnalysis:
    with run.step("Reading the matrix"):
        reading = _given(options, f"{_READING} quantity")
        study = bs.io.read_study(options.matrix, options.sheet, **reading)
        study = study.with_features(options.features) if options.features else study
    run.tell(study.sources)
    if study.samples.shape[1] == 0 and options.sheet is None:
        raise ValueError(f"{options.matrix} does not describe its samples. Give a SHEET too.")
    with run.step("Fitting"):
        if options.time is None:
            analysis = bs.workflows.differential(study, **_given(options, _LINEAR), **shared)
        else:
            test: Any = options.cox_test or "wald"
            outcome = _given(options, _SURVIVAL)
            analysis = bs.workflows.survival(study, test=test, **outcome, **shared)
    run.adopt(analysis.log)
    if not options.no_report:
        with run.step("Drawing the report"):
            run.write_report(bs.report.study_page(analysis, label=options.label))
    return analysis


def _cells(
    run: Run, options: SimpleNamespace, shared: dict[str, Any]
) -> bs.workflows.CellTypeAnalysis:
    with run.step("Summing the cells, and fitting"):
        own = _given(options, f"{_CELLS} quantity features {_LINEAR}")
        analysis = bs.workflows.differential_cells(options.matrix, **own, **shared)
    run.tell(analysis.log.sources)
    run.adopt(analysis.log)
    if not options.no_report:
        with run.step("Drawing the report"):
            run.write_report(bs.report.cell_types_page(analysis, label=options.label))
    return analysis


def _refuse(options: SimpleNamespace, names: str, why: str) -> None:
    for name in filter(vars(options).get, names.split()):
        raise click.UsageError(f"{as_flag(bs.Option(name))} {why}.")


def _check_usage(options: SimpleNamespace) -> None:
    if not options.sets:
        _refuse(options, "set_test set_ids", "needs --sets")
    if not options.pseudobulk:
        _refuse(options, _CELLS, "needs --pseudobulk")
    elif options.sheet is not None:
        raise click.UsageError("--pseudobulk reads the h5ad file's own columns. Leave SHEET out.")
    else:
        _refuse(options, f"{_READING} {_SURVIVAL}", "does not apply with --pseudobulk")
    if (options.time is None) != (options.event is None):
        raise click.UsageError("A survival screen needs both --time and --event.")
    if options.time is not None:
        _refuse(options, f"{_LINEAR} sets", "does not apply to a survival screen")
    elif options.event_value is not None or options.cox_test is not None:
        raise click.UsageError("--event-value and --cox-test need --time and --event.")
    elif options.design is None and not options.compare:
        raise click.UsageError(
            'Say what to test: --compare COLUMN LEVEL REFERENCE, --design "~ age", or --time and '
            "--event."
        )
