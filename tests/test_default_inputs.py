"""Awkward input under the default: the clean input's curve, a sound one, or a named refusal."""

import pickle
import re
import tracemalloc
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import e2bstat
from e2bstat import BalanceError, DoseResponse

DATA = pd.read_csv(Path(__file__).parent / "reference" / "sample.csv")
FORMULA = "y ~ s(dose) | age + income + female + region"
DOSES = DATA["dose"].quantile([0.05, 0.25, 0.5, 0.75, 0.95]).to_numpy()
MATRIX = DATA[["age", "income", "female"]].to_numpy(float)
NOISE = np.random.default_rng(0).normal(size=len(DATA))


def fit_to(data=DATA, formula=FORMULA, **options):
    return DoseResponse.from_formula(formula, data, **options).fit()


@cache
def clean(formula=FORMULA):
    return fit_to(DATA, formula)


def assert_same_curve(fit, expected=None, doses=DOSES, within=0.25):
    """`within` is in standard errors."""
    wanted, found = (expected or clean()).get_prediction(DOSES), fit.get_prediction(doses)
    assert (np.abs(found.predicted_mean - wanted.predicted_mean) / wanted.se_mean).max() < within
    np.testing.assert_allclose(found.se_mean, wanted.se_mean, rtol=within)


def assert_sound(fit):
    """Balanced weights, a finite curve with positive standard errors, and a summary."""
    table, weights = fit.balance.table(), np.asarray(fit.weights)
    assert (table.loc[table["constrained"], "after"].abs() <= fit.analysis.tolerance + 1e-4).all()
    assert weights.min() >= 0 and weights.mean() == pytest.approx(1)
    frame = fit.get_prediction(np.r_[fit.profile.landmarks, fit.dose_range]).summary_frame()
    assert np.isfinite(frame).all(axis=None) and (frame["mean_se"] > 0).all()
    assert "nan" not in str(fit.summary()).split()


def with_level(rows):
    return DATA.assign(region=DATA["region"].mask(DATA["dose"].rank(ascending=False) <= rows, "isle"))


@pytest.mark.parametrize(
    "extra", [1.0, DATA["age"], DATA["age"] + DATA["income"]], ids=["constant", "copy", "sum"]
)
def test_a_column_that_adds_nothing_is_dropped_and_named(extra):
    fit = fit_to(DATA.assign(extra=extra), FORMULA + " + extra")
    assert_same_curve(fit)
    assert any("extra" in note for note in fit.summary().notes)


def test_an_unused_level_is_dropped_and_named():
    fit = fit_to(DATA.assign(region=pd.Categorical(DATA["region"]).add_categories("moon")))
    assert_same_curve(fit, within=1e-6)
    assert any("region[moon]" in note for note in fit.summary().notes)


@pytest.mark.parametrize(
    "changes",
    [{"income": DATA["income"] * 1e9}, {"age": DATA["age"] + 1e9}, {"dose": DATA["dose"] * 1e-6}],
    ids=["large", "shifted", "small dose"],
)
def test_units_do_not_matter(changes):
    assert_same_curve(fit_to(DATA.assign(**changes)), doses=DOSES * (1e-6 if "dose" in changes else 1))


