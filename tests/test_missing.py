"""missing="keep": rows that lack the outcome or a confounder stay in the population."""

from dataclasses import replace
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import e2bstat
from e2bstat import Balance, DoseResponse
from e2bstat.outcome.adjustment import builtin_model
from e2bstat.studies.censoring.missing import transformation

REFERENCE = Path(__file__).parent / "reference"
TERMS = "age + income + female + region"
FORMULA = f"y ~ s(dose) | {TERMS}"
DOSES = [4.0, 5.0, 6.0]


def blanked(data, **steps):
    """Without every so-many-th value of these columns."""
    rows = np.arange(len(data))
    return data.assign(**{name: data[name].mask(rows % step == 0) for name, step in steps.items()})


@pytest.fixture
def gappy(sample):
    return blanked(sample, age=7, income=5, female=9, region=11, y=4, event=4)


def fitted(data, formula=FORMULA, **options):
    fit_options = {name: options.pop(name) for name in ("cov_type", "cov_kwds") if name in options}
    return DoseResponse.from_formula(formula, data, **{"missing": "keep"} | options).fit(**fit_options)


def curve(fit):
    return fit.get_prediction(DOSES).summary_frame()[["mean", "mean_se"]].to_numpy()


def attrition(rows, seed=0):
    """The slope is 1 + x, and rows of high x lose their outcomes. The true curve is the dose itself."""
    rng = np.random.default_rng(seed)
    x, z = rng.standard_normal((2, rows))
    dose = 0.3 * x + 0.3 * z + rng.standard_normal(rows)
    full = (1 + x) * dose + x + z + rng.standard_normal(rows)
    chance = expit(1.1 - 1.2 * x)
    y = np.where(rng.random(rows) < chance, full, np.nan)
    return pd.DataFrame({"y": y, "full": full, "dose": dose, "x": x, "z": z, "chance": chance})


@pytest.mark.parametrize(
    ("case", "terms", "options"),
    [
        ("default", TERMS, {}),
        ("moments_2", TERMS, {"moments": 2, "marginal_moments": 2}),
        ("sample_weights", TERMS, {"sample_weights": "survey"}),
        ("terms", "age * female + log(income) * region + I(age^2)", {}),
    ],
)
def test_the_weights_are_weightits(gappy, case, terms, options):
    fit = Balance.from_formula(f"dose ~ {terms}", gappy, missing="keep", **options).fit()
    assert_allclose(fit.weights, pd.read_csv(REFERENCE / "weights_gaps.csv")[case], atol=1e-5)


@settings(max_examples=15)
@given(seed=st.integers(0, 999), fill=st.floats(-100, 100), share=st.floats(0.1, 0.6))
def test_the_weights_are_those_of_any_filled_value_and_an_indicator(seed, fill, share):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((300, 2))
    dose, gaps = 0.3 * x.sum(axis=1) + rng.standard_normal(300), rng.random(x.shape) < share
    by_hand = Balance(dose, np.hstack([np.where(gaps, fill, x), gaps])).fit().weights
    assert_allclose(
        Balance(dose, np.where(gaps, np.nan, x), missing="keep").fit().weights, by_hand, atol=1e-5
    )


def test_without_gaps_nothing_changes(sample):
    kept, plain = fitted(sample), fitted(sample, missing="raise")
    assert_array_equal(curve(kept), curve(plain))
    assert str(kept.summary()) == str(plain.summary()) and kept.methods() == plain.methods()


@pytest.mark.parametrize("options", [{}, {"method": "entropy"}, {"doubly_robust": False}])
def test_the_curve_is_that_of_all_the_rows(options):
    data, formula = attrition(2500), "y ~ dose | x + z"
    kept = fitted(data, formula, **options)
    assert np.all(np.abs(kept.params - [0, 1]) < 2.5 * kept.bse) and kept.bse.max() < 0.08
    with pytest.warns(UserWarning, match='Dropped .* missing="keep"'):
        dropped = fitted(data, formula, missing="drop", **options)
    assert dropped.params["dose"] < 1 - 5 * dropped.bse["dose"]
    assert kept.profile.outcome_sd == pytest.approx(data["full"].std(), rel=0.1)


def test_it_is_the_textbook_augmented_estimator():
    data = attrition(2500)
    seen, design = (
        data["y"].notna(),
        sm.add_constant(data[["dose", "x", "z"]].assign(both=data.dose * data.x)),
    )
    means = sm.OLS(data["y"], design, missing="drop").fit().predict(design)
    chances = sm.Logit(seen, design).fit(disp=False).predict()
    data["augmented"] = means + (data["y"] - means).fillna(0) / chances
    ours, theirs = (fitted(data, f"{y} ~ dose | x + z", method="entropy") for y in ("y", "augmented"))
    assert np.all(np.abs(ours.params - theirs.params) < 0.5 * theirs.bse)
    assert_allclose(ours.bse, theirs.bse, rtol=0.1)


