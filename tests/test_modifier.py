"""A curve that changes smoothly with a modifier."""

import pickle
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

import e2bstat
from e2bstat import DoseResponse
from e2bstat.results.record import from_record
from e2bstat.studies.modifier import rows as surface_rows


def simulate(rows=800, seed=0):
    """x is a confounder that rises with age, and it changes the slope too."""
    rng = np.random.default_rng(seed)
    age = rng.uniform(30, 70, rows)
    x = (age - 50) / 20 + rng.normal(size=rows)
    a = 0.5 * x + rng.normal(size=rows)
    y = x + a * (slope(age) + 0.2 * (x - (age - 50) / 20)) + rng.normal(size=rows)
    count = rng.poisson(np.exp(1 + 0.3 * np.tanh(a) + 0.2 * x + (age - 50) / 20))
    return pd.DataFrame({"y": y, "a": a, "x": x, "age": age, "count": count, "site": np.arange(rows) % 40})


def slope(age):
    return (age - 50) / 20


DATA = simulate()


def fit(formula="y ~ s(a) | x", data=DATA, fit=None, **options):
    return DoseResponse.from_formula(formula, data, **{"modifier": "age"} | options).fit(**fit or {})


@pytest.fixture(scope="module")
def fits():
    return fit()


@pytest.fixture(scope="module")
def lines():
    return fit("y ~ a | x", method="entropy")


def test_each_curve_averages_over_the_confounders_of_its_own_rows(fits):
    for age in (35, 50, 62.5):
        level, change = fits[age].get_prediction(0), fits[age].contrast(0.5, -0.5)
        assert abs(level.predicted_mean - (age - 50) / 20) < 3 * level.se_mean < 0.6
        assert abs(change.predicted_mean - slope(age)) < 3 * change.se_mean < 0.5
    assert fits.test_parallel().pvalue < 1e-6 and fits.test_equal().pvalue < 1e-6
    assert fits[35].best_dose(limits=(-1, 1)).dose == -1 and fits[65].best_dose(limits=(-1, 1)).dose == 1
    assert fits[35].test_flat().pvalue < 1e-4 < fits[50].test_flat().pvalue
    assert list(fits) == pytest.approx(DATA.age.quantile([0.1, 0.25, 0.5, 0.75, 0.9]), abs=0.6)


def test_a_straight_interaction_is_that_of_least_squares():
    data = DATA.assign(y=DATA.a * slope(DATA.age) + np.random.default_rng(1).normal(size=len(DATA)))
    theirs = smf.ols("y ~ a * age", data).fit().t_test("a + 60 * a:age")
    ours = fit("y ~ a | 1", data, method="none")[60].contrast(1, 0)
    assert abs(ours.predicted_mean - theirs.effect) < theirs.sd[0]
    assert 0.9 < ours.se_mean / theirs.sd[0] < 1.5


def test_proportional_curves_are_parallel_on_the_ratio_scale_alone():
    counts = fit("count ~ s(a) | x")
    assert counts.test_parallel("difference").pvalue < 0.001 and counts.test_parallel("ratio").pvalue > 0.05
    with pytest.raises(ValueError, match="odds_ratio"):
        counts.test_parallel("odds_ratio")


def test_the_modifier_is_adjusted_for_however_it_is_given(lines):
    assert lines[50].analysis.confounders == ("x", "age")
    named = DoseResponse(DATA.y, DATA.a, DATA[["x", "age"]], modifier="age", curve="linear", method="entropy")
    for other in (named.fit(), fit("y ~ a | age + x", method="entropy")):
        assert other.by == "age" and len(other[50].analysis.confounders) == 2
        assert other[50].params.values == pytest.approx(lines[50].params.values, abs=1e-5)


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.floats(0.01, 100), st.sampled_from([-1, 1]), st.floats(-1000, 1000), st.floats(32, 68))
def test_the_modifiers_units_and_the_order_of_the_rows_change_nothing(lines, size, sign, origin, age):
    data = DATA.assign(age=sign * size * DATA.age + origin).iloc[::-1]
    found = fit("y ~ a | x", data, method="entropy")[sign * size * age + origin]
    assert np.all(np.abs(found.params - lines[age].params) < 0.05 * lines[age].bse)


