"""Events over time at risk."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from e2bstat import Balance, DoseResponse, load, pool

DOSES = [4.0, 5.0, 6.0]


def counts(rows, seed=0):
    """Times vary a hundredfold and go with x, and counts are overdispersed."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    a, t = 5 + x / 2 + rng.normal(size=rows), 0.1 * 100 ** rng.random(rows) ** np.exp(-np.tanh(x))
    y = rng.poisson(t * np.exp(0.3 * (a - 5) + x / 2 - 1) * rng.gamma(2, 1 / 2, rows))
    return pd.DataFrame({"y": y, "t": t, "a": a, "x": x, "z": z, "site": rng.integers(30, size=rows)})


DATA = counts(800)


def fit(formula="y ~ a | x + z", data=DATA, method="entropy", **options):
    return DoseResponse.from_formula(formula, data, method=method, **{"exposure": "t"} | options).fit()


def glm(data, **options):
    return sm.GLM(data.y, sm.add_constant(data.a), sm.families.Poisson(), exposure=data.t, **options)


@pytest.mark.parametrize("cov_type", ["HC0", "cluster"])
def test_without_weights_it_is_poisson_regression(cov_type):
    keywords = {"groups": DATA.site} if cov_type == "cluster" else None
    model = DoseResponse(DATA.y, DATA.a, DATA.x, exposure=DATA.t, method="none", curve="linear")
    ours, theirs = model.fit(0, cov_type, keywords), glm(DATA).fit(cov_type=cov_type, cov_kwds=keywords)
    np.testing.assert_allclose(ours.params, theirs.params, rtol=1e-6)
    np.testing.assert_allclose(ours.bse, theirs.bse, rtol=1e-3)
    assert ours.ess == pytest.approx(len(DATA)) and np.allclose(ours.weights, 1)


def test_the_weights_multiply_events_and_time_and_balance_the_time():
    result = fit()
    weights = result.weights
    assert weights.mean() == pytest.approx(1) and result.profile.largest_weight == pytest.approx(
        weights.max()
    )
    np.testing.assert_allclose(result.params, glm(DATA, var_weights=weights).fit().params, rtol=1e-6)
    assert np.cov(DATA.a, DATA.x, aweights=weights * DATA.t)[0, 1] == pytest.approx(0, abs=1e-6)
    assert np.average(DATA.x, weights=weights * DATA.t) == pytest.approx(np.average(DATA.x, weights=DATA.t))
    np.testing.assert_allclose(fit(method=weights).params, result.params, rtol=1e-6)
    of_time = Balance.from_formula("a ~ x + z", DATA, sample_weights="t").fit()
    np.testing.assert_allclose(fit(method=of_time).bse, result.bse, rtol=1e-6)


@pytest.mark.parametrize("method", ["e2b", "entropy", "ipw"])
def test_the_curve_is_all_events_over_all_time(method):
    data = counts(5000, seed=1)
    truth = np.exp(0.3 * (np.array(DOSES) - 5) - 1) * np.average(np.exp(data.x / 2), weights=data.t)
    found = fit("y ~ s(a) | x + z", data, method).get_prediction(DOSES)
    assert np.all(np.abs(found.predicted_mean - truth) < 3 * found.se_mean)
    assert np.all(found.se_mean < 0.1 * truth)


@pytest.mark.parametrize(
    "formula",
    ["y ~ a | x + offset(log(t)) + z", "y ~ a + offset(np.log(t)) | x + z", "y ~ a | offset(log(t)) + ."],
)
def test_an_offset_is_an_exposure(formula):
    np.testing.assert_allclose(fit(formula, DATA.drop(columns="site"), exposure=None).params, fit().params)


