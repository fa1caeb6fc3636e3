import numpy as np
import pandas as pd
import patsy
import pytest

from e2bstat.curves import CURVES
from e2bstat.inputs.formula.curves import CurveOptions
from e2bstat.inputs.source import Source


def study(formula, data, groups=None, **options):
    source = Source.from_formula(formula, data, has_outcome=not formula.startswith("dose"), **options)
    return source.checked("drop").study(groups)


def matrix(terms, data):
    return study(f"dose ~ {terms}", data).rows.whole.confounders


def assert_same_span(ours, theirs):
    def projected(columns):
        columns = np.column_stack([np.ones(len(columns)), columns / np.abs(columns).max(axis=0)])
        return columns @ np.linalg.lstsq(columns, np.random.default_rng(0).normal(size=len(columns)))[0]

    np.testing.assert_allclose(projected(ours), projected(np.asarray(theirs)), atol=1e-7)


@pytest.mark.parametrize(
    ("dose", "curve"),
    [
        ("dose", CurveOptions("linear")),
        ("s(dose)", CurveOptions("spline")),
        ("poly(dose, 3)", CurveOptions("polynomial", 3)),
        ("poly(dose, degree=2)", CurveOptions("polynomial", 2)),
        ("piecewise(dose)", CurveOptions("piecewise")),
        ("local(`dose`)", CurveOptions("local")),
    ],
)
def test_the_formula_chooses_the_curve(sample, dose, curve):
    source = Source.from_formula(f"y ~ {dose} | age", sample, has_outcome=True, curves=CURVES)
    assert source.request.curve == curve and source.study().labels.dose == "dose"


def test_the_outcome_and_the_dose_can_be_transformed(sample):
    found = study("y / 10 ~ s(log(income)) | age", sample)
    assert (found.labels.outcome, found.labels.dose) == ("y / 10", "log(income)")
    np.testing.assert_array_equal(found.rows.whole.dose, np.log(sample.income))
    np.testing.assert_array_equal(found.rows.whole.outcome, sample.y / 10)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(age^2)", lambda d: d.age**2),
        ("I(age**2)", lambda d: d.age**2),
        ("{age^2}", lambda d: d.age**2),
        ("I(1 - age^2 / 4 + 2^-1)", lambda d: 1.5 - d.age**2 / 4),
        ("I(-age^2)", lambda d: -(d.age**2)),
        ("I(age / 2 / 2 - 1 - 1)", lambda d: d.age / 4 - 2),
        ("I(age * 2^3^0 %% 7)", lambda d: d.age * 2),
        ("sqrt(age)", lambda d: d.age**0.5),
        ("np.log(age + 1e-3)", lambda d: np.log(d.age + 0.001)),
        ("pmin(age, 50)", lambda d: d.age.clip(upper=50)),
        ("scale(age)", lambda d: (d.age - d.age.mean()) / d.age.std()),
        ("I(age > 40 & female == TRUE)", lambda d: (d.age > 40) & (d.female == 1)),
        ("I(!age > 40 | region != 'east')", lambda d: (d.age <= 40) | (d.region != "east")),
        ("I(region %in% c('east', \"west\"))", lambda d: d.region.isin(["east", "west"])),
        ("I(clinic %in% c(1, 2))", lambda d: d.clinic.isin([1, 2])),
        ("Q('age')", lambda d: d.age),
        ("base::log(age, 2L)", lambda d: np.log2(d.age)),
        ("ifelse(age > 40, log(age - 40), 0)", lambda d: np.log(np.maximum(d.age - 40, 1))),
        ("cut(age, c(0, 40, 60, Inf), labels=FALSE)", lambda d: 1 + (d.age > 40) * 1 + (d.age > 60)),
        ("I(age - mean(age))", lambda d: d.age - d.age.mean()),
        ("sin(pi * age / 7)", lambda d: np.sin(np.pi * d.age / 7)),
    ],
)
def test_arithmetic_is_as_in_r_even_on_small_integers(sample, term, expected):
    sample["age"] = sample.age.round()
    found = matrix(term, sample.astype({"age": "int8"}))
    np.testing.assert_allclose(found[:, 0], expected(sample), atol=1e-12)


