"""Boosted trees beside the smooth outcome model."""

import dask.array as da
import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from e2bstat import DoseResponse
from e2bstat.outcome.builtin.boosting import Bins, Boosted
from e2bstat.outcome.builtin.settings import TREES


def trees_of(fit):
    return fit._diagnostics.fit.weighting.adjustment.posterior.read.trees


def outside(folds):
    return folds != np.arange(TREES.folds)[:, None]


def under_a_rule(rows, seed=0):
    """A dose without effect, given by a rule that no column holds."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.uniform(40, 90, rows), rng.lognormal(size=rows), rng.integers(3, size=rows)])
    eligible = (x[:, 0] >= 65) & (x[:, 1] < 2)
    return 2 * eligible + rng.normal(size=rows), 2 * eligible + rng.normal(size=rows), x


@pytest.fixture(scope="module")
def ruled():
    y, a, x = under_a_rule(6000)
    return y, a, x, DoseResponse(y, a, x).fit()


def test_a_tree_makes_the_splits_that_scikit_learn_makes():
    rng = np.random.default_rng(0)
    inputs, folds = rng.integers(6, size=(3, 40_000)).astype(float), np.arange(40_000) % TREES.folds
    target = 4.0 * (inputs[0] > 2) + 2 * (inputs[1] > 1) + (inputs[0] > 2) * (inputs[2] > 3)
    found = Boosted.fit(Bins.of(inputs), folds, outside(folds), target, np.ones(len(target)))
    nodes = 2 ** (TREES.depth + 1)
    first = Boosted(found.inputs[:, :nodes], found.values[:, :nodes], 0.0, 0.0)(inputs, folds) / TREES.rate
    theirs = DecisionTreeRegressor(max_depth=TREES.depth).fit(inputs.T[folds > 0], target[folds > 0])
    np.testing.assert_allclose(first[folds == 0], theirs.predict(inputs.T[folds == 0]), rtol=0.03)
    np.testing.assert_allclose(found(inputs, folds), target, atol=0.01)


def test_no_row_is_predicted_by_trees_that_saw_it():
    rng = np.random.default_rng(0)
    inputs, folds = rng.normal(size=(2, 4000)), np.arange(4000) % TREES.folds
    target = np.sign(inputs[0]) + 5 * (folds == 0) * (inputs[1] > 0)
    predicted = Boosted.fit(Bins.of(inputs), folds, outside(folds), target, np.ones(4000))(inputs, folds)
    assert abs(np.corrcoef(predicted[folds == 0], inputs[1, folds == 0])[0, 1]) < 0.1
    assert np.corrcoef(predicted[folds == 1], inputs[1, folds == 1])[0, 1] > 0.3


def test_trees_do_not_learn_doses_from_copies_in_other_clusters():
    rng = np.random.default_rng(0)
    shops, households = rng.integers(400, size=4000), rng.integers(200, size=4000)
    x, a = rng.normal(size=(400, 3))[shops], rng.normal(size=400)[shops]
    model = DoseResponse(a + x[:, 0] + rng.normal(size=4000), a, x)
    assert trees_of(model.fit(cov_type="cluster", cov_kwds={"groups": households})) is None


def test_trees_stay_out_where_the_smooth_model_is_right():
    x, noise = np.random.default_rng(0).normal(size=(2, 6000, 3))
    a = x.sum(axis=1) / 2 + noise[:, 0]
    assert trees_of(DoseResponse(a + x[:, 0] + noise[:, 1], a, x).fit()) is None


def test_a_rule_in_the_confounders_is_no_effect_and_the_interval_shrinks_with_the_rows(ruled):
    small, large = (fit.contrast(2, 0) for fit in (ruled[3], DoseResponse(*under_a_rule(24_000)).fit()))
    for found in (small, large):
        assert abs(found.predicted_mean[0]) < 2.5 * found.se_mean[0]
    assert large.se_mean[0] < min(0.8 * small.se_mean[0], 0.03)


@pytest.mark.parametrize(
    "change",
    [
        lambda y, a, x: (y[::-1], a[::-1], x[::-1]),
        lambda y, a, x: (y, a, x[:, ::-1]),
        lambda y, a, x: (y, a, x * [1e9, 1, 1e-6] + [0, 3, 0]),
        lambda *columns: tuple(da.from_array(each, chunks=(2500, -1)[: each.ndim]) for each in columns),
    ],
    ids=["rows", "columns", "units", "dask"],
)
def test_the_curve_does_not_follow_how_the_table_is_laid_out(ruled, change):
    *columns, fit = ruled
    assert trees_of(fit) is not None
    wanted, found = (each.get_prediction([-1, 1, 3]) for each in (fit, DoseResponse(*change(*columns)).fit()))
    assert (np.abs(found.predicted_mean - wanted.predicted_mean) < 0.1 * wanted.se_mean).all()


def test_a_cluster_shares_a_fold(ruled):
    y, a, x, _ = ruled
    fit = DoseResponse(y, a, x).fit(cov_type="cluster", cov_kwds={"groups": np.arange(6000) // 10})
    folds = trees_of(fit).folds(fit._diagnostics.fit.weighting.rows.whole).reshape(-1, 10)
    assert (folds == folds[:, :1]).all() and np.bincount(folds[:, 0]).min() > 100