@pytest.mark.parametrize(("method", "unit"), [("e2b", 1), ("entropy", 365)])
def test_units_order_and_rows_without_time_change_nothing(method, unit):
    formula, idle = "y ~ s(a) | x + z", counts(200, seed=2).assign(y=0, t=0.0)
    expected = fit(formula, method=method).get_prediction(DOSES)
    changed = pd.concat([idle, DATA[::-1].assign(t=DATA.t * unit)], ignore_index=True)
    result = fit(formula, changed, method)
    found = result.get_prediction(DOSES)
    assert np.all(np.abs(found.predicted_mean * unit - expected.predicted_mean) < 0.1 * expected.se_mean)
    np.testing.assert_allclose(found.se_mean * unit, expected.se_mean, rtol=0.03)
    assert not result.weights[: len(idle)].any()


def test_a_spike_at_the_first_dose_is_seen_among_rows_that_were_barely_followed():
    """As in insurance data, where a claim can end the policy."""
    rng = np.random.default_rng(0)
    a, x, t = (
        np.clip(rng.integers(-8, 400, 20_000) // 20 + 1, 0, 20),
        rng.normal(size=20_000),
        np.ones(20_000),
    )
    y = rng.poisson(np.where(a == 0, 0.15, 0.03))
    t[np.flatnonzero(y)[:15]] = 0.003
    found = DoseResponse(y, a, x, exposure=t).fit().get_prediction([0, 10])
    assert np.all(np.abs(found.predicted_mean - [0.15, 0.03]) < [0.04, 0.005]) and found.se_mean[1] < 0.003


def test_dask_agrees_with_memory():
    result = fit(data=dd.from_pandas(DATA, npartitions=3))
    np.testing.assert_allclose(result.bse, fit().bse, rtol=1e-6)
    np.testing.assert_allclose(result.weights.compute(), fit().weights, rtol=1e-5)


def test_replicates_refit_the_rate():
    replicates = (DATA.site.to_numpy()[:, None] != np.arange(30)) * 30 / 29
    model = DoseResponse.from_formula("y ~ a | x", DATA, exposure="t", method="none")
    result = model.fit(cov_type="replicate", cov_kwds={"weights": replicates, "scale": 29 / 30})
    moves = np.array([glm(DATA[DATA.site != site]).fit().params for site in range(30)]) - result.params.values
    np.testing.assert_allclose(result.bse, np.sqrt(29 / 30 * np.sum(moves**2, axis=0)), rtol=1e-4)


def test_every_kind_of_result_tells_the_events_and_the_time(tmp_path):
    single = fit()
    single.save(tmp_path / "rate.e2b")
    for result in (single, load(tmp_path / "rate.e2b"), pool([single, single])):
        text = str(result.summary())
        assert f"{DATA.y.sum():,}" in text and f"{DATA.t.sum():,.0f}" in text
        assert "Rate of y per unit of t" in text
    assert str(DATA.y[DATA.z > 0].sum()) in str(fit(by=DATA.z > 0).summary())
    assert "Rate ratio" in str(single.sensitivity().summary())


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"t": DATA.t.where(DATA.index > 2, -1)}, {}, "negative or infinite in 3 rows"),
        ({"t": DATA.t.where(DATA.y < DATA.y.max(), 0)}, {}, "events in 1 row whose exposure 't' is zero"),
        ({"y": DATA.y - 1}, {}, "'y' is negative"),
        ({"y": 0}, {}, "no events"),
        ({}, {"family": "gaussian"}, "poisson"),
        ({}, {"formula": "y ~ a | x + offset(log(t))"}, "exposure"),
        ({}, {"formula": "y ~ a | x + offset(t)", "exposure": None}, r"offset\(log\(t\)\)"),
    ],
)
def test_refusals(changes, options, message):
    with pytest.raises(ValueError, match=message):
        fit(data=DATA.assign(**changes), **options)


def test_the_summary_and_the_methods_say_that_a_rows_rate_is_constant_and_name_surv():
    data = DATA.assign(y=DATA.y > 0)
    result = fit(data=data)
    summary = " ".join(str(result.summary()).split())
    assert "taken to be constant" in summary and "Surv(time, event)" in summary
    assert "taken to be constant" in result.methods()
    risk = fit("Surv(t, y) ~ a | x + z", data, exposure=None, horizon=2)
    assert "constant" not in str(risk.summary()) + risk.methods()
