"""Sums over B-splines in banded form, against SciPy's dense ones."""

import numpy as np
import pytest
import torch

from e2bstat.curves.basis import Basis
from e2bstat.learn.moments import Gram, Moments
from e2bstat.rows.blocks import Block


@pytest.mark.parametrize("point_mass", [None, -1.0])
@pytest.mark.parametrize(("degree", "pieces"), [(1, 1), (1, 6), (2, 2), (3, 1), (3, 13), (5, 1)])
def test_each_product_is_the_dense_one(degree, pieces, point_mass):
    rng = np.random.default_rng(pieces)
    breaks = np.sort(rng.uniform(size=pieces + 1))
    doses = np.r_[breaks, -1.0, -1.0, rng.uniform(-0.1, 1.1, 50)]
    basis, other = Basis.splines(breaks, degree, point_mass), Basis.splines(np.arange(3.0), 2)
    block = Block(doses, np.empty((len(doses), 0)))
    banded, dense = basis.banded(block), basis(doses)
    weights, matrix = rng.uniform(size=(2, len(doses))), rng.uniform(size=(basis.size, basis.size))
    pairs = [
        (banded.dense(weights[0]), dense * weights[0, :, None]),
        (banded @ matrix, dense @ matrix),
        (basis.mixed(matrix[0], doses), dense @ matrix[0]),
        (weights @ banded, weights @ dense),
        (banded.gram(weights[0]), (dense.T * weights[0]) @ dense),
        (banded.gram(weights[0], other.banded(block)), (dense.T * weights[0]) @ other(doses)),
        (banded.quadratic(matrix), np.diag(dense @ matrix @ dense.T)),
    ]
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, atol=1e-11 * np.abs(expected).max())


def test_trainings_moments_and_their_derivative():
    rng = np.random.default_rng(0)
    doses, responses = np.r_[0.0, rng.uniform(size=19)], rng.normal(size=(20, 5))
    basis = Basis.splines(np.linspace(0, 1, 4), 3, 0.0)
    weights = torch.tensor(rng.uniform(size=20), requires_grad=True)
    arguments = weights, basis.banded(Block(doses, np.empty((20, 0)))), responses
    expected = (basis(doses).T * weights.detach().numpy()) @ responses
    np.testing.assert_allclose(Moments.apply(*arguments).detach(), expected, atol=1e-12)
    assert torch.autograd.gradcheck(Moments.apply, arguments)
    assert torch.autograd.gradcheck(Gram.apply, arguments[:2])
