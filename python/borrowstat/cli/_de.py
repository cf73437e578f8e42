"""From a matrix and its sheet to ranked tables."""

import re
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import click
import numpy as np
import pandas as pd

import borrowstat as bs

from ._de_page import Analysis, de_page
from ._run import Run, distinct, results_name, running
from ._scale import kind_of_values, log_values
from ._tables import Probabilities

_READING = "id_column sample_column quantity matrix_worksheet sheet_worksheet decimal"
_LINEAR_ONLY = "compare contrast term block correlation weights trend robust threshold"
_GROUPING = re.compile(
    r"(.*[\W_])?(patient|donor|subject|individual|participant|animal|mouse|litter|cage|family|pair"
    r"|batch|block|plate|plex|chip|slide|lane|site|cent(re|er)|cohort|group|cluster|id)"
    r"[\W_]?(id|no|nr|number)?",
    re.IGNORECASE,
)


def run_de(options: SimpleNamespace) -> None:
    design = _design(options)
    inputs = [path for path in (options.matrix, options.sheet) if path is not None]
    with running(options, options.output, [results_name(options), "report.html"], inputs) as run:
        with run.step("Reading the matrix"):
            reading = {name: getattr(options, name) for name in _READING.split()}
            study = bs.io.read_study(options.matrix, options.sheet, **reading)
        run.read(study.sources)
        if study.samples.shape[1] == 0 and options.sheet is None:
            raise ValueError(f"{options.matrix} does not describe its samples. Give a SHEET too.")
        if options.label is not None:
            _require_column(study.features, options.label, "The matrix's text")
        samples, comparisons = _with_groups(run, study.samples)
        _check_slopes(run, design, samples)
        with run.step("Fitting"):
            kind = kind_of_values(run, study)
            y, rows = log_values(run, study, kind, design, samples)
            if options.time is None:
                result, tests = _linear(run, y, design, samples, comparisons)
            else:
                result, tests = _cox(run, y, design, samples)
            tables = {name: _ranked(*test) for name, test in tests.items()}
        features = study.features.iloc[rows]
        _count(run, study, tables)
        run.write(results_name(options), _columns(features, tables))
        with run.step("Drawing the report"):
            shown = [name for name in samples.columns if _is_named(name, design)]
            shown = [*(column for column, *_ in comparisons), *shown, options.block, options.event]
            variables = [name for name in dict.fromkeys(shown) if name is not None]
            analysis = Analysis(y, kind, features, samples, variables, result, tables)
            run.write_report(de_page(run, analysis))


def _design(options: SimpleNamespace) -> str:
    """The formula. It is made of what the user typed, and of nothing from a file."""
    if (options.time is None) != (options.event is None):
        raise click.UsageError("A survival screen needs both --time and --event.")
    if options.time is not None:
        for name in _LINEAR_ONLY.split():
            if getattr(options, name):
                raise click.UsageError(f"--{name} does not apply to a survival screen.")
        return str(options.design or "~ 1")
    if options.event_value is not None or options.cox_test is not None:
        raise click.UsageError("--event-value and --cox-test need --time and --event.")
    if options.design is None and not options.compare:
        raise click.UsageError(
            'Say what to test: --compare COLUMN LEVEL REFERENCE, --design "~ age", or --time and '
            "--event."
        )
    columns = dict.fromkeys(column for column, *_ in options.compare)
    return str(options.design or "~ " + " + ".join(map(_quoted, columns)))


def _quoted(column: str) -> str:
    return column if column.isidentifier() else f"`{column}`"


def _is_named(column: str, formula: str) -> bool:
    return re.search(rf"(?<![\w.]){re.escape(column)}(?![\w.])", formula) is not None


def _require_column(table: pd.DataFrame, name: str, what: str = "The sample sheet") -> None:
    if name not in table:
        known = ", ".join(map(str, table.columns[:30])) or "none"
        raise ValueError(f"{what} has no column {name!r}. Its columns are: {known}.")