@pytest.mark.parametrize(
    "terms",
    [
        "age * region",
        "age:region",
        "region / age",
        "(region + female) / (age + income)",
        "region:C(female)",
        "(age + income + region)**2",
        "age * income * female - age:income:female",
        "age * income:female",
        "C(clinic) - 1",
        "C(region, Treatment('west'))",
        "bs(age, df=5)",
    ],
)
def test_terms_span_what_patsy_builds(sample, terms):
    assert_same_span(matrix(terms, sample), patsy.dmatrix(terms, sample))


def test_poly_and_ns_span_polynomials_and_natural_splines(sample):
    age = sample.age.to_numpy()
    assert_same_span(matrix("poly(age, 3)", sample), np.vander(age, 4))
    np.testing.assert_allclose(matrix("poly(age, 2, raw=TRUE)", sample), np.c_[age, age**2])
    *knots, last = np.quantile(age, [0, 1 / 3, 2 / 3, 1])
    cubes = [
        (np.maximum(age - knot, 0) ** 3 - np.maximum(age - last, 0) ** 3) / (last - knot) for knot in knots
    ]
    assert_same_span(matrix("ns(age, 3)", sample), np.c_[age, cubes[0] - cubes[2], cubes[1] - cubes[2]])


@pytest.mark.parametrize(
    ("name", "written"),
    [("pm2.5",) * 2, ("household income", "`household income`"), ("âge",) * 2, ("C",) * 2, ("log",) * 2]
    + [("आय",) * 2, ("a|b ~ c", "`a|b ~ c`"), ("__import__('os')", "`__import__('os')`"), (7, "`7`")],
)
def test_any_name_works_alone_inside_log_and_through_the_dot(sample, name, written):
    data = sample[["dose", "income"]].rename(columns={"income": name})
    source = Source.from_formula(f"dose ~ {written} + log({written})", data, has_outcome=False)
    np.testing.assert_array_equal(
        source.study().rows.whole.confounders, np.c_[sample.income, np.log(sample.income)]
    )
    assert study("dose ~ .", data).labels.columns == (str(name),)


def test_the_dot_leaves_out_every_column_with_another_role(sample):
    options = {"sample_weights": "survey", "base_weights": "base"}
    found = study("y ~ s(log(dose + 9)) | . - event", sample, "clinic", **options)
    assert [term.name for term in found.labels.terms] == ["age", "income", "female", "region"]
    assert found.design.clusters == sample.clinic.nunique()


def test_the_dot_waits_for_a_cluster_column_that_could_not_be_a_factor(sample):
    data = sample[["dose", "age"]].assign(household=[f"h{row}" for row in sample.index])
    source = Source.from_formula("dose ~ .", data, has_outcome=False)
    assert source.study("household").labels.columns == ("age",)
    with pytest.raises(ValueError, match="household"):
        source.study()


def test_a_row_is_dropped_only_if_a_variable_is_missing(sample):
    sample["age"] = sample.age.mask(sample.index < 30)
    assert len(study("dose ~ ifelse(is.na(age), 0, age) + is.na(age)", sample).rows) == 400
    with pytest.warns(UserWarning, match="30 in 'age'"):
        found = study("dose ~ cut(age, c(0, 40, 60))", sample)
    assert found.missing == {"age": 30, "cut(age, c(0, 40, 60))": (sample.age > 60).sum()}
    assert found.rows_dropped == sum(found.missing.values())


def test_a_column_comes_before_a_constant_of_its_name(sample):
    np.testing.assert_array_equal(
        matrix("I(T + pi)", sample.assign(T=sample.age, pi=1))[:, 0], sample.age + 1
    )


def test_a_change_score_can_be_adjusted_for_its_baseline(sample):
    assert study("I(y - age) ~ dose | age", sample).labels.columns == ("age",)


