"""Clusters of unequal leverage, against Bell and McCaffrey's formulas on whole hat matrices."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import e2bstat
from e2bstat import DoseResponse
from e2bstat.curves.basis import Basis
from e2bstat.curves.family import FAMILIES
from e2bstat.curves.interface import Curve
from e2bstat.curves.regression import regress
from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.inference.estimate import VariancePart, satterthwaite_df
from e2bstat.inference.leverage import cluster_leverage
from e2bstat.rows import blocks as rows_module
from e2bstat.rows.blocks import Block, MemoryRows
from e2bstat.rows.design import SamplingDesign

LOPSIDED = np.r_[294, np.full(49, 4)]


def clustered(sizes, seed):
    rng = np.random.default_rng(seed)
    cluster = np.repeat(np.arange(len(sizes)), sizes)
    x, shocks = rng.normal(size=len(cluster)), rng.normal(size=(2, len(sizes)))[:, cluster]
    a = x / 2 + shocks[0] / 2 + rng.normal(size=len(cluster))
    y = a / 2 + x + 0.7 * shocks[1] + rng.normal(size=len(cluster))
    return pd.DataFrame({"y": y, "a": a, "x": x, "cluster": cluster})


def fit(data, method="entropy", **options):
    model = DoseResponse.from_formula("y ~ s(a) | x", data, method=method, **options)
    return model.fit(cov_type="cluster", cov_kwds={"groups": "cluster"})


@settings(max_examples=20)
@given(st.lists(st.integers(10, 60), min_size=5, max_size=10), st.integers(0, 1000))
def test_a_line_gets_the_bias_reduced_sandwich_and_its_degrees_of_freedom(sizes, seed):
    data = clustered(sizes, seed)
    y, a, cluster = (data[name].to_numpy() for name in ("y", "a", "cluster"))
    rows = MemoryRows(Block(a, a[:, None], y, clusters=cluster, weights=np.ones(len(a))))
    basis, family = Basis.splines(np.array([a.min(), a.max()]), 1), FAMILIES["gaussian"]
    fitted, x = regress(WeightedRows(rows, basis), Curve(basis, None), family), basis(a)
    heavy = cluster_leverage(WeightedRows(rows, basis), SamplingDesign(clusters=len(sizes)), fitted)
    bread = np.linalg.inv(x.T @ x)
    rest = np.eye(len(a)) - x @ bread @ x.T
    spread = heavy.covariance(rows, lambda block: x * (rest @ y)[:, None])
    part = VariancePart("sampling", "", spread, shares=heavy.shares).mapped(bread)

    slope, pulls = np.array([-1.0, 1.0]), []
    for code in range(len(sizes)):
        own = cluster == code
        values, axes = np.linalg.eigh(rest[np.ix_(own, own)])
        pulls.append(slope @ bread @ x[own].T @ (axes / np.sqrt(values)) @ axes.T @ rest[own])
    products = np.array(pulls) @ np.array(pulls).T
    assert slope @ part.covariance @ slope == pytest.approx(np.sum((np.array(pulls) @ y) ** 2))
    exact = np.trace(products) ** 2 / np.sum(products**2)
    assert satterthwaite_df([part], slope[None, None])[0] == pytest.approx(exact, rel=0.25)


def test_blocks_and_the_order_of_rows_change_nothing(monkeypatch):
    data = clustered(LOPSIDED, 0)
    expected = fit(data).get_prediction([-1, 0, 1]).summary_frame()
    monkeypatch.setattr(rows_module, "BLOCK_ROWS", 64)
    found = fit(data.sample(frac=1, random_state=0)).get_prediction([-1, 0, 1]).summary_frame()
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_intervals_cover_when_one_cluster_holds_most_rows():
    doses, covered = np.array([-1.0, 0.0, 1.0]), []
    for seed in range(40):
        lower, upper = fit(clustered(LOPSIDED, seed), "e2b").get_prediction(doses).conf_int().T
        covered.append((lower <= doses / 2) & (doses / 2 <= upper))
    assert np.mean(covered) >= 0.9


def test_degrees_of_freedom_follow_the_leverage_into_files_and_pools(tmp_path):
    lopsided, even = fit(clustered(LOPSIDED, 0)), fit(clustered(np.full(50, 10), 0))
    assert lopsided.df_resid == even.df_resid == 49
    df = lopsided.get_prediction(0.5).df
    assert df < 10 and 20 < even.get_prediction(0.5).df <= 49
    assert lopsided.test_flat().df_denom < even.test_flat().df_denom
    lopsided.save(tmp_path / "fit.e2b")
    assert e2bstat.load(tmp_path / "fit.e2b").get_prediction(0.5).df == pytest.approx(df)
    assert e2bstat.pool([lopsided, fit(clustered(LOPSIDED, 1))]).get_prediction(0.5).df < 10


def test_a_plain_line_keeps_the_textbook_degrees_of_freedom():
    model = DoseResponse.from_formula("y ~ a | x", clustered(LOPSIDED, 0), method="entropy")
    assert model.fit(0, "cluster", {"groups": "cluster"}).get_prediction(0.5).df == 49


def test_a_thin_tail_does_not_widen_the_whole_band():
    data = clustered(np.full(50, 10), 0)
    curve = fit(data).get_prediction(np.linspace(data["a"].min(), data["a"].max(), 31))
    growth = np.diff(curve.conf_int(simultaneous=True)) / np.diff(curve.conf_int())
    assert growth.min() > 1 and growth[15] < 1.6
