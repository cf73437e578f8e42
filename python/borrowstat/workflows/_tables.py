"""The tests that were asked of a fit, each as a ranked table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._base.checks import listing
from .._base.errors import InputError, Option
from .._inference.adjustment import p_adjust
from .._linear.fit import LinearFit
from .._linear.inference import Inference
from .._linear.sides import one_group_order
from .._survival.cox import CoxFit
from ._preparation import Prepared
from ._sheet import Comparison


def chosen_tests(
    fit: LinearFit, comparisons: list[Comparison], contrasts: Sequence[str], terms: Sequence[str]
) -> dict[str, tuple[LinearFit, str | None]]:
    """Each test's fit and term, by its name."""
    contrasts, terms = ([x] if isinstance(x, str) else x for x in (contrasts, terms))
    chosen: dict[str, tuple[LinearFit, str | None]] = {}
    is_one_column = len({column for column, *_ in comparisons}) == 1
    for column, level, reference in comparisons:
        name = f"{level} - {reference}" if is_one_column else f"{column}: {level} - {reference}"
        chosen[name] = fit.compare(column, level, reference), None
    chosen |= {text: (fit.contrasts({text: text}), None) for text in contrasts}
    if not (chosen or terms) and len(fit.terms) != 1:
        raise InputError(
            *("Say what to test with ", Option("compare"), ", ", Option("contrast"), " or "),
            Option("term"),
            f". The design's terms are: {listing(fit.terms, 30) or 'none'}.",
        )
    for term in [fit._chosen.design.spelling(x) for x in terms] or ([] if chosen else fit.terms):
        # A factor of two levels has one coefficient, whose name says which way it points.
        own = [x for x in fit.design.columns if x.startswith(f"{term}[") and "]:" not in x]
        chosen[own[0] if len(own) == 1 else term] = fit, term
    return chosen


def ranked(result: Inference | CoxFit, term: str | None) -> pd.DataFrame:
    table = result.top_table(term, n=None, sort=False).reset_index(drop=True)
    adjusted = p_adjust(table["neg_log10_p"].to_numpy(), neg_log10=True)
    table.insert(list(table).index("neg_log10_p") + 1, "neg_log10_adj_p", adjusted)
    if isinstance(result, Inference) and term is not None:
        # The fit's own status speaks of every coefficient, and this table of one term.
        result = result._of(result.fit._choosing(result.fit._chosen.hypothesis(term)))
    table["status"] = result.status
    return table.sort_values("neg_log10_p", ascending=False, kind="stable")


def with_observed(
    table: pd.DataFrame, fit: LinearFit, term: str | None, prepared: Prepared
) -> pd.DataFrame:
    """Adds the counts of two compared groups. What only one has follows the tested features."""
    if (sides := fit._chosen.sides(term)) is None:
        return table
    observed = sides.observed(prepared.values.to_numpy(), None)
    alone = one_group_order(observed, fit.ave_expr)
    table = table.join(observed.astype({"n_level": "Int64", "n_reference": "Int64"}))
    table.loc[table["only_in"].notna(), "status"] = "one_group_only"
    place = np.full(len(table), len(alone))
    place[alone] = np.arange(len(alone))
    return table.iloc[
        np.argsort(np.where(table["p_value"].notna(), -1, place[table.index]), kind="stable")
    ]
