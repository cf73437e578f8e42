"""A linear fit, and the two ways to test it."""

from __future__ import annotations

from dataclasses import dataclass

from .._base.types import VectorLike
from .estimates import Estimates
from .inference import Inference, ordinary_tests
from .moderated import ModeratedFit, moderate
from .prior import Estimator


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Estimates):
    """The result of `lm_fit`. Its arrays are in the order of the features.

    Attributes:
        features: The feature ids, if the matrix had any.
    """

    def e_bayes(
        self,
        *,
        equal_variances: bool = False,
        trend: bool | VectorLike = False,
        robust: bool = False,
        estimator: Estimator = "moments",
        winsor_tails: tuple[float, float] = (0.05, 0.1),
        proportion: float = 0.01,
        effect_sd: tuple[float, float] = (0.1, 4.0),
    ) -> ModeratedFit:
        """Shrink the residual variances towards a prior that all the features estimate.

        With random intercepts, the variance between the levels of each has a prior too. Each test
        then takes the variance that its own contrast draws on, and shrinks that as well. So it
        holds if a small group is noisier, or if subjects drift apart.

        Args:
            equal_variances: Trust the model's variances instead. That is Smyth's test, as in limma.
            trend: Let the prior variance follow the mean (``True``), or one value per feature.
            robust: Keep outlying variances from distorting the prior, and shrink them less.
            estimator: ``"moments"``, or ``"likelihood"``, which limma takes if the residual df
                differ.
            winsor_tails: The lower and upper share that robust moments clamp.
            proportion: For B, the share of features assumed to differ.
            effect_sd: For B, limits on the standard deviation of the true differences.

        >>> study = bs.simulate.two_groups(seed=1)
        >>> moderated = bs.lm_fit(study.values, "~ group", study.samples).e_bayes()
        >>> moderated.estimator, round(moderated.df_prior)
        ('moments', 4)
        """
        prior = trend, robust, estimator, winsor_tails
        return moderate(self, equal_variances, *prior, proportion, effect_sd)

    def ordinary(self) -> Inference:
        """The classical t- and F-tests, in which each feature has only its own variance.

        With random intercepts they are lmerTest's, on Satterthwaite's df.

        >>> fit = bs.lm_fit([1.0, 2.0, 4.0, 7.0], "~ g", {"g": list("aabb")})
        >>> fit.ordinary().statistics().t.round(3)
        array([2.53])
        """
        return ordinary_tests(self)