@pytest.mark.parametrize(("scale", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_the_curve_follows_the_units_of_the_outcome(scale, shift):
    found = fit_to(DATA.assign(y=DATA["y"] * scale + shift)).get_prediction(DOSES)
    wanted = clean().get_prediction(DOSES)
    assert (
        np.abs((found.predicted_mean - shift) / scale - wanted.predicted_mean) < 0.25 * wanted.se_mean
    ).all()
    np.testing.assert_allclose(found.se_mean / scale, wanted.se_mean, rtol=0.25)


def test_order_and_names_of_levels_do_not_matter():
    assert_same_curve(fit_to(DATA.sample(frac=1, random_state=0)))
    assert_same_curve(fit_to(formula="y ~ s(dose) | region + female + income + age"))
    assert_same_curve(fit_to(DATA.assign(region=DATA["region"].str[::-1])))


@pytest.mark.parametrize("square", ["I(age**2)", "I(age^2)"])
def test_a_small_integer_gets_its_true_square(square):
    data = DATA.assign(age=DATA["age"].round())
    expected = fit_to(data.assign(square=data["age"] ** 2), FORMULA + " + square")
    assert_same_curve(fit_to(data.astype({"age": "int8"}), f"{FORMULA} + {square}"), expected, within=1e-6)


@pytest.mark.parametrize(
    "data",
    [
        DATA.astype({"region": "string", "female": bool}),
        DATA.astype({"region": "category", "income": object}),
        DATA.convert_dtypes(),
        DATA.convert_dtypes(dtype_backend="pyarrow"),
        pl.from_pandas(DATA),
        DATA.set_axis(DATA.index // 4),
    ],
    ids=["string", "object", "nullable", "arrow", "polars", "duplicated index"],
)
def test_types_do_not_matter(data):
    fit = fit_to(data)
    np.testing.assert_allclose(fit.weights, clean().weights, rtol=1e-3)
    assert not isinstance(data, pd.DataFrame) or fit.weights.index.equals(data.index)


def test_names_need_not_be_identifiers():
    names = {"dose": "pm2.5", "income": "household income", "age": "âge", "female": "C"}
    fit = fit_to(DATA.rename(columns=names), "y ~ s(pm2.5) | âge + log(`household income`) + C + C(region)")
    assert_same_curve(fit, clean("y ~ s(dose) | age + log(income) + female + region"), within=1e-6)


def test_functions_and_the_dot():
    assert_sound(fit_to(formula="y ~ s(dose) | sqrt(age) + factor(female) + C(region)"))
    data = DATA[["y", "dose", "age", "income", "female", "region"]].assign(w=1.0, site=DATA.index % 40)
    model = DoseResponse.from_formula("y ~ s(dose) | .", data, sample_weights="w")
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": "site"})
    assert fit.analysis.confounders == clean().analysis.confounders


def test_one_confounder_and_only_dummies():
    assert_sound(DoseResponse(DATA["y"], DATA["dose"], DATA["age"]).fit())
    assert_sound(fit_to(formula="y ~ s(dose) | female + region", moments=2))


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.float32, np.asfortranarray, lambda values: np.broadcast_to(values, values.shape)],
    ids=["lists", "float32", "fortran", "read-only"],
)
def test_any_layout_of_arrays(convert):
    fit = DoseResponse(*map(convert, (DATA["y"].to_numpy(), DATA["dose"].to_numpy(), MATRIX))).fit()
    assert_same_curve(fit, clean("y ~ s(dose) | age + income + female"))


@pytest.mark.parametrize("method", ["e2b", "entropy", "entropy-sw", "ipw", "permutation", "none"])
def test_the_scale_of_sampling_weights_does_not_matter(method):
    fits = [fit_to(method=method, sample_weights=np.exp(NOISE / 2) * scale) for scale in (1, 1000)]
    assert_same_curve(*fits, within=1e-3)


def test_whole_weights_are_repeated_rows():
    counts, formula = 1 + DATA.index % 3, FORMULA.replace("s(dose)", "dose")
    weighted = fit_to(DATA, formula, method="entropy", sample_weights=counts.to_numpy())
    repeated = fit_to(DATA.loc[DATA.index.repeat(counts)], formula, method="entropy")
    np.testing.assert_allclose(weighted.params, repeated.params, rtol=1e-6)


def test_predict_takes_any_doses_within_the_range():
    fit, dose = clean(), float(DOSES[2])
    assert fit.predict(dose) == fit.predict([dose]) == fit.predict(np.array([dose]))
    with pytest.raises(ValueError, match="extrapolate"):
        fit.predict(DATA["dose"].max() + 1)
    assert np.isfinite(fit.predict(DATA["dose"].max() + 1, extrapolate=True))


def test_missing_values_are_dropped_with_one_mask_or_refused():
    data = DATA.assign(
        **{name: DATA[name].mask(DATA.index == row) for row, name in enumerate(["y", "dose", "age"])}
    )
    with pytest.warns(UserWarning, match="Dropped 3 of 400"):
        fit = fit_to(data)
    assert_same_curve(fit, fit_to(DATA[3:]), within=1e-6)
    assert all(f"{name}: 1" in fit.summary().facts["Rows"] for name in ["y", "dose", "age"])
    with pytest.raises(ValueError, match='missing="drop"'):
        DoseResponse(data["y"], data["dose"], data[["age"]])
    with pytest.warns(UserWarning):
        assert DoseResponse(data["y"], data["dose"], data[["age"]], missing="drop").fit().nobs == 397


def spoilt(name, value):
    return DATA.assign(**{name: DATA[name].astype(type(value)).mask(DATA.index == 5, value)})


REFUSED = {
    "infinite": (lambda: fit_to(spoilt("income", np.inf)), "income.*1 row"),
    "infinite outcome": (lambda: fit_to(spoilt("y", np.inf)), "'y'.*1 row"),
    "log of zero": (lambda: fit_to(spoilt("age", 0.0), "y ~ s(dose) | log(age)"), r"log\(age\).*1 row"),
    "log of a negative": (
        lambda: fit_to(spoilt("age", -1.0), "y ~ s(dose) | log(age)"),
        r"log\(age\).*1 row",
    ),
    "comma": (lambda: fit_to(spoilt("income", "1,5")), "income.*1,5"),
    "dot": (lambda: fit_to(spoilt("dose", ".")), r"dose.*'\.'"),
    "below a limit": (lambda: fit_to(spoilt("y", "<0.1")), "'y'.*<0.1"),
    "identifier": (lambda: fit_to(DATA.assign(region="p" + DATA.index.astype(str))), r"region.*p\d"),
    "negative weight": (lambda: fit_to(sample_weights=NOISE), "sample_weights"),
    "missing weight": (lambda: fit_to(sample_weights=spoilt("age", np.nan)["age"]), "sample_weights"),
    "infinite weight": (lambda: fit_to(sample_weights=spoilt("age", np.inf)["age"]), "sample_weights"),
    "constant dose": (lambda: fit_to(DATA.assign(dose=1.0)), "dose.*constant"),
    "constant outcome": (lambda: fit_to(DATA.assign(y=1.0)), "outcome y"),
    "no rows": (lambda: fit_to(DATA[:0]), "no rows"),
    "lengths": (lambda: DoseResponse(DATA["y"].values[1:], DATA["dose"].values, MATRIX), "399"),
    "outcome as confounder": (lambda: fit_to(formula=FORMULA + " + y"), "outcome 'y'"),
    "dose as confounder": (lambda: fit_to(formula=FORMULA + " + dose"), "dose 'dose'"),
    "keyword": (lambda: fit_to(moment=2), "moments"),
    "option value": (lambda: fit_to(method="entrophy"), "'entropy'"),
    "column": (lambda: fit_to(formula=FORMULA + " + incom"), "'income'"),
    "constraints": (lambda: fit_to(formula=FORMULA + " + C(clinic) * female", interactions=True), "limit"),
    "expansion": (lambda: fit_to(formula="y ~ s(dose) | poly(age, 20) * poly(income, 20) * region"), "limit"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_wrong_input_is_refused_by_name(kind):
    call, message = REFUSED[kind]
    with pytest.raises(ValueError, match=message):
        call()


def test_a_weight_of_zero_leaves_its_row_out():
    data = spoilt("y", 1e6)
    fit = fit_to(data, sample_weights=1.0 * (DATA.index != 5))
    assert fit.weights[5] == 0
    assert_same_curve(fit, fit_to(DATA.drop(5)), within=0.5)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("dose", [-500.0, 500.0])
def test_a_weight_of_zero_leaves_out_a_dose_beyond_the_rest(dose, family):
    data = spoilt("dose", dose).assign(y=(DATA["y"] - DATA["y"].min()).round())
    fit = fit_to(data, sample_weights=1.0 * (DATA.index != 5), family=family)
    assert_same_curve(fit, fit_to(data.drop(5), family=family), within=0.5)


@pytest.mark.parametrize("kind", ["threshold", "near copy", "near copy alone", "few rows"])
def test_impossible_balance_names_a_tolerance_that_works(kind):
    dose = DATA["dose"]
    data = DATA.assign(x=dose > dose.mean() if kind == "threshold" else dose + 0.01 * NOISE)
    formula = "y ~ s(dose) | x" if kind == "near copy alone" else FORMULA + " + x"
    if kind == "few rows":
        columns = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 20))).add_prefix("x")
        data, formula = DATA[:30][["y", "dose"]].join(columns), "y ~ s(dose) | ."
    with pytest.raises(BalanceError) as caught:
        fit_to(data, formula)
    assert caught.value.terms[0].startswith("x")
    assert_sound(fit_to(data, formula, tolerance=caught.value.tolerance))


