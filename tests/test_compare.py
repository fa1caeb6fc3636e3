"""`compare`: each route is what it says it is."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure

import e2bstat
from e2bstat import DoseResponse, datasets
from e2bstat.outcome import adjustment, fixed_effects

TERMS = "age + income + region"
RANDOM = np.random.default_rng(1)
DATA = datasets.simulate(400)
SCORE = (DATA["outcome"] - DATA["outcome"].mean()) / DATA["outcome"].std()
DATA = DATA.assign(
    sick=1 * (RANDOM.logistic(size=400) < SCORE),
    visits=RANDOM.poisson(np.exp(SCORE / 2)) * (DATA["clinic"] > 2),
    years=RANDOM.uniform(0.5, 2, 400),
    wave=RANDOM.integers(4, size=400),
)
CLUSTERS = {"cov_type": "cluster", "cov_kwds": {"groups": "clinic"}}
FAMILIES = {"binomial": sm.families.Binomial(), "poisson": sm.families.Poisson()}


def fit(formula, data=DATA, fitting=None, **options):
    return DoseResponse.from_formula(formula, data, **options).fit(**fitting or {})


@pytest.mark.parametrize(
    "fitting, theirs",
    [
        ({}, {"cov_type": "HC1"}),
        ({"cov_type": "HC0"}, {"cov_type": "HC0"}),
        (CLUSTERS, {"cov_type": "cluster", "cov_kwds": {"groups": DATA["clinic"]}}),
    ],
)
def test_the_regression_is_weighted_least_squares(fitting, theirs):
    ours = fit(f"outcome ~ dose | {TERMS}", fitting=fitting, method="entropy", sample_weights="survey_weight")
    wls = smf.wls(f"outcome ~ dose + {TERMS}", DATA, weights=DATA["survey_weight"]).fit(**theirs)
    found = ours.compare(5, 4).table().loc["regression", ["estimate", "se"]]
    np.testing.assert_allclose(found, [wls.params["dose"], wls.bse["dose"]], rtol=1e-8)


@pytest.mark.parametrize(
    "formula, options, family, effects",
    [
        (f"sick ~ s(dose) | {TERMS}", {}, "binomial", ""),
        (f"visits ~ dose | {TERMS}", {"exposure": "years"}, "poisson", ""),
        (f"outcome ~ dose | {TERMS} | clinic + wave", {}, None, "+ C(clinic) + C(wave)"),
        (
            f"visits ~ dose | {TERMS} | clinic + wave",
            {"family": "poisson"},
            "poisson",
            "+ C(clinic) + C(wave)",
        ),
    ],
)
def test_the_regression_is_a_glm_averaged_over_the_rows(formula, options, family, effects):
    time = {"exposure": DATA["years"]} if "exposure" in options else {}
    model = smf.glm(
        f"{formula.split()[0]} ~ dose + {TERMS} {effects}", DATA, family=FAMILIES.get(family), **time
    )
    glm = model.fit(tol=1e-12)
    high, low = (glm.predict(DATA.assign(dose=at), **time).sum() for at in (6, 4))
    ours = fit(formula, method="entropy", **options)
    difference, ratio = (ours.compare(6, 4, scale).table()["estimate"] for scale in ("difference", "ratio"))
    assert difference["regression"] == pytest.approx(
        (high - low) / np.sum(time.get("exposure", 400)), rel=1e-7
    )
    assert ratio["regression"] == pytest.approx(high / low, rel=1e-7)


def test_the_error_of_a_ratio_of_counts_is_that_of_poissons_slope():
    ours = fit(f"visits ~ dose | {TERMS}", fitting={"cov_type": "HC0"}, method="none", family="poisson")
    glm = smf.glm(f"visits ~ dose + {TERMS}", DATA, family=FAMILIES["poisson"]).fit(cov_type="HC0")
    found = ours.compare(5, 4, "ratio").table().loc["regression", ["lower", "upper"]]
    np.testing.assert_allclose(np.log(found), glm.conf_int().loc["dose"], rtol=1e-6)


@pytest.mark.parametrize(
    "formula, options, fitting",
    [
        (f"outcome ~ s(dose) | {TERMS}", {}, CLUSTERS),
        (f"sick ~ s(dose) | {TERMS}", {"doubly_robust": False}, {}),
        (f"outcome ~ dose | {TERMS} | clinic", {"method": "entropy", "doubly_robust": True}, {}),
        (f"Surv(years, sick) ~ dose | {TERMS}", {"method": "ipw", "doubly_robust": True, "horizon": 1.5}, {}),
    ],
)
def test_each_route_is_the_fit_that_a_user_would_make_with_no_new_outcome_model(
    formula, options, fitting, monkeypatch
):
    ours, shared = fit(formula, fitting=fitting, **options), {"horizon": options.get("horizon")}
    routes = {
        "unadjusted": fit(formula, fitting=fitting, method="none", **shared),
        "outcome model": fit(formula, fitting=fitting, method="none", doubly_robust=True, **shared),
        "entropy weights": fit(formula, fitting=fitting, method="entropy", **shared),
        "this fit": ours,
    }
    for module in (adjustment, fixed_effects):
        monkeypatch.delattr(module, "fit_builtin")
    table = ours.compare(6, 4).table()
    for route, alone in routes.items():
        np.testing.assert_allclose(table.loc[route], alone.contrast(6, 4).summary_frame().iloc[0], rtol=1e-6)
    assert ours.robustness(6, 4).estimate > 0


def test_the_text_finds_the_bend_that_the_regression_misses():
    x, noise = RANDOM.normal(size=(2, 400))
    a = x**2 + RANDOM.normal(size=400)
    found = DoseResponse(a + 2 * x**2 + noise, a, x, curve="linear", method="none", doubly_robust=True).fit()
    assert "moved most from regression" in (note := found.compare().summary().notes[0]) and "bend" in note


def test_a_route_that_fails_says_why_and_a_file_does_not_give_its_rows_away(tmp_path):
    data = DATA.assign(top=DATA["dose"].rank(ascending=False) <= 3)
    ours = fit("outcome ~ dose | age + top", data, method="none")
    found = ours.compare()
    assert found.table().isna().all(axis=1).tolist() == [False, False, False, True, False]
    assert "top" in found.failures["entropy weights"] and "top" in found.summary().facts["entropy weights"]
    assert [text.get_text() for text in found.plot(Figure().subplots()).texts] == ["no estimate"]
    ours.save(tmp_path / "fit")
    loaded = e2bstat.load(tmp_path / "fit")
    assert loaded.compare().table().equals(found.table()) and "top" not in str(loaded.compare())
    with pytest.raises(ValueError, match=r"compare\(\) needs the rows"):
        loaded.compare(6, 4)


def test_imputations_are_pooled_by_rubins_rules_and_subgroups_answer_each():
    formula, frames = "outcome ~ dose | age", [DATA, DATA.assign(age=DATA["age"] + RANDOM.normal(0, 5, 400))]
    fits = [fit(formula, frame, method="entropy") for frame in frames]
    pooled = e2bstat.pool(fits).compare(6, 4).table()
    np.testing.assert_allclose(pooled.loc["entropy weights"], pooled.loc["this fit"], rtol=1e-8)
    women = fit(formula, method="entropy", by="female").compare(6, 4)[1].table()
    np.testing.assert_allclose(
        women, fit(formula, DATA[DATA.female == 1], method="entropy").compare(6, 4).table()
    )


@pytest.mark.parametrize(
    "formula, family, label",
    [
        ("sick ~ dose | age + income", {"modifier": "age", "family": "binomial"}, 47.5),
        ("Surv(years, sick) ~ dose | age + income", {"horizon": [1, 1.5]}, 1),
    ],
)
def test_a_member_of_a_family_is_compared_and_assessed_and_keeps_both(formula, family, label, tmp_path):
    fits = fit(formula, method="entropy", doubly_robust=True, **family)
    table, found = fits[label].compare(6, 4).table(), fits[label].robustness(6, 4)
    for route, method in (("unadjusted", "none"), ("entropy weights", "entropy")):
        alone = fit(formula, method=method, **({"horizon": label} if "horizon" in family else family))
        alone = alone if "horizon" in family else alone[label]
        np.testing.assert_allclose(table.loc[route], alone.contrast(6, 4).summary_frame().iloc[0], rtol=1e-6)
    assert np.ptp(table["estimate"][1:]) < 2 * table["se"].max() and 0 <= found.limit < found.estimate
    fits.save(tmp_path / "fits")
    loaded = e2bstat.load(tmp_path / "fits")[label]
    assert loaded.compare(6, 4).table().equals(table) and str(loaded.robustness(6, 4)) == str(found)
    with pytest.raises(ValueError, match="needs the rows"):
        loaded.robustness(7, 4)


@pytest.mark.parametrize(
    "arguments, cause",
    [(([5, 6], 4), "single dose"), ((5, 5), "differ"), ((99, 4), "outside"), ((6, 4, "odds_ratio"), "risks")],
)
def test_a_contrast_that_has_no_meaning_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        fit("outcome ~ dose | age", method="none").compare(*arguments)
