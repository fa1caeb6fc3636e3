"""Boosted trees beside the smooth model, for what it misses of the outcome and of the dose."""

from dataclasses import dataclass

import numpy as np

from e2bstat.curves.projection import without_effects
from e2bstat.outcome.builtin.boosting import Bins, Boosted
from e2bstat.outcome.builtin.confounders import FAR, smooth
from e2bstat.outcome.builtin.settings import TREES
from e2bstat.outcome.builtin.terms import Features, Loadings
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.keys import keys_of, row_keys
from e2bstat.rows.ranks import RankTransform


@dataclass(frozen=True)
class Folds:
    """A cluster shares a fold, as otherwise do rows with one dose and the same confounders."""

    units: Array  # in order
    folds: Array

    @classmethod
    def of(cls, sample: Block) -> tuple["Folds", Array]:
        """With the sample's own."""
        units, first, which = np.unique(_units(sample), return_index=True, return_inverse=True)
        folds = (keys_of(sample)[first] % np.uint64(TREES.folds)).astype(int)
        return cls(units, folds), folds[which]

    def __call__(self, block: Block) -> Array:
        """No tree saw a unit outside the sample, so it may take its neighbour's fold."""
        return self.folds[np.searchsorted(self.units[:-1], _units(block))]


def _training_rows(sample: Block, folds: Array) -> Array:
    """(folds, n). Copies of a held-out row are held out too, even from another cluster."""
    held = folds == np.arange(TREES.folds)[:, None]
    if sample.clusters is None:
        return ~held
    cells = row_keys(sample, with_outcome=False)
    return ~np.array([np.isin(cells, cells[each]) for each in held])


def _units(block: Block) -> Array:
    return row_keys(block, with_outcome=False) if block.clusters is None else block.clusters


@dataclass(frozen=True)
class Trees:
    """They see the leading confounders, and the smooth model's scores for the outcome and the dose."""

    loadings: Loadings  # of the smooth prognostic score, standardised
    folds: Folds
    boosted: tuple[Boosted | None, ...]  # what they add to each score
    ranks: RankTransform

    @classmethod
    def fit(
        cls, sample: Block, loadings: Loadings, inputs: Array, residuals: Array, precisions: Array
    ) -> "Trees | None":
        """`inputs` start with the two scores, and `residuals`, (2, n), are in the units of those."""
        bins, (folds, own) = Bins.of(inputs), Folds.of(sample)
        training, straight = _training_rows(sample, own), np.vstack([np.ones(len(sample)), inputs])
        # The dose's model was fitted to fewer rows, and trees would be slow to mend its linear errors.
        weighted = straight * precisions[1]
        residuals[1] -= np.linalg.lstsq(weighted @ straight.T, weighted @ residuals[1], 1e-10)[0] @ straight
        boosted = tuple(
            Boosted.fit(
                bins, own, training, without_effects(sample, target, weights), weights / weights.mean()
            )
            for target, weights in zip(residuals, precisions, strict=True)
        )
        return cls(loadings, folds, boosted, RankTransform.fit(inputs[0])) if any(boosted) else None

    def added(self, block: Block, inputs: Array) -> Array:
        """(2, n): to the prognostic score, and to the expected dose."""
        folds = self.folds(block)
        return np.array([each(inputs, folds) if each else np.zeros(len(block)) for each in self.boosted])

    def features(self, added: Array, score: Array) -> Features:
        """From the whole prognostic score."""
        return {
            "trees": added[[each is not None for each in self.boosted], None],
            "score": np.clip(score, -FAR, FAR)[None, None],
            "score curve": smooth(self.ranks(score), 4)[None],
        }