@pytest.mark.parametrize("rows", [1, 3, 5, 20])
def test_a_one_sided_level_is_relaxed_alone(rows):
    fit = fit_to(with_level(rows))
    assert_sound(fit)
    assert any("Relaxed" in note and "region[isle]" in note for note in fit.summary().notes)
    assert fit.balance.table().loc[["age", "income", "female"], "constrained"].all()


def test_a_dose_set_per_cluster_is_refused():
    site = DATA.index % 20
    with pytest.raises(BalanceError, match="set per cluster"):
        fit_to(DATA.assign(site=site, dose=DATA["dose"].to_numpy()[site]), FORMULA + " + C(site)")


def test_a_five_row_level_survives_the_bootstrap_and_the_split():
    data = DATA.assign(region=DATA["region"].mask(DATA.index < 5, "isle"))
    fit = DoseResponse.from_formula(FORMULA, data).fit(cov_type="bootstrap", cov_kwds={"replicates": 12})
    assert (fit.analysis.bootstrap_replicates, fit.analysis.bootstrap_failures) == (12, 0)
    assert_sound(fit_to(data, training=e2bstat.Training(split=0.5, batch=10)))


def test_confounding_that_first_moments_miss_leaves_a_flat_curve_flat():
    x, *noise = np.random.default_rng(0).normal(size=(3, 2000))
    dose = np.exp(x / 2) * noise[0]
    fit = DoseResponse(x + noise[1], dose, x).fit()
    band = fit.get_prediction(np.quantile(dose, np.linspace(0.05, 0.95, 19))).summary_frame(simultaneous=True)
    assert (band["mean_ci_lower"] < 0).all() and (band["mean_ci_upper"] > 0).all()
    row = fit.balance.table().loc["x1 with dose^2"]
    assert row["before"] > 0.2 and not row["constrained"]


