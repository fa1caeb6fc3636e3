"""What a curve is fitted to, and the sums over those rows that make its estimating equations."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from e2bstat.curves.basis import Predictor
from e2bstat.curves.family import Family
from e2bstat.curves.interface import Regression
from e2bstat.curves.noise import CurveNoise, ModelError, MomentNoise
from e2bstat.curves.settings import SETTINGS
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import SamplingDesign
from e2bstat.rows.keys import draw

Influence = Callable[[Block], Array]  # (n, k): each row's influence values for k sums


@dataclass(frozen=True)
class WeightedRows:
    """Rows with weights w, and outcomes y less what was `subtracted`.

    The equations are Σ w x (y − μ) = 0, plus any penalty. The `predictor` gives the link of μ, and its
    derivative x in the coefficients. For a plain curve, x holds the B-splines at the row's dose.
    """

    rows: Rows
    basis: Any  # a `Basis`, or a `SurfaceBasis`
    wide: Rows | None = None  # the same rows with all their columns, if those were narrowed
    # What an outcome model adds.
    model_df_share: float = 0.0  # of the degrees of freedom, that it took
    model_error: ModelError | None = None
    removed: bool = False  # whether its `confounding` is what was subtracted
    unweighted: "WeightedRows | None" = None  # the same rows without balancing weights
    averaging: Callable[[Regression], Influence] | None = None  # each row's, as one of those averaged over
    start: tuple[str, Array] | None = None  # a link, and a like curve's coefficients on it less its `level`
    dose_share: float = 1.0  # of the dose's variance, that the design keeps

    free_slope: ClassVar[bool] = False  # see `NormalEquations`
    local: ClassVar[bool] = True  # whether the design's columns are B-splines, which each hold a mean
    tolerance: ClassVar[float] = 1e-9  # of Fisher scoring
    # The steps that tune the smoother, which is then held so that scoring can converge. A risk that falls to
    # zero sinks by one unit a step, and until it has sunk it looks well known.
    tuning_steps: ClassVar[tuple[int, ...]] = (0, 1, 3, 5, 8, 12)

    @classmethod
    def of(cls, rows: Rows, basis: Any) -> "WeightedRows":
        return cls(rows.narrow(), basis, rows)

    @cached_property
    def sample(self) -> Block:
        return draw(self.rows, SETTINGS.sample_rows)

    @property
    def gram(self) -> Array:
        """B'WB."""
        return self._totals[0]

    @property
    def moment(self) -> Array:
        """B'W times the outcome less what was subtracted."""
        return self._totals[1][0]

    @property
    def imbalance(self) -> Array:
        """The part of the moment that is known confounding, which was neither subtracted nor balanced."""
        return self._totals[1][1]

    @property
    def observed(self) -> Array:
        """B'W times the outcome itself."""
        return self._totals[1][2]

    def predictor(self, coefficients: Array) -> Predictor:
        return self.basis.predictor(coefficients)

    def level(self, family: Family) -> Array:
        """The coefficients of the flat curve at the mean outcome."""
        mean = np.average(self.sample.outcome, weights=self.sample.weights)
        if not family.lower < mean < family.upper:  # a draw of rare events may hold none
            total, weight = self.rows.sum(lambda block: (block.weights @ block.outcome, block.weights.sum()))
            mean = total / weight
        return family.link(np.clip(mean, family.lower + 1e-300, family.upper - 1e-9)) * self.basis.level

    def score(self, family: Family, coefficients: Array) -> tuple[Array, Array]:
        """The Fisher information Σ w x x' dμ/dη at a curve, and the left side of the equations there."""
        if family.link_name == "identity":
            return self.gram, self.moment - self.gram @ coefficients
        return self._score(family, coefficients)

    def noise(self, family: Family, coefficients: Array, edf: float) -> MomentNoise:
        """The moment's modelled covariance, about a curve that has `edf` effective parameters."""
        sample, predictor = self.sample, self.predictor(coefficients)
        model = CurveNoise.fit(sample, predictor(sample), family, self.model_df_share + edf / len(sample))
        return replace(model.of_moment(self.rows, predictor), model_error=self.model_error)

    def covariance(self, noise: MomentNoise) -> Array:
        """Of the moment, for the smoother: the noise's in full, and the outcome model's error.

        The model's product bias bears on which shapes are likely, which the `unweighted` rows judge. In the
        fit itself it would let a prior's shape decide the slope.
        """
        if noise.model_error is None:
            return noise.total
        errors = noise.model_error.confounding[: -1 if self.unweighted else None]
        return noise.total + errors.T @ errors

    def small_sample(self, design: SamplingDesign, slopes: int) -> float:
        """The factor on the sandwich for parameters that were projected out, beside this many slopes."""
        return 1.0

    def score_map(self, fitted: Regression) -> Array:
        """What takes a row's score w x (y − μ) to its part in the equations."""
        return np.eye(self.basis.size)

    def cluster_corrections(self, corrections: Array, gram: Array) -> Array:
        """Bell and McCaffrey's matrices, as they apply to these rows' influence values."""
        return corrections

    def _score(self, family: Family, coefficients: Array) -> tuple[Array, Array]:
        predictor = self.predictor(coefficients)

        def sums(block: Block) -> tuple[Array, Array]:
            at, weights = predictor(block), block.weights
            residuals = block.adjusted - family.mean(at.eta)
            return at.design.gram(weights * family.slope(at.eta)), (weights * residuals) @ at.design

        information, score = self.rows.sum(sums)
        return information, score

    @cached_property
    def _totals(self) -> tuple[Array, ...]:
        basis = self.basis

        def sums(block: Block) -> tuple[Array, Array]:
            design, adjusted = basis.banded(block), block.adjusted
            responses = np.array([adjusted, adjusted - block.unconfounded, block.outcome])
            return design.gram(block.weights), (block.weights * responses) @ design

        return self.rows.sum(sums)
