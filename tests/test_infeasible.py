"""Approximate balance, balance that cannot be had, and what a lenient solve gives up."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize

from e2bstat import Balance, BalanceError
from e2bstat.balance.options import BalanceOptions
from e2bstat.balance.plan import plan_balance
from e2bstat.balance.solve import solve_balance
from e2bstat.inputs.source import Source
from e2bstat.results.balance import describe_weights
from e2bstat.rows.point_mass import find_point_mass
from e2bstat.weights.interface import Weighting

FORMULA = "dose ~ age + income + female + region"


def standardised(dose, x):
    z, a = (x - x.mean(axis=0)) / x.std(axis=0), (dose - dose.mean()) / dose.std()
    return np.c_[z, a], z * a[:, None]


def least_tolerance(dose, x):
    """By linear programming over the weights and the tolerance."""
    means, crossed = standardised(dose, x)
    upper = np.c_[np.r_[crossed.T, -crossed.T], -np.ones(2 * x.shape[1])]
    equal = np.c_[np.r_[means.T, np.ones((1, len(x)))], np.zeros(means.shape[1] + 1)]
    cost = np.r_[np.zeros(len(x)), 1]
    return linprog(cost, upper, np.zeros(len(upper)), equal, np.eye(len(equal))[-1]).fun


def refusal(model):
    with pytest.raises(BalanceError) as caught:
        model.fit()
    return caught.value


def lenient(study, point_mass=None, **options):
    balanced = plan_balance(study, BalanceOptions(**options), point_mass=point_mass).solve(study.rows)
    return describe_weights(study, Weighting(balanced.rows, balanced=balanced))


def from_frame(data, formula=FORMULA):
    return Source.from_formula(formula, data, has_outcome=False).study()


def with_level(sample, rows):
    data = sample.copy()
    data.loc[data.dose.nlargest(rows).index, "region"] = "isle"
    return data


@pytest.mark.parametrize("copies", [1, 60])
@pytest.mark.parametrize("options", [{}, {"moments": 2, "interactions": True}])
def test_the_table_respects_a_tolerance(sample, copies, options):
    data = pd.concat([sample.assign(total=sample.age / 15 + sample.income / 2e4)] * copies)
    table = Balance.from_formula(FORMULA + " + total", data, tolerance=0.03, **options).fit().table()
    assert table.loc[["total", "region[east]"], "constrained"].all()
    assert table.loc[table.constrained, "after"].abs().max() == pytest.approx(0.03, abs=1e-7)


def test_a_tolerance_gives_the_primal_optimum(sample):
    dose, x = sample.dose.to_numpy()[:60], sample[["age", "income", "female"]].to_numpy()[:60]
    means, crossed = standardised(dose, x)
    constraints = [
        {"type": "eq", "fun": lambda w: np.r_[w @ means / 60, w.mean() - 1]},
        {"type": "ineq", "fun": lambda w: 0.1 - np.r_[w @ crossed, -w @ crossed] / 60},
    ]
    primal = minimize(
        lambda w: w @ np.log(w), np.ones(60), bounds=[(1e-6, None)] * 60, constraints=constraints, tol=1e-12
    )
    np.testing.assert_allclose(Balance(dose, x, tolerance=0.1).fit().weights, primal.x, atol=1e-4)


def test_tolerances_by_term(sample):
    after = (
        Balance.from_formula(FORMULA, sample, tolerance={"age": 0.1, "region": 0.02}).fit().table()["after"]
    )
    assert after["age"] == pytest.approx(0.1)
    assert after[["income", "female"]].abs().max() < 1e-8
    assert after.filter(regex=r"^region\[\w+\]$").abs().max() == pytest.approx(0.02)
    after = Balance.from_formula(FORMULA, sample, tolerance={"region[south]": 0.05}).fit().table()["after"]
    assert after[["region[south]", "region[west]"]].tolist() == pytest.approx([0.05, 0], abs=1e-8)


def test_a_loose_tolerance_leaves_equal_weights(sample):
    np.testing.assert_allclose(Balance.from_formula(FORMULA, sample, tolerance=0.9).fit().weights, 1)


@pytest.mark.parametrize("kind", ["threshold", "few rows", "many rows"])
def test_the_error_gives_the_smallest_tolerance(kind):
    random = np.random.default_rng(1)
    rows, columns = {"few rows": (30, 20), "many rows": (12_000, 3)}.get(kind, (400, 4))
    dose, x = random.normal(size=rows), random.normal(size=(rows, columns))
    if kind != "few rows":
        x[:, 1] = dose > (kind == "many rows")
    error = refusal(Balance(dose, x))
    assert 1 <= error.tolerance / least_tolerance(dose, x) < 1.13
    assert f"tolerance={error.tolerance:g}" in str(error)
    assert error.terms == ("x2",) or (kind == "few rows" and error.terms)
    table = Balance(dose, x, tolerance=error.tolerance).fit().table()
    assert table.loc[table.constrained, "after"].abs().max() <= error.tolerance + 1e-7
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.terms, copy.tolerance) == (str(error), error.terms, error.tolerance)


@pytest.mark.parametrize(("rows", "columns"), [(100, 1), (1000, 1), (400, 4), (20_000, 1)])
def test_a_near_copy_of_the_dose_is_refused_even_where_some_weights_would_balance_it(rows, columns):
    random = np.random.default_rng(rows)
    dose, x = random.normal(size=rows), random.normal(size=(rows, columns))
    x[:, 0] = dose + 0.01 * x[:, 0]
    error = refusal(Balance(dose, x))
    assert error.terms == ("x1",) and "99.99% of the variance of dose" in str(error)
    weights = Balance(dose, x, tolerance=error.tolerance).fit().weights
    assert np.cov(dose, aweights=weights) > 0.009 * dose.var()
    refusal(Balance(dose, x, tolerance=0.9 * error.tolerance))


def test_a_wide_problem_with_a_one_sided_level_is_refused_without_a_solve(sample, monkeypatch):
    monkeypatch.setattr("e2bstat.balance.problem.WIDE", 0)
    monkeypatch.setattr("e2bstat.balance.problem.solve_dual", None)
    assert refusal(Balance.from_formula(FORMULA, with_level(sample, 3))).terms == ("region[isle]",)


def test_a_search_cut_short_still_gives_a_tolerance_that_works(sample, monkeypatch):
    monkeypatch.setattr("e2bstat.balance.feasibility.EFFORT", 0)
    error = refusal(Balance.from_formula(FORMULA, with_level(sample, 3)))
    assert "too many terms to find the smallest" in str(error)
    assert Balance.from_formula(FORMULA, with_level(sample, 3), tolerance=error.tolerance).fit().ess > 390


def test_a_one_sided_level_is_named(sample):
    error = refusal(Balance.from_formula(FORMULA, with_level(sample, 3)))
    assert "region[isle]: all 3 of its rows have a dose above the mean" in str(error)
    assert error.terms == ("region[isle]",)
    assert "default DoseResponse" in str(error) and "their confounding stays" in str(error)


@pytest.mark.parametrize(("rows", "copies"), [(1, 1), (5, 1), (8, 1), (3, 60)])
def test_lenient_relaxes_only_a_one_sided_level(sample, rows, copies):
    data = pd.concat([with_level(sample, rows)] * copies)
    balance = lenient(from_frame(data))
    after = balance.table()["after"]
    assert "region[isle]" in balance.notes[0]
    assert (
        after[["age", "income", "female", "region[north]", "region[south]", "region[west]"]].abs().max()
        < 1e-7
    )
    assert not balance.table().loc["region[isle]", "constrained"]
    assert balance.weights[data.region == "isle"].sum() == pytest.approx(rows * copies, rel=1e-5)
    assert np.isfinite(balance.weights_se).all() and np.isfinite(balance.bse).all()


@pytest.mark.parametrize("dropped", [[], ["isle"], ["east"]])
def test_lenient_finds_a_rare_level_among_plain_dummies(sample, dropped):
    data = with_level(sample, 3)
    x = np.c_[data[["age", "income", "female"]], pd.get_dummies(data.region).drop(columns=dropped)].astype(
        float
    )
    balance = lenient(Source.from_arrays(None, data.dose.to_numpy(), x).study())
    np.testing.assert_allclose(balance.weights, lenient(from_frame(data)).weights, atol=1e-6)


def test_lenient_finds_the_rare_side_of_a_flag(sample):
    data = sample.assign(usual=(sample.dose < sample.dose.max()) * 1.0)
    assert "usual = 0: its one row" in lenient(from_frame(data, FORMULA + " + usual")).notes[0]


def test_lenient_relaxes_levels_that_fail_only_together(sample):
    high, low = sample.dose.nlargest(3).index, sample.dose.nsmallest(2).index
    flags = {"first": [high[0], low[0]], "second": [high[0], high[1], low[0]], "fine": [high[2], low[1]]}
    data = sample.assign(**{name: sample.index.isin(rows) * 1.0 for name, rows in flags.items()})
    balance = lenient(from_frame(data, FORMULA + " + first + second + fine"))
    assert balance.table().loc[["age", "fine"], "constrained"].all()
    assert not balance.table().loc[["first", "second"], "constrained"].all()


@pytest.mark.parametrize("clusters", [8, 134])
def test_a_dose_set_per_cluster_is_refused(sample, clusters):
    site = np.arange(400) % clusters
    data = sample.assign(site=pd.Categorical(site), dose=sample.dose.to_numpy()[site])
    with pytest.raises(BalanceError, match="site: the dose dose is constant within each"):
        lenient(from_frame(data, "dose ~ age + site"))
    dummies = np.c_[data.age, pd.get_dummies(site, drop_first=True)]
    assert "set per cluster" in str(refusal(Balance(data.dose, dummies)))


def test_a_point_mass_gets_the_overall_means(sample):
    data = sample.assign(dose=np.maximum(sample.dose - sample.dose.median(), 0))
    balance, at = lenient(from_frame(data), point_mass=find_point_mass(data.dose.to_numpy())), data.dose == 0
    assert balance.weights[at].sum() == pytest.approx(at.sum())
    assert np.average(data.age[at], weights=balance.weights[at]) == pytest.approx(data.age.mean())
    assert balance.table().loc["age gap at dose = 0", "constrained"]
    assert not balance.notes


def test_a_point_mass_that_lacks_a_level_is_relaxed_for_it(sample):
    data = sample.assign(dose=np.maximum(sample.dose - sample.dose.quantile(0.2), 0))
    data.loc[(data.dose == 0) & (data.region == "west"), "region"] = "east"
    with pytest.raises(BalanceError):
        solve_balance(from_frame(data), BalanceOptions(), point_mass=0.0)
    balance = lenient(from_frame(data), point_mass=0.0)
    assert "balance of region[west], region[east] between" in balance.notes[0]
    assert abs(balance.table().loc["age gap at dose = 0", "after"]) < 1e-7


def test_a_point_mass_too_small_to_balance_is_relaxed():
    random = np.random.default_rng(0)
    dose, x = np.r_[np.zeros(12), random.uniform(1, 9, 108)], random.normal(size=(120, 14))
    balance = lenient(Source.from_arrays(None, dose, x).study(), point_mass=0.0)
    assert "between the rows at dose = 0 and the rest" in balance.notes[0]
    assert balance.table().query("kind == 'confounder'")["constrained"].all()
    assert balance.ess_near([0.0]).item() > np.sqrt(12)


@pytest.mark.parametrize(
    ("doses", "point_mass"),
    [
        (np.r_[np.zeros(10), np.arange(1, 91)], 0.0),
        (np.r_[np.full(30, 99), np.arange(70)], 99.0),
        (np.r_[np.zeros(9), np.arange(1, 50)], None),
        (np.r_[np.full(30, 35), np.arange(70)], None),
        (np.r_[np.zeros(20), np.ones(10), np.arange(2, 50)], None),
        (np.r_[np.zeros(50), np.arange(7)], None),
    ],
)
def test_find_point_mass(doses, point_mass):
    assert find_point_mass(doses) == point_mass


@settings(max_examples=80)
@given(
    st.integers(0, 2**31),
    st.integers(8, 150),
    st.integers(1, 5),
    st.sampled_from([0.0, 1.0, 5.0]),
    st.booleans(),
)
def test_any_design_balances_or_gets_a_tolerance_that_works(seed, rows, columns, strength, squares):
    random = np.random.default_rng(seed)
    draws = [
        random.normal(size=rows),
        random.lognormal(0, 2, rows),
        random.random(rows) < 0.1,
        random.poisson(1, rows),
    ]
    x = np.column_stack(
        [random.permutation(draws[kind]) for kind in random.integers(4, size=columns)]
    ).astype(float)
    dose = strength * np.tanh(x).sum(axis=1) + random.standard_t(3, rows)
    x = x * 10.0 ** random.integers(-6, 7, columns)
    options = {"moments": 1 + squares, "sample_weights": random.exponential(size=rows)}
    try:
        tolerance, balance = 0.0, Balance(dose, x, **options).fit()
    except BalanceError as error:
        assert error.terms
        tolerance, balance = error.tolerance, Balance(dose, x, tolerance=error.tolerance, **options).fit()
    table = balance.table()
    assert (table.loc[table.constrained, "after"].abs() <= tolerance + 1e-5).all()
    assert balance.weights.mean() == pytest.approx(1)
    assert np.isfinite(balance.weights_se).all() and np.isfinite(balance.bse).all()
    assert str(balance.summary())