def test_a_point_mass_gets_its_own_constraint_and_point():
    data = DATA.assign(dose=(DATA["dose"] - DATA["dose"].median()).clip(lower=0))
    fit = fit_to(data.assign(y=data["y"] + 10 * DATA["y"].std() * (data["dose"] == 0)), tolerance=0)
    assert abs(fit.balance.table().loc["age gap at dose = 0", "after"]) < 1e-6
    assert np.subtract(*fit.predict([0, 0.01])) > 8 * DATA["y"].std()
    assert fit.summary().facts["Worst correlation"] == fit.balance.summary().facts["Worst correlation"]
    assert not fit_to(data, method="entropy").balance.table().loc["age gap at dose = 0", "constrained"]


@pytest.mark.parametrize("values", [2, 3, 7])
def test_few_distinct_doses_get_estimates_at_each(values):
    fit = fit_to(DATA.assign(dose=pd.qcut(DATA["dose"], values, labels=False)))
    assert_sound(fit)
    assert fit.get_prediction().doses.tolist() == list(range(values))


def test_a_far_dose_leaves_the_rest_of_the_curve_unharmed():
    fit = fit_to(spoilt("dose", DATA["dose"].mean() + 50 * DATA["dose"].std()))
    assert_same_curve(fit, within=1.0)
    assert any(note.startswith("Thin support") for note in fit.summary().notes)


def test_a_code_among_the_doses_is_named_when_it_prevents_balance():
    with pytest.raises(BalanceError, match="One row, with dose = 9999, holds 100% of"):
        fit_to(spoilt("dose", 9999.0), method="entropy")
    assert any("One row, with dose = 9999" in note for note in fit_to(spoilt("dose", 9999.0)).summary().notes)


