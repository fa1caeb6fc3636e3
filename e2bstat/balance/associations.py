"""How strongly features go with the dose, before and after weighting."""

import numpy as np

from e2bstat.balance.constraints import Candidates
from e2bstat.rows.blocks import Array, Block, Rows


def associations(rows: Rows, candidates: Candidates) -> Array:
    """(2, K, P): each dose function against each feature, under the sampling weights and under "weights".

    A correlation is the weighted covariance over the standard deviations before weighting, so that weights
    cannot hide imbalance by changing a spread. For a point mass it is the standardised gap in means.
    """

    def sums(block: Block) -> tuple[Array]:
        features, doses = candidates.read(block)
        tile = candidates.tile(features, doses, np.ones(len(block)), float, crossed=False)
        factors = np.vstack([np.ones(len(block)), doses])
        return (np.vstack([factors * block.sample_weights, factors * block.weights]) @ tile,)

    moments = rows.sum(sums)[0].reshape(2, -1, candidates.marginals) / len(rows)
    means = moments[:, 0]
    values = (
        moments[:, 1:, : candidates.width]
        - means[:, candidates.width :, None] * means[:, None, : candidates.width]
    )
    if candidates.functions.point_mass is not None:
        scale = candidates.standard.scale[candidates.width + 1]
        share = candidates.standard.center[candidates.width + 1] + scale * means[:, candidates.width + 1]
        values[:, 1] *= (scale / np.maximum(share * (1 - share), 1e-300))[:, None]
    return values
