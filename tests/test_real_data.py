"""The default on real data, and the values that others have published for it."""

import numpy as np
import pytest
from causaldata import nhefs_complete
from matplotlib.figure import Figure

from e2bstat import Balance, DoseResponse

FORMULAS = {
    "pm25_cmr_2010": "cmr ~ s(pm25) | . - fips",
    "lalonde": "re78 ~ s(re75) | age + educ + race + married + nodegree + re74",
    "nmes": "TOTALEXP ~ s(packyears) | AGESMOKE + LASTAGE + MALE + C(RACE3) + C(beltuse) + C(educate)"
    " + C(marital) + C(SREGION) + C(POVSTALB)",
    "jobcorps": "y ~ s(d) | .",
    "lottery_winners": "yearn_7 ~ s(yearlpr) | male + workthen + tixbot + yearw + agew + educ"
    " + xearn_1 + xearn_2 + xearn_3 + xearn_4 + xearn_5 + xearn_6",
    "nhefs": "wt82_71 ~ s(smkintensity82_71) | sex + race + age + C(education) + smokeintensity + smokeyrs"
    " + C(exercise) + C(active) + wt71",
}


@pytest.fixture
def model(real_data):
    def make(name, change=lambda data: data, **options):
        data = nhefs_complete.load_pandas().data if name == "nhefs" else real_data(name)
        return DoseResponse.from_formula(FORMULAS[name], change(data), **options)

    return make


@pytest.mark.parametrize("name", FORMULAS)
def test_the_default_fits_and_draws(model, name):
    fit = model(name).fit()
    frame = fit.get_prediction(np.linspace(*fit.dose_range, 30)).summary_frame(simultaneous=True)
    assert np.isfinite(frame).all(axis=None) and (frame["mean_se"] > 0).all()
    table = fit.balance.table()
    assert table.loc[table["kind"] == "confounder", "after"].abs().max() < 1e-6
    assert fit.ess > 0.2 * fit.nobs
    assert "Caution" not in str(fit.summary())
    figure = Figure()
    assert fit.plot(figure.subplots()).get_xlabel() == fit.analysis.dose
    figure.draw_without_rendering()


def test_the_air_pollution_slope_matches_weightit(real_data):
    data = real_data("pm25_cmr_2010")
    fit = DoseResponse.from_formula("cmr ~ pm25 | . - fips", data, method="entropy").fit()
    assert (fit.params["pm25"], fit.bse["pm25"]) == pytest.approx((9.777135, 0.898002), abs=2e-6)
    assert (fit.ess, fit.weights.max()) == pytest.approx((1362.5204, 13.923742), rel=1e-6)


def test_clusters_by_state_widen_the_air_pollution_band(model, real_data):
    states = real_data("pm25_cmr_2010")["fips"] // 1000
    plain = model("pm25_cmr_2010").fit()
    clustered = model("pm25_cmr_2010").fit(cov_type="cluster", cov_kwds={"groups": states})
    assert clustered.df_resid == states.nunique() - 1
    assert clustered.get_prediction().se_mean.mean() > plain.get_prediction().se_mean.mean()


def test_the_lalonde_weights_match_weightit(real_data):
    formula = "re75 ~ age + educ + married + nodegree + re74"
    fit = Balance.from_formula(formula, real_data("lalonde"), moments=2, marginal_moments=3).fit()
    largest = fit.weights.nlargest(5)
    assert fit.ess == pytest.approx(239.19, abs=0.005)
    assert (largest.index + 1).tolist() == [180, 171, 166, 200, 484]
    np.testing.assert_allclose(largest, [17.664, 10.251, 8.518, 7.602, 6.755], atol=5e-4)


def test_inverse_probability_weights_match_hernan_and_robins():
    data = nhefs_complete.load_pandas().data.query("smokeintensity <= 25")
    curved = " + ".join(f"{name} + I({name}^2)" for name in ("age", "smokeintensity", "smokeyrs", "wt71"))
    factors = "sex + race + C(education) + C(exercise) + C(active)"
    formula = f"wt82_71 ~ poly(smkintensity82_71, 2) | {factors} + {curved}"
    fit = DoseResponse.from_formula(formula, data, method="ipw").fit(cov_type="HC0")
    np.testing.assert_allclose(fit.params, [2.00452, -0.10899, 0.00269], atol=5e-6)
    np.testing.assert_allclose(fit.bse, [0.29512, 0.03154, 0.00242], atol=5e-6)


def test_job_corps_agrees_with_the_published_curve(model, real_data):
    published = real_data("jobcorps_published_curves").query("learner == 'lasso'")
    ours = model("jobcorps").fit().get_prediction(published["t"])
    gap = np.abs(ours.predicted_mean - published["beta"])
    assert (gap < 1.96 * (ours.se_mean + published["se"])).all()


def test_survey_weights_set_the_population(model, real_data):
    data = real_data("nmes")
    fit = model("nmes", sample_weights="HSQACCWT").fit()
    for name in ("LASTAGE", "MALE", "packyears"):
        population = np.average(data[name], weights=data["HSQACCWT"])
        assert np.average(data[name], weights=fit.weights) == pytest.approx(population, rel=1e-5)


@pytest.mark.parametrize(("family", "highest"), [("binomial", 1), ("poisson", np.inf)])
def test_costs_stay_in_their_range(model, family, highest):
    fit = model(
        "nmes", lambda data: data.assign(TOTALEXP=data["TOTALEXP"].clip(0, highest)), family=family
    ).fit()
    bounds = fit.get_prediction(np.linspace(*fit.dose_range, 30)).conf_int()
    assert bounds.min() > 0 and bounds.max() < highest
