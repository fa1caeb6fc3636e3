"""Times to an event, with censoring and competing events."""

import re
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight

from e2bstat import DoseResponse, Training, load, pool
from e2bstat.studies.censoring.cells import Cells
from e2bstat.studies.censoring.horizon import to_horizon

DOSES = [-1.0, 0.0, 1.0]
FORMULA = "Surv(time, status) ~ s(a) | x + z"


def rate(a, x):
    return 0.7 * np.exp(0.4 * a + 0.8 * x)


def cohort(rows, seed=0, confounded=0.5, loss=1.0, competing=0.0):
    """Rows of high risk get higher doses and, by `loss`, are censored sooner."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    a, waits = confounded * x + rng.normal(size=rows), rng.exponential(size=(3, rows))
    times = waits / [0.6 * np.exp(loss * (0.7 * x + 0.2 * a)), rate(a, x), np.full(rows, competing + 1e-9)]
    columns = {"time": times.min(axis=0), "status": times.argmin(axis=0), "a": a, "x": x, "z": z}
    return pd.DataFrame(columns | {"site": rng.integers(30, size=rows), "w": rng.uniform(0.5, 2, rows)})


def truth(data, competing=0.0, measure="risk"):
    own = rate(np.array(DOSES), data.x.to_numpy()[:, None])
    total = own + competing
    if measure == "risk":
        return np.mean(own / total * -np.expm1(-total), axis=0)
    return 1 - np.mean(own / total * (1 + np.expm1(-total) / total), axis=0)


DATA = cohort(600)


def model(formula=FORMULA, data=DATA, **options):
    return DoseResponse.from_formula(formula, data, **{"method": "entropy", "horizon": 1} | options)


def table(result, doses=DOSES):
    return result.get_prediction(doses).summary_frame()


@pytest.mark.parametrize(
    ("method", "competing", "measure"),
    [("e2b", 0, "risk"), ("e2b", 0.5, "mean_time"), ("ipw", 0.5, "risk"), ("none", 0, "risk")],
)
def test_the_truth_is_found_under_dependent_censoring(method, competing, measure):
    data = cohort(8000, 1, confounded=0.5 * (method != "none"), competing=competing)
    found = table(model(data=data, method=method, cause=1, measure=measure).fit())
    assert np.all(np.abs(found["mean"] - truth(data, competing, measure)) < 3 * found["mean_se"])
    assert np.all(found["mean_se"] < 0.02)


@pytest.mark.parametrize("method", ["e2b", "entropy"])
def test_without_earlier_censoring_it_is_the_fit_to_the_plain_outcome(method):
    data = DATA.assign(time=DATA.time.where(DATA.status == 1, DATA.time.clip(lower=1)))
    data["y"] = (data.time <= 1) & (data.status == 1)
    plain = model("y ~ s(a) | x + z", data, horizon=None, method=method).fit()
    pd.testing.assert_frame_equal(table(model(data=data, method=method).fit()), table(plain), rtol=1e-9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("step", [1e-9, 0.1, 0.5], ids=["exact", "tied", "coarse"])
@pytest.mark.parametrize("competing", [0, 0.6])
def test_it_agrees_with_kaplan_meier_and_aalen_johansen(competing, step, seed):
    data = cohort(1000, seed, loss=0, competing=competing)
    data = data.assign(a=data.a > 0, time=np.ceil(data.time / step) * step)
    found = table(model(data=data, method="none", cause=1).fit(), [0, 1])
    for dose, arm in data.groupby("a"):
        theirs = CumIncidenceRight(arm.time, arm.status.where(arm.time <= 1, 0))
        last = np.searchsorted(theirs.times, 1, side="right") - 1
        ours = found.iloc[int(dose)]
        assert abs(ours["mean"] - theirs.cinc[0][last]) < ours["mean_se"] / 4
        assert ours["mean_se"] == pytest.approx(theirs.cinc_se[0][last], rel=0.1)


def test_the_mean_time_is_the_area_under_kaplan_meier():
    data = cohort(1500, loss=0).assign(a=lambda frame: frame.a > 0)
    found = table(model(data=data, method="none", measure="mean_time").fit(), [0, 1])
    for (_, arm), (_, ours) in zip(data.groupby("a"), found.iterrows(), strict=True):
        curve = SurvfuncRight(arm.time, arm.status)
        area = np.diff(np.r_[0, curve.surv_times.clip(max=1), 1]) @ np.r_[1, curve.surv_prob]
        assert abs(ours["mean"] - area) < ours["mean_se"] / 4


@pytest.mark.parametrize("dose", ["s(a)", "piecewise(a)", "a"])
def test_a_mean_time_has_its_interval_within_the_horizon(dose, tmp_path):
    formula = f"Surv(time, status) ~ {dose} | x + z"
    fit = DoseResponse.from_formula(formula, DATA, method="entropy", horizon=0.3, measure="mean_time").fit()
    fit.save(tmp_path / "fit.e2b")
    for result in (fit, load(tmp_path / "fit.e2b"), pool([fit, fit])):
        found = result.get_prediction(np.linspace(*fit.dose_range, 40))
        (lower, upper), means = found.conf_int(simultaneous=True).T, found.predicted_mean
        assert (means + 2 * found.se_mean > 0.3).any()
        assert (upper <= np.maximum(means, 0.3)).all()
        assert ((lower < means) & (means <= upper)).all()
        assert dose == "a" or upper.max() == pytest.approx(0.3)


def test_every_way_of_giving_the_events_gives_one_fit():
    expected = table(model().fit())
    words = DATA.status.map({0: "censored", 1: "died"})
    for other in (
        DoseResponse(
            DATA.time, DATA.a, DATA[["x", "z"]], event=DATA.status == 1, horizon=1, method="entropy"
        ),
        model("time ~ s(a) | x + z", event="status"),
        model(
            "survival::Surv(event = status == 2, time) ~ s(a) | .",
            DATA.iloc[:, :5].eval("status = status + 1"),
        ),
        model(data=DATA.assign(status=words), cause="died"),
        model(data=DATA.assign(status=DATA.status * 1.0).sample(frac=1, random_state=0), cause=True),
        model(data=DATA.assign(time=DATA.time**2 * 365), horizon=365),
        model(data=dd.from_pandas(DATA, npartitions=3)),
    ):
        pd.testing.assert_frame_equal(table(other.fit()), expected, rtol=1e-5)


def test_an_event_at_time_zero_counts():
    more = cohort(100, 2).assign(time=0.0, status=1, a=lambda frame: frame.a.clip(-2, 2))
    assert (table(model(data=pd.concat([DATA, more])).fit())["mean"] > table(model().fit())["mean"]).all()


@pytest.mark.parametrize("measure", ["risk", "mean_time"])
def test_rows_censored_at_time_zero_stay_in_the_population(measure):
    data = cohort(6000, 3, loss=0)
    lost = np.random.default_rng(0).random(len(data)) < expit(1.5 * data.x - 1.5)
    data["status"] *= ~lost
    at_once, soon = (
        model(data=data.assign(time=data.time.mask(lost, time)), measure=measure).fit() for time in (0, 1e-9)
    )
    found = table(at_once)
    pd.testing.assert_frame_equal(found, table(soon), rtol=1e-3)
    assert at_once.weights.all() and at_once.analysis.follow_up.rows == len(data)
    assert np.all(np.abs(found["mean"] - truth(data, measure=measure)) < 2.5 * found["mean_se"])
    assert abs(found["mean"] - truth(data[~lost], measure=measure)).iloc[1] > 3 * found["mean_se"].iloc[1]


def cut_short(rows):
    """Doses above 0.7 are followed to time 0.4 at most, after which their hazard doubles."""
    rng, data = np.random.default_rng(1), cohort(rows)
    high, wait = data.a > 0.7, rng.exponential(size=rows) / rate(data.a, data.x)
    wait = wait.mask(high & (wait > 0.4), 0.2 + wait / 2)
    followed = np.where(high, rng.uniform(0.1, 0.4, rows), rng.uniform(0.2, 3, rows))
    return data.assign(time=np.minimum(wait, followed), status=wait <= followed)


@pytest.mark.parametrize(
    "options", [{"method": "e2b"}, {"formula": FORMULA.replace("s(", "piecewise(")}, {"measure": "mean_time"}]
)
def test_doses_that_are_never_followed_carry_the_hazard_models_error(options, tmp_path):
    data, times = cut_short(20_000), np.linspace(0.005, 0.995, 100)[:, None]
    free = np.exp(-rate(1.5, data.x.to_numpy()) * np.maximum(times, 2 * times - 0.4)).mean(axis=1)
    fit = model(data=data, **options).fit()
    found, parts = table(fit, [-0.5, 1.5]), fit.variance_parts([-0.5, 1.5])["hazard_model"]
    right = free.mean() if "measure" in options else 1 - free[-1]
    assert found.iloc[1, 2] < right < found.iloc[1, 3]
    assert parts.iloc[1] > 0.6 * found["mean_se"].iloc[1] ** 2 and parts.iloc[0] < 1e-6
    fit.save(tmp_path / "fit.e2b")
    for other in (load(tmp_path / "fit.e2b"), pool([fit, fit])):
        np.testing.assert_allclose(other.variance_parts([-0.5, 1.5])["hazard_model"], parts, atol=1e-9)


def test_that_error_is_the_risks_derivative_in_the_unseen_hazard():
    data = cut_short(8000)
    own = rate(1.5, data.x)
    # In the logarithm of the hazard, from the middle of the times at which those doses' follow-up ends.
    derivative = np.mean(0.63 * own * np.exp(-own))
    found = model(data=data).fit().variance_parts([1.5])["hazard_model"].iloc[0]
    assert np.sqrt(found) == pytest.approx(np.log(2) * derivative, rel=0.2)
    assert "hazard_model" not in model(data=cohort(2000, loss=0)).fit().variance_parts(DOSES)


def test_the_cells_refine_as_rows_are_added():
    block = to_horizon(model(data=cohort(2000))._specification.source.study(), 1, "1", "risk").rows.whole
    counts = [len(Cells.fit(block, 1, False, rows).outcomes) for rows in (500, 10_000, 160_000, 10**9)]
    np.testing.assert_allclose(counts, [25, 25, 50, 75], atol=3)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "entropy-sw", "curve": "piecewise"},
        {"method": "permutation", "curve": "local"},
        {"method": "e2b", "doubly_robust": False, "training": Training(steps=5)},
        {"method": DATA.w, "doubly_robust": True, "curve": "polynomial"},
        {"outcome_model": Ridge(), "family": "binomial", "curve": "linear"},
        {"sample_weights": "w", "curve": "spline"},
    ],
    ids=range(6),
)
def test_other_methods_and_curves(options):
    found = table(model("Surv(time, status) ~ a | x + z", **options).fit())
    assert np.all(np.abs(found["mean"] - truth(DATA)) < 3.5 * found["mean_se"])


@pytest.mark.parametrize(
    ("cov_type", "cov_kwds"),
    [
        ("cluster", {"groups": "site"}),
        ("bootstrap", {"replicates": 30}),
        ("survey", {"groups": "site", "strata": DATA.site % 3}),
        (
            "replicate",
            {"weights": (DATA.site.to_numpy()[:, None] != np.arange(30)) / 29 * 30, "scale": 29 / 30},
        ),
    ],
)
def test_other_covariances(cov_type, cov_kwds):
    line = model("Surv(time, status) ~ a | x + z")
    np.testing.assert_allclose(line.fit(0, cov_type, cov_kwds).bse, line.fit().bse, rtol=0.35)


def test_every_kind_of_result_tells_the_follow_up(tmp_path):
    single, early = model("Surv(time, status) ~ s(a) | x").fit(), DATA.time < 1
    assert "Risk ratio" in str(single.sensitivity().summary())
    assert single.e_value(1, 0).ratio == pytest.approx(single.predict(1) / single.predict(0))
    single.save(tmp_path / "risk.e2b")
    for result in (single, load(tmp_path / "risk.e2b"), pool([single, single])):
        text = " ".join(str(result.summary()).split())
        assert f"Events {(early & (DATA.status == 1)).sum()} " in text.replace(":", "")
        assert f"Followed at horizon {(~early).sum()} " in text.replace(":", "")
        assert f"{DATA.time.clip(upper=1).sum():.1f}" in text and "Risk of status by time = 1" in text
        assert "Censoring is assumed to be independent" in result.methods()
    parts = model(by=DATA.z > 0).fit()
    assert "followed at horizon" in str(parts.summary())
    assert parts[True].analysis.follow_up.followed == (~early & (DATA.z > 0)).sum()
    with pytest.raises(ValueError, match="time = 0.5"):
        pool([single, model("Surv(time, status) ~ s(a) | x", horizon=0.5).fit()])


@settings(max_examples=40)
@given(
    st.integers(0, 2**31),
    st.sampled_from([12, 40, 300]),
    st.sampled_from([1e-9, 0.3]),
    st.sampled_from([0.0, 1.0, 8.0]),
    st.sampled_from([0.03, 0.5, 1.0]),
    st.sampled_from(["risk", "mean_time"]),
    st.sampled_from(["none", "e2b"]),
)
def test_any_cohort_gives_a_sound_curve_or_a_refusal(seed, rows, step, loss, reach, measure, method):
    """From tied times and censoring that the confounders all but fix, to a horizon that one row reaches."""
    data = cohort(rows, seed, loss=loss, competing=0.3)
    data["time"] = np.floor(data.time / step) * step
    horizon = data.time.quantile(reach)
    try:
        result = model(data=data, horizon=horizon, cause=1, measure=measure, method=method).fit()
    except ValueError as error:
        assert not isinstance(error, np.linalg.LinAlgError)
        assert re.search("horizon|events|every row|balance|no finite", str(error))
        return
    found = table(result, np.linspace(*result.dose_range, 5))
    assert np.isfinite(found).all(axis=None) and (found["mean_se"] > 0).all()
    assert found["mean"].between(0, 1 if measure == "risk" else horizon * (1 + 1e-9)).all()


def test_memory_does_not_grow_with_the_event_times():
    large = model(data=cohort(20_000), method="none")
    tracemalloc.start()
    large.fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # rows by event times would take a gigabyte


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"time": DATA.time.where(DATA.index > 1, -1)}, {}, "'time' is negative in 2 rows"),
        ({}, {"horizon": None}, "needs a horizon"),
        ({}, {"horizon": 0}, "horizon must be a positive number"),
        ({}, {"horizon": 100}, "past the end of follow-up"),
        ({"time": DATA.time + 2}, {}, "no events of 'status' by the horizon 1"),
        ({"status": 0}, {}, "no events"),
        ({"status": DATA.status + 1}, {}, "coded 1, 2.*status == 2.*cause"),
        ({"status": DATA.status * (1 + (DATA.z > 0))}, {"by": DATA.z > 0}, "coded 0, 1, 2.*cause"),
        (
            {"status": DATA.status.map({0: "alive", 1: "dead"})},
            {"cause": "dead"},
            "none of these means censored",
        ),
        ({}, {"cause": 2}, "cause is '2'"),
        ({}, {"formula": "Surv(status, time) ~ a | x"}, "time comes first"),
        ({}, {"formula": "Surv(w, time, status) ~ a | x"}, "delayed entry"),
        ({}, {"formula": "Surv(time, status, type = 'left') ~ a | x"}, "left censoring"),
        ({}, {"formula": "Surv(time) ~ a | x"}, r"Surv\(time, event\)"),
        ({}, {"formula": "Surv(time, status) ~ a | x + status"}, "event 'status' is among the confounders"),
        ({}, {"formula": "time ~ a | x"}, "horizon has no effect"),
        ({}, {"entry": "w"}, "delayed entry"),
        ({}, {"exposure": "w"}, "exposure"),
        ({}, {"measure": "median"}, "mean_time"),
        ({}, {"measure": "mean_time", "family": "binomial"}, "binomial"),
        ({}, {"outcome_model": LogisticRegression()}, "regressor"),
    ],
)
def test_refusals(changes, options, message):
    with pytest.raises(ValueError, match=message):
        model(data=DATA.assign(**changes), **options).fit()
