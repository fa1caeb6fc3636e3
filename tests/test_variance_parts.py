from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

import e2bstat
from e2bstat import DoseResponse, datasets
from e2bstat.curves.noise import ModelError
from e2bstat.inference.estimate import VariancePart

DATA = datasets.simulate(400)
DOSES = [4.0, 5.0, 6.0]


def fit_to(formula="outcome ~ s(dose) | age", data=DATA, cov_type="default", **options):
    return DoseResponse.from_formula(formula, data, **{"method": "entropy", **options}).fit(cov_type=cov_type)


def imputed(**options):
    return [fit_to(data=datasets.simulate(300, seed), **options) for seed in range(3)]


@pytest.mark.parametrize(
    "make",
    [
        lambda: fit_to(method="e2b"),
        lambda: fit_to(method="e2b", doubly_robust=False),
        lambda: fit_to("event ~ s(dose) | age", family="binomial"),
        lambda: fit_to(by="female"),
        lambda: e2bstat.pool(imputed()),
        lambda: e2bstat.pool(imputed(by="female")),
    ],
)
def test_the_parts_sum_to_the_squared_standard_error(make):
    fit = make()
    parts, frame = fit.variance_parts(DOSES), fit.get_prediction(DOSES).summary_frame()
    assert parts.index.equals(frame.index) and (parts >= 0).all(axis=None)
    np.testing.assert_allclose(parts.sum(axis=1), frame["mean_se"] ** 2, rtol=1e-7)


def test_the_sampling_part_of_a_plain_line_is_statsmodels_sandwich():
    parts = fit_to("outcome ~ dose | age", method="none", cov_type="HC0").variance_parts(DOSES)
    theirs = sm.OLS(DATA["outcome"], sm.add_constant(DATA["dose"])).fit(cov_type="HC0")
    assert list(parts) == ["sampling"]
    np.testing.assert_allclose(parts["sampling"], theirs.get_prediction(sm.add_constant(DOSES)).se_mean ** 2)


def test_pooled_parts_are_the_mean_of_each_and_the_spread_between():
    fits = imputed(family="gaussian")  # on one link, where the rules hold exactly
    parts = e2bstat.pool(fits).variance_parts(DOSES)
    within = sum(fit.variance_parts(DOSES) for fit in fits) / 3
    np.testing.assert_allclose(parts[within.columns], within, rtol=1e-6)
    between = np.var([fit.predict(DOSES) for fit in fits], axis=0, ddof=1)
    np.testing.assert_allclose(parts["imputation"], between * 4 / 3, rtol=1e-6)


def test_the_wording_follows_the_parts():
    fit = fit_to()
    first = fit.curve.parts[0]
    added = VariancePart("drift", "the drift", first.covariance, "which is slow")
    absent = VariancePart("tide", "the tide", 0 * first.covariance)
    fit.curve = replace(fit.curve, parts=(first, added, absent))
    assert fit.summary().facts["Intervals"] == f"{first.wording}, plus the drift"
    assert "plus the drift, which is slow." in fit.methods() and "tide" not in fit.methods()


def test_every_kind_of_fit_has_a_balance_table():
    single, fits, each = fit_to(), fit_to(by="female"), imputed()
    assert single.balance_table().equals(single.balance.table())
    assert fits.balance_table().loc[1].equals(fits[1].balance.table())
    worst = np.max([fit.balance.table()["before"].abs() for fit in each], axis=0)
    np.testing.assert_allclose(e2bstat.pool(each).balance_table()["before"].abs(), worst)
    assert e2bstat.pool(imputed(by="female")).balance_table().index.names[0] == "female"


def part_of(fit, name):
    return next(part.covariance for part in fit.curve.parts if part.name == name)


def line_and_its_map(**options):
    """A straight line under the default, its rows, and the map from their outcomes to its parameters."""
    fit = fit_to("outcome ~ dose | age + income + female", method="e2b", **options)
    weighting = fit._diagnostics.fit.weighting
    block = weighting.rows.whole
    design = sm.add_constant(block.dose)
    weighted = design.T * block.weights
    return fit, weighting.adjustment, block, np.linalg.solve(weighted @ design, weighted)