def _with_groups(run: Run, samples: pd.DataFrame) -> tuple[pd.DataFrame, list[tuple[str, ...]]]:
    """The sheet with each compared column as a factor, and the comparisons in its spelling."""

    def spelt(number: Any) -> Any:
        with suppress(ValueError):
            return None if pd.isna(number) else repr(float(number)).removesuffix(".0")
        return number

    grouped, comparisons = samples.copy(), []
    for column, *levels in run.options.compare:
        _require_column(samples, column)
        if samples[column].dtype.kind in "iuf":
            order = [spelt(x) for x in sorted(samples[column].dropna().unique())]
            grouped[column] = pd.Categorical([spelt(x) for x in samples[column]], order)
            levels = [spelt(level) for level in levels]
            run.note(f"The numbers in {column!r} were taken as {len(order)} groups.")
        elif samples[column].dtype.kind == "O" and samples[column].dtype != "category":
            order = sorted(samples[column].dropna().unique(), key=lambda x: str(x).casefold())
            grouped[column] = pd.Categorical(samples[column], order)
        comparisons.append((column, *levels))
    return grouped, comparisons


def _check_slopes(run: Run, design: str, samples: pd.DataFrame) -> None:
    """Whole numbers that repeat may number groups, which a slope would not adjust for."""
    outside_calls = re.sub(r"\w\((`[^`]*`|[^()`]|\([^()]*\))*\)", "", design)
    terms = [term.strip("`") for term in re.findall(r"`[^`]*`|[\w.]+", outside_calls)]
    for name in samples.columns.intersection(terms):
        values = samples[name]
        if values.dtype.kind not in "iu" or not 2 < values.nunique() < len(values):
            continue
        quoted, sizes = _quoted(name), values.value_counts()
        if _GROUPING.fullmatch(name):
            raise ValueError(
                f"{name!r} holds numbers, which would be fitted as a slope. Write C({quoted}) for "
                f"groups, or I({quoted}) if you mean a slope."
            )
        if len(sizes) <= min(12, len(values) / 2) or sizes.nunique() == 1:
            run.note(f"{name!r} was fitted as a slope. If it numbers groups, write C({quoted}).")


def _linear(
    run: Run, y: Any, design: str, samples: pd.DataFrame, comparisons: list[tuple[str, ...]]
) -> tuple[Any, dict[str, tuple[Any, Any]]]:
    """The moderated fit, and each test's result and term."""
    options = run.options
    model = {name: getattr(options, name) for name in ("weights", "block", "correlation")}
    fit = bs.lm_fit(y, design, samples, **model)
    chosen: dict[str, tuple[Any, Any]] = {}
    is_one_column = len({column for column, *_ in comparisons}) == 1
    for column, level, reference in comparisons:
        name = f"{level} - {reference}" if is_one_column else f"{column}: {level} - {reference}"
        chosen[name] = fit.compare(column, level, reference), None
    chosen |= {text: (fit.contrasts({text: text}), None) for text in options.contrast}
    if not (chosen or options.term) and len(fit.terms) != 1:
        raise ValueError(
            "Say what to test with --compare, --contrast or --term. The design's terms are: "
            f"{', '.join(fit.terms) or 'none'}."
        )
    for term in options.term or ([] if chosen else fit.terms):
        # A factor of two levels has one coefficient, whose name says which way it points.
        own = [x for x in fit.design.columns if x.startswith(f"{term}[") and "]:" not in x]
        chosen[own[0] if len(own) == 1 else term] = fit, term
    prior = {"trend": options.trend, "robust": options.robust}
    moderated, tests = fit.e_bayes(**prior), {}
    for name, (own_fit, term) in chosen.items():
        result = moderated if own_fit is fit else own_fit.e_bayes(**prior)
        tests[name] = result.treat(options.threshold) if options.threshold else result, term
    beyond = f" for effects beyond {options.threshold:g}" if options.threshold else ""
    run.steps.append(f"Fitted {design} to each feature, with moderated tests{beyond}.")
    run.describe(moderated, "terms: ")
    return moderated, tests


