"""From rows to all their features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from e2bstat.outcome.builtin.confounders import ConfounderBasis
from e2bstat.outcome.builtin.expected_dose import DoseModel, regress_dose
from e2bstat.outcome.builtin.kernel import JointKernel
from e2bstat.outcome.builtin.loops import add_product
from e2bstat.outcome.builtin.modifier import ModifierTerms
from e2bstat.outcome.builtin.noise import Noise
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.builtin.single_index import SingleIndex, index_features
from e2bstat.outcome.builtin.terms import ADDITIVE, JOINT, Features, Loadings
from e2bstat.outcome.builtin.trees import Trees
from e2bstat.rows.blocks import Array, Block

# Each band of eigenfunctions has its own prior variance, so the data choose how rough the function is.
_BANDS = {"broad": slice(0, 12), "medium": slice(12, 40), "fine": slice(40, None)}


@dataclass(frozen=True)
class FeatureMap:
    confounders: ConfounderBasis
    kernel: JointKernel
    dose_model: DoseModel
    indices: tuple[SingleIndex, ...] = ()
    trees: Trees | None = None
    modifier: ModifierTerms | None = None

    @classmethod
    def fit(cls, confounders: ConfounderBasis, sample: Block, noise: Noise) -> tuple["FeatureMap", Features]:
        """The map, and the sample's features. The `noise` is that of the dose's model."""
        features, scores = confounders.read(sample)
        additive = regress_dose(sample, ADDITIVE, features, noise)
        relevance = additive.relevance(confounders.curved)
        relevance = np.sqrt(relevance + SETTINGS.base_relevance / max(len(relevance), 1))
        kernel = JointKernel.fit(scores, relevance)
        kernel = kernel.cached_at(scores)
        features |= _banded(kernel(scores))
        full = regress_dose(sample, (*ADDITIVE, *JOINT), features, noise, additive)
        dose_model = DoseModel.of(full, sample, features)
        read = cls(confounders, kernel, dose_model, modifier=ModifierTerms.fit(sample))
        return read, read._with_scores(sample, features)

    def __call__(self, block: Block) -> Features:
        features, scores = self._without_kernel(block)
        return self._with_scores(block, features | _banded(self.kernel(scores)))

    def cached_at(self, block: Block) -> "FeatureMap":
        """With the eigenfunctions cached for rows that are read many times: they are most of the work."""
        return replace(self, kernel=self.kernel.cached_at(self.confounders.straight().read(block)[1]))

    def sums(self, block: Block, loadings: Loadings) -> tuple[Array, Array]:
        """The features under `loadings`, (d, n), and the expected dose. Quicker than forming them all."""
        features, scores = self._without_kernel(block)
        sets = [loadings, self.dose_model.loadings, *([self.trees.loadings] if self.trees else [])]
        joint = [_on_eigenfunctions(each) for each in sets]
        own, *others = np.split(self.kernel.sums(scores, np.vstack(joint)), np.cumsum([*map(len, joint)]))
        features = self._with_scores(block, features, *others[:2])
        return own + weighted_sums(loadings, features, len(block)), features["expected rank"][0, 0]

    def tree_inputs(self, features: Features, score: Array) -> Array:
        """(2 + leading, n), from the smooth model's features and its prognostic score."""
        slopes = features["slope"][: self.confounders.leading, 0]
        return np.vstack([score, features["expected rank"][0], slopes])

    def _with_scores(
        self, block: Block, features: Features, of_dose: Any = 0.0, of_score: Any = 0.0
    ) -> Features:
        """With the features that these ones predict. The last two hold any kernel terms that they lack."""
        expected = of_dose + weighted_sums(self.dose_model.loadings, features, len(block))
        features = features | self.dose_model.features(expected)
        if self.modifier is not None:
            features |= self.modifier.features(block, expected[0])
        if self.trees is None:
            return features
        score = (of_score + weighted_sums(self.trees.loadings, features, len(block)))[0]
        added = self.trees.added(block, self.tree_inputs(features, score))
        if (of_doses := self.trees.boosted[1]) is not None:
            # A row's own dose also tells where it lies, by the leverage that it would have had in the trees.
            rest = self.dose_model.score(block.dose) / self.dose_model.spread - expected[0] - added[1]
            added[1] += of_doses.error * rest
        expected[0] += added[1]
        return features | self.dose_model.features(expected) | self.trees.features(added, score + added[0])

    def _without_kernel(self, block: Block) -> tuple[Features, Array]:
        features, scores = self.confounders.read(block)
        if self.indices:
            features |= index_features(self.indices, features["bounded"][:, 0])
        return features, scores


def _on_eigenfunctions(loadings: Loadings) -> Array:
    bands = (loadings[name][:, 0] for name in _BANDS if name in loadings)
    return np.hstack([np.empty((len(loadings["one"]), 0)), *bands])


def _banded(eigenfunctions: Array) -> dict[str, Array]:
    return {name: eigenfunctions[None, band] for name, band in _BANDS.items()}


def weighted_sums(loadings: Loadings, features: Features, rows: int) -> Array:
    """The sums of such features as there are, under their loadings."""
    total = np.zeros((len(loadings["one"]), rows))
    for name in (name for name in loadings if name in features):
        add_product(loadings[name].reshape(len(total), -1), features[name].reshape(-1, rows), total)
    return total