def test_the_weights_mend_a_wrong_outcome_model(monkeypatch):
    def always_five(*arguments):
        rows, model = builtin_model(*arguments)
        return rows, replace(
            model, mixing=5.0 * (np.arange(len(model.mixing)) == 0)[:, None] + 0 * model.mixing
        )

    monkeypatch.setattr(transformation, "builtin_model", always_five)
    kept = fitted(attrition(20_000), "y ~ dose | x + z", method="entropy")
    assert_allclose(kept.params, [0, 1], atol=0.08)  # where dropping the rows gives -0.3 and 0.7


def test_shifts_are_of_all_the_rows():
    data = attrition(2500)
    line = fitted(data, "y ~ dose | x + z", method="entropy")
    slope = line.average_slope().summary_frame().iloc[0]
    assert abs(slope["mean"] - 1 - data["x"].mean()) < 2.5 * slope["mean_se"] < 0.15
    direct = fitted(data, "y ~ s(dose) | x + z").shift(by=0.3).summary_frame()
    assert_allclose(line.shift(by=0.3).summary_frame(), direct)


def test_a_referees_checks_are_of_all_the_rows():
    data = attrition(2500)
    kept, whole = (fitted(data, f"{y} ~ dose | x + z") for y in ("y", "full"))
    ours, theirs = (fit.compare(1, 0).table() for fit in (kept, whole))
    assert np.all(np.abs(ours["estimate"] - theirs["estimate"]) < 2 * ours["se"])
    assert kept.robustness(1, 0).estimate == pytest.approx(whole.robustness(1, 0).estimate, rel=0.1)


def test_a_modifiers_curves_are_of_all_the_rows():
    fits = fitted(attrition(2500), "y ~ dose | x + z", modifier="z")
    found = fits[0.5].contrast(1, reference=0).summary_frame().iloc[0]
    assert abs(found["mean"] - 1) < 2.5 * found["mean_se"] < 0.25


def test_a_trial_may_lose_outcomes():
    data = attrition(1000)
    data["y"] = data["full"].where(expit(1 + data["dose"]) > np.random.default_rng(1).random(1000))
    kept, whole = (fitted(data, f"{y} ~ dose | 1") for y in ("y", "full"))
    assert kept.nobs == 1000 and np.all(np.abs(kept.params - whole.params) < 2 * kept.bse)


def test_doses_with_no_outcomes_are_flagged_and_unsure():
    data = attrition(1500)
    data["y"] = data["full"].mask(data["dose"] > 0.5)
    for options in ({}, {"method": "entropy"}):
        fit = fitted(data, "y ~ s(dose) | x + z", **options)
        seen, unseen = fit.get_prediction([-1.5, 1.5]).summary_frame()["mean_se"]
        assert unseen > 3 * seen and "almost no chance of having an outcome" in " ".join(fit.summary().notes)


def test_each_kind_of_gap_is_counted_and_its_assumption_stated(gappy, tmp_path):
    gappy.loc[[1, 2], "dose"], gappy.loc[3, "clinic"] = np.nan, np.nan
    with pytest.warns(UserWarning, match=r"Dropped \d of 400 .*\)\.$"):
        fit = fitted(gappy, cov_type="cluster", cov_kwds={"groups": "clinic"})
    summary, incomplete = fit.summary(), gappy[TERMS.split(" + ")].isna().any(axis=1).sum()
    assert summary.facts["Rows"] == "397; 3 dropped for missing values (dose: 2, clinic: 1)"
    assert summary.facts["Missing outcomes"].startswith("100,")
    notes = " ".join(summary.notes)
    assert f"{incomplete} rows with a missing confounder (80 in 'income', 58 in 'age'" in notes
    assert f"{incomplete} observations with a missing confounder" in fit.methods()
    for text in (notes, fit.methods()):
        assert "does not confound" in text and "missing at random" in text
    assert {"age[<NA>]", "region[<NA>]"} <= set(fit.balance_table().index)
    assert list(fit.sensitivity().left_out.refits) == TERMS.split(" + ")
    fit.save(tmp_path / "fit.e2b")
    assert e2bstat.load(tmp_path / "fit.e2b").methods() == fit.methods()


def test_order_units_and_types_do_not_matter(gappy):
    expected = curve(fitted(gappy))
    assert_allclose(curve(fitted(gappy.sample(frac=1, random_state=0))), expected, rtol=1e-6)
    other = gappy.assign(y=gappy["y"] + 1000, age=gappy["age"] * 12 + 7, region=gappy["region"].fillna(" "))
    found = curve(fitted(other.convert_dtypes())) - [1000, 0]
    assert np.all(np.abs(found - expected) < 0.1 * expected[:, 1:])