def test_without_drops_a_confounder_from_all_its_terms(sample):
    whole = study("dose ~ age * female + I(age^2) + region", sample)
    rest = whole.without("age")
    assert rest.labels == study("dose ~ female + region", sample).labels
    np.testing.assert_array_equal(rest.rows.whole.confounders, matrix("female + region", sample))
    assert "age" in whole.without("I(age^2)").labels.columns
    with pytest.raises(ValueError, match="Did you mean 'region'"):
        whole.without("regoin")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(dose) | agee", "'agee'.*Did you mean 'age'.*'income'"),
        ("y ~ s(dose) | sample", "'sample', which is not a column"),
        ("y ~ s(dose) | . - evnt", "'evnt'"),
        ("y ~ dose + age", "must have the form"),
        ("y ~ dose + I(dose^2) | age", "poly\\(a, 2\\)"),
        ("y ~ s(dose, m=5) | age", "one dose"),
        ("y ~ poly(dose, 2.5) | age", "whole number"),
        ("y ~ s(region) | age", "'region' must hold numbers"),
        ("y ~ s(dose)", "must have the form"),
        ("y ~ s(y) | age", "both the outcome and the dose"),
        ("y ~ s(dose) | age + log(y)", "outcome 'y' is among the confounders"),
        ("y ~ s(dose) | age:dose", "dose 'dose' is among the confounders"),
        ("y ~ s(dose) | age^2", "I\\(age\\^2\\)"),
        ("y ~ s(dose) | age / 10", "inside I\\(\\)"),
        ("y ~ s(dose) | household income", "backticks"),
        ("y ~ s(dose) | log(age", "ends too soon"),
        ("y ~ s(dose) | log(age, 2, 3)", "do not fit log\\(x, base\\)"),
        ("y ~ s(dose) | open('file')", "'open', which is not one of its functions"),
        ("y ~ s(dose) | poly(female, 2)", "distinct values"),
        ("y ~ s(dose) | bs(age, df=1000000)", "from 1 to 20"),
        ("y ~ s(dose) | log(female)", "'log\\(female\\)' is infinite or undefined in \\d+ rows"),
        ("y ~ s(dose) | scale(log(age - 50))", "undefined in \\d+ rows"),
        ("y ~ s(dose) | I(log(age - 50) > 1)", "undefined in \\d+ rows"),
        ("y ~ s(dose) | " + "(" * 5000 + "age" + ")" * 5000, "nests"),
        ("y ~ s(dose) | age" + " + age" * 20_000, "limit is 100,000"),
    ],
    ids=lambda text: text[:40],
)
def test_a_wrong_formula_is_refused_with_the_cause(sample, formula, message):
    with pytest.raises(ValueError, match=message):
        Source.from_formula(formula, sample, has_outcome=True).checked("drop")


@pytest.mark.parametrize("terms", [".^5", "(. + 1) * . * . * .", "f * g * h", "poly(x0, 20):poly(x1, 20):f"])
def test_a_formula_that_expands_past_the_limit_is_refused(terms):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(2000, 200))).add_prefix("x")
    data = data.assign(
        dose=rng.normal(size=2000), **{name: rng.choice(list("abcdefghijkl"), 2000) for name in "fgh"}
    )
    with pytest.raises(ValueError, match="limit.*1,000"):
        study(f"dose ~ {terms}", data)


def test_a_spline_of_time_may_have_200_degrees_of_freedom():
    day = np.arange(2000.0)
    data = pd.DataFrame({"day": day, "dose": np.sin(day)})
    for df in (98, 200):
        knots = np.quantile(day, np.linspace(0, 1, df + 1))[1:-1]
        assert_same_span(matrix(f"ns(day, df={df})", data), patsy.cr(day, knots=knots))
    assert matrix("bs(day, knots=seq(10, 1990, by=20))", data).shape[1] == 103
    with pytest.raises(ValueError, match="'201' must be a whole number from 1 to 200"):
        matrix("ns(day, df=201)", data)


def test_a_splines_df_must_agree_with_its_knots(sample):
    with pytest.raises(ValueError, match="knots give 2 columns, and df is 5"):
        matrix("ns(age, df=5, knots=40)", sample)
    np.testing.assert_array_equal(
        matrix("ns(age, df=2, knots=40)", sample), matrix("ns(age, knots=40)", sample)
    )
