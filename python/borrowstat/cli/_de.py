"""`borrowstat de`: options in, one analysis, files out."""

from types import SimpleNamespace
from typing import Any

import click

import borrowstat as bs

from ._run import results_name, running

_READING = "id_column sample_column quantity matrix_worksheet sheet_worksheet decimal"
_PREPARING = "values normexp offset normalize average_replicates"
_LINEAR = "compare contrast term block correlation weights trend robust threshold"
_SURVIVAL = "time event event_value"


def run_de(options: SimpleNamespace) -> None:
    def chosen(names: str) -> dict[str, Any]:
        return {name: getattr(options, name) for name in names.split()}

    _check_usage(options)
    inputs = [path for path in (options.matrix, options.sheet) if path is not None]
    with running(options, options.output, [results_name(options), "report.html"], inputs) as run:
        with run.step("Reading the matrix"):
            study = bs.io.read_study(options.matrix, options.sheet, **chosen(_READING))
        run.tell(study.sources)
        if study.samples.shape[1] == 0 and options.sheet is None:
            raise ValueError(f"{options.matrix} does not describe its samples. Give a SHEET too.")
        shared = chosen("design fdr")
        shared["preparation"] = bs.workflows.Preparation(**chosen(_PREPARING))
        with run.step("Fitting"):
            if options.time is None:
                analysis = bs.workflows.differential(study, **chosen(_LINEAR), **shared)
            else:
                test: Any = options.cox_test or "wald"
                analysis = bs.workflows.survival(study, test=test, **chosen(_SURVIVAL), **shared)
        run.adopt(analysis.log)
        with run.step("Drawing the report"):
            run.write_report(bs.report.study_page(analysis, label=options.label))
        run.write(results_name(options), analysis.table())


def _check_usage(options: SimpleNamespace) -> None:
    if (options.time is None) != (options.event is None):
        raise click.UsageError("A survival screen needs both --time and --event.")
    if options.time is not None:
        for name in filter(vars(options).get, _LINEAR.split()):
            raise click.UsageError(f"--{name} does not apply to a survival screen.")
    elif options.event_value is not None or options.cox_test is not None:
        raise click.UsageError("--event-value and --cox-test need --time and --event.")
    elif options.design is None and not options.compare:
        raise click.UsageError(
            'Say what to test: --compare COLUMN LEVEL REFERENCE, --design "~ age", or --time and '
            "--event."
        )