def test_a_lognormal_dose_shows_its_thin_support():
    x, *noise = np.random.default_rng(0).normal(size=(3, 1000))
    dose = np.exp(x / 2 + noise[0])
    fit = DoseResponse(np.log(dose) + x + noise[1], dose, x).fit()
    doses = np.quantile(dose, [0.1, 0.5, 0.9])
    np.testing.assert_allclose(fit.predict(doses), np.log(doses), atol=0.3)
    assert any(note.startswith("Thin support") for note in fit.summary().notes)


@pytest.mark.parametrize("curve", ["s", "local"])
def test_many_rows_need_no_square_array(curve):
    data = e2bstat.datasets.simulate(50_000)
    clean()  # so that imports are not counted
    tracemalloc.start()
    fit_to(data, f"outcome ~ {curve}(dose) | age + income + region").summary()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 400e6  # a square array of booleans would take 2,500 MB


def test_results_pickle_with_the_users_own_functions_and_classes():
    import torch

    class Own(torch.nn.Linear):
        pass

    training = e2bstat.Training(features=lambda dose, x: np.c_[dose, x[:, 0]], network=Own(2, 1), steps=2)
    fit = fit_to(training=training)
    copy = pickle.loads(pickle.dumps(fit))
    assert str(copy.summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(copy.sensitivity().table(), fit.sensitivity().table())


COLUMNS = {
    "normal": lambda random, rows: random.normal(size=rows),
    "heavy": lambda random, rows: random.lognormal(0, 2, rows),
    "count": lambda random, rows: random.poisson(1, rows),
    "ties": lambda random, rows: random.normal(size=rows).round(),
    "zeros": lambda random, rows: random.exponential(size=rows) * (random.random(rows) < 0.5),
    "binary": lambda random, rows: 1.0 * (random.random(rows) < 0.4),
    "rare": lambda random, rows: 1.0 * (random.random(rows) < 0.03),
    "outlier": lambda random, rows: np.r_[1e4, random.normal(size=rows - 1)],
}
OUTCOMES = {
    "noisy": lambda dose, x, noise: np.tanh(dose) + np.tanh(x) + noise,
    "noiseless": lambda dose, x, noise: 2 * dose + x,
    "dose alone": lambda dose, x, noise: 3 * dose + 1,
    "confounder alone": lambda dose, x, noise: 3 * x + 1,
    "nearly constant": lambda dose, x, noise: 1 + 1e-13 * noise,
    "one event": lambda dose, x, noise: 1.0 * (noise == noise.max()),
    "heavy": lambda dose, x, noise: np.exp(3 * noise),
}


@st.composite
def frames(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**31)))
    rows, kinds = draw(st.sampled_from([150, 60, 400, 25, 100, 12, 40, 6, 3])), st.sampled_from(list(COLUMNS))
    columns = {
        f"x{j}": COLUMNS[kind](random, rows)
        for j, kind in enumerate(draw(st.lists(kinds, min_size=1, max_size=4)))
    }
    dose = COLUMNS[draw(kinds)](random, rows) * (1 + draw(st.booleans()) * (columns["x0"] > 0))
    outcome = OUTCOMES[draw(st.sampled_from(list(OUTCOMES)))](dose, columns["x0"], random.normal(size=rows))
    data = pd.DataFrame({"y": outcome, "dose": dose, **columns})
    if draw(st.booleans()):
        data = data * 10.0 ** random.integers(-9, 10, data.shape[1])
    if draw(st.booleans()):
        data["place"] = random.choice(list("abcd"), rows, p=[0.6, 0.3, 0.08, 0.02])
    data = data.mask(random.random(data.shape) < draw(st.sampled_from([0, 0.03])))
    data = data.sort_values("dose") if draw(st.booleans()) else data
    return data.astype({"dose": "Float64", "x0": object}) if draw(st.booleans()) else data


@settings(max_examples=120)
@given(frames())
def test_any_frame_gives_a_sound_curve_or_a_named_refusal(data):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Dropped \d+ of")
        try:
            fit = fit_to(data, "y ~ s(dose) | .")
        except ValueError as error:
            # Our refusals are sentences, with a next step; NumPy's and SciPy's are not.
            assert not isinstance(error, np.linalg.LinAlgError)
            assert ". " in str(error) or "no curve to estimate" in str(error)
            assert {*data.columns, "rows", "place"} & set(re.findall(r"\w+", str(error)))
            return
    assert_sound(fit)
