"""From rows to all their features."""

from dataclasses import dataclass

import numpy as np

from e2bstat.data.keys import row_keys
from e2bstat.data.rows import Array, Block
from e2bstat.outcome.builtin.confounders import Marginals
from e2bstat.outcome.builtin.expected_dose import DoseModel, regress_dose
from e2bstat.outcome.builtin.kernel import JointKernel
from e2bstat.outcome.builtin.loops import add_product
from e2bstat.outcome.builtin.ridge import Ridge, ridge_features
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.builtin.terms import ADDITIVE, JOINT, Features, Loadings

# Each band of eigenfunctions has its own prior variance, so the data choose how rough the function is.
_BANDS = {"broad": slice(0, 12), "medium": slice(12, 40), "fine": slice(40, None)}


@dataclass(frozen=True)
class Reader:
    confounders: Marginals
    kernel: JointKernel
    dose_model: DoseModel
    ridges: tuple[Ridge, ...] = ()

    @classmethod
    def fit(cls, confounders: Marginals, sample: Block) -> tuple["Reader", Features]:
        """The reader, and the sample's features."""
        features, scores = confounders.read(sample)
        additive = regress_dose(sample, ADDITIVE, features)
        relevance = additive.relevance(confounders.curved)
        relevance = np.sqrt(relevance + SETTINGS.evenness / max(len(relevance), 1))
        kernel = JointKernel.fit(scores, row_keys(sample, with_outcome=False), relevance)
        kernel = kernel.knowing(scores)
        features |= _banded(kernel(scores))
        full = regress_dose(sample, (*ADDITIVE, *JOINT), features, additive)
        dose_model = DoseModel.of(full, sample, features)
        read = cls(confounders, kernel, dose_model)
        return read, read._with_expected(features)

    def __call__(self, block: Block, eigenfunctions: Array | None = None) -> Features:
        """The kernel's `eigenfunctions` at these rows are most of the work, and may be given."""
        features, scores = self._without_kernel(block)
        features |= _banded(self.kernel(scores) if eigenfunctions is None else eigenfunctions)
        return self._with_expected(features)

    def without_finest(self, features: Features) -> Features:
        """The same rows' features, had the kernel's last band been zero."""
        return self._with_expected(features | {"fine": 0 * features["fine"]})

    def beyond_finest(self, features: Features) -> float:
        """The kernel's variance past its last band, over the mean of that and the band's own."""
        held = {name: features[name][..., : SETTINGS.landmarks].var(axis=-1).sum() for name in _BANDS}
        beyond = max(self.kernel.variance - sum(held.values()), 0.0)
        return 2 * beyond / (beyond + held["fine"] + 1e-6)

    def eigenfunctions(self, block: Block) -> Array:
        return self.kernel(self.confounders.straight().read(block)[1])

    def sums(self, block: Block, loadings: Loadings) -> tuple[Array, Array]:
        """The features under `loadings`, (d, n), and the expected dose. Quicker than forming them all."""
        features, scores = self._without_kernel(block)
        both = (self.dose_model.loadings, loadings)
        joint = [
            np.hstack(
                [np.empty((len(each["one"]), 0)), *(each[name][:, 0] for name in _BANDS if name in each)]
            )
            for each in both
        ]
        of_dose, of_outcome = np.split(self.kernel.sums(scores, np.vstack(joint)), [len(joint[0])])
        features |= self.dose_model.features(of_dose + weighed(both[0], features, len(block)))
        return of_outcome + weighed(loadings, features, len(block)), features["expected rank"][0, 0]

    def _with_expected(self, features: Features) -> Features:
        """With the features of the dose that these ones predict."""
        rows = features["one"].shape[-1]
        return features | self.dose_model.features(weighed(self.dose_model.loadings, features, rows))

    def _without_kernel(self, block: Block) -> tuple[Features, Array]:
        features, scores = self.confounders.read(block)
        if self.ridges:
            features |= ridge_features(self.ridges, features["bounded"][:, 0])
        return features, scores


def _banded(eigenfunctions: Array) -> dict[str, Array]:
    return {name: eigenfunctions[None, band] for name, band in _BANDS.items()}


def weighed(loadings: Loadings, features: Features, rows: int) -> Array:
    """The sums of such features as there are, under their loadings."""
    total = np.zeros((len(loadings["one"]), rows))
    for name in (name for name in loadings if name in features):
        add_product(loadings[name].reshape(len(total), -1), features[name].reshape(-1, rows), total)
    return total