def test_a_difference_uses_the_covariance_of_any_two_values(fits):
    near, far = (fits.difference(0.5, value, 50) for value in (50.01, 65))
    assert far.predicted_mean == pytest.approx(fits[65].predict(0.5) - fits[50].predict(0.5))
    assert near.se_mean < 0.01 * far.se_mean
    assert np.linalg.eigvalsh(fits.cov_params()).min() > -1e-9


def test_doses_that_an_age_never_gets_are_marked_there():
    data = DATA.assign(a=np.where(DATA.age > 58, np.minimum(DATA.a, -DATA.a), DATA.a))
    found = fit("y ~ a | x", data, method="none")
    gap = found[66].gaps[0]
    assert (gap.side, gap.low) == ("above", pytest.approx(0, abs=0.05)) and not found[40].gaps
    assert "No overlap: rows with age" in str(found[66].summary())
    (shade,) = found.plot_contrast(1, -1, ax=Figure().subplots()).patches
    assert 58 < shade.get_x() < 65


def test_figures_draw_the_estimates(fits):
    ax = fits.plot_contrast(1, 0, ax=Figure().subplots())
    ages, heights = ax.lines[0].get_data()
    assert heights[7] == pytest.approx(fits[ages[7]].contrast(1, 0).predicted_mean[0])
    assert fits.plot(Figure().subplots()).get_ylabel() == "Mean of y, with 95% interval"
    assert "at age = 55" in fits[55].plot(Figure().subplots()).get_ylabel()


def test_a_saved_surface_answers_at_any_value_and_holds_no_rows(lines, tmp_path):
    moved = lines[41.3].sensitivity().table()
    assert list(moved.index) == ["x"] and moved["change"].iloc[0] > 0.2
    lines.save(tmp_path / "fit")
    for other in (e2bstat.load(tmp_path / "fit"), pickle.loads(pickle.dumps(lines))):
        assert str(other[41.3].summary()) == str(lines[41.3].summary())
        assert other[41.3].sensitivity().table().equals(moved)
        assert other.test_parallel() == lines.test_parallel()
    assert not e2bstat.load(tmp_path / "fit").holds_rows
    record = lines.to_record()
    record["surfaces"][0]["estimate"]["surface"]["basis"]["modifier"]["degree"] = 40
    with pytest.raises(ValueError, match="damaged"):
        from_record(record)


@pytest.mark.parametrize("modifier", [None, "age"])
def test_sensitivity_refuses_confounders_that_were_changed_in_place(modifier, monkeypatch):
    monkeypatch.setattr("e2bstat.inputs.matrix.COPY_BYTES", 0)  # so that a small array is borrowed too
    confounders = DATA[["x", "age"]].to_numpy(copy=True)
    options = {"modifier": modifier and confounders[:, 1].copy(), "curve": "linear", "method": "entropy"}
    results = DoseResponse(DATA.y, DATA.a, confounders, **options).fit()
    results.summary()
    confounders[:, 0] += 1
    with pytest.raises(ValueError, match="confounders were changed"):
        results.sensitivity()
    confounders[:, 0] = DATA.x
    restored = results.sensitivity()
    assert "x1" in (restored[list(results)[0]] if modifier else restored).table().index


def test_imputations_are_pooled_at_any_value(lines, tmp_path):
    other = fit("y ~ a | x", DATA.assign(x=DATA.x.where(DATA.index > 99, 0.0)), method="entropy")
    pooled = e2bstat.pool([lines, other])
    assert pooled[44.4].bse.equals(e2bstat.pool([lines[44.4], other[44.4]]).bse)
    pooled.save(tmp_path / "fit")
    loaded = e2bstat.load(tmp_path / "fit")
    assert loaded.difference(1, 60, 40).se_mean == pytest.approx(pooled.difference(1, 60, 40).se_mean)
    assert loaded.test_parallel().pvalue < 1e-6 and "Rubin's rules" in loaded.methods()


