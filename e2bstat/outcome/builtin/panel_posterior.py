"""The fitted built-in model beside fixed effects, which follow any error in its terms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.curves.projection import without_effects
from e2bstat.outcome.builtin.posterior import Posterior
from e2bstat.outcome.builtin.terms import PROGNOSTIC, Features
from e2bstat.rows.blocks import Array, Block


@dataclass(frozen=True)
class PanelPosterior(Posterior):
    """A row's own curve includes its effects, since under a link they scale what the confounders do."""

    effects: Callable[[Block], Array]  # on the link's scale

    @property
    def average_scale(self) -> Family:
        """The link's, where confounding is an offset."""
        return self.model.family

    def with_row_curves(self, block: Block) -> Block:
        return self.with_effects(super().with_row_curves(block))

    def with_features(self, sample: Block, features: Features | None = None) -> tuple[Features, Block]:
        features, sample = super().with_features(sample, features)
        return features, self.with_effects(sample)

    def with_effects(self, block: Block) -> Block:
        """In place."""
        block.row_curves[:, PROGNOSTIC] += self.effects(block)
        return block

    def errors(self, sample: Block) -> Array:
        """Of the offset, less what the effects take of it, on the scale of Pearson's residuals."""
        features, sample = self.with_features(sample)
        splines, slopes = self.basis(sample.dose), self._slopes(sample, sample.dose)
        matrix = self.design.matrix(features, splines) - self._average_on_link(features, sample) @ splines.T
        without_effects(sample, matrix, slopes * sample.sample_weights)
        return self.evidence.root @ matrix * np.sqrt(slopes)

    def link_errors(self, sample: Block) -> Callable[[Array, Array], tuple[Array, Array]]:
        """(r, k) each: the errors in k weighted sums of the rows' linear predictors, and of the average's.

        The function takes the basis at the doses where the rows are read, and the weights, (n, k).
        """
        features, sample = self.with_features(sample)
        root, average = self.evidence.root, self._average_on_link(features, sample)
        return lambda splines, weights: (
            root @ (self.design.matrix(features, splines) @ weights),
            root @ (average @ (splines.T @ weights)),
        )

    def _average_on_link(self, features: Features, sample: Block) -> Array:
        """(columns, k): the derivative in the coefficients of the link of the population's curve."""
        slopes = self._across(sample)
        return self._average(features, slopes / slopes.sum(axis=0))
