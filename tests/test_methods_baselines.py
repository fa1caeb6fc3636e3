from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from causaldata import nhefs_complete
from scipy import stats

import e2bstat
from e2bstat.balance.options import BalanceOptions
from e2bstat.inference.covariance import through_weights
from e2bstat.inputs.source import Source
from e2bstat.records.options import FitOptions
from e2bstat.rows.design import SamplingDesign
from e2bstat.weights import entropy_sw, ipw, permutation
from e2bstat.weights.interface import Task

METHODS = [ipw, entropy_sw, permutation]


def draw(rows, seed=0, strength=0.4):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    dose = strength * (x[:, 0] - x[:, 1]) + rng.normal(size=rows)
    return dose + 2 * x[:, 0] + rng.normal(size=rows), dose, x


def weigh(method, study, options):
    return method.weigh(Task(study, None, None, None, options.balance, None, False, None, options.seed))


def weights_of(method, dose, x, options=None, **given):
    study = Source.from_arrays(None, dose, x, **given).study()
    return weigh(method, study, options or FitOptions()).rows.whole.weights


def line(y, dose, weights):
    return sm.WLS(y, sm.add_constant(dose), weights).fit().params


def test_ipw_reproduces_the_textbook_nhefs_coefficients():
    data = nhefs_complete.load_pandas().data.query("smokeintensity <= 25")
    formula = (
        "wt82_71 ~ poly(smkintensity82_71, 2) | sex + race + C(education) + C(exercise) + C(active) + age"
        " + I(age^2) + smokeintensity + I(smokeintensity^2) + smokeyrs + I(smokeyrs^2) + wt71 + I(wt71^2)"
    )
    study = Source.from_formula(formula, data, has_outcome=True).study()
    weights = weigh(ipw, study, FitOptions()).rows.whole.weights
    design = np.vander(data.smkintensity82_71.to_numpy(float), 3, increasing=True)
    fit = sm.WLS(data.wt82_71.to_numpy(float), design, weights).fit()
    assert fit.params.round(5).tolist() == [2.00452, -0.10899, 0.00269]


def test_ipw_is_the_ratio_of_two_normal_densities():
    _, dose, x = draw(300)
    model = sm.OLS(dose, sm.add_constant(x)).fit()
    given = stats.norm.pdf(dose, model.fittedvalues, np.sqrt(model.scale))
    ratio = stats.norm.pdf(dose, dose.mean(), dose.std(ddof=1)) / given
    np.testing.assert_allclose(weights_of(ipw, dose, x), ratio / ratio.mean(), rtol=1e-10)


def test_entropy_sw_is_entropy_balancing_from_the_stabilised_weights():
    _, dose, x = draw(300)
    base = np.random.default_rng(1).uniform(0.5, 2, 300)
    expected = e2bstat.Balance(dose, x, base_weights=base * weights_of(ipw, dose, x)).fit().weights
    np.testing.assert_allclose(weights_of(entropy_sw, dose, x, base_weights=base), expected, rtol=1e-6)


@pytest.mark.parametrize(("method", "tolerance"), [(ipw, 0), (entropy_sw, 0), (entropy_sw, 0.05)])
def test_the_sandwich_is_the_infinitesimal_jackknife(method, tolerance):
    y, dose, x = draw(80)
    sampling = np.random.default_rng(1).uniform(0.5, 2, 80)
    options = replace(FitOptions(), balance=BalanceOptions(tolerance=tolerance))

    def nudged(row, step):
        weights = sampling * (1 + step * (np.arange(80) == row))
        return line(y, dose, weights_of(method, dose, x, options, sample_weights=weights))

    influence = np.array([(nudged(row, 1e-3) - nudged(row, -1e-3)) / 2e-3 for row in range(80)])

    weighting = weigh(method, Source.from_arrays(y, dose, x, sample_weights=sampling).study(), options)
    weights, design = weighting.rows.whole.weights, sm.add_constant(dose)
    scores = design * (weights * (y - design @ line(y, dose, weights)))[:, None]
    bread = np.linalg.inv(design.T * weights @ design)
    meat = SamplingDesign().covariance(
        weighting.rows, through_weights(weighting.rows, lambda block: scores, weighting.equations)
    )
    np.testing.assert_allclose(bread @ meat @ bread, influence.T @ influence, rtol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_the_scale_of_the_sample_weights_does_not_matter_and_zero_works(method):
    _, dose, x = draw(400)
    sampling = np.r_[0, np.random.default_rng(1).uniform(0.5, 2, 399)]
    weights = weights_of(method, dose, x, sample_weights=sampling)
    np.testing.assert_allclose(
        weights_of(method, dose, x, sample_weights=1000 * sampling), weights, rtol=1e-6
    )
    assert weights[0] == 0 and weights.mean() == pytest.approx(1)


@pytest.mark.parametrize("method", [ipw, entropy_sw])
def test_units_and_redundant_columns_do_not_matter(method):
    _, dose, x = draw(400)
    messy = np.column_stack([x * [1e9, 1, 1] + [0, 1e6, 0], np.full(400, 0.1), x[:, 0] + x[:, 2]])
    np.testing.assert_allclose(weights_of(method, dose * 1e-6, messy), weights_of(method, dose, x), rtol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_sample_weights_recover_the_population(method):
    y, dose, x = draw(12_000, strength=0.25)
    chance = np.where(x[:, 0] > 0, 0.8, 0.2)
    kept = np.random.default_rng(1).random(len(y)) < chance
    weights = weights_of(method, dose[kept], x[kept], sample_weights=1 / chance[kept])
    np.testing.assert_allclose(line(y[kept], dose[kept], weights), [0, 1], atol=0.15)


def test_permutation_weights_approach_the_true_ones_and_follow_the_seed():
    _, dose, x = draw(3000)
    truth = stats.norm.logpdf(dose, 0, np.sqrt(1.32)) - stats.norm.logpdf(dose, 0.4 * (x[:, 0] - x[:, 1]))
    weights = weights_of(permutation, dose, x)
    assert np.corrcoef(np.log(weights), truth)[0, 1] > 0.95
    np.testing.assert_array_equal(weights_of(permutation, dose, x), weights)
    assert not np.array_equal(weights_of(permutation, dose, x, FitOptions(seed=1)), weights)


def test_permutation_weights_do_not_fit_noise():
    rng = np.random.default_rng(0)
    weights = weights_of(permutation, rng.normal(size=500), rng.normal(size=(500, 20)))
    assert 1 / np.mean(weights**2) > 0.9


@pytest.mark.parametrize("method", [ipw, permutation])
def test_base_weights_are_refused_where_nothing_is_balanced(method):
    _, dose, x = draw(50)
    with pytest.raises(ValueError, match="base_weights"):
        weights_of(method, dose, x, base_weights=np.ones(50))


@pytest.mark.parametrize("method", METHODS)
def test_a_dose_without_variance_of_its_own_is_refused(method):
    _, dose, x = draw(50)
    with pytest.raises(ValueError, match="determine the dose"):
        weights_of(method, x[:, 0] - 2 * x[:, 1], x)
    with pytest.raises(ValueError, match="only 4 rows"):
        weights_of(method, dose[:4], x[:4])
