"""From one prepared study to the table of each test that was asked for, and of its gene sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .._base.checks import listing
from .._base.errors import reworded
from .._base.summary import Fact
from .._data.matrix import as_matrix
from .._data.sets import GeneSets
from .._gene_sets.analysis import SetTest, gene_sets
from .._gene_sets.result import SetTests
from .._linear.fit import LinearFit
from .._linear.moderated import ModeratedFit
from ._group_variances import group_variances
from ._log import Log
from ._preparation import Prepared
from ._sheet import require_column
from ._tables import Choice, ranked, with_change_in_beta, with_observed


@dataclass
class Testing:
    """`fitted` takes each sample's relative variance, or ``None``."""

    prepared: Prepared
    samples: pd.DataFrame
    fitted: Callable[[Any], LinearFit]
    prior: dict[str, Any]
    may_weigh_groups: bool
    log: Log
    _fits: dict[str, tuple[LinearFit, ModeratedFit]] = field(default_factory=dict)

    def moderated(self, name: str, plain: LinearFit, choice: Choice) -> ModeratedFit:
        """The fit for one test. What it is does not depend on the other tests."""
        found = None
        if self.may_weigh_groups:
            found = group_variances(as_matrix(self.prepared.y), choice.of(plain), choice.term)
        key = repr(found)
        if key not in self._fits:
            fit = (
                plain
                if found is None
                else self.fitted(self.samples[found[0]].astype(str).map(found[1]))
            )
            self._fits[key] = fit, fit.e_bayes(**self.prior)
        if found is not None:
            factor, each = found
            told = listing(f"{x} {each[x]:.2f}" for x in sorted(each, key=lambda x: -each[x]))
            self.log.steps.append(
                f"For {name}, gave each {factor} its own multiple of the pooled variance "
                f"(equal_variances): {told}."
            )
            self.log.model.append(
                Fact(f"variances for {name}", each, f"variances for {name}: {told}")
            )
        fit, moderated = self._fits[key]
        return moderated._of(choice.of(fit))

    def table(
        self, result: ModeratedFit, term: str | None, threshold: float | None
    ) -> pd.DataFrame:
        table = ranked(result.treat(threshold) if threshold else result, term)
        if self.prepared.kind == "beta" and "estimate" in table:
            table = with_change_in_beta(table, result.fit, term, self.prepared)
        return with_observed(table, result.fit, term, self.prepared)


def trend_of(trend: bool | str, features: pd.DataFrame, log: Log) -> Any:
    """Counts, such as those of peptides, act on the variance by their logarithm."""
    if not isinstance(trend, str):
        return trend
    require_column(features, trend, "The features' annotation")
    values = pd.to_numeric(features[trend], errors="coerce").to_numpy(float, na_value=np.nan)
    if np.isnan(values).all():
        raise ValueError(f"The trend must follow numbers, but {trend!r} holds text.")
    known = values[~np.isnan(values)]
    are_counts = known.min() >= 0 and not (known % 1).any()
    log.steps.append(f"Let the prior variance follow {'the logarithm of ' * are_counts}{trend}.")
    return np.log2(np.maximum(values, 0.5)) if are_counts else values


def ids_in(sets: GeneSets, features: pd.DataFrame, column: str | None, log: Log) -> Any:
    """The features' own ids, or the column of their annotation that the sets match best."""
    if column is None:
        texts = (name for name, x in features.items() if x.dtype.kind not in "fb")
        options = {None: features.index} | {str(name): features[name] for name in texts}
        # Small counts are Entrez ids too, by chance, but few different ones.
        column = max(options, key=lambda name: sets._found(options[name])[::-1])
    else:
        require_column(features, column, "The features' annotation")
    log.steps.append(f"Matched the sets to the features by {column or 'id'}.")
    return (features.index if column is None else features[column]).to_numpy()


def test_sets(
    results: dict[str, tuple[ModeratedFit, str | None]],
    prepared: Prepared,
    sets: GeneSets,
    ids: Sequence[Any],
    test: SetTest,
    log: Log,
) -> dict[str, SetTests]:
    tested = {}
    for name, (result, term) in results.items():
        if result._chosen.hypothesis(term).joint is not None:
            log.notes.append(
                f"Sets need a direction, so none was tested for {name}. Compare two of its levels "
                f"(compare)."
            )
            continue
        with reworded("ids", "features"):
            tested[name] = gene_sets(prepared.y, result, sets, test=test, term=term, ids=ids)
    for own in list(tested.values())[:1]:
        if 4 * len(empty := own.top_table(n=None, sort=False).query("n == 0")) >= len(sets):
            log.notes.append(
                f"{len(empty):,} of {len(sets):,} sets have no tested feature "
                f"({listing(empty.index, 3)}). Check their kind of id, and their species."
            )
    return tested
