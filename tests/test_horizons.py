"""A list of horizons, and the scales and figures that every family of curves has."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from statsmodels.duration.survfunc import SurvfuncRight

import e2bstat
from e2bstat import DoseResponse


def simulate(rows=700, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    a = 0.5 * x + rng.normal(size=rows)
    event, lost = rng.exponential(3 / np.exp(0.4 * a + 0.4 * x)), rng.exponential(6, rows)
    columns = {"t": np.minimum(event, lost), "e": event <= lost, "a": a, "x": x, "whole": event}
    return pd.DataFrame(columns).assign(site=np.arange(rows) % 35, noise=rng.normal(size=rows), died=1)


DATA, HORIZONS, DOSES = simulate(), [1, 2, 4], [-1.0, 0.0, 1.0]


def fit(formula="Surv(t, e) ~ s(a) | x", data=DATA, fit=None, **options):
    return DoseResponse.from_formula(formula, data, **{"horizon": HORIZONS} | options).fit(**fit or {})


@pytest.fixture(scope="module")
def fits():
    return fit()


# Past 4,000 rows, the horizons share the outcome model's terms.
MANY = {"data": simulate(4200), "method": "entropy", "doubly_robust": True}


@pytest.mark.parametrize("options", [{}, MANY, MANY | {"measure": "mean_time", "horizon": [0.4, 1]}])
def test_a_horizon_agrees_with_its_own_fit(fits, options):
    family = fit(**options) if options else fits
    first, second, *_ = family
    found, single = (
        each.get_prediction(DOSES) for each in (family[first], fit(**options | {"horizon": first}))
    )
    assert np.all(np.abs(found.predicted_mean - single.predicted_mean) < 0.5 * single.se_mean)
    assert found.se_mean == pytest.approx(single.se_mean, rel=0.15)
    assert family.difference(0, second, first).conf_int()[0, 0] > 0


def test_a_horizons_other_routes_do_not_take_the_shared_weights(fits):
    ours, alone = (each.compare(1, -1).table().loc["outcome model"] for each in (fits[1], fit(horizon=1)))
    assert fits[1]._diagnostics.by_route("outcome model").weighting.rows.whole.weights == pytest.approx(1)
    assert abs(ours["estimate"] - alone["estimate"]) < 0.5 * alone["se"]


def test_a_trial_without_an_effect_gives_kaplan_and_meiers_risks():
    found, theirs = fit("Surv(t, e) ~ noise | 1"), SurvfuncRight(DATA.t, DATA.e)
    for horizon, curve in found.items():
        place, ours = theirs.surv_times.searchsorted(horizon) - 1, curve.get_prediction(DATA.noise.mean())
        assert abs(ours.predicted_mean - 1 + theirs.surv_prob[place]) < 0.1 * theirs.surv_prob_se[place]
        assert ours.se_mean == pytest.approx(theirs.surv_prob_se[place], rel=0.05)


@pytest.mark.parametrize(
    "covariance",
    [{}, *({"cov_type": name, "cov_kwds": {"groups": "site"}} for name in ("cluster", "survey"))],
)
def test_the_rise_between_horizons_has_the_error_of_the_events_between_them(covariance):
    found = fit("Surv(whole, died) ~ a | x", fit=covariance, method="entropy").difference(DOSES, 2, 1)
    between = DATA.assign(y=DATA.whole.between(1, 2))
    direct = DoseResponse.from_formula("y ~ a | x", between, method="entropy").fit(**covariance)
    assert found.se_mean == pytest.approx(direct.get_prediction(DOSES).se_mean, rel=1e-6)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from(["s(a)", "a", "ns(a, 3)"]), st.floats(0.5, 2))
def test_risks_never_fall_and_their_covariance_is_one(seed, curve, first):
    horizons = first * np.array([1, 1.02, 1.1])
    found = fit(f"Surv(t, e) ~ {curve} | x", simulate(200, seed), horizon=horizons, method="entropy")
    assert np.diff(found.predict(np.linspace(*found.dose_range, 50)), axis=1).min() > -1e-12
    sizes = np.linalg.eigvalsh(found.cov_params())
    assert sizes[0] > -1e-9 * sizes[-1]


def test_figures_draw_the_estimates(fits):
    low, high = fits.plot_over_time([-1, 1], Figure().subplots()).lines
    assert list(high.get_xdata()) == [0, 1, 2, 4]
    assert np.array([low.get_ydata(), high.get_ydata()])[:, 1:] == pytest.approx(fits.predict([-1, 1]).values)
    ax = fits.plot_contrast(1, 0, "ratio", ax=Figure().subplots())
    assert ax.get_yscale() == "log"
    assert ax.lines[0].get_ydata() == pytest.approx(
        fits.contrast(1, 0, "ratio").summary_frame()["mean"].values
    )
    assert "by the horizon" in fits.plot(Figure().subplots()).get_ylabel()


def test_horizons_are_saved_and_pooled(fits, tmp_path):
    pooled = e2bstat.pool([fits, fit(data=DATA.assign(x=DATA.x.where(DATA.index > 99, 0.0)))])
    for each in (fits, pooled):
        each.save(tmp_path / "fit")
        loaded = e2bstat.load(tmp_path / "fit")
        assert str(loaded.summary()) == str(each.summary()) and loaded.methods() == each.methods()
        assert loaded.difference(0, 2, 1).se_mean < loaded[2].get_prediction(0).se_mean


def test_the_bootstrap_bounds_the_covariance():
    found = fit(
        "Surv(whole, died) ~ a | x",
        fit={"cov_type": "bootstrap", "cov_kwds": {"replicates": 5}},
        method="ipw",
    )
    assert found.cov_params().isna().any(axis=None) and "conservative" in str(found.summary())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"horizon": []}, "horizon has 0 values"),
        ({"horizon": [1, -2]}, "Each horizon must be a positive number"),
        ({"horizon": [1, 1000]}, "past the end of follow-up"),
        ({"by": DATA.site % 2}, "by and a list of horizons"),
        ({"data": dd.from_pandas(DATA, 2)}, "cannot run on Dask"),
    ],
)
def test_what_cannot_go_with_horizons_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        fit(**options)


def test_proportional_subgroups_are_parallel_on_the_ratio_scale_alone():
    data = DATA.assign(group=DATA.site % 2, y=np.exp(DATA.a / 4) * (1 + DATA.site % 2) + DATA.noise / 5)
    found = DoseResponse.from_formula("y ~ s(a) | x", data, method="entropy", by="group").fit()
    assert found.test_parallel() == found.test_parallel("difference")
    assert found.test_parallel().pvalue < 1e-6 and found.test_parallel("ratio").pvalue > 0.05
    drawn = found.plot_contrast(1, 0, ax=Figure().subplots()).lines[0].get_ydata()
    assert drawn == pytest.approx(found.contrast(1, 0).summary_frame()["mean"].values)
    with pytest.raises(ValueError, match="scale"):
        found.test_parallel("log")


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("option", [{"by": "half"}, {"modifier": "noise"}, {"horizon": [1, 2]}], ids=str)
def test_every_family_answers_each_question_of_a_single_fit(option, pooled):
    frames = [DATA.assign(half=DATA.site % 2, x=DATA.x + shift * DATA.noise**2) for shift in (0, 0.1)]
    each = [fit(data=frame, method="entropy", **{"horizon": 1} | option) for frame in frames[: 1 + pooled]]
    family = e2bstat.pool(each) if pooled else each[0]
    label, curve = next(iter(family.items()))
    internal = {"analysis", "can_leave_out", "curve", "from_fit", "left_out", "parts", "profile", "trace"}
    missing = {name for name in set(dir(curve)) - set(dir(family)) if name[0] != "_"}
    assert missing <= internal | {"network", "plot_base_weights"}
    for name in ("e_value", "best_dose", "test_flat", "test_linear"):
        assert getattr(family, name)()[label] == getattr(curve, name)()
    for name in ("sensitivity", "compare", "robustness"):
        assert str(getattr(family, name)()[label]) == str(getattr(curve, name)())
    text = family.methods(references=True)
    assert "Cinelli" in text and ("Rubin's rules" in text) == pooled
    assert family.nobs == len(DATA) and family.balance_table().loc[label].equals(curve.balance_table())