def test_copies_in_clusters_count_once_and_a_survey_of_clusters_agrees(lines):
    copies = pd.concat([DATA] * 3).rename_axis("unit").reset_index()
    clustered, survey = (
        fit("y ~ a | x", copies, {"cov_type": name, "cov_kwds": {"groups": "unit"}}, method="entropy")
        for name in ("cluster", "survey")
    )
    assert clustered[60].bse.values == pytest.approx(lines[60].bse.values, rel=0.2)
    assert survey[60].bse.values == pytest.approx(clustered[60].bse.values, rel=0.1)


def test_the_bootstrap_agrees_with_the_sandwich(lines):
    resampled = fit(
        "y ~ a | x", fit={"cov_type": "bootstrap", "cov_kwds": {"replicates": 20}}, method="entropy"
    )
    assert resampled[50].bse.values == pytest.approx(lines[50].bse.values, rel=0.4)


@pytest.mark.parametrize("curve", ["ns(a, 3)", "cut(a, c(-Inf, 0, Inf))"])
def test_a_chosen_curve_changes_with_the_modifier_and_is_saved(curve):
    found = from_record(fit(f"y ~ {curve} | x", method="entropy").to_record())
    assert found[35].contrast(1, -1).conf_int()[0, 1] < 0 < found[65].contrast(1, -1).conf_int()[0, 0]


def test_what_both_models_miss_may_vary_with_the_modifier(monkeypatch):
    data = DATA.assign(a=DATA.a / 4 + np.cos(2 * DATA.x), y=DATA.y + np.cos(2 * DATA.x))
    allowed = fit("y ~ a | x", data, method="none", doubly_robust=True)
    monkeypatch.setattr(surface_rows, "SETTINGS", replace(surface_rows.SETTINGS, varying_bias=0.0))
    without = fit("y ~ a | x", data, method="none", doubly_robust=True)
    assert allowed.params.values == pytest.approx(without.params.values)
    assert allowed.difference(1, 65, 35).se_mean > without.difference(1, 65, 35).se_mean


def test_a_users_outcome_model_takes_the_confounding_off():
    found = fit("y ~ a | x", method="none", outcome_model=LinearRegression())[60].contrast(1, 0)
    assert abs(found.predicted_mean - slope(60)) < 3 * found.se_mean < 0.45


def test_a_modifier_goes_with_censoring_and_rates():
    rng = np.random.default_rng(2)
    hazard = 0.5 * np.exp(DATA.a * slope(DATA.age))
    event, lost = rng.exponential(1 / hazard), rng.exponential(2, len(DATA))
    data = DATA.assign(
        t=np.minimum(event, lost), e=event < lost, years=lost, n=rng.poisson(3 * hazard * lost)
    )
    risk = fit("Surv(t, e) ~ s(a) | x", data, horizon=1)[62].get_prediction(1)
    rate = fit("n ~ s(a) | x", data, exposure="years")[62].get_prediction(1)
    assert abs(risk.predicted_mean - (1 - np.exp(-0.5 * np.exp(0.6)))) < 3 * risk.se_mean < 0.2
    assert abs(rate.predicted_mean - 1.5 * np.exp(0.6)) < 3 * rate.se_mean < 0.8


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": DATA.site % 2}, "modifier and by"),
        ({"absorb": "site"}, "modifier cannot take fixed effects"),
        ({"event": DATA.site % 2, "horizon": [1, 2]}, "modifier and a list of horizons"),
        ({"data": dd.from_pandas(DATA, 2)}, "modifier cannot run on Dask"),
        ({"modifier": np.ones(len(DATA))}, "is 1 on every row"),
        ({"modifier": np.exp(DATA.a)}, "follows the dose"),
        ({"modifier": "y"}, "follows the outcome"),
        ({"modifier": DATA.site.map("site {}".format)}, "modifier"),
    ],
)
def test_what_cannot_go_with_a_modifier_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        fit(**options)


def test_questions_without_an_answer_are_refused(fits):
    for value in (29, "50", np.nan, [40]):
        with pytest.raises(KeyError, match="Pass a number from 30"):
            fits[value]
    with pytest.raises(ValueError, match="takes no modifier"):
        fits[50].shift(by=1)
    with pytest.raises(ValueError, match="positive"):
        fits.test_parallel("ratio")
