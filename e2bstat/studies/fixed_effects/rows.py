"""What a curve is fitted to beside fixed effects: the shared equations, under a profiled predictor."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.optimize import nnls

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import Family
from e2bstat.curves.interface import Regression
from e2bstat.curves.noise import MomentNoise
from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.rows.blocks import Array, Block, MemoryRows
from e2bstat.rows.design import SamplingDesign
from e2bstat.studies.fixed_effects.influence import averaging, model_errors, offsets
from e2bstat.studies.fixed_effects.panel import Panel, whole_of
from e2bstat.studies.fixed_effects.profile import Profile, ProfiledCurve


@dataclass(frozen=True, kw_only=True)
class PanelRows(WeightedRows):
    panel: Panel
    profile: Profile

    # With so little of the dose's variation left, a slope that was shrunk to zero would often be missed.
    free_slope = True
    local = False

    def predictor(self, coefficients: Array) -> ProfiledCurve:
        return self.profile.at(coefficients)

    @cached_property
    def sample(self) -> Block:
        """Without its clusters, since the effects take any random intercept."""
        return replace(super().sample, clusters=None)

    def noise(self, family: Family, coefficients: Array, edf: float) -> MomentNoise:
        """Shocks may last within a cluster, so the total has the clusters' design effect on a slope."""
        curve, whole = self.predictor(coefficients), whole_of(self.rows)
        if family.link_name == "log":
            means = np.exp(curve.linear_predictor(self.sample))
            family = replace(family, variance=_negative_binomial(self.sample, means))
        inflation, design_effect = self.small_sample(SamplingDesign(), 0), 1.0
        if whole.clusters is not None:
            residuals = whole.unconfounded - family.mean(curve.linear_predictor(whole))
            scores = whole.weights * residuals * self.panel.demeaning.dose(whole)
            together = np.sum(np.bincount(whole.clusters, scores) ** 2)
            design_effect = max(together / inflation / (scores @ scores + 1e-300), 1.0)
        independent = inflation * super().noise(family, coefficients, edf).independent
        to_design = np.vstack([np.eye(len(coefficients)), curve.constant])
        error = self.model_error and self.model_error.mapped(to_design)
        return MomentNoise(independent, design_effect * independent, error)

    def small_sample(self, design: SamplingDesign, slopes: int) -> float:
        return self.panel.small_sample(whole_of(self.rows), design, slopes)

    def score_map(self, fitted: Regression) -> Array:
        return self.predictor(fitted.coefficients).within

    def cluster_corrections(self, corrections: Array, gram: Array) -> Array:
        """A cluster's part in the level holds its effects, which must not be carried into the shape."""
        level = gram.sum(axis=0) / gram.sum()
        moved = corrections @ level
        return corrections - (moved - np.outer(moved.sum(axis=1), level))[:, :, None]

    def _score(self, family: Family, coefficients: Array) -> tuple[Array, Array]:
        """The weights balance what the effects leave, so the level's equation, ᾱ = 0, goes without them."""
        curve, (gram, score) = self.predictor(coefficients), super()._score(family, coefficients)
        level = curve.information * curve.constant
        gram = curve.within @ gram @ curve.within.T + np.outer(level, curve.constant)
        return gram, curve.within @ score + curve.mean_effect * level

    @cached_property
    def _totals(self) -> tuple[Array, ...]:
        """Those of the working response at the flat curve, so that they also test it."""
        gram, score = self._score(self.panel.family, flat := self.level(self.panel.family))
        curve, imbalance = self.predictor(flat), np.zeros(len(flat))
        if whole_of(self.rows).confounding.any():
            (imbalance,) = self.rows.sum(lambda rows: (rows.weights * rows.confounding @ curve(rows).design,))
        return gram, np.array([gram @ flat + score, curve.within @ imbalance])


def _negative_binomial(sample: Block, means: Array) -> Callable[[Array], Array]:
    """A variance function, aμ + bμ². The effects spread the means so widely that no fixed power would do."""
    weights = sample.weights * sample.noise
    typical = np.average(means, weights=weights)
    pearson = (sample.unconfounded - means) ** 2 / np.maximum(means * sample.known_variance, 1e-150)
    roots = np.sqrt(weights * means) / (means + typical)
    (a, b), _ = nnls(np.column_stack([roots, roots * means / typical]), roots * pearson)
    return lambda means: means * (max(a, 1e-24 * typical) + b / typical * means)


def panel_rows(rows: MemoryRows, panel: Panel, basis: Basis, adjustment: Adjustment | None) -> PanelRows:
    """From rows with their final weights. Effects add on the link's scale, so confounding is an offset."""
    zeros, removes = np.zeros(len(rows)), adjustment is not None and adjustment.removes
    columns = {
        "offset": offsets(rows, adjustment) if adjustment and removes else zeros,
        "confounding": zeros if adjustment is None else rows.whole.confounding - rows.whole.subtracted,
        "subtracted": zeros,
        "noise": panel.informative.astype(float),  # the effects fit the other rows exactly
    }
    profile = Profile((rows := rows.with_columns(**columns)).whole, panel.effects, basis, panel.family)
    data = PanelRows(
        rows,
        basis,
        removed=not rows.whole.confounders.shape[1],
        averaging=partial(averaging, profile, adjustment if removes else None),
        dose_share=panel.absorbed.dose_share,
        panel=panel,
        profile=profile,
    )
    return adjustment.with_error(data, *model_errors(rows, basis, adjustment)) if adjustment else data
