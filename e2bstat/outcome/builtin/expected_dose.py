"""The generalised propensity model: the mean of the dose's normal score, and of the dose, given x."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from e2bstat.curves.projection import without_effects
from e2bstat.outcome.builtin.boosting import Boosted
from e2bstat.outcome.builtin.confounders import FAR, smooth
from e2bstat.outcome.builtin.noise import Noise
from e2bstat.outcome.builtin.regression import Fitted, Regressions
from e2bstat.outcome.builtin.terms import CURVE, Features, Kind, Loadings
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.interpolation import interpolate
from e2bstat.rows.ranks import RankTransform


@dataclass(frozen=True)
class DoseModel:
    doses: Array  # distinct, in order
    scores: Array  # their normal scores
    loadings: Loadings  # of the expected score and the expected dose, standardised; and of its straight part
    rank: RankTransform  # of the expected score
    spread: float  # its standard deviation
    noise: float  # the score's residual standard deviation
    error: float  # the mean square error of its nonlinear terms, over the square of `noise`

    @classmethod
    def of(cls, fitted: Fitted, sample: Block, features: Features) -> "DoseModel":
        """From `regress_dose`. The dose itself is fitted under the same prior, at little cost."""
        shares, evidence = sample.sample_weights / sample.sample_weights.sum(), fitted.evidence
        matrix = fitted.design.matrix(features, np.ones((len(sample), 1)))
        counts = fitted.likelihood.noise.counts(sample)
        raw = counts * without_effects(sample, sample.dose - shares @ sample.dose, counts)
        both = np.array([evidence.mean, evidence.root.T @ (evidence.root @ (matrix @ raw)) / evidence.noise])
        both[:, 0] = 0.0  # the level
        expected = both @ matrix
        spreads = np.sqrt(expected**2 @ shares) + 1e-300
        each = [fitted.design.collapsed(coefficients)[1] for coefficients in both / spreads[:, None]]
        loadings = {name: np.array([own[name][1:].sum(axis=0) for own in each]) for name in each[0]}
        loadings = {name: np.stack([*two, two[1] * (name == "slope")]) for name, two in loadings.items()}
        doses, scores, which = _normal_scores(sample)
        rest = max(np.sqrt(shares @ (scores[which] - expected[0]) ** 2), 1e-3)
        error = fitted.design.nonlinear_df(evidence.edf) / counts.sum()
        rank = RankTransform.fit(expected[0] / spreads[0])
        return cls(doses, scores, loadings, rank, spreads[0], rest, error)

    def boosted(self, trees: Boosted | None) -> "DoseModel":
        """With the noise that these trees leave, and their own error."""
        if trees is None:
            return self
        return replace(self, noise=self.noise * np.sqrt(trees.left), error=self.error + trees.error)

    def features(self, expected: Array) -> Features:
        """From the expected score, the expected dose and its straight part, (3, n)."""
        score, dose, straight = expected
        curve = np.vstack([smooth(self.rank(score), 4), np.clip(score, -FAR, FAR) ** 2 / 3])
        return {
            "expected rank": score[None, None],
            "expected dose": dose[None, None],
            "expected straight": straight[None, None],
            "expected curve": curve[None],
        }

    def score(self, doses: Array) -> Array:
        return interpolate(doses, self.doses, self.scores)

    def residual_and_log_ratio(self, block: Block) -> Array:
        """(2, n): each dose's standardised residual, and its log conditional over marginal density."""
        return normal_residual_and_log_ratio(
            self.score(block.dose), self.spread * block.expected_dose, self.noise
        )


def normal_residual_and_log_ratio(score: Array, mean: Array, noise: float) -> Array:
    """For a standard normal `score` that has this conditional mean and standard deviation."""
    residual = (score - mean) / noise
    return np.array([residual, (score**2 - residual**2) / 2 - np.log(noise)])


def regress_dose(
    sample: Block, kinds: Sequence[Kind], features: Features, noise: Noise, start: Fitted | None = None
) -> Fitted:
    _, scores, which = _normal_scores(sample)
    scored = replace(sample, outcome=scores[which])
    regressions = Regressions(scored, np.ones((len(sample), 1)), {"one": np.ones((1, 1))})
    return regressions.fit((CURVE[0], *kinds), features, noise, start)


def _normal_scores(sample: Block) -> tuple[Array, Array, Array]:
    """The distinct doses, their scores, and each row's place among them."""
    doses, which = np.unique(sample.dose, return_inverse=True)
    mass = np.bincount(which, sample.sample_weights) / sample.sample_weights.sum()
    scores = ndtri(np.clip(np.cumsum(mass) - mass / 2, 0.3 / len(sample), 1 - 0.3 / len(sample)))
    return doses, scores - mass @ scores, which
