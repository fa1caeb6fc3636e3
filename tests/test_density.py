import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from e2bstat.learn.density import DoseDensity


def log_density(doses, at=None, weights=None):
    weights = np.ones(len(doses)) if weights is None else weights
    return DoseDensity.fit(doses, weights).log_density(doses if at is None else at)


@pytest.mark.parametrize("truth", [stats.norm(3, 2), stats.lognorm(1), stats.t(2), stats.gamma(3)])
def test_it_is_near_the_true_density(truth):
    doses = truth.rvs(5000, random_state=0)
    assert np.abs(log_density(doses) - truth.logpdf(doses)).mean() < 0.08


def test_it_integrates_to_one():
    grid = np.linspace(-10, 10, 4001)
    density = np.exp(log_density(stats.norm.rvs(size=2000, random_state=0), grid))
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=0.005)


@given(st.floats(-6, 6), st.floats(-100, 100), st.sampled_from([-1, 1]))
def test_it_follows_the_units_of_the_dose(exponent, shift, sign):
    doses, scale = stats.gamma(2).rvs(300, random_state=0), 10**exponent
    moved = log_density(sign * scale * (doses + shift))
    np.testing.assert_allclose(moved + np.log(scale), log_density(doses), atol=1e-6)


def test_a_far_outlier_leaves_the_rest_alone():
    doses = stats.norm.rvs(size=1000, random_state=0)
    assert np.abs(log_density(np.r_[doses, 1e9], doses) - log_density(doses)).mean() < 0.03


@pytest.mark.parametrize("zeros", [0.3, 0.5, 0.999])
def test_a_point_mass_is_the_peak_and_all_stays_finite(zeros):
    doses = np.where(np.arange(1000) < 1000 * zeros, 0, stats.gamma(4).rvs(1000, random_state=0))
    values = log_density(doses, np.r_[doses, -1e50, 1e50])
    assert np.isfinite(values).all() and values[0] == values.max()


def test_weights_tilt_it_and_their_scale_does_not_matter():
    doses = stats.norm.rvs(size=20_000, random_state=0)
    weights, grid = np.exp(doses / 2), np.linspace(-1, 2, 7)
    np.testing.assert_allclose(log_density(doses, grid, weights), stats.norm(0.5).logpdf(grid), atol=0.08)
    np.testing.assert_allclose(log_density(doses, grid, 1000 * weights), log_density(doses, grid, weights))
