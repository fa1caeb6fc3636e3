"""Functions of one confounder at a time, in a form that does not depend on its units or sign."""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.balance.kernels import independent
from e2bstat.outcome.builtin.loops import standardised
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.ranks import RankTransform, cosine_basis

FAR = 4.0  # standard deviations, beyond which squares and products level off


@dataclass(frozen=True)
class ConfounderBasis:
    """The columns that others do not determine, with the `leading` ones first."""

    columns: Array
    centres: Array
    scales: Array
    ranks: tuple[RankTransform | None, ...]  # None for a column of two values
    gaps: Array  # between such a column's two values, standardised
    leading: int

    @classmethod
    def fit(cls, sample: Block) -> "ConfounderBasis":
        values, shares = sample.confounders, sample.sample_weights / sample.sample_weights.sum()
        # Starting from one row leaves a constant column exactly zero.
        everything = np.arange(values.shape[1])
        centred = standardised(values, everything, values[0], np.ones(len(everything)))
        shifts = centred @ shares
        centred -= shifts[:, None]
        rooted = centred if sample.survey_weights is None else centred * np.sqrt(sample.survey_weights)
        covariance = rooted @ rooted.T / sample.sample_weights.sum()
        # In order of their correlation with the dose, so that not even rounding follows the columns' order.
        along = np.abs(centred @ (shares * sample.dose)) / np.sqrt(covariance.diagonal() + 1e-300)
        order = np.argsort(-along, kind="stable")
        kept = order[independent(covariance[np.ix_(order, order)], 1e-9)]
        scales = np.sqrt(covariance.diagonal()[kept])
        columns = (centred[place] / scale for place, scale in zip(kept, scales, strict=True))
        ranks = tuple(
            None if ((z == z.min()) | (z == z.max())).all() else RankTransform.fit(z) for z in columns
        )
        gaps = np.ptp(centred, axis=1)[kept] / scales
        return cls(kept, (values[0] + shifts)[kept], scales, ranks, gaps, len(kept))

    def led_by(self, relevance: Array) -> "ConfounderBasis":
        order = np.argsort(-relevance, kind="stable")
        ranks = tuple(self.ranks[place] for place in order)
        parts = self.columns[order], self.centres[order], self.scales[order], ranks, self.gaps[order]
        return ConfounderBasis(*parts, SETTINGS.leading)

    def straight(self) -> "ConfounderBasis":
        """With slopes alone."""
        return replace(self, leading=0)

    @property
    def curved(self) -> list[int]:
        """The places of the confounders that have a curve."""
        return [place for place in range(self.leading) if self.ranks[place] is not None]

    def standardised(self, block: Block) -> Array:
        """(p, n)."""
        return standardised(block.confounders, self.columns, self.centres, self.scales)

    def read(self, block: Block) -> tuple[dict[str, Array], Array]:
        """The features by name, each of shape (confounders, functions, n); and the kernel's input, (p, n).

        That input is a normal score, which tames skew, or for two values −1 and 1 but for a shift.
        """
        z = self.standardised(block)
        scores, places = np.empty((2, *z.shape), np.float32)
        for place, rank in enumerate(self.ranks):
            if rank is None:
                scores[place] = np.clip(z[place] * (2 / self.gaps[place]), -1e6, 1e6)
            else:
                places[place] = rank(z[place])
                scores[place] = _normal_score(0.004 + 0.992 * places[place])
        count = min(SETTINGS.waves, SETTINGS.all_waves // max(len(self.curved), 1))
        bounded = np.clip(z[: self.leading], -FAR, FAR)
        squares = bounded[self.curved, None]
        features = {
            "one": np.ones((1, 1, len(block))),
            "slope": z[:, None],
            "bounded": bounded[:, None],
            "square": np.square(squares, out=squares),
            "curve": smooth(places[self.curved], count).swapaxes(0, 1),
        }
        return features, scores


def _normal_score(share: Array) -> Array:
    """Tukey's approximation, which is within 1% and several times as quick as the exact quantile."""
    return 4.91 * (np.exp2(0.14 * np.log2(share)) - np.exp2(0.14 * np.log2(1 - share)))  # quicker than **


def smooth(place: Array, count: int) -> Array:
    """Cosines whose amplitude falls with frequency, so that equal prior variances favour smooth sums."""
    return cosine_basis(place, count, np.minimum(2 / np.arange(1, count + 1), 1.0))
