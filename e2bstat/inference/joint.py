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

Crossed = tuple[Array, ...]  # what `crossed` gave for each imputed data set; empty if that is unknown


def crossed(each: Sequence[Totals]) -> Array | None:
    """Of all the subgroups' parameters, end to end, but zero within each. None if no key is shared."""
    codes = pd.factorize(np.concatenate([totals.keys for totals in each]))[0]
    counts = np.bincount(codes)
    if counts.max() < 2:
        return None
    signs, blocks = np.zeros(len(counts)), []
    for totals, own in zip(each, np.split(codes, np.cumsum([len(t.keys) for t in each[:-1]])), strict=True):
        shared = np.flatnonzero(counts[own] > 1)
        signs[own] = totals.signs
        places = sparse.csr_array((np.ones(len(shared)), (own[shared], shared)), (len(counts), len(own)))
        blocks.append(places @ sparse.csr_array(totals.values))
    joined = sparse.hstack(blocks, "csr")
    products = (joined.T @ joined.multiply(signs[:, None])).toarray()
    return products * (1 - block_diag(*(np.ones((totals.values.shape[1],) * 2) for totals in each)))


def correlated_homogeneity(estimates: GroupEstimates, between: Array, df: float) -> WaldTest:
    """As `homogeneity`, given the covariance `between` groups, which has `df` degrees of freedom."""
    imputations, groups, count = estimates.values.shape
    apart = block_diag(*estimates.covariances)
    joint = apart + between[:, :count, :, :count].reshape(apart.shape)
    against_first = np.kron(np.column_stack([-np.ones(groups - 1), np.eye(groups - 1)]), np.eye(count))
    apart, joint = (against_first @ each @ against_first.T for each in (apart, joint))
    if imputations == 1 and len(joint) <= (df + 1) / 2:
        return wald_test(Contrasts(against_first @ estimates.values.ravel(), joint, estimates.df.min()), df)
    # Too few clusters to invert so large a covariance. It is at most this many times the independent one.
    whitening = np.linalg.pinv(square_root(apart), 1e-7)
    bound = np.linalg.eigvalsh(whitening @ joint @ whitening.T)[-1]
    # The groups' variances come from the same clusters, so two of them are no steadier than one.
    shared = np.maximum(estimates.df / 2, count)
    return homogeneity(replace(estimates, covariances=bound * estimates.covariances, df=shared))