def test_the_outcome_models_part_is_the_spread_of_the_line_over_its_posterior():
    fit, adjustment, block, to_line = line_and_its_map(doubly_robust=False)
    posterior = adjustment.posterior
    product = posterior.product_bias * posterior.read.dose_model.score(block.dose)
    errors = np.vstack([posterior.errors(block), product])
    lines = to_line @ errors.T @ np.random.default_rng(0).normal(size=(len(errors), 20_000))
    np.testing.assert_allclose(part_of(fit, "outcome_model"), np.cov(lines), rtol=0.05)


@pytest.mark.parametrize("balanced", [0.0, 0.5, 1.0])
def test_the_two_parts_give_the_exact_variance_of_least_squares_and_any_weights(balanced):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3))
    a = x @ [1.0, 0.5, 0] + rng.normal(size=400)
    x, basis = x - x.mean(axis=0), sm.add_constant(a)
    design = np.column_stack([basis, x])
    weighted = basis.T * np.exp(-balanced * (a * (x @ [1.0, 0.5, 0])).clip(-3, 3) / 2)
    to_moment = weighted - weighted @ x @ np.linalg.pinv(design)[2:]
    root = np.linalg.cholesky(np.linalg.inv(design.T @ design)).T
    error = ModelError(root[:, 2:] @ (weighted @ x).T, root @ (weighted @ design).T)
    carried, rest = error.given(noise := weighted @ weighted.T)
    np.testing.assert_allclose(carried @ noise @ carried.T + rest, to_moment @ to_moment.T, rtol=1e-6)


def test_the_imbalance_is_the_square_of_the_line_through_the_confounding():
    fit, _, block, to_line = line_and_its_map(doubly_robust=False)
    bias = to_line @ block.confounding
    np.testing.assert_allclose(part_of(fit, "imbalance"), np.outer(bias, bias), rtol=1e-5, atol=1e-12)


def test_the_sampling_part_holds_the_error_of_the_confounders_mean():
    """With no noise and a dose at random, the level is as uncertain as the mean of the confounder."""
    dose, x = np.random.default_rng(0).normal(size=(2, 800))
    fit = e2bstat.DoseResponse(dose + 3 * x, dose, x, curve="linear").fit()
    assert fit.variance_parts([0])["sampling"].item() == pytest.approx(9 * x.var() / 800, rel=0.05)


def test_unseen_noise_fills_in_where_no_event_happened():
    rng = np.random.default_rng(0)
    dose, x = rng.uniform(size=2000), rng.normal(size=2000)
    events = (rng.random(2000) < 0.02) & (np.abs(dose - 0.1) > 0.1)
    fit = e2bstat.DoseResponse(events, dose, x, method="none", curve="local", family="gaussian").fit()
    without, usual = (fit.variance_parts(doses).mean() for doses in ([0.01], np.linspace(0.3, 0.9, 13)))
    assert without["unseen_noise"] > without["sampling"] and usual["unseen_noise"] < usual["sampling"] / 2


def test_the_smoothing_part_is_about_the_smoothers_squared_bias():
    dose, grid = np.linspace(0, 1, 400), np.linspace(0.05, 0.95, 19)
    x, misses, parts = np.cos(np.arange(400)), [], []
    for seed in range(20):
        outcome = np.sin(9 * dose) + np.random.default_rng(seed).normal(size=400)
        fit = e2bstat.DoseResponse(outcome, dose, x, method="none").fit()
        misses.append(fit.predict(grid) - np.sin(9 * grid))
        parts.append(fit.variance_parts(grid)["smoothing"].mean())
    assert 0.7 < np.mean(parts) / np.mean(np.mean(misses, axis=0) ** 2) < 5


@pytest.mark.parametrize("method", ["e2b", "permutation", "entropy", "entropy-sw", "ipw"])
def test_the_docstring_names_the_weights_that_the_default_holds_fixed(method):
    fixed = " ".join(e2bstat.DoseResponse.fit.__doc__.split()).partition("It holds")[2].partition("fixed")[0]
    data = e2bstat.datasets.simulate(300)
    fit = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", data, method=method).fit()
    assert (fit._diagnostics.fit.weighting.equations is None) == (f'"{method}"' in fixed)
