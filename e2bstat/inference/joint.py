"""The covariance between the curves of subgroups that share clusters, strata or replicates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import block_diag

from e2bstat.inference.bands import square_root
from e2bstat.inference.estimate import Contrasts
from e2bstat.inference.heterogeneity import GroupEstimates, homogeneity
from e2bstat.inference.wald import WaldTest, wald_test
from e2bstat.rows.blocks import Array
from e2bstat.rows.design import Totals

# The result of `crossed` for each imputed data set. Empty if that is unknown.
CrossCovariances = tuple[Array, ...]


def crossed(subgroups: Sequence[Totals]) -> Array | None:
    """The covariance of the subgroups' stacked parameters, with the diagonal blocks set to zero.

    None if no two subgroups share a cluster, stratum or replicate.
    """
    units = pd.factorize(np.concatenate([totals.keys for totals in subgroups]))[0]
    shared = np.flatnonzero(np.bincount(units)[units] > 1)
    if not len(shared):
        return None
    stacked = sparse.csr_array(sparse.block_diag([totals.values for totals in subgroups]))[shared]
    by_unit = sparse.csr_array((np.ones(len(shared)), (units[shared], np.arange(len(shared)))))
    signs = np.concatenate([totals.signs for totals in subgroups])[shared, None]
    products = ((by_unit @ stacked).T @ (by_unit @ stacked.multiply(signs))).toarray()
    return products * (1 - block_diag(*(np.ones((totals.values.shape[1],) * 2) for totals in subgroups)))


def correlated_homogeneity(estimates: GroupEstimates, between: Array, df: float) -> WaldTest:
    """As `homogeneity`, given the covariance `between` groups, which has `df` degrees of freedom."""
    imputations, groups, q = estimates.values.shape
    within = block_diag(*estimates.covariances)
    contrasts = np.kron(np.column_stack([-np.ones(groups - 1), np.eye(groups - 1)]), np.eye(q))
    independent = contrasts @ within @ contrasts.T
    joint = contrasts @ (within + between[:, :q, :, :q].reshape(within.shape)) @ contrasts.T
    if imputations == 1 and len(joint) <= (df + 1) / 2:
        return wald_test(Contrasts(contrasts @ estimates.values.ravel(), joint, estimates.df.min()), df)
    # Too few clusters to invert so large a covariance. Bound it by a multiple of that under independence.
    whitening = np.linalg.pinv(square_root(independent), 1e-7)
    bound = np.linalg.eigvalsh(whitening @ joint @ whitening.T)[-1]
    # The groups' variances come from the same clusters, so their degrees of freedom do not add up.
    shared_df = np.maximum(estimates.df / 2, q)
    return homogeneity(replace(estimates, covariances=bound * estimates.covariances, df=shared_df))
