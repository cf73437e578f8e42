"""The one check of whether values are logs, or counts and intensities that only look testable."""

import math
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.checks import choice
from .._base.errors import InputError, Option
from .missing_codes import WIDEST_GAP, find_code

Values = NDArray[np.floating[Any]]
Scale = Literal["log", "as-is"]
"""That values are meant to be tested as they are: as logs, or as any other measure."""

LARGEST_LOG = 64
"""No log of an intensity is this large, and no instrument's intensities are all smaller."""
# Fewer values than this have no distribution to speak of.
_FEWEST_VALUES = 100
# Features by samples: a glance that passes plain logs, and the sample that settles any doubt.
_GLANCE, _SAMPLE = (128, 12), (2000, 200)


class Census(NamedTuple):
    """Counts and extremes of the finite values."""

    finite: int
    zeros: int
    fractions: int
    lowest: float
    highest: float
    lowest_nonzero: float

    @classmethod
    def of(cls, values: Values) -> "Census":
        return cls(*_core.census(values))

    @property
    def largest(self) -> float:
        return max(self.highest, -self.lowest, 0)

    @property
    def is_mostly_fractions(self) -> bool:
        return self.fractions > (self.finite - self.zeros) / 2

    @property
    def may_be_counts(self) -> bool:
        """Shared reads give some fractions, but TPM and the like give little else."""
        is_small = self.highest <= LARGEST_LOG
        return self.lowest >= 0 and not (self.fractions if is_small else self.is_mostly_fractions)

    @property
    def may_be_intensities(self) -> bool:
        return self.lowest >= 0 and self.highest > LARGEST_LOG

    @property
    def has_zeros_apart(self) -> bool:
        """Whether there are zeros so far below the rest that they may stand for missing values."""
        return self.zeros > 0 and self.lowest_nonzero > WIDEST_GAP


