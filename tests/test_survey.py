"""Complex surveys and `subset`. The comparison with R's survey is in tests/r."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from surveys import jackknife, stratified_sample
from textbook import FAMILIES

import e2bstat
from e2bstat import Balance, DoseResponse
from e2bstat.rows import blocks as rows

DATA = stratified_sample()
DESIGN = {"strata": "stratum", "groups": "unit"}
JACKKNIFE = jackknife(DATA)


def model(formula="y ~ a | x", data=DATA, **options):
    return DoseResponse.from_formula(
        formula, data, **{"method": "none", "sample_weights": "weight"} | options
    )


def by_hand(data, inside):
    """The textbook variance of a weighted line, one stratum at a time."""
    x, w = np.column_stack([np.ones(len(data)), data["a"]]), (data["weight"] * inside).to_numpy()
    bread = np.linalg.inv(x.T * w @ x)
    scores = pd.DataFrame(x * (w * (data["y"].to_numpy() - x @ bread @ (x.T * w @ data["y"])))[:, None])
    meat = 0
    for stratum, totals in scores.groupby([data["stratum"], data["unit"]]).sum().groupby("stratum"):
        population = data["population"][data["stratum"] == stratum].iloc[0]
        meat += (1 - len(totals) / population) * len(totals) * totals.cov().to_numpy()
    return bread @ meat @ bread


@settings(max_examples=15)
@given(st.integers(0, 1000), st.lists(st.integers(2, 5), min_size=3, max_size=8), st.floats(0.3, 1))
def test_any_subset_of_any_design_has_the_textbook_variance(seed, units, share):
    data = stratified_sample(seed, units)
    inside = np.random.default_rng(seed).random(len(data)) < share
    inside &= (data["stratum"] != "a") | (data["unit"] > 0)
    fit = model(data=data, subset=inside).fit(0, "survey", DESIGN | {"fpc": "population"})
    np.testing.assert_allclose(fit.cov_params(), by_hand(data, inside), rtol=1e-7)
    kept = data[inside]
    assert fit.df_resid == kept.groupby(["stratum", "unit"]).ngroups - kept["stratum"].nunique()
    assert fit.weights.index.equals(kept.index)


@pytest.mark.parametrize("covariance", [("survey", DESIGN), ("replicate", JACKKNIFE)], ids=lambda c: c[0])
def test_missing_values_and_subgroups_keep_the_whole_design(covariance):
    with pytest.warns(UserWarning, match="Dropped"):
        gappy = model("gappy ~ a | x").fit(0, *covariance)
    np.testing.assert_allclose(gappy.bse, model(subset=DATA["gappy"].notna()).fit(0, *covariance).bse)
    fits = model(by="half", subset="inside").fit(0, *covariance)
    alone = model(subset=DATA["inside"] & (DATA["half"] == "q")).fit(0, *covariance)
    np.testing.assert_allclose(fits["q"].bse, alone.bse)
    assert fits.shared_clusters and fits["q"].df_resid == alone.df_resid


def test_subgroups_of_whole_strata_share_no_units():
    assert not model(by=DATA["stratum"] < "d").fit(0, "survey", DESIGN).shared_clusters


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_replicates_are_refits(family):
    formula = {"gaussian": "y", "binomial": "event", "poisson": "count"}[family] + " ~ poly(a, 2) | x"
    options = {"family": family, "method": DATA["own"]}
    fit = model(formula, **options).fit(0, "replicate", JACKKNIFE)
    refits = [model(formula, sample_weights=w, **options).fit().params for w in JACKKNIFE["weights"].T]
    moves = np.array(refits) - fit.params.to_numpy()
    np.testing.assert_allclose(fit.cov_params(), moves.T * JACKKNIFE["rscales"] @ moves, rtol=1e-6)
    assert fit.df_resid == 10


@pytest.mark.parametrize("method", ["entropy", "entropy-sw", "ipw"])
def test_estimated_weights_follow_refits_to_first_order(method):
    """Replicates that barely differ from the sampling weights are finite differences."""
    weights = DATA[["weight"]].to_numpy() * (1 + 1e-4 * np.random.default_rng(0).normal(size=(len(DATA), 6)))
    fit = model(method=method).fit(0, "replicate", {"weights": weights, "scale": 1e8 / 6})
    moves = np.array([model(method=method, sample_weights=w).fit().params - fit.params for w in weights.T])
    np.testing.assert_allclose(fit.bse, np.sqrt(1e8 * np.mean(moves**2, axis=0)), rtol=0.02)


@pytest.mark.parametrize("method", ["e2b", "entropy", "permutation"])
def test_smooth_curves_take_either_kind_of_design(method):
    curve = model("event ~ s(a) | x", method=method, family="binomial")
    linear, replicated = curve.fit(0, "survey", DESIGN), curve.fit(0, "replicate", JACKKNIFE)
    for fit in (linear, replicated):
        assert fit.df_resid == 10 and fit.test_flat().df_denom <= 10
    errors = [fit.get_prediction([4, 5, 6]).se_mean for fit in (linear, replicated)]
    np.testing.assert_allclose(*errors, rtol=0.25)


def test_balance_takes_a_design():
    def errors(*covariance, **options):
        balance = Balance.from_formula("a ~ x", DATA, sample_weights="weight", **options)
        return balance.fit(**dict(zip(["cov_type", "cov_kwds"], covariance, strict=True)))

    units = DATA["stratum"] + DATA["unit"].astype(str)
    clustered, unstratified = errors("cluster", {"groups": units}), errors("survey", {"groups": units})
    np.testing.assert_allclose(unstratified.weights_se, clustered.weights_se, rtol=1e-5)
    linear, replicated = (
        errors("survey", DESIGN, subset="inside"),
        errors("replicate", JACKKNIFE, subset="inside"),
    )
    np.testing.assert_allclose(replicated.bse, linear.bse, rtol=0.15)
    assert "15 sampling units in 6 strata (9 degrees of freedom)" in str(linear.summary())
    np.testing.assert_allclose(
        linear.conf_int().iloc[:, 1] - linear.params, stats.t.ppf(0.975, 9) * linear.bse
    )


@pytest.mark.parametrize(
    "covariance", [("survey", DESIGN), ("survey", {"strata": "stratum"}), ("replicate", JACKKNIFE)]
)
def test_blocks_and_containers_change_nothing(covariance, monkeypatch):
    cov_type, cov_kwds = covariance
    expected = model(subset="inside").fit(0, *covariance).bse.to_numpy()
    monkeypatch.setattr(rows, "BLOCK_ROWS", 64)
    arrays = DoseResponse(
        DATA["y"],
        DATA["a"],
        DATA[["x"]],
        method="none",
        curve="linear",
        sample_weights=DATA["weight"] * 1000,
        subset=DATA["inside"],
    ).fit(0, cov_type, {key: DATA[v] if isinstance(v, str) else v for key, v in cov_kwds.items()})
    np.testing.assert_allclose(arrays.bse, expected)
    np.testing.assert_allclose(
        model(data=pl.DataFrame(DATA.to_dict("list")), subset="inside").fit(0, *covariance).bse, expected
    )


def test_a_dot_leaves_out_the_design():
    replicates = pd.DataFrame(JACKKNIFE["weights"]).add_prefix("w")
    data = DATA[["y", "a", "x", "weight", "inside"]]
    for columns, covariance in [
        (DATA[["stratum", "unit"]], ("survey", DESIGN)),
        (replicates, ("replicate", JACKKNIFE | {"weights": list(replicates)})),
    ]:
        fit = model("y ~ a | .", data.join(columns), subset="inside").fit(0, *covariance)
        assert fit.analysis.confounders == ("x",)


def test_results_tell_and_keep_the_design(tmp_path):
    fit = model(method="entropy", subset="inside").fit(0, "survey", DESIGN | {"fpc": "population"})
    fit.sensitivity()
    fit.save(tmp_path / "fit.e2b")
    design = "15 sampling units in 6 strata, with a finite population correction (9 degrees of freedom)"
    for each in (fit, e2bstat.load(tmp_path / "fit.e2b"), pickle.loads(pickle.dumps(fit))):
        count = (~DATA["inside"]).sum()
        for text, left_out in (
            (" ".join(str(each.summary()).split()), f"The subset left out {count} rows"),
            (each.methods(), f"a subset excluded {count} observations"),
        ):
            assert design in text and left_out in text
        assert each.df_resid == 9
    assert design in e2bstat.pool([fit, fit]).methods()


def test_a_subset_alone_is_the_rows_themselves():
    data = DATA.assign(x=DATA["x"].where(DATA["inside"]), weight=DATA["weight"].where(DATA["inside"], -1))
    expected = model(data=DATA[DATA["inside"]], method="entropy").fit()
    unknown = DATA["inside"].astype("boolean").where(DATA["inside"])
    for source, subset in [
        (data, "inside"),
        (data, unknown),
        (dd.from_pandas(data, npartitions=3), "inside"),
    ]:
        fit = model(data=source, method="entropy", subset=subset).fit()
        np.testing.assert_allclose(fit.bse, expected.bse, rtol=1e-6)
        assert fit.analysis.rows_dropped == 0


def test_a_lone_unit_is_refused_unless_certain_or_outside():
    data = DATA[(DATA["stratum"] != "c") | (DATA["unit"] == 0)]
    with pytest.raises(ValueError, match="stratum 'c' has only one sampling unit"):
        model(data=data).fit(0, "survey", DESIGN)
    assert model(data=data, subset=data["stratum"] != "c").fit(0, "survey", DESIGN).df_resid == 9
    certain = data["population"].where(data["stratum"] != "c", 1)
    assert model(data=data).fit(0, "survey", DESIGN | {"fpc": certain}).df_resid == 9


WEIGHTS = JACKKNIFE["weights"]


@pytest.mark.parametrize(
    ("options", "covariance", "message"),
    [
        ({}, ("survey", {"strata": "stratun"}), "strata names 'stratun'.*'stratum'"),
        ({}, ("survey", {"strata": DATA["stratum"][:5]}), "strata has 5 rows"),
        ({}, ("survey", {"strata": DATA["stratum"][::-1]}), "different indexes"),
        ({}, ("survey", {"groups": DATA["unit"].where(DATA.index > 2)}), "groups is missing in 3 rows"),
        ({}, ("survey", DESIGN | {"fpc": "weight"}), "fpc is both"),
        ({}, ("survey", DESIGN | {"fpc": 3}), "stratum 'd' a population of 3 units, but 4"),
        ({}, ("survey", DESIGN | {"fpc": 1}), "every unit was drawn"),
        ({}, ("survey", DESIGN | {"fpc": -DATA["population"]}), "fpc is negative"),
        ({"subset": DATA["unit"] == 0}, ("survey", DESIGN), "no degrees of freedom"),
        ({}, ("bootstrap", DESIGN), "strata.*needs 'survey'"),
        ({}, ("survey", {"weights": WEIGHTS}), "weights.*needs 'replicate'"),
        ({}, ("replicate", {}), "needs cov_kwds"),
        ({}, ("replicate", {"weights": WEIGHTS}), "needs cov_kwds\\['scale'\\]"),
        ({}, ("replicate", {"weights": "weight", "scale": 1}), "two or more"),
        ({}, ("replicate", {"weights": WEIGHTS.T, "scale": 1}), "has 16 rows"),
        ({}, ("replicate", {"weights": -WEIGHTS, "scale": 1}), "Column 1 .* negative"),
        ({}, ("replicate", JACKKNIFE | {"rscales": [1, 2]}), "one for each of the 16"),
        ({}, ("replicate", JACKKNIFE | {"scale": 0}), "scale must be finite and above zero"),
        ({"sample_weights": None}, ("replicate", JACKKNIFE), "no sample_weights"),
        ({"data": dd.from_pandas(DATA, npartitions=2)}, ("survey", DESIGN), "'survey' cannot run on Dask"),
        (
            {"data": dd.from_pandas(DATA, npartitions=2)},
            ("replicate", JACKKNIFE),
            "'replicate' cannot run on Dask",
        ),
        ({"subset": "unit"}, (), "subset must be true or false"),
        ({"subset": DATA["a"] > 99}, (), "subset is false for all 400"),
        ({"subset": [0, 5, 7]}, (), "subset has 3 rows"),
    ],
)
def test_refusals_name_the_cause(options, covariance, message):
    with pytest.raises(ValueError, match=message):
        model(**options).fit(0, *covariance)


def test_factors_in_place_of_whole_weights_get_a_warning():
    with pytest.warns(UserWarning, match="multiply them by sample_weights"):
        model().fit(0, "replicate", JACKKNIFE | {"weights": WEIGHTS / DATA[["weight"]].to_numpy()})


@pytest.mark.parametrize(("outcome", "family"), [("y", "gaussian"), ("count", "poisson")])
def test_a_few_negative_replicate_weights_give_svyglms_errors(outcome, family):
    """R's glm.fit leaves out the rows whose weight is not above zero."""
    weights = DATA[["weight"]].to_numpy() * (1 + 0.4 * np.random.default_rng(0).normal(size=(len(DATA), 20)))
    assert 0 < np.mean(weights < 0) < 0.02
    covariance = (0, "replicate", {"weights": weights, "scale": 4 / 20})
    fit = model(f"{outcome} ~ a | x", family=family).fit(*covariance)
    refits = [
        sm.GLM(
            DATA[outcome][w > 0], sm.add_constant(DATA["a"][w > 0]), FAMILIES[family](), var_weights=w[w > 0]
        ).fit()
        for w in weights.T
    ]
    moves = np.array([each.params for each in refits]) - fit.params.to_numpy()
    np.testing.assert_allclose(fit.cov_params(), 4 / 20 * moves.T @ moves, rtol=1e-5)
    assert np.isfinite(model(f"{outcome} ~ s(a) | x", method="e2b").fit(*covariance).bse).all()
