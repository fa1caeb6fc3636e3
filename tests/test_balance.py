"""Balance: reference values, invariances and the result's interface."""

import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.iolib.summary2 import summary_col
from threadpoolctl import threadpool_limits

import e2bstat
from benchmarks.timing import confounded
from e2bstat import Balance
from e2bstat.results import balance as balance_results
from e2bstat.rows.blocks import sample_positions

FORMULA = "dose ~ age + income + female + region"
CASES = {
    "default": {},
    "moments_2": {"moments": 2, "marginal_moments": 2},
    "marginal_3": {"marginal_moments": 3},
    "interactions": {"interactions": True},
    "sample_weights": {"sample_weights": "survey"},
    "base_weights": {"base_weights": "base"},
}


def imbalance(dose, x, weights):
    a, z = (dose - dose.mean()) / dose.std(), (x - x.mean(axis=0, dtype=float)) / x.std(axis=0, dtype=float)
    return np.abs(np.r_[weights @ z, weights @ a, (weights * a) @ z]).max() / len(a)


@pytest.mark.parametrize("copies", [1, 60])  # the second is summed block by block, from a pilot
@pytest.mark.parametrize("case", CASES)
def test_weights_match_weightit(sample, reference_weights, case, copies):
    weights = Balance.from_formula(FORMULA, pd.concat([sample] * copies), **CASES[case]).fit().weights
    np.testing.assert_allclose(weights, np.tile(reference_weights[case], copies), atol=1e-5, rtol=0)


@pytest.mark.parametrize("rows", [400, 30_000])
@pytest.mark.parametrize("kind", ["sorted", "skewed", "dummies", "strong", "fortran", "float32"])
def test_awkward_designs_balance(kind, rows):
    dose, x = confounded(rows, 6, kind)
    x.flags.writeable = False
    assert imbalance(dose, x, Balance(dose, x).fit().weights) < 1e-7


@pytest.mark.parametrize("copies", [1, 60])
@pytest.mark.parametrize("case", ["default", "moments_2", "interactions"])
def test_offsets_and_scales_change_nothing(sample, reference_weights, case, copies):
    moved = sample.assign(income=sample.income * 1e9, age=sample.age + 1e9, dose=sample.dose * 1e-6)
    weights = Balance.from_formula(FORMULA, pd.concat([moved] * copies), **CASES[case]).fit().weights
    np.testing.assert_allclose(weights.iloc[:400], reference_weights[case], atol=1e-5, rtol=0)


@pytest.mark.parametrize("copies", [1, 60])
def test_redundant_columns_are_dropped_and_named(sample, reference_weights, copies):
    data = sample.assign(unit=0.1, twin=sample.age, total=sample.age + sample.income)
    balance = Balance.from_formula(FORMULA + " + unit + twin + total", pd.concat([data] * copies)).fit()
    np.testing.assert_allclose(balance.weights.iloc[:400], reference_weights["default"], atol=1e-5)
    assert "constant: unit" in str(balance.summary())
    assert "twin, total" in str(balance.summary())
    assert len(balance.params) == 13


def test_nearly_collinear_columns_still_give_their_span(sample):
    x = sample[["age", "income"]].to_numpy()
    close = np.c_[x[:, 0], x[:, 0] + 1e-7 * x[:, 1]]
    for copies in (1, 60):
        dose = np.tile(sample.dose, copies)
        plain, tangled = (Balance(dose, np.tile(m, (copies, 1))).fit().weights for m in (x, close))
        np.testing.assert_allclose(tangled, plain, atol=1e-5)


def test_a_level_too_rare_for_the_pilot_is_balanced():
    dose, x = confounded(100_000, 3)
    rare = np.zeros(len(dose))
    rare[[np.argmin(np.abs(dose - value)) for value in (-1, 0.5, 2)]] = 1
    x = np.c_[x, rare]
    assert imbalance(dose, x, Balance(dose, x).fit().weights) < 1e-7