def sampling_step(features: int) -> int:
    """The guards look at every so-manyth feature, so that they cost no pass over the matrix."""
    return -(-features // _SAMPLE[0])


def has_centred_rows(logs: Values) -> bool:
    """Whether the features' means vary less than a typical feature does, as with z-scores and log
    ratios. A mean then tells of a change and not of abundance, so a trend would absorb the hits."""
    moments = _core.shifted_moments(logs, np.zeros(logs.shape[1])).reshape(-1, 3)
    counts, means, squares = moments[moments[:, 0] > 1].T
    return len(means) > 1 and bool(means.var() < np.median(squares / (counts - 1)))


def require_logs(sample: Values, stated: Scale | None, *, any_measure: bool = False) -> None:
    """Stops if a `sample` of the features may not be logs, unless the user has `stated` otherwise.

    A method that suits `any_measure` refuses only what has the size of raw counts or intensities.
    One feature alone can be any measure.
    """
    meant = None if stated is None else choice(stated, "values", get_args(Scale))
    if meant == "as-is" or len(sample) < 2:
        return
    if not isinstance(sample, np.ndarray):
        sample = _some_features(sample, _SAMPLE)
    glance = _some_features(sample, _GLANCE)
    census = Census.of(glance)
    if meant is None and census.finite > census.zeros + census.fractions:
        require_no_code(sample, "y", "set them to NaN")
    # So few features show the spread only roughly, so half as much growth calls for a closer look.
    is_doubtful = census.has_zeros_apart or unlike_logs(_thinned(sample, *_GLANCE), census, 0.2)
    if census.finite >= _FEWEST_VALUES and not is_doubtful:
        return
    sample = _without_odd_features(_some_features(sample, _SAMPLE))
    census = Census.of(sample)
    if census.largest <= LARGEST_LOG and (meant or any_measure or census.finite < _FEWEST_VALUES):
        return
    if doubt := unlike_logs(sample, census):
        raise InputError(
            f"y may not hold log values: {doubt}. Give counts to voom, intensities to log2 and "
            "methylation beta values to beta_to_m. To test the values unchanged, pass ",
            Option("values", "as-is"),
            ".",
        )
    require_measured_zeros(census, "y", "set them to NaN")


def missing_code(values: Values) -> tuple[float, float] | None:
    """A number that may stand for missing values, and its share. Only a sample is read."""
    return find_code(_some_features(values, (_SAMPLE[0], 24)), LARGEST_LOG)


def require_no_code(values: Values, name: str, way_out: str) -> None:
    if found := missing_code(values):
        raise InputError(
            f"About {100 * found[1]:.2g}% of the values of {name} are exactly {found[0]:g}, unlike "
            f"the rest. If they stand for missing values or for 'not detected', {way_out}. If they "
            "were measured, pass ",
            Option("values", "log" if abs(found[0]) <= LARGEST_LOG else "as-is"),
            ".",
        )


def require_measured_zeros(census: Census, name: str, way_out: str) -> None:
    if census.has_zeros_apart:
        raise InputError(
            f"{name} has zeros, and no other value below {census.lowest_nonzero:.3g}. If they "
            f"stand for missing values, {way_out}. If they were measured, pass ",
            Option("values", "log"),
            ".",
        )


def unlike_logs(values: Values, census: Census, growth: float = 0.4) -> str:
    """Why the values may not be logs, or an empty text. Only a sample of them is read.

    `growth` is the correlation of spread with level beyond which that counts against logs.
    """
    if census.largest > LARGEST_LOG:
        return (
            f"they {'are whole numbers, and ' * (not census.fractions)}reach {census.largest:,.7g}"
        )
    quantiles, spread_correlation, spread_ratio = _core.value_shape(_thinned(values, *_SAMPLE))
    lowest, low, quarter, middle, high = quantiles
    if lowest >= 0 and census.fractions < 0.1 * (census.finite - census.zeros):
        return "they are whole numbers"
    if census.lowest >= 0 and census.highest <= 1:
        return "all lie between 0 and 1"
    # Raw values spread at least √2 times as much at the top as at half that level.
    if spread_ratio < 1.3:
        return ""
    is_skewed = high - middle > 6 * (middle - low)
    # Where the spread about doubles with the level, as that of intensities does, less will do.
    growth *= 2 / 3 if spread_ratio > 1.85 else 1
    grows = is_skewed if math.isnan(spread_correlation) else spread_correlation > growth
    # Subtracting a background leaves some raw values below zero, but only a little.
    if quarter < 0 and -lowest > high / 5 and not (is_skewed and grows):
        return ""
    if lowest >= 0 and quarter > 0 and 0.5 < middle < 2:
        return "they are positive and lie around 1, as unlogged ratios do"
    return "their spread grows with their level" if grows else ""


def _without_odd_features(sample: Values) -> Values:
    """Constant features, and a few of absurd size, say nothing of the scale. They get a status."""
    low, high = sample.min(axis=1), sample.max(axis=1)
    if not (np.isfinite(low) & np.isfinite(high)).all():
        finite = np.where(np.isfinite(sample), sample, np.nan)
        low, high = np.fmin.reduce(finite, axis=1), np.fmax.reduce(finite, axis=1)
    varies, is_large = low < high, np.maximum(high, -low) > LARGEST_LOG
    are_few = np.count_nonzero(is_large & varies) <= max(1, len(sample) // 50)
    is_kept: NDArray[np.bool_] = varies & ~is_large if are_few else varies
    return sample if is_kept.all() else sample[is_kept]


def _some_features(values: Values, size: tuple[int, int]) -> Values:
    """About so many values, but from every sample, since one alone may be unlogged."""
    features = min(max(size[0] * size[1] // values.shape[1], size[0] // 10), size[0])
    return _thinned(values, features, values.shape[1])


def _thinned(values: Values, features: int, samples: int) -> Values:
    """A view of at most so many features and samples, evenly spaced."""
    return np.asarray(values[:: -(-len(values) // features), :: -(-values.shape[1] // samples)])
