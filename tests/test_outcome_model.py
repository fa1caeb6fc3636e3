"""The built-in outcome model: its algebra against the textbook's, and what it can find."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import multivariate_normal
from simulated import confounded

from e2bstat import DoseResponse
from e2bstat.curves.family import FAMILIES
from e2bstat.outcome.adjustment import adjust
from e2bstat.outcome.builtin.evidence import maximise
from e2bstat.outcome.builtin.kernel import JointKernel
from e2bstat.outcome.builtin.loops import add_product
from e2bstat.outcome.builtin.noise import Noise
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.builtin.terms import Design, Kind
from e2bstat.rows.blocks import Block, MemoryRows
from e2bstat.rows.dose import Dose
from e2bstat.rows.ranks import cosine_basis

CONFOUNDING = {
    "square": lambda a, x: x[:, 0] ** 2 - 1,
    "step": lambda a, x: 2.0 * (x[:, 0] > 0) - 1,
    "product": lambda a, x: x[:, 0] * x[:, 1],
    "modifier": lambda a, x: a * x[:, 0],
    "ridge": lambda a, x: 2 * np.sin(x.sum(axis=1)),
    "many small": lambda a, x: np.tanh(x).sum(axis=1) / 2,
}


def fitted(y, a, x, family="gaussian", **columns):
    rows = MemoryRows(Block(a, x, y, **columns))
    family = family and FAMILIES[family]
    rows, found = adjust(rows, dose=Dose.of(rows, "a"), family=family, estimator=None, subtract=True, seed=0)
    return rows.whole, found


def study(rows=1000, columns=5):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    return rng, 0.4 * x[:, 0] + rng.normal(size=rows), x


@pytest.mark.parametrize("kind", CONFOUNDING)
def test_it_finds_each_kind_of_confounding(kind):
    rng, a, x = study()
    truth = CONFOUNDING[kind](a, x)
    block, _ = fitted(np.sin(a) + truth + 0.5 * rng.normal(size=1000), a, x)
    assert np.var(block.confounding - truth) < 0.08 * np.var(truth)


def test_it_finds_little_in_noise():
    rng, a, x = study(columns=50)
    fits = [fitted(rng.normal(size=1000), a, x) for _ in range(5)]
    assert np.median([np.var(block.confounding) for block, _ in fits]) < 0.03
    assert np.mean([found.posterior.evidence.noise for _, found in fits]) == pytest.approx(1, abs=0.12)


def test_the_posterior_is_about_as_wide_as_the_error():
    rng, a, x = study()
    truth = x[:, 0] + np.cos(x[:, 1]) + x[:, 2] * x[:, 3] / 3
    block, found = fitted(a + truth + rng.normal(size=1000), a, x)
    expected = np.mean(np.sum(found.posterior.errors(block) ** 2, axis=0))
    assert 0.6 < expected / np.var(block.confounding - truth) < 2.5


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_the_posterior_error_is_the_confoundings_derivative(family):
    rng, a, x = study(300, 3)
    block, found = fitted(1.0 * (rng.random(300) < expit(x[:, 0] + a / 2 - 1)), a, x, family)
    posterior, step = found.posterior, 1e-3 * found.posterior.evidence.root[30]

    def confounding(mean):
        moved = replace(posterior, evidence=replace(posterior.evidence, mean=mean))
        model, rows = moved.model, moved.with_row_curves(block)
        average = model.basis.interpolation @ model.average(MemoryRows(rows))
        return model.at(rows, a) - model.basis(a) @ average

    slope = (confounding(posterior.evidence.mean + step) - confounding(posterior.evidence.mean - step)) / 2e-3
    errors, weights = posterior.errors(block), rng.normal(size=(300, 2))
    np.testing.assert_allclose(errors[30], slope, atol=0.02 * np.abs(slope).max())
    summed = np.subtract(*posterior.sum_errors(block)(a, weights))
    np.testing.assert_allclose(summed[:-1], errors @ weights, atol=1e-6)


def test_it_chooses_the_link_that_the_effects_have():
    rng, a, x = study()
    multiplying = np.exp(x[:, 0] / 2 + a / 3) * rng.gamma(8, size=1000)
    adding = 12 + 2 * x[:, 0] + a + rng.normal(size=1000)
    links = [fitted(y, a, x, None)[1].model.family.link_name for y in (multiplying, adding.clip(0))]
    assert links == ["log", "identity"]


def test_under_the_log_link_the_fitted_total_is_the_observed_one():
    rng, a, x = study()
    y = np.exp(x[:, 0] / 2 + 1.5 * rng.normal(size=1000)) * (rng.random(1000) > 0.4)
    block, found = fitted(y, a, x, None)
    assert found.model.at(block, a).mean() == pytest.approx(y.mean(), rel=1e-3)


def test_a_few_events_are_not_fitted_one_by_one():
    rng, a, x = study(2000, 3)
    _, found = fitted(1.0 * (rng.random(2000) < expit(x[:, 0] - 5.5)), a, x, "binomial")
    assert found.posterior.df_share * 2000 < 30


def test_it_sees_a_cluster_shock():
    y, a, x = confounded(2000)
    clusters, shocks = np.arange(2000) % 100, np.random.default_rng(1).normal(size=100)
    _, found = fitted(y + shocks[clusters], a, x, clusters=clusters)
    assert found.posterior.shared == pytest.approx(shocks.var(), rel=0.25)


def test_copies_of_a_row_count_once_but_real_repeats_in_full():
    y, a, x = confounded(300)
    each = np.repeat(np.arange(300), 5)
    again = y[each] + 10 * np.random.default_rng(1).normal(size=1500)
    copied, repeated = (fitted(outcome, a[each], x[each])[1].posterior.rows for outcome in (y[each], again))
    assert copied == pytest.approx(300, rel=0.02) and repeated > 1300


def test_rows_beyond_the_first_fit_sharpen_the_model(monkeypatch):
    monkeypatch.setitem(vars(SETTINGS), "tuning_rows", 500)
    y, a, x = confounded(10_000)
    block, found = fitted(y, a, x)
    assert found.posterior.rows == pytest.approx(10_000, rel=0.01)
    assert np.var(block.confounding - 1.2 * x[:, 0] - x[:, 1] ** 2) < 0.01


@pytest.mark.parametrize("width", [4, 75])  # the second is inverted by halves
def test_the_posterior_and_the_evidence_are_those_of_the_normal_model(width):
    rng = np.random.default_rng(0)
    features = {"slope": rng.normal(size=(3, 1, 40)), "curve": rng.normal(size=(2, width, 40))}
    ones = np.ones((40, 1))
    design = Design.fit([Kind("slope"), Kind("curve")], features, {"one": ones[:1]}, ones, ones[:, 0] / 40)
    matrix = design.matrix(features, ones)
    y = matrix[0] + matrix[4] + rng.normal(size=40)
    both = np.vstack([matrix, y])
    found = maximise(design, both @ both.T, 40, {}, 3)

    slopes, curves = (kind * factors for kind, factors in found.variances.values())
    prior = np.diag(np.r_[slopes, np.repeat(curves, width)])
    covariance = np.linalg.inv(matrix @ matrix.T + np.linalg.inv(prior))
    np.testing.assert_allclose(found.mean, covariance @ matrix @ y)
    np.testing.assert_allclose(found.root.T @ found.root, found.noise * covariance, atol=1e-12)
    density = multivariate_normal(cov=found.noise * (np.eye(40) + matrix.T @ prior @ matrix)).logpdf(y)
    assert found.log_evidence - 20 * (1 + np.log(2 * np.pi)) == pytest.approx(density)
    assert slopes[0] > 3 * slopes[1:].max()


def test_the_eigenfunctions_give_back_the_kernel():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 400))
    kernel = JointKernel.fit(scores, np.ones(3))
    points, features = scores * kernel.stretch[:, None], kernel(scores)
    exact = 1 / (1 + np.sum((points[:, None] - points[..., None]) ** 2, axis=0))
    centring = np.eye(400) - 1 / 400
    missed = centring @ (exact - features.T @ features) @ centring
    assert np.linalg.norm(missed) < 0.02 * np.linalg.norm(centring @ exact @ centring)


@pytest.mark.parametrize("rows", [slice(100), slice(None), slice(50, None)])
def test_rows_that_the_kernel_knows_get_what_any_others_would(rows):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 400))
    kernel = JointKernel.fit(scores, np.ones(3))
    expected = kernel(scores[:, rows])
    np.testing.assert_allclose(kernel.cached_at(scores[:, :200])(scores[:, rows]), expected, atol=1e-4)
    coefficients = rng.normal(size=(3, len(expected))) * [[1], [0], [1e60]]
    sums = kernel.sums(scores[:, rows], coefficients)
    np.testing.assert_allclose(sums[:2], coefficients[:2] @ expected, atol=1e-3)
    np.testing.assert_allclose(sums[2], coefficients[2] @ expected, atol=1e57)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [0, 1, 2, 7, 8])
def test_the_compiled_waves_and_products_match_numpy(count, dtype):
    rng = np.random.default_rng(count)
    values, sizes = rng.uniform(size=(count, 1500)).astype(dtype), rng.normal(size=5)
    cosines = sizes[:, None, None] * np.cos(np.pi * np.arange(1, 6)[:, None, None] * values)
    np.testing.assert_allclose(cosine_basis(values, 5, sizes), cosines, atol=1e-4)
    coefficients, total = rng.normal(size=(3, count)) * rng.integers(2, size=(3, count)), np.ones((3, 1500))
    add_product(coefficients, values, total)
    np.testing.assert_allclose(total, 1 + coefficients @ values, atol=1e-12)


def test_whitening_inverts_the_noise_covariance():
    rng = np.random.default_rng(0)
    precision, clusters = rng.uniform(0.5, 2, 12), rng.permutation(np.arange(12) % 4)
    block = Block(np.zeros(12), np.zeros((12, 1)), clusters=clusters)
    matrix = Noise(FAMILIES["gaussian"], shared=0.7).whitened(np.eye(12), precision, block)
    covariance = np.diag(1 / precision) + 0.7 * (clusters[:, None] == clusters)
    np.testing.assert_allclose(matrix @ matrix.T, np.linalg.inv(covariance), atol=1e-12)


def test_the_expected_dose_takes_none_of_the_effect():
    gaps = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(400, 4))
        a = x[:, :3].sum(axis=1) / 3 + rng.normal(size=400)
        y = a / 2 + x[:, :3].sum(axis=1) + rng.normal(size=400)
        ours = DoseResponse(y, a, x, curve="linear", method="none", doubly_robust=True).fit()
        least_squares = np.linalg.lstsq(np.c_[a, x, np.ones(400)], y)[0]
        gaps.append(ours.contrast(1, 0).predicted_mean[0] - least_squares[0])
    assert abs(np.mean(gaps)) < 0.012  # a quarter of a standard error