def test_rows_follow_the_index_in_any_order(sample, reference_weights):
    shuffled = sample.sample(frac=1, random_state=0)
    balance = Balance.from_formula("dose ~ region + female + income + age", shuffled).fit()
    assert balance.weights.index.equals(shuffled.index)
    np.testing.assert_allclose(balance.weights.sort_index(), reference_weights["default"], atol=1e-5)


@pytest.mark.parametrize("copies", [1, 60])
def test_zero_sampling_weights_remove_rows(sample, copies):
    data = pd.concat([sample] * copies, ignore_index=True)
    gone = len(data) * 2 // 5  # with many copies, a whole block
    data.loc[: gone - 1, ["survey", "age"]] = 0.0, 1e12
    kept = Balance.from_formula(FORMULA, data[gone:], sample_weights="survey", moments=2).fit()
    balance = Balance.from_formula(FORMULA, data, sample_weights="survey", moments=2).fit()
    assert not balance.weights[:gone].any()
    np.testing.assert_allclose(balance.weights[gone:] * 0.6, kept.weights, atol=1e-5)
    np.testing.assert_allclose(balance.bse, kept.bse, rtol=1e-5)


def test_binary_columns_have_no_powers(sample):
    x = sample[["female"]] * 3 + 2
    assert list(Balance(sample.dose, x, moments=2).fit().params.index) == ["female", "dose", "dose:female"]
    binary = Balance((sample.dose > 5) * 1.0, sample[["age"]], marginal_moments=2).fit()
    assert "dose^2" not in binary.params


def test_params_reproduce_the_weights(sample):
    x = sample[["age", "income", "female"]].to_numpy()
    balance = Balance(sample.dose.to_numpy(), x).fit()
    z, a = (
        (x - x.mean(axis=0)) / x.std(axis=0),
        ((sample.dose - sample.dose.mean()) / sample.dose.std(ddof=0)),
    )
    raw = np.exp(-np.c_[z, a, z * a.to_numpy()[:, None]] @ balance.params.to_numpy())
    np.testing.assert_allclose(raw / raw.mean(), balance.weights)


def test_table_matches_a_direct_calculation(sample):
    balance = Balance.from_formula(FORMULA, sample, sample_weights="survey").fit()
    table = balance.table()

    def correlation(first, second, weights):
        spreads = np.diag(np.cov(first, second, aweights=sample.survey, ddof=0))
        return np.cov(first, second, aweights=weights, ddof=0)[0, 1] / np.sqrt(spreads.prod())

    def square(column):
        return (column - np.average(column, weights=sample.survey)) ** 2

    pairs = {
        "age": (sample.dose, sample.age),
        "region[east]": (sample.dose, sample.region == "east"),
        "age^2": (sample.dose, square(sample.age)),
        "income with dose^2": (square(sample.dose), sample.income),
    }
    for term, pair in pairs.items():
        expected = [correlation(*pair, sample.survey), correlation(*pair, balance.weights)]
        np.testing.assert_allclose(table.loc[term, ["before", "after"]].astype(float), expected, atol=1e-9)
    assert table.loc[list(pairs), "constrained"].tolist() == [True, True, False, False]


def test_table_shows_the_gap_at_a_point_mass(sample):
    data = sample.assign(dose=np.maximum(sample.dose - sample.dose.median(), 0))
    balance = Balance.from_formula(FORMULA, data).fit()
    at, weights = data.dose == 0, balance.weights
    gap = np.average(data.age[at], weights=weights[at]) - np.average(data.age[~at], weights=weights[~at])
    row = balance.table().loc["age gap at dose = 0"]
    assert row["after"] == pytest.approx(gap / data.age.std(ddof=0))
    assert not row["constrained"]


def test_results_suit_statsmodels(sample):
    balance = Balance.from_formula(FORMULA, sample).fit()
    assert "dose:age" in str(summary_col([balance, balance], stars=True))
    assert balance.t_test("age = 0").pvalue == pytest.approx(balance.pvalues["age"])
    assert balance.wald_test(np.eye(13)[7:]).pvalue < 1e-3
    assert ((balance.conf_int()[1] - balance.params) / balance.bse).round(2).eq(1.96).all()


