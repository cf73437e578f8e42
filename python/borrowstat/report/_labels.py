"""What a study's numbers and features are called on its page."""

from typing import Any

import numpy as np
import pandas as pd

from .._base.checks import require_column
from .._data import labels as annotation
from ..workflows import StudyAnalysis

_LEVELS = {
    "counts": "log₂ CPM",
    "intensities": "log₂ intensity",
    "beta": "M-value",
    "log": "log level",
    "as-is": "value",
}
_CHANGES = {"beta": "Change in M-value", "log": "log fold change", "as-is": "Difference"}


def level(analysis: StudyAnalysis) -> str:
    return _LEVELS[analysis.prepared.kind]


def effect(analysis: StudyAnalysis, table: pd.DataFrame) -> str:
    """Only a comparison of two groups is known to be a plain change."""
    if analysis.outcome:
        return f"Log hazard ratio per {level(analysis)}"
    if "n_level" in table:
        return _CHANGES.get(analysis.prepared.kind, "log₂ fold change")
    return f"Coefficient, in {level(analysis)}"


def name_column(analysis: StudyAnalysis, label: str | None) -> str | None:
    """The column that names the features: the one asked for, or one of symbols."""
    if label is not None:
        require_column(analysis.features, label, "The features' annotation")
        return label
    return annotation.name_column(analysis.features)


def feature_names(analysis: StudyAnalysis, label: str | None) -> "pd.Index[Any]":
    names, column = analysis.features.index, name_column(analysis, label)
    if column is not None:
        labels = analysis.features[column].astype("string").fillna("")
        names = pd.Index(np.where(labels == "", names, labels))
    return names
