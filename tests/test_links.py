"""Curves that were fitted on another link than their family's."""

from dataclasses import replace

import numpy as np
import pytest
from textbook import draw, regress

from e2bstat import DoseResponse, pool
from e2bstat.inference.links import relinked
from e2bstat.results import SubgroupResults

DOSES = np.linspace(0.3, 3.7, 7)


def without_family(family, seed=0, rows=400, added=0):
    outcome, dose = draw(family, rows, seed)
    fit, _ = regress(outcome + added, dose, family=family)
    fit.analysis = replace(fit.analysis, family="gaussian")
    return fit


def on_identity(fit):
    return type(fit)(relinked(fit.curve, "identity"), fit.analysis, fit._diagnostics)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_predictions_follow_the_link_and_e_values_the_outcome(family):
    fit, named = without_family(family), regress(*draw(family), family=family)[0]
    for ask in (lambda each: each.get_prediction(DOSES), lambda each: each.derivative(DOSES)):
        assert ask(fit).summary_frame().equals(ask(named).summary_frame())
    difference = fit.contrast(3, 1).predicted_mean[0] / np.std(draw(family)[0])
    ratio = fit.predict(3) / fit.predict(1) if family == "binomial" else np.exp(0.91 * difference)
    assert fit.e_value(3, 1).ratio == pytest.approx(ratio)
    assert f"on the {fit.curve.link} scale" in fit.methods() and "Family" not in fit.summary().facts


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_curve_keeps_its_estimates_and_errors_on_another_link(family):
    fit = without_family(family)
    before, after = (each.contrast(DOSES, 2.1).summary_frame() for each in (fit, on_identity(fit)))
    np.testing.assert_allclose(after[["mean", "mean_se"]], before[["mean", "mean_se"]], atol=1e-3)


def test_fits_on_different_links_pool_on_the_widest():
    fits = [without_family("binomial"), without_family("poisson", 1), without_family("gaussian", 2)]
    assert pool(fits[:2]).curve.link == "log"
    np.testing.assert_allclose(
        pool(fits).predict(DOSES), np.mean([fit.predict(DOSES) for fit in fits], axis=0), atol=1e-3
    )


def test_subgroups_are_parallel_on_their_familys_scale():
    low, high = (without_family("poisson", rows=20_000, added=added) for added in (0, 1))
    fits = SubgroupResults({"low": low, "high": high}, "arm", False)
    assert fits.test_parallel().pvalue > 0.5 and fits.test_equal().pvalue < 1e-6
    mixed = SubgroupResults({"low": on_identity(low), "high": high}, "arm", False)
    assert mixed.test_equal().statistic == pytest.approx(fits.test_equal().statistic, rel=0.01)
    for fit in (low, high):
        fit.analysis = replace(fit.analysis, family="poisson")
    assert fits.test_parallel().pvalue < 1e-6


def test_a_slight_but_clear_curve_is_as_sharp_under_a_link_as_without():
    rng = np.random.default_rng(0)
    a, x = rng.uniform(-2, 2, 600), rng.normal(size=600)
    y, doses = 100 + 3 * np.sin(4 * a) + 0.1 * rng.normal(size=600), np.linspace(-1.8, 1.8, 25)
    plain, logged = (
        DoseResponse(y, a, x, method="entropy", family=family).fit().get_prediction(doses)
        for family in ("gaussian", "poisson")
    )
    assert logged.se_mean.mean() == pytest.approx(plain.se_mean.mean(), rel=0.2)