@pytest.mark.parametrize("through", ["pickle", "record"])
def test_results_survive_a_round_trip(sample, through):
    balance = Balance.from_formula(FORMULA, sample.set_index(sample.index * 2), tolerance=0.02).fit()
    if through == "pickle":
        copy = pickle.loads(pickle.dumps(balance))
    else:
        copy = balance_results.from_record(balance.to_record())
    assert str(copy.summary()) == str(balance.summary())
    pd.testing.assert_frame_equal(copy.table(), balance.table())
    pd.testing.assert_series_equal(copy.weights_se, balance.weights_se)
    pd.testing.assert_series_equal(copy.ess_near(), balance.ess_near())


def test_changing_the_weights_does_not_reach_the_diagnostics():
    balance = Balance(*confounded(300, 2)).fit()
    balance.weights[:] = 1
    assert balance.table()["after"].iloc[0] == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moments": 0}, "moments"),
        ({"moments": 1.5}, "moments"),
        ({"marginal_moments": 99}, "marginal_moments"),
        ({"interactions": "no"}, "interactions"),
        ({"tolerance": -0.1}, "tolerance"),
        ({"tolerance": np.nan}, "tolerance"),
        ({"tolerance": {"agee": 0.1}}, "Did you mean 'age'"),
        ({"tolerance": {"region[east]": 0.1}}, "whole factor"),
        ({"momnets": 2}, "Did you mean 'moments'"),
    ],
)
def test_bad_options_are_refused(sample, options, message):
    with pytest.raises(ValueError, match=message):
        Balance.from_formula(FORMULA, sample, **options).fit()


def test_too_many_constraints_are_refused_before_they_are_made():
    rows = np.arange(200_000)
    data = pd.DataFrame(
        {"dose": rows % 7.0, "a": pd.Categorical(rows % 150), "b": pd.Categorical(rows % 149)}
    )
    tracemalloc.start()
    with pytest.raises(ValueError, match="the limit is 4,000"):
        Balance.from_formula("dose ~ a + b", data, interactions=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30e6  # the matrix would take 475 MB
    with pytest.raises(ValueError, match="the limit is 4,000"):
        Balance(*confounded(2000, 500), moments=5).fit()


@pytest.mark.parametrize("kind", ["normal", "fortran", "float32"])
def test_large_input_is_not_copied_and_threads_agree(kind):
    dose, x = confounded(250_000, 20, kind)
    with threadpool_limits(2):
        threaded = Balance(dose, x).fit().weights
    tracemalloc.start()
    with threadpool_limits(1):
        weights = Balance(dose, x).fit().weights
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # half of the confounders in double precision
    np.testing.assert_allclose(threaded, weights, rtol=1e-6)


def test_a_sample_spans_the_rows():
    positions = sample_positions(10_000, 500)
    assert len(positions) == 500 and (np.diff(positions) > 0).all()
    assert np.bincount(positions // 1000).min() > 25


def test_a_summary_does_not_import_torch():
    code = (
        "import sys, e2bstat; str(e2bstat.Balance([1, 2, 3, 4, 6], [2, 1, 5, 1, 2]).fit().summary());"
        "e2bstat.learn; assert not {'torch', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_installation_with_nowhere_to_cache_works(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(e2bstat.__file__).parent, tmp_path / "e2bstat", ignore=ignored)
    # Files where the cache folders would go stop even a user whom permissions do not.
    blocked = tmp_path / "blocked"
    for path in [blocked, *(module.parent / "__pycache__" for module in package.rglob("__init__.py"))]:
        path.touch()
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    code = "import e2bstat; e2bstat.Balance([1, 2, 3, 4, 6], [2, 1, 5, 1, 2]).fit(); print(e2bstat.__file__)"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (run.stdout.strip(), run.stderr) == (str(package / "__init__.py"), "")
