import numpy as np
import pytest
import statsmodels.api as sm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import GRID, confounded, error

from e2bstat import DoseResponse
from e2bstat.curves import CURVES
from e2bstat.curves.interface import LeastSquares, NormalEquations
from e2bstat.rows.dose import Dose
from e2bstat.rows.interpolation import interpolate


def unadjusted(y, a, x, **options):
    return DoseResponse(y, a, x, method="none", **options).fit()


@pytest.mark.parametrize(("curve", "degree"), [("linear", 1), ("polynomial", 2)])
@pytest.mark.parametrize("family", ["Gaussian", "Binomial", "Poisson"])
def test_polynomials_match_statsmodels(curve, degree, family):
    y, a, x = confounded()
    y = {"Gaussian": y, "Binomial": 1.0 * (y > 0), "Poisson": np.floor(np.abs(y))}[family]
    family = getattr(sm.families, family)()
    fit = DoseResponse(y, 3 * a + 10, x, method="none", curve=curve, family=family).fit(cov_type="HC0")
    powers = np.vander(3 * a + 10, degree + 1, increasing=True)
    expected = sm.GLM(y, powers, family).fit(cov_type="HC0", tol=1e-12)
    np.testing.assert_allclose(fit.params, expected.params, rtol=1e-6)
    np.testing.assert_allclose(fit.bse, expected.bse, rtol=1e-6)


def test_piecewise_is_weighted_least_squares_on_hinges():
    y, a, x = confounded()
    fit = DoseResponse(y, a, x, method="entropy", curve="piecewise").fit()
    knots = np.unique(fit.curve.basis.knots)[:-1]

    def hinges(doses):
        return sm.add_constant(np.maximum(doses[:, None] - knots, 0), has_constant="add")

    expected = sm.WLS(y, hinges(a), weights=fit.weights).fit().predict(hinges(GRID))
    np.testing.assert_allclose(fit.predict(GRID), expected, atol=1e-8)


@pytest.mark.parametrize("curve", CURVES)
def test_every_curve_reproduces_a_line(curve):
    _, a, x = confounded()
    fit = DoseResponse(3 - 2 * a, a, x, method="entropy", curve=curve).fit()
    np.testing.assert_allclose(fit.predict(GRID), 3 - 2 * GRID, atol=1e-5)


@pytest.mark.parametrize("curve", ["spline", "local", "piecewise"])
def test_flexible_curves_follow_a_wave(curve):
    assert error(unadjusted(*confounded(3000, score=lambda x: 0 * x[:, 0], noise=0.5), curve=curve)) < 0.09


def test_the_spline_spends_parameters_only_where_the_curve_bends():
    def spent(curve):
        sets = (confounded(2000, seed, curve, score=lambda x: 0 * x[:, 0]) for seed in range(5))
        return np.mean([unadjusted(*data).curve.effective_df for data in sets])

    assert max(spent(np.zeros_like), spent(lambda a: a)) < 3 < 6 < spent(lambda a: np.sin(3 * a))


@settings(max_examples=15)
@given(
    curve=st.sampled_from(list(CURVES)),
    dose_scale=st.sampled_from([1e-6, 1.0, 1e5]),
    dose_shift=st.sampled_from([0.0, 3.0, 1e6]),
    outcome_scale=st.sampled_from([-1e-7, 1.0, 1e8]),
    outcome_shift=st.sampled_from([0.0, 1e5]),
)
def test_units_do_not_matter(curve, dose_scale, dose_shift, outcome_scale, outcome_shift):
    y, a, x = confounded(300)
    expected = unadjusted(y, a, x, curve=curve).get_prediction(GRID).summary_frame()
    fit = unadjusted((y + outcome_shift) * outcome_scale, (a + dose_shift) * dose_scale, x, curve=curve)
    found = fit.get_prediction((GRID + dose_shift) * dose_scale).summary_frame()
    np.testing.assert_allclose(found["mean"] / outcome_scale - outcome_shift, expected["mean"], atol=1e-4)
    np.testing.assert_allclose(found["mean_se"] / abs(outcome_scale), expected["mean_se"], rtol=1e-3)


@pytest.mark.parametrize("name", CURVES)
def test_torch_and_numpy_share_each_smoother(name):
    y, a, _ = confounded(200)
    curve = CURVES[name](Dose("dose", a, len(a), None), 2)
    design = curve.basis(a)
    gram = design.T @ design
    smoother = curve.tune(NormalEquations(gram, design.T @ y, gram)) if curve.tune else LeastSquares()
    moved = (design.T * np.linspace(0.5, 1.5, len(a))) @ design
    bread = smoother.bread(moved)
    np.testing.assert_allclose(smoother.bread(torch.from_numpy(moved), torch), bread, atol=1e-9)
    np.testing.assert_allclose(bread @ moved @ np.ones(len(gram)), 1, atol=1e-6)


def test_a_point_mass_gets_its_own_point():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 2))
    a = (x[:, 0] + rng.logistic(size=2000) > 0) * rng.gamma(2, size=2000)
    fit = DoseResponse(2 * (a > 0) + x[:, 0] + 0.5 * rng.normal(size=2000), a, x).fit()
    np.testing.assert_allclose(fit.predict([0, 0.2, 2]), [0, 2, 2], atol=0.15)


def test_a_piece_without_weight_is_refused():
    y, a, x = confounded()
    with pytest.raises(ValueError, match="too little weight"):
        DoseResponse(y, a, x, method=1.0 * (a < 0), curve="piecewise").fit()


def test_a_separated_logit_is_refused():
    _, a, x = confounded()
    with pytest.raises(ValueError, match="no finite logit"):
        unadjusted(1.0 * (a > 0), a, x, curve="linear", family="binomial")


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=40, unique=True), st.integers(0, 99))
def test_interpolation_matches_numpy(nodes, seed):
    rng = np.random.default_rng(seed)
    nodes, heights = np.sort(nodes).astype(float), rng.normal(size=len(nodes))
    values = np.r_[rng.uniform(-60, 60, 50), nodes]
    np.testing.assert_allclose(
        interpolate(values, nodes, heights), np.interp(values, nodes, heights), atol=1e-12
    )


@pytest.mark.parametrize("skew", [0.1, 1, 10])
@pytest.mark.parametrize("count", [1, 2, 3, 100, 3000])
def test_interpolation_of_many_values_finds_nodes_however_they_crowd(count, skew):
    rng = np.random.default_rng(count)
    values = rng.lognormal(sigma=skew, size=20_000)
    nodes, heights = np.sort(values[:count]), rng.normal(size=count)
    values = np.r_[values, -np.inf, np.inf]
    np.testing.assert_allclose(
        interpolate(values, nodes, heights), np.interp(values, nodes, heights), atol=1e-9
    )
