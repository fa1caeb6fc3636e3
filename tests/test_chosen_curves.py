"""ns, bs and cut of the dose, and s(a, k=)."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import e2bstat
from e2bstat import DoseResponse

QUARTILES = "cut(dose, quantile(dose), include.lowest=TRUE)"
CURVES = {"ns": "ns(dose, 3)", "bs": "bs(dose, df=5)", "cut": QUARTILES}
DATA = e2bstat.datasets.simulate(400).assign(year=np.arange(400) % 8, whole=lambda data: data.dose.round())
DOSES = np.array([3.0, 5.0, 7.0])


def fit_of(formula, data=DATA, **options):
    return DoseResponse.from_formula(formula, data, **options).fit()


@pytest.mark.parametrize("case", CURVES)
@pytest.mark.parametrize("outcome, family, suffix", [("y", None, ""), ("event", "binomial", "_logit")])
def test_coefficients_and_errors_are_weightits(sample, case, outcome, family, suffix):
    theirs = (
        pd.read_csv(Path(__file__).parent / "reference" / "curves.csv").set_index("case").loc[case + suffix]
    )
    formula = f"{outcome} ~ {CURVES[case]} | age + income + female + region"
    fit = fit_of(formula, sample, method="entropy", family=family)
    assert_allclose(fit.params, theirs["estimate"], rtol=1e-4)
    assert_allclose(fit.bse, theirs["se"], rtol=1e-4)


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 6), st.floats(0, 0.15), st.sampled_from([1e-6, 1.0, 1e6]))
def test_a_natural_spline_is_least_squares_and_goes_on_straight(seed, df, trim, unit):
    rng = np.random.default_rng(seed)
    a = rng.lognormal(size=200)
    data = pd.DataFrame({"a": unit * a, "y": np.sin(a) + rng.normal(size=200)})
    knots = np.quantile(a, np.linspace(trim, 1 - trim, df + 1))
    inner, ends = (", ".join(map(str, unit * each)) for each in (knots[1:-1], knots[[0, -1]]))
    fit = fit_of(f"y ~ ns(a, knots=c({inner}), Boundary.knots=c({ends})) | 1", data)

    def powers(x):
        cubes = np.maximum(x[:, None] - knots, 0) ** 3
        steps = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.column_stack([np.ones_like(x), x, steps[:, :-1] - steps[:, -1:]])

    doses = np.r_[-5, a[:9], 3 * a.max()]
    expected = powers(doses) @ np.linalg.lstsq(powers(a), data["y"])[0]
    assert_allclose(fit.predict(unit * doses, extrapolate=True), expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("right", [True, False])
def test_a_step_is_its_intervals_mean_whichever_end_it_holds(right):
    breaks = [-np.inf, DATA.whole.min() + (not right), 5, DATA.whole.max() - right, np.inf]
    fit = fit_of(
        f"outcome ~ cut(whole, c({', '.join(map(str, breaks)).replace('inf', 'Inf')}), right={right}) | 1"
    )
    means = DATA.groupby(pd.cut(DATA.whole, breaks, right=right), observed=True).outcome
    assert_allclose(fit.predict(DATA.whole), means.transform("mean"))
    assert_allclose(fit.predict(), means.mean())


def test_a_quartile_table_has_a_test_of_trend_and_is_saved(tmp_path):
    fit_of(f"event ~ {QUARTILES} | 1").save(tmp_path / "steps.e2b")
    fit = e2bstat.load(tmp_path / "steps.e2b")
    scores = DATA.groupby(pd.qcut(DATA.dose, 4), observed=True).dose.transform("mean")
    cells = smf.ols("event ~ 0 + C(scores)", DATA).fit(cov_type="HC0")
    trend = cells.wald_test(np.unique(scores) - scores.mean(), scalar=True)
    assert f"Test of trend      chi2(1) = {trend.statistic:.2f}" in str(fit.summary())
    assert all(name in str(fit.summary()) and name in fit.methods() for name in fit.analysis.intervals)
    assert fit.e_value().estimate > 1 and len(fit.predict()) == 4
    for refused in (fit.derivative, fit.test_linear):
        with pytest.raises(ValueError, match="steps of cut"):
            refused()


def test_weights_do_not_tilt_the_defaults_steps():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    a = x + rng.normal(size=2000)
    data = pd.DataFrame({"a": a, "x": x, "y": 3 * a + x + rng.normal(size=2000) / 10})
    truth = (3 * data.a + x.mean()).groupby(pd.cut(a, [-9, -1, 0, 1, 9]), observed=True).mean()
    formula = "y ~ cut(a, c(-9, -1, 0, 1, 9)) | x"
    assert np.abs(fit_of(formula, data, method="entropy").predict() - truth).max() > 0.15
    assert_allclose(fit_of(formula, data, tolerance=0).predict(), truth, atol=0.03)


def test_steps_within_fixed_effects_keep_their_height_though_units_barely_move():
    rng = np.random.default_rng(0)
    unit = np.arange(900) // 6
    a = rng.normal(size=150)[unit] + rng.normal(size=900) / 4
    data = pd.DataFrame({"a": a, "unit": unit, "y": a + unit % 3 + rng.normal(size=900) / 20})
    fit = fit_of("y ~ cut(a, c(-9, 0, 9)) | 1 | unit", data)
    assert fit.params.iloc[1] == pytest.approx(a[a > 0].mean() - a[a <= 0].mean(), rel=0.03)


def test_a_natural_spline_within_fixed_effects_is_least_squares_on_their_indicators():
    knots = DATA.dose.quantile([0, 1 / 3, 2 / 3, 1]).to_numpy()
    basis = patsy.cr(DATA.dose, knots=knots[1:-1], constraints="center").to_numpy()
    theirs = smf.ols("outcome ~ basis + C(year)", DATA).fit().params.filter(like="basis")
    found = fit_of("outcome ~ ns(dose, 3) | 1 | year").predict(DATA.dose)
    assert_allclose(found - found.mean(), basis @ theirs, atol=1e-8)


@pytest.mark.parametrize("k", [3, 5])
def test_k_limits_a_spline_that_still_shrinks(k):
    wavy = DATA.assign(y=np.sin(2 * DATA.dose) + DATA.age / 200, line=DATA.dose + np.cos(np.arange(400)))
    fit = fit_of(f"y ~ s(dose, k={k}) | 1", wavy)
    assert (
        len(fit.params) == k
        and fit.curve.effective_df <= k < fit_of("y ~ s(dose) | 1", wavy).curve.effective_df
    )
    assert fit_of(f"line ~ s(dose, k={k}) | 1", wavy).curve.effective_df < 2.5
    assert f"at most {k} basis functions" in fit.methods()


@pytest.mark.parametrize("curve", ["ns(dose, 3)", QUARTILES])
def test_dask_places_the_same_knots(curve):
    frames = DATA, dd.from_pandas(DATA, npartitions=2)
    assert_allclose(*(fit_of(f"outcome ~ {curve} | 1", each).params for each in frames))


def test_pooled_splines_may_have_other_knots_and_pooled_steps_may_not():
    frames = DATA, DATA.assign(dose=DATA.dose + np.cos(np.arange(400)) / 5)
    fits = [fit_of("outcome ~ ns(dose, 3) | 1", each) for each in frames]
    pooled = e2bstat.pool(fits)
    assert_allclose(pooled.predict(DOSES), np.mean([fit.predict(DOSES) for fit in fits], axis=0))
    assert pooled.test_flat().df_num == 3 and pooled.test_flat().pvalue < 0.001
    with pytest.raises(ValueError, match="breaks differ"):
        e2bstat.pool(fit_of(f"outcome ~ {QUARTILES} | 1", each) for each in frames)


@pytest.mark.parametrize(
    "curve, message",
    [
        ("cut(dose, quantile(dose))", "Add include.lowest=TRUE"),
        ("cut(dose, c(4, 5, 6))", "-Inf and Inf"),
        ("cut(dose, c(-Inf, -5, 5, Inf))", r"None of the 400 rows has dose in '\(-Inf,-5\]'"),
        ("cut(dose, c(-Inf, Inf))", "at least two intervals"),
        ("cut(female, quantile(female))", "breaks must all differ"),
        ("ns(dose, knots=50)", "within the boundary"),
        ("bs(female, 3)", "2 distinct values"),
        ("bs(dose, knots=c(5, 5), degree=1)", "knots coincide"),
        ("ns(region, 3)", "must hold numbers"),
        ("ns(dose, 3, penalty=1)", "do not fit"),
        ("s(dose, k=2)", "k must be a whole number from 3"),
        ("s(dose, k=age)", "k must be a whole number from 3"),
        ("s(dose, k=5, bs='cr')", "nothing else but k"),
    ],
)
def test_bad_curves_are_refused(curve, message):
    with pytest.raises(ValueError, match=message):
        fit_of(f"outcome ~ {curve} | 1")
