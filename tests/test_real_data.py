"""The default on real data, and the values that others have published for it."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from e2bstat import Balance, DoseResponse, Training

COUNTY = "lpopul + perc1019 + perc2029 + percblack + percmale + rpcunemins"
BY_STATE = {"cov_type": "cluster", "cov_kwds": {"groups": "statefips"}}
FORMULAS = {
    "card": "wage ~ s(educ) | age + black + south66 + smsa66 + momdad14 + nearc4",
    "counties": f"murdrate ~ s(rpcincmaint) | {COUNTY}",
    "lalonde": "re78 ~ s(re75) | age + educ + race + married + nodegree + re74",
    "medical_costs": "med ~ s(ndisease) | age + sex + black + health + physlim + linc + lfam + educdec",
    "schools": "read ~ s(expenditure) | students + english + lunch + calworks + income",
    "nhefs": "wt82_71 ~ s(smkintensity82_71) | sex + race + age + C(education) + smokeintensity + smokeyrs"
    " + C(exercise) + C(active) + wt71",
}


@pytest.fixture
def model(real_data):
    def make(name, change=lambda data: data, **options):
        return DoseResponse.from_formula(FORMULAS[name], change(real_data(name)), **options)

    return make


@pytest.mark.parametrize("name", FORMULAS)
def test_the_default_fits_and_draws(model, name):
    fit = model(name).fit()
    frame = fit.get_prediction(np.linspace(*fit.dose_range, 30)).summary_frame(simultaneous=True)
    assert np.isfinite(frame).all(axis=None) and (frame["mean_se"] > 0).all()
    table = fit.balance.table()
    table = table[table["kind"] == "confounder"]
    assert table["constrained"].all() == (name in ("card", "nhefs")) == ("Relaxed" not in str(fit.summary()))
    assert (table["after"].abs() <= np.where(table["constrained"], 1e-6, table["before"].abs() + 0.05)).all()
    untrained = model(name, training=Training(steps=0)).fit()
    assert fit.ess > max(0.2 * fit.nobs, 0.8 * untrained.ess)
    assert fit.get_prediction().se_mean.mean() < 1.2 * untrained.get_prediction().se_mean.mean()
    assert "Caution" not in str(fit.summary())
    figure = Figure()
    assert fit.plot(figure.subplots()).get_xlabel() == fit.analysis.dose
    figure.draw_without_rendering()


def test_the_county_slope_matches_weightit(real_data):
    """From WeightIt 2.0.0: `weightit(method = "ebal")`, then `lm_weightit`, plain and with `cluster`."""
    line = DoseResponse.from_formula(
        f"murdrate ~ rpcincmaint | {COUNTY}", real_data("counties"), method="entropy"
    )
    plain, clustered = line.fit(), line.fit(**BY_STATE)
    assert (plain.ess, plain.weights.max()) == pytest.approx((1471.184353, 14.205771), rel=1e-6)
    slope = [values["rpcincmaint"] for values in (plain.params, plain.bse, clustered.bse)]
    assert slope == pytest.approx([1.2939478e-3, 2.2197829e-4, 2.7072117e-4], rel=1e-5)


def test_clusters_by_state_widen_the_county_band(model, real_data):
    plain, clustered = model("counties").fit(), model("counties").fit(**BY_STATE)
    assert clustered.df_resid <= real_data("counties")["statefips"].nunique() - 1
    assert (
        np.ptp(clustered.get_prediction().conf_int(), axis=1).mean()
        > np.ptp(plain.get_prediction().conf_int(), axis=1).mean()
    )


def test_the_lalonde_weights_match_weightit(real_data):
    formula = "re75 ~ age + educ + married + nodegree + re74"
    fit = Balance.from_formula(formula, real_data("lalonde"), moments=2, marginal_moments=3).fit()
    largest = fit.weights.nlargest(5)
    assert fit.ess == pytest.approx(239.19, abs=0.005)
    assert (largest.index + 1).tolist() == [180, 171, 166, 200, 484]
    np.testing.assert_allclose(largest, [17.664, 10.251, 8.518, 7.602, 6.755], atol=5e-4)


def test_inverse_probability_weights_match_hernan_and_robins(real_data):
    data = real_data("nhefs").query("smokeintensity <= 25")
    curved = " + ".join(f"{name} + I({name}^2)" for name in ("age", "smokeintensity", "smokeyrs", "wt71"))
    factors = "sex + race + C(education) + C(exercise) + C(active)"
    formula = f"wt82_71 ~ poly(smkintensity82_71, 2) | {factors} + {curved}"
    fit = DoseResponse.from_formula(formula, data, method="ipw").fit(cov_type="HC0")
    np.testing.assert_allclose(fit.params, [2.00452, -0.10899, 0.00269], atol=5e-6)
    np.testing.assert_allclose(fit.bse, [0.29512, 0.03154, 0.00242], atol=5e-6)


def test_the_return_to_schooling_agrees_with_card(real_data):
    """Card (1995), table 2, has 0.075 (0.003) a year by least squares, with experience held fixed."""
    regions = " + ".join(f"reg66{region}" for region in range(2, 10))
    formula = f"lwage ~ educ | exper + expersq + black + south + smsa + smsa66 + {regions}"
    fit = DoseResponse.from_formula(formula, real_data("card")).fit()
    assert abs(fit.params["educ"] - 0.075) < 1.96 * (fit.bse["educ"] + 0.003) < 0.03


def test_survey_weights_set_the_population(model, real_data):
    data, fit = real_data("card"), model("card", sample_weights="weight").fit()
    for name in ("age", "black", "educ"):
        population = np.average(data[name], weights=data["weight"])
        assert np.average(data[name], weights=fit.weights) == pytest.approx(population, rel=1e-5)


@pytest.mark.parametrize(("family", "highest"), [("binomial", 1), ("poisson", np.inf)])
def test_costs_stay_in_their_range(model, family, highest):
    fit = model(
        "medical_costs", lambda data: data.assign(med=data["med"].clip(0, highest)), family=family
    ).fit()
    bounds = fit.get_prediction(np.linspace(*fit.dose_range, 30)).conf_int()
    assert bounds.min() > 0 and bounds.max() < highest