def test_subgroups_are_their_own_fits(gappy, sample):
    data = gappy.assign(site=np.arange(400) // 200)
    data.loc[200:, "y"], data.loc[200:, "income"] = sample["y"], np.nan  # one site never asked
    fits = fitted(data, method="entropy", by="site")
    assert_allclose(curve(fits[0]), curve(fitted(data[:200], method="entropy")))
    alone = fitted(data[200:], "y ~ s(dose) | age + female + region", method="entropy")
    assert_allclose(curve(fits[1]), curve(alone), rtol=1e-5)
    assert fits.summary().tables["Outcomes"]["missing"].tolist() == [50, 0]


def test_a_survey_of_clusters_has_the_clustered_errors(gappy):
    options = {"method": "entropy", "sample_weights": "survey", "cov_kwds": {"groups": "clinic"}}
    fits = [fitted(gappy, f"y ~ dose | {TERMS}", cov_type=name, **options) for name in ("survey", "cluster")]
    assert_allclose(curve(fits[0]), curve(fits[1]))
    assert fits[0].nobs == 400


def test_the_bootstrap_agrees_with_the_sandwich():
    data, bootstrap = attrition(500), {"cov_type": "bootstrap", "cov_kwds": {"replicates": 20}}
    fits = [fitted(data, "y ~ dose | x + z", method="entropy", **options) for options in ({}, bootstrap)]
    assert_allclose(fits[1].bse, fits[0].bse, rtol=0.35)


def test_dask_gives_the_same_fit(gappy, sample):
    data = pd.concat([sample[:100], gappy[100:]])  # one partition has no gaps, and one no regions or outcomes
    data.loc[380:, ["region", "y"]] = None
    with dask.config.set(scheduler="synchronous"):
        lazy = dd.from_pandas(data, npartitions=1).repartition(divisions=[0, 100, 380, 399])
        for formula, method in ((FORMULA, "e2b"), ("y ~ dose | age + income", "entropy")):
            ours, plain = (fitted(each, formula, method=method) for each in (lazy, data))
            assert_allclose(curve(ours), curve(plain), rtol=1e-4)
            assert ours.analysis == plain.analysis


def test_a_risk_may_be_text_and_have_a_classifier(gappy):
    formula = f"event ~ s(dose) | {TERMS}"
    numbers = fitted(gappy, formula)
    text = fitted(gappy.assign(event=gappy["event"].map({0: "no", 1: "yes"})), formula)
    assert_array_equal(curve(text), curve(numbers))
    assert numbers.curve.link == "logit"
    theirs = curve(fitted(gappy, formula, outcome_model=LogisticRegression(solver="newton-cholesky")))
    assert np.all(np.abs(theirs - curve(numbers))[:, 0] < theirs[:, 1])


def test_a_rate_is_over_all_the_time_at_risk():
    data, rng = attrition(2500), np.random.default_rng(1)
    data["time"] = rng.uniform(0.5, 2, len(data))
    events = rng.poisson(data["time"] * np.exp(0.2 * data["dose"] + 0.6 * data["x"]))
    data["y"] = np.where(data["y"].isna(), np.nan, events)
    fit = fitted(data, "y ~ dose | x + z", exposure="time")
    assert np.all(np.abs(fit.params - [0.6**2 / 2, 0.2]) < 2.5 * fit.bse) and fit.bse.max() < 0.04
    assert fit.analysis.follow_up.time_at_risk == pytest.approx(data["time"][data["y"].notna()].sum())


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ dose | age + income | clinic", {}), ("Surv(exp(y / 9), event) ~ dose | age", {"horizon": 1.5})],
)
def test_a_panel_and_a_censored_time_drop_missing_outcomes_alone(gappy, formula, options):
    with pytest.warns(UserWarning, match=r"Dropped 100 of 400 .*\(100 in 'y'"):
        fit = fitted(gappy, formula, **options)
    assert fit.nobs == 300 and "missing confounder" in fit.methods()


@pytest.mark.parametrize("column", ["y", "age", "region"])
def test_one_gap_moves_the_curve_little(sample, column):
    whole, found = curve(fitted(sample)), curve(fitted(blanked(sample, **{column: 400})))
    assert np.all(np.abs(found - whole) < 0.5 * whole[:, 1:])


def test_refusals_name_the_column(sample):
    with pytest.raises(e2bstat.BalanceError, match=r"age\[<NA>\].*its one row"):
        Balance.from_formula(f"dose ~ {TERMS}", blanked(sample, age=400), missing="keep").fit()
    for column in ("y", "age", "region"):
        with pytest.raises(ValueError, match=f"'{column}' is missing in all 400 rows"):
            fitted(blanked(sample, **{column: 1}))
    with pytest.raises(ValueError, match="'y' is known in only 3 rows"):
        fitted(sample.assign(y=sample["y"][:3]))
    doses = sample["dose"].round()
    with pytest.raises(ValueError, match="known only where the dose is 5"):
        fitted(sample.assign(dose=doses, y=sample["y"].where(doses == 5)))
    with pytest.raises(ValueError, match="infinite or undefined"):
        fitted(blanked(sample, age=7), "y ~ dose | log(age - 50)")
    with pytest.raises(ValueError, match="same values as the outcome"):
        fitted(blanked(sample, y=4).assign(copy=lambda data: data["y"]), "y ~ dose | age + copy")
