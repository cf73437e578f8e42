"""The tests that were asked of a fit, each as a ranked table."""

from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._base.checks import listing
from .._base.errors import InputError, Option
from .._design.design import Design
from .._inference.adjustment import p_adjust
from .._linear.estimates import Estimates
from .._linear.fit import LinearFit
from .._linear.inference import Inference
from .._linear.sides import one_group_order
from .._preprocess.transforms import m_to_beta
from .._survival.cox import CoxFit
from ._log import Log
from ._preparation import Prepared
from ._sheet import Comparison


class Choice(NamedTuple):
    """One test: what to choose of a fit, and the term to name after that."""

    of: Callable[[LinearFit], LinearFit]
    term: str | None = None


def chosen_tests(
    fit: LinearFit,
    comparisons: list[Comparison],
    contrasts: Sequence[str],
    terms: Sequence[str],
    log: Log,
) -> dict[str, Choice]:
    """Each test, by its name."""
    contrasts, terms = ([x] if isinstance(x, str) else x for x in (contrasts, terms))
    chosen: dict[str, Choice] = {}
    is_one_column = len({column for column, *_ in comparisons}) == 1
    for column, level, reference in comparisons:
        name = f"{level} - {reference}" if is_one_column else f"{column}: {level} - {reference}"
        chosen[name] = Choice(methodcaller("compare", column, level, reference))
    for name, text in dict.fromkeys(_named(fit, text) for text in contrasts):
        if name in chosen and name != text:
            raise ValueError(f"Two tests are named {name!r}. Rename one.")
        chosen[name] = Choice(methodcaller("contrasts", {name: text}))
    if not (chosen or terms) and len(fit.terms) != 1:
        raise InputError(
            *("Say what to test with ", Option("compare"), ", ", Option("contrast"), " or "),
            Option("term"),
            f". The design's terms are: {listing(fit.terms, 30) or 'none'}.",
        )
    design = fit._chosen.design
    for term in [design.spelling(x) for x in terms] or ([] if chosen else fit.terms):
        # A factor of two levels has one coefficient, whose name says which way it points.
        own = [x for x in design.columns if x.startswith(f"{term}[") and "]:" not in x]
        chosen[own[0] if len(own) == 1 else term] = Choice(lambda whole: whole, term)
        if where := _baselines(design, term):
            log.notes.insert(
                0,
                f"{term} is part of an interaction, so it is tested only at {where}. To average "
                "over the others, compare its levels (compare).",
            )
    return chosen


def _named(fit: LinearFit, text: str) -> tuple[str, str]:
    """``late = b - a`` has a name, but ``group=b - group=a`` is all contrast."""
    name, sign, rest = text.partition("=")
    if sign and name.strip():
        try:
            fit.contrasts({text: text})
        except ValueError:
            if name.strip() not in getattr(fit._chosen.design.formula, "levels", ()):
                return name.strip(), rest.strip()
    return text, text


def _baselines(design: Design, name: str) -> str:
    """Where the variables stand that a term or coefficient interacts with, when it is tested."""
    if (formula := design.formula) is None:
        return ""
    owners = (x for x, at in formula.terms.items() if name in (x, *(design.columns[k] for k in at)))
    if (term := next(owners, None)) is None:
        return ""
    larger = [x for x in formula.terms if x != term and formula.contains(x, term)]
    others = dict.fromkeys(x for own in larger for x in formula.variables[own])
    places = []
    for column in (x for x in others if x not in formula.variables[term]):
        own = [
            k for x, at in formula.terms.items() if formula.variables[x] == (column,) for k in at
        ]
        at_zero = formula.data[column].iloc[np.flatnonzero(~design.matrix[:, own].any(axis=1))]
        if own and len(at_zero):
            places.append(f"{column} = {str(at_zero.iloc[0]).removesuffix('.0')}")
        elif column not in formula.levels:
            places.append(
                f"{column} = 0" if column in formula.slopes() else f"the zero of its {column} term"
            )
    return " and ".join(places)


def ranked(result: Inference | CoxFit, term: str | None) -> pd.DataFrame:
    table = result.top_table(term, n=None, sort=False).reset_index(drop=True)
    adjusted = p_adjust(table["neg_log10_p"].to_numpy(), neg_log10=True)
    table.insert(list(table).index("neg_log10_p") + 1, "neg_log10_adj_p", adjusted)
    if isinstance(result, Inference) and term is not None:
        # The fit's own status speaks of every coefficient, and this table of one term.
        result = result._of(result.fit._choosing(result.fit._chosen.hypothesis(term)))
    table["status"] = result.status
    return table.sort_values("neg_log10_p", ascending=False, kind="stable")


def with_change_in_beta(
    table: pd.DataFrame, fit: Estimates, term: str | None, prepared: Prepared
) -> pd.DataFrame:
    """Adds the same contrast of the β values themselves."""
    chosen, beta = fit._chosen, np.asarray(m_to_beta(prepared.values.to_numpy()))
    change = chosen.solution.model.solve(beta).estimates(chosen.hypothesis(term).rows)[0][0]
    table.insert(1, "delta_beta", change[table.index])
    return table


def with_observed(
    table: pd.DataFrame, fit: Estimates, term: str | None, prepared: Prepared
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
