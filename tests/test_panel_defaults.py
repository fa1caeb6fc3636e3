"""What a fit with fixed effects settles for itself: the link, the clusters and the parts of the variance."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import e2bstat
from e2bstat import DoseResponse
from e2bstat.outcome import adjustment, fixed_effects

SPLINE, LINE = "y ~ s(a) | x | unit + year", "y ~ a | x | unit + year"
BY_UNIT = {"cov_type": "cluster", "cov_kwds": {"groups": "unit"}}


def panel(units=60, periods=6, seed=0):
    """`y` adds. The mean of `count` is `level` times exp(0.4 a), and that of `straight`, times 8 + a."""
    rng = np.random.default_rng(seed)
    unit, year = np.indices((units, periods)).reshape(2, -1)
    trait, x = rng.normal(size=units)[unit], rng.normal(size=len(unit))
    a = 0.7 * trait + x / 2 + rng.normal(size=len(unit))
    level = np.exp(0.8 * trait + 0.3 * x + 0.05 * year)
    columns = {
        "y": np.sin(a) + trait + x + 0.2 * year + rng.normal(size=len(unit)),
        "count": rng.poisson(level * np.exp(0.4 * a)),
        "straight": rng.poisson(level * (8 + a)),
    }
    return pd.DataFrame(columns | {"a": a, "x": x, "level": level, "unit": unit, "year": year})


def fit_of(formula, data, fit=None, **options):
    return DoseResponse.from_formula(formula, data, **options).fit(**(fit or {}))


@pytest.mark.parametrize(
    ("units", "options", "centre"),
    [
        (60, {}, 0),
        (60, {}, 2000),  # all the outcomes are positive, so the link is open
        (60, {"fit": {"cov_type": "robust"}}, 0),
        (60, {"doubly_robust": False}, 0),
        (60, {"method": "entropy"}, 2000),
        (1500, {}, 0),  # the models see subsamples
    ],
)
def test_a_constant_in_each_unit_changes_the_level_alone(units, options, centre):
    data = panel(units)
    constants = np.random.default_rng(1).normal(centre, 300, units)[data["unit"]]
    plain, moved = (fit_of(SPLINE, data.assign(y=data["y"] + each), **options) for each in (0, constants))
    before, after = (each.contrast([-1, 1, 2], 0).summary_frame() for each in (plain, moved))
    assert_allclose(after, before, atol=1e-5)
    assert_allclose(moved.predict([0]) - plain.predict([0]), constants.mean(), atol=1e-5)
    count = len(data) if "fit" in options else units
    assert moved.get_prediction([0]).se_mean[0] == pytest.approx(constants.std() / np.sqrt(count), rel=0.1)


@pytest.mark.parametrize(("terms", "method"), [("x", "e2b"), ("x", "entropy"), ("1", "e2b")])
def test_effects_that_multiply_are_found_without_a_family(terms, method):
    data, doses = panel(300), np.array([-1.5, 0, 1.5])
    fit, named = (
        fit_of(f"count ~ s(a) | {terms} | unit + year", data, method=method, family=family)
        for family in (None, "poisson")
    )
    found = fit.get_prediction(doses)
    assert_allclose(found.summary_frame(), named.get_prediction(doses).summary_frame())
    assert "multiply the mean" in " ".join(str(fit.summary()).split())
    if terms == "x":
        truth = data["level"].mean() * np.exp(0.4 * doses)
        assert np.all(np.abs(found.predicted_mean - truth) < 2 * found.se_mean)


def test_counts_whose_effects_add_keep_the_identity():
    data = panel(300)
    means = 8 + 5 * data.groupby("unit")["level"].transform("mean") + 1.5 * data["a"]
    data["y"] = np.random.default_rng(0).poisson(means.clip(0))
    assert fit_of(SPLINE, data, method="entropy").curve.link == "identity"


def test_straightness_is_tested_on_the_outcomes_scale():
    data = panel(600)
    straight, bent = (fit_of(f"{name} ~ s(a) | x | unit + year", data) for name in ("straight", "count"))
    assert straight.curve.link == bent.curve.link == "log"
    assert straight.test_linear().pvalue > 0.05 and bent.test_linear().pvalue < 1e-4


def test_a_line_is_the_closest_to_the_curve_on_the_outcomes_scale(tmp_path):
    data = panel(300)
    line, spline = (fit_of(f"count ~ {dose} | x | unit + year", data) for dose in ("a", "s(a)"))
    assert_allclose(line.params, np.polyfit(data["a"], spline.predict(data["a"].to_numpy()), 1)[::-1])
    truth = np.polyfit(data["a"], data["level"].mean() * np.exp(0.4 * data["a"]), 1)[0]
    assert abs(line.params["a"] - truth) < 2 * line.bse["a"] < 0.3 * truth
    assert line.test_flat().pvalue == pytest.approx(line.pvalues["a"], rel=1e-6)
    assert line.sensitivity(dose=1, reference=0).curves([1])["x"].iloc[0] > line.predict([1])[0]
    line.save(tmp_path / "line.e2b")
    assert str(e2bstat.load(tmp_path / "line.e2b").summary()) == str(line.summary())


def test_a_line_without_an_outcome_model_is_least_squares():
    data = panel()
    expected = smf.ols("count ~ a + C(unit) + C(year)", data).fit().params["a"]
    assert fit_of("count ~ a | x | unit + year", data, method="none").params["a"] == pytest.approx(expected)


@pytest.mark.parametrize("effects", ["unit + year", "year + unit", "year + unit^half"])
@pytest.mark.parametrize("by", [None, "half", "late"])
def test_the_first_effect_with_twenty_levels_gives_the_clusters(effects, by):
    data = panel(30).eval("half = unit % 2").eval("late = year > 2")
    model = DoseResponse.from_formula(f"y ~ a | x | {effects}", data, method="entropy", by=by)
    default, named = model.fit(), model.fit(**BY_UNIT)
    assert_allclose(*(each.get_prediction([0, 1]).summary_frame() for each in (default, named)))
    assert "clustered by unit" in " ".join(str(default.summary()).split())
    if by is not None:
        assert default.test_equal().pvalue == pytest.approx(named.test_equal().pvalue)


def test_robust_and_few_levels_leave_the_rows_independent():
    data = panel(20)
    model = DoseResponse.from_formula("y ~ a | 1 | unit + year", data)
    expected = smf.ols("y ~ a + C(unit) + C(year)", data).fit(cov_type="HC1").bse["a"]
    assert model.fit().analysis.clusters == 20
    assert model.fit(cov_type="robust").bse["a"] == pytest.approx(expected)
    assert fit_of("y ~ a | 1 | unit + year", panel(19)).analysis.clusters is None
    plain = DoseResponse.from_formula("y ~ a | x", data, method="entropy")
    assert_allclose(plain.fit(cov_type="robust").bse, plain.fit().bse)


@pytest.mark.parametrize(
    ("formula", "family"), [(SPLINE, None), (LINE, None), ("count" + SPLINE[1:], "poisson")]
)
def test_weights_alone_have_the_same_parts_of_the_variance(formula, family):
    within, without = (
        fit_of(each, panel(), doubly_robust=False, family=family).variance_parts([-1, 1])
        for each in (formula, formula.rpartition("|")[0])
    )
    assert list(within) == list(without) and (within[["outcome_model", "imbalance"]] > 0).all(axis=None)


def test_the_imbalance_is_the_bias_that_the_weights_leave():
    data = panel(400).eval(
        "y = a / 2 + x**3 / 2 + a_noise", resolvers=[{"a_noise": panel(400, seed=1)["x"] / 10}]
    )
    fit = fit_of(LINE, data, doubly_robust=False)
    part = next(part for part in fit.curve.parts if part.name == "imbalance")
    assert np.sqrt(part.covariance[1, 1]) == pytest.approx(abs(fit.params["a"] - 0.5), abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_huge_counts_do_not_make_the_outcome_model_interpolate(seed):
    data = panel(50, seed=seed)
    scale = np.where(data["unit"] == 0, 300 * np.exp(data["x"] ** 2 / 2), 1)
    data["count"] = np.random.default_rng(seed).poisson(data["level"] * scale * np.exp(0.4 * data["a"]))
    fit = fit_of("count ~ s(a) | x | unit + year", data, family="poisson")
    assert fit._diagnostics.fit.weighting.adjustment.posterior.df_share < 0.3
    assert np.log(fit.contrast(1, 0, scale="ratio").predicted_mean.item()) == pytest.approx(0.4, abs=0.3)


@pytest.mark.parametrize(
    "options", [{}, {"doubly_robust": False}, {"training": e2bstat.Training(responses="blind")}]
)
def test_the_outcome_model_is_fitted_once(options, monkeypatch):
    calls, fit_builtin = [], fixed_effects.fit_builtin
    monkeypatch.delattr(adjustment, "fit_builtin")
    monkeypatch.setattr(fixed_effects, "fit_builtin", lambda *given: calls.append(1) or fit_builtin(*given))
    fit_of(SPLINE, panel(), **options)
    assert len(calls) == 1


def test_weights_alone_remove_a_confounder_that_bends_between_units():
    data = panel(400).eval("z = x + log(level)").eval("a = a + z**2 / 6")
    data["y"] = data["a"] / 2 + data["z"] ** 2 / 3 + np.random.default_rng(1).normal(size=len(data))
    trained, plain = (
        fit_of("y ~ a | z | unit + year", data, method=method, doubly_robust=False).params["a"]
        for method in ("e2b", "entropy")
    )
    assert abs(trained - 0.5) < 0.06 and plain > 0.7
