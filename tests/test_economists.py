"""Two-way clusters, shifts within fixed effects and in trials, and elasticities."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups

import e2bstat
from e2bstat import Balance, DoseResponse

WAYS = ["state", "year"]


def panel(seed=0, rows=600):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"state": rng.integers(30, size=rows), "year": rng.integers(20, size=rows)})
    shocks = rng.normal(size=(2, 30))[:, data.state] + rng.normal(size=(2, 20))[:, data.year]
    data["x"], data["half"] = rng.normal(size=rows), data.state % 2
    data["a"] = np.exp((shocks[0] + data.x + rng.normal(size=rows)) / 6)
    data["y"] = 12 + 2 * data.a + data.x + shocks[1] + rng.normal(size=rows)
    data["count"] = rng.poisson(np.exp(1 + data.a / 2 + shocks[1] / 2))
    return data


DATA = panel()


def fit_of(formula, data=DATA, groups=None, **options):
    clusters = {} if groups is None else {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    return DoseResponse.from_formula(formula, data, **options).fit(**clusters)


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_two_way_clusters_are_statsmodels(seed):
    data = panel(seed)
    theirs = cov_cluster_2groups(smf.ols("y ~ a", data).fit(), data[WAYS].to_numpy(), use_correction=False)[0]
    fit = fit_of("y ~ a | 1", data, WAYS)
    assert fit.df_resid == 19
    if np.linalg.eigvalsh(theirs)[0] > 0:
        assert_allclose(fit.cov_params(), theirs * 20 / 19)


def test_two_ways_may_come_in_any_order_and_form(tmp_path):
    fit = fit_of("y ~ s(a) | x", groups=WAYS)
    assert_allclose(fit_of("y ~ s(a) | x", groups=WAYS[::-1]).cov_params(), fit.cov_params())
    fit.save(tmp_path / "fit.e2b")
    assert "(Cameron et al., 2011), with 30 and 20 clusters" in e2bstat.load(tmp_path / "fit.e2b").methods()
    expected = fit_of("y ~ a | x", groups=WAYS, method="entropy").bse
    for groups in (DATA[WAYS], DATA[WAYS].to_numpy(), [DATA.year, DATA.state]):
        model = DoseResponse(DATA.y, DATA.a, DATA[["x"]], method="entropy", curve="linear")
        assert_allclose(model.fit(cov_type="cluster", cov_kwds={"groups": groups}).bse, expected)
    assert_allclose(fit_of("y ~ a | x", dd.from_pandas(DATA, 2), WAYS[::-1], method="entropy").bse, expected)


def test_nested_clusters_are_the_outer_ones():
    model = Balance.from_formula("a ~ x", DATA.assign(region=DATA.state // 3))
    both, outer = (
        model.fit(cov_type="cluster", cov_kwds={"groups": by}) for by in (["state", "region"], "region")
    )
    assert_allclose(both.bse, outer.bse)


def test_subgroups_share_two_way_clusters():
    fits = fit_of("y ~ a | 1", groups=WAYS, by="half")
    together = smf.ols("y ~ 0 + C(half) + C(half):a", DATA).fit()
    theirs = cov_cluster_2groups(together, DATA[WAYS].to_numpy(), use_correction=False)[0]
    order = np.ix_(*[[0, 2, 1, 3]] * 2)
    assert_allclose(fits.cov_params(), theirs[order] * 15 / 14)


@pytest.mark.parametrize(
    "cov_type, groups, message",
    [
        ("bootstrap", WAYS, "need cov_type='cluster'"),
        ("survey", WAYS, "need cov_type='cluster'"),
        ("cluster", [*WAYS, "half"], "two ways at most"),
        ("cluster", ["state", "yaer"], "Did you mean 'year'"),
        ("cluster", ["state", np.ones(600)], "one cluster"),
        ("cluster", "state + year", r"pass \['state', 'year'\]"),
    ],
)
def test_bad_two_way_clusters_are_refused(cov_type, groups, message):
    with pytest.raises(ValueError, match=message):
        DoseResponse.from_formula("y ~ a | x", DATA).fit(cov_type=cov_type, cov_kwds={"groups": groups})


@pytest.mark.parametrize("formula", ["y ~ s(a) | 1", "y ~ s(a) | 1 | state + year", "I(y > 14) ~ s(a) | 1"])
def test_without_confounders_a_shift_is_the_mean_of_the_rows_contrasts(formula):
    fit = fit_of(formula)
    assert_allclose(
        fit.shift(at_most=1).predicted_mean, np.mean(fit.predict(DATA.a.clip(upper=1)) - fit.predict(DATA.a))
    )
    slope = fit.average_slope()
    assert_allclose(slope.predicted_mean, fit.derivative(DATA.a).predicted_mean.mean(), rtol=1e-4)
    line = fit_of(formula.replace("s(a)", "a"))
    assert 0.8 < slope.se_mean[0] / line.bse["a"] < 1.4


def test_under_a_link_each_row_keeps_its_effects():
    fit = fit_of("count ~ s(a) | 1 | state + year", family="poisson")
    moved = DATA["count"] * fit.predict(DATA.a.clip(lower=1)) / fit.predict(DATA.a)
    assert_allclose(fit.shift(at_least=1, scale="ratio").predicted_mean, moved.mean() / DATA["count"].mean())


def test_a_shift_within_fixed_effects_follows_each_rows_own_slope():
    data = DATA.assign(y=DATA.y + 4 * DATA.a * DATA.x)
    found = fit_of("y ~ a | x | state + year", data).shift(at_most=1)
    truth = np.mean((data.a.clip(upper=1) - data.a) * (2 + 4 * data.x))
    assert truth < -0.5 and found.predicted_mean[0] == pytest.approx(truth, rel=0.2)
    assert abs(found.predicted_mean[0] - truth) < 2 * found.se_mean[0] < abs(truth)


def test_a_shift_cannot_drop_the_users_weights():
    with pytest.raises(ValueError, match="cannot use weights given as method"):
        fit_of("y ~ a | 1", method=DATA.a).shift(by=0.1)


@pytest.mark.parametrize("outcome", ["log(y)", "log10(y)", "I(log(y, base=2))"])
@pytest.mark.parametrize("dose", ["log(a)", "np.log2(a)"])
def test_a_logarithm_is_not_taken_twice(outcome, dose):
    theirs = smf.ols("np.log(y) ~ np.log(a)", DATA).fit(cov_type="HC0")
    found = fit_of(f"{outcome} ~ {dose} | 1").derivative(0.0, scale="elasticity")
    assert_allclose([found.predicted_mean[0], found.se_mean[0]], [theirs.params.iloc[1], theirs.bse.iloc[1]])


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_an_elasticity_is_the_limit_of_a_ratio(family):
    fit, doses = fit_of("count ~ ns(a, 3) | 1", family=family), np.array([0.8, 1.0, 1.5])
    found, ratio = fit.derivative(doses, scale="elasticity"), fit.contrast(doses * 1.000001, doses, "ratio")
    assert_allclose(found.conf_int(), np.log(ratio.conf_int()) / 1e-6, atol=1e-5)


@pytest.mark.parametrize(
    "formula, dose, message",
    [
        ("y ~ x | 1", -1, "positive dose"),
        ("I(-y) ~ a | 1", 1, "positive curve"),
        ("y ~ sqrt(a) | 1", 1, "is neither"),
        ("I(100 * log(y)) ~ a | 1", 1, "is neither"),
    ],
)
def test_an_elasticity_without_meaning_is_refused(formula, dose, message):
    with pytest.raises(ValueError, match=message):
        fit_of(formula).derivative(dose, scale="elasticity")