def _cox(
    run: Run, y: Any, design: str, samples: pd.DataFrame
) -> tuple[Any, dict[str, tuple[Any, Any]]]:
    """Also turns the sheet's column of events into 0 and 1."""
    options = run.options
    for name in (options.time, options.event):
        _require_column(samples, name)
    event = samples[options.event]
    levels = {str(x).removesuffix(".0"): x for x in event.dropna().unique()}
    mark = options.event_value
    if mark is None and {level.upper() for level in levels} <= {"0", "1", "TRUE", "FALSE"}:
        events = [x for level, x in levels.items() if level.upper() in ("1", "TRUE")]
    elif len(levels) > 2:
        raise ValueError(
            f"{options.event!r} holds {', '.join(list(levels)[:8])}. Recode it to two values, one "
            "for an event and one for censoring, and leave out the samples with neither."
        )
    elif mark in levels:
        events = [levels[mark]]
    else:
        raise ValueError(
            f"{options.event!r} holds {', '.join(list(levels)[:8])}. Say which of them marks an "
            "event (--event-value)."
        )
    samples[options.event] = event.isin(events).astype(int).where(event.notna())
    fit = bs.cox_fit(
        y.values if isinstance(y, bs.Voom) else y,
        samples,
        time=options.time,
        event=options.event,
        adjust=options.design,
        test=options.cox_test or "wald",
    )
    adjusted = f", adjusted for {design}" if options.design else ""
    run.steps.append(f"Fitted a Cox model to each feature{adjusted}.")
    run.describe(fit, "terms: ")
    return fit, {"survival": (fit, None)}


def _ranked(result: Any, term: Any) -> pd.DataFrame:
    """The top table, indexed by row number since ids may repeat."""
    table = result.top_table(term, n=None, sort=False).reset_index(drop=True)
    table = table.drop(columns=["wald_p_value", "lr_p_value"], errors="ignore")
    adjusted = bs.p_adjust(table["neg_log10_p"].to_numpy(), neg_log10=True)
    table.insert(table.columns.get_loc("neg_log10_p") + 1, "neg_log10_adj_p", adjusted)
    table["status"] = result.status
    return pd.DataFrame(table.sort_values("neg_log10_p", ascending=False, kind="stable"))


def _count(run: Run, study: Any, tables: dict[str, pd.DataFrame]) -> None:
    fdr, tests = run.options.fdr, {}
    for name, table in tables.items():
        hits = table[table["adj_p_value"] <= fdr]
        counts = {"tested": int(table["p_value"].notna().sum()), "hits": len(hits)}
        line = f"{name}: {len(hits):,} of {counts['tested']:,} features at FDR {fdr:g}"
        if "estimate" in table:
            counts |= {"up": (hits["estimate"] > 0).sum(), "down": (hits["estimate"] < 0).sum()}
            line += f" ({counts['up']:,} up, {counts['down']:,} down)"
        tests[name] = counts
        run.summary.append(line)
    features, samples = study.values.shape
    run.counts |= {"samples": samples, "features_read": features, "tests": tests}


def _columns(features: pd.DataFrame, tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """All the tables, one under another."""
    stacked = pd.concat(tables.values())
    rows = stacked.index.to_numpy()
    columns: dict[str, Any] = {"id": features.index[rows]}
    names = distinct(features.columns, ["id", "term", *stacked.columns])
    columns |= {name: features.iloc[rows, k] for k, name in enumerate(names)}
    codes = np.repeat(np.arange(len(tables)), len(features))
    columns["term"] = pd.Categorical.from_codes(codes, pd.Index(list(tables)))
    columns |= {name: stacked[name] for name in sorted(stacked.columns, key="status".__eq__)}
    for name in ("p", "adj_p"):
        columns[f"{name}_value"] = Probabilities(stacked[f"neg_log10_{name}"])
    return columns
