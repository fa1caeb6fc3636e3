"""Messy input gives the clean input's weights, or a message that names the cause."""

import decimal
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from e2bstat import Balance
from e2bstat.inputs.source import Source
from e2bstat.specification import _share_clusters

TERMS = "age + income + female + region"
COLUMNS = ["age", "income", "female", "region"]


def balance(data, terms=TERMS, **options):
    return Balance.from_formula(f"dose ~ {terms}", data, **options).fit()


def source(data, terms=TERMS, **options):
    return Source.from_formula(f"y ~ s(dose) | {terms}", data, has_outcome=True, **options).checked("drop")


def with_cell(data, name, value, row=3):
    column = data[name].astype(float if isinstance(value, float) else object)
    column.iloc[row] = value
    return data.assign(**{name: column})


def dummies(data):
    return pd.get_dummies(data[COLUMNS], drop_first=True).to_numpy(float)


@pytest.fixture
def clean(reference_weights):
    return reference_weights["default"].to_numpy()


FRAMES = {
    "scaled": lambda d: d.assign(income=d.income * 1e9, age=d.age + 1e9, dose=d.dose * 1e-6),
    "object": lambda d: d.astype(object),
    "string": lambda d: d.astype({"region": "string"}),
    "categorical": lambda d: d.astype({"region": "category", "female": "category"}),
    "ordered": lambda d: d.astype({"region": pd.CategoricalDtype(sorted(set(d.region))[::-1], ordered=True)}),
    "boolean": lambda d: d.astype({"female": bool}),
    "nullable boolean": lambda d: d.astype({"female": "boolean"}),
    "codes as text": lambda d: d.assign(
        region=d.region.factorize()[0].astype(str), female=d.female.astype(str)
    ),
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "decimal": lambda d: d.assign(age=[decimal.Decimal(str(age)) for age in d.age]),
    "sparse": lambda d: d.astype({"female": pd.SparseDtype(int, 0)}),
    "duplicated index": lambda d: d.set_axis(d.index % 3),
    "polars": pl.from_pandas,
    "polars categorical": lambda d: pl.from_pandas(d).cast({"region": pl.Categorical, "female": pl.Boolean}),
    "arrow table": pa.Table.from_pandas,
    "dict": lambda d: d.to_dict("list"),
    "records": lambda d: d.to_records(index=False),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_any_kind_of_frame_gives_the_same_weights(sample, clean, kind):
    np.testing.assert_allclose(balance(FRAMES[kind](sample)).weights, clean, atol=1e-5)
    confounders = FRAMES[kind](sample)
    if isinstance(confounders, pd.DataFrame):
        weights = Balance(confounders.dose, confounders[COLUMNS]).fit().weights
        np.testing.assert_allclose(weights, clean, atol=1e-5)
        assert weights.index.equals(confounders.index)


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.asfortranarray, read_only, np.ma.masked_invalid, pl.DataFrame, pd.DataFrame]
    + [lambda x: x.astype(object), lambda x: x[::-1].copy()[::-1], lambda x: x.astype(">f8")],
)
def test_any_kind_of_array_gives_the_same_weights(sample, clean, convert):
    weights = Balance(convert(sample.dose.to_numpy()), convert(dummies(sample))).fit().weights
    np.testing.assert_allclose(weights, clean, atol=1e-5)


def test_float32_and_one_confounder(sample):
    dose, age = sample.dose.to_numpy("float32"), sample.age.to_numpy("float32")
    expected = Balance(dose.astype(float), age.astype(float)[:, None]).fit().weights
    np.testing.assert_allclose(Balance(dose, age).fit().weights, expected)
    np.testing.assert_allclose(Balance(list(dose), pl.Series("age", age)).fit().weights, expected)


def test_order_of_rows_and_terms_does_not_matter(sample, clean):
    weights = balance(sample.sample(frac=1, random_state=0), "factor(region) + female + income + age").weights
    np.testing.assert_allclose(weights.sort_index(), clean, atol=1e-5)


def test_columns_and_levels_that_add_nothing_are_named(sample, clean):
    levels = pd.CategoricalDtype([*set(sample.region), "moon"])
    data = sample.assign(one=1, word="same", twin=sample.age, both=sample.age + sample.female)
    fit = balance(data.astype({"region": levels}), TERMS + " + one + word + twin + both")
    np.testing.assert_allclose(fit.weights, clean, atol=1e-5)
    notes = str(fit.summary()).split("Dropped", 1)[1]
    assert all(name in notes for name in ["one", "word[same]", "twin", "both", "region[moon]"])


def test_the_most_frequent_level_is_the_reference_and_ties_go_by_name():
    def labels(levels):
        return Source.from_arrays(None, np.arange(len(levels)), {"g": levels}).study().labels

    assert labels(list("abbcc")).columns == labels(list("ccbba")).columns == ("g[a]", "g[c]")
    assert labels(list("abbcc")).terms[0].reference == "g[b]"


def test_arrays_keep_the_names_that_they_have(sample):
    labels = Source.from_arrays(sample.y, sample.dose.rename("pm"), sample[["age", "female"]]).study().labels
    assert (labels.outcome, labels.dose, labels.columns) == ("y", "pm", ("age", "female"))
    labels = Source.from_arrays(sample.y.values, sample.dose.values, sample[["age"]].values).study().labels
    assert (labels.outcome, labels.dose, labels.columns) == ("outcome", "dose", ("x1",))
    derived = sample.age + sample.dose.to_numpy()
    assert Source.from_arrays(None, derived, sample[["age"]]).study().labels.dose == "dose"


def test_a_modifier_named_among_unlabelled_confounders_brings_no_index(sample):
    data = sample.iloc[::-1]
    x = data[["age", "income"]]
    for confounders, name in ((x.to_numpy(), "x1"), (dict(x.items()), "age")):
        study = Source.from_arrays(data.y, data.dose, confounders, modifier=name).study()
        assert study.index.equals(data.index) and study.roles["modifier"][0].name == name
        np.testing.assert_array_equal(study.rows.whole.modifier, data.age)


def test_missing_rows_go_with_one_mask_and_are_counted(sample):
    data = with_cell(with_cell(with_cell(sample, "y", np.nan, 0), "age", np.nan, 0), "region", " ", 5)
    data = with_cell(with_cell(data, "event", np.nan, 7), "survey", np.nan, 0)
    with pytest.warns(UserWarning, match="Dropped 2 of .* 1 in 'age'") as caught:
        study = source(data, "log(age) + region", sample_weights="survey").study()
    assert len(caught) == 1 and caught[0].filename == __file__
    assert study.missing == {"y": 1, "age": 1, "region": 1} and study.rows_dropped == 2
    expected = source(sample.drop([0, 5]), "log(age) + region", sample_weights="survey").study()
    assert study.index.equals(expected.index)
    np.testing.assert_array_equal(study.rows.whole.confounders, expected.rows.whole.confounders)
    np.testing.assert_array_equal(study.rows.whole.sample_weights, expected.rows.whole.sample_weights)


def test_arrays_refuse_missing_values_unless_asked(sample):
    x = np.ma.masked_array(dummies(sample).astype(int))
    x[4, 1] = np.ma.masked
    with pytest.raises(ValueError, match="1 in 'x2'.*missing=\"drop\""):
        Balance(sample.dose.values, x)
    with pytest.warns(UserWarning, match="Dropped 1"):
        study = Source.from_arrays(None, sample.dose.values, x).checked("drop").study()
    assert study.index.equals(sample.index.drop(4))


def test_missing_clusters_and_subgroups_join_the_mask(sample):
    data = with_cell(with_cell(sample, "clinic", np.nan, 0), "female", np.nan, 1)
    with pytest.warns(UserWarning, match="Dropped 1 of"):
        made = source(data, "age + region", by="female", sample_weights="survey")
    with pytest.warns(UserWarning, match="Dropped 2 of"):
        studies = made.studies(groups=data.clinic.to_numpy())
    assert list(studies) == [0, 1] and made.by_name == "female" and _share_clusters(studies)
    for label, study in studies.items():
        rows = sample.iloc[2:].query(f"female == {label}")
        assert (
            study.positions.tolist() == rows.index.tolist() and study.design.clusters == rows.clinic.nunique()
        )
        assert len(set(zip(study.rows.whole.clusters, rows.clinic, strict=True))) == study.design.clusters
        np.testing.assert_allclose(study.rows.whole.sample_weights, rows.survey / rows.survey.mean())
    assert not _share_clusters(source(sample, "age", by=sample.clinic > 10).studies(groups="clinic"))


@pytest.mark.filterwarnings("ignore:Dropped")
def test_finished_weights_may_cover_the_input_or_the_rows_kept(sample):
    data, kept = with_cell(sample, "age", np.nan), sample.base.drop(3)
    for weights in (kept, kept.values, kept.reindex(sample.index), "base"):
        np.testing.assert_allclose(
            source(data, weights=weights).study().rows.whole.weights, kept / kept.mean()
        )
    for weights in (sample.base.drop(4), kept.values[1:]):
        with pytest.raises(ValueError, match="weights"):
            source(data, weights=weights)


@pytest.mark.parametrize("option", ["sample_weights", "base_weights"])
def test_weights_must_be_finite_and_not_negative_but_zero_works(sample, option):
    for value in (-1.0, np.nan, np.inf):
        with pytest.raises(ValueError, match=f"{option}=survey.* in 1 row"):
            balance(with_cell(sample, "survey", value), **{option: "survey"})
    with pytest.raises(ValueError, match=f"{option} are zero"):
        balance(sample.assign(survey=0), **{option: "survey"})
    weights = balance(with_cell(sample, "survey", 0.0), **{option: "survey"}).weights
    assert weights[3] == 0 and weights.mean() == pytest.approx(1)


def reread(data, written=None, before="", after="", **options):
    return pd.read_csv(
        io.StringIO(before + data.to_csv(**{"index": False, **(written or {})}) + after), **options
    )


MISREAD = {
    "decimal comma": (lambda d: reread(d, {"sep": ";", "decimal": ","}, sep=";"), r"'dose'.*'\d+,\d+'"),
    "comma in a confounder": (
        lambda d: d.assign(age=d.age.astype(str).str.replace(".", ",")),
        "'age'.*'70,4'",
    ),
    "comma, categorical": (
        lambda d: d.assign(age=(d.age.round().astype(str).str.replace(".", ",")).astype("category")),
        r"'age'.*'\d+,0'",
    ),
    "thousands": (lambda d: d.assign(income=d.income.map("${:,.0f}".format)), r"'income'.*'\$25,419'"),
    "all text": (lambda d: d.astype({"age": str}), "'age' looks like numbers"),
    "full stop": (lambda d: reread(with_cell(d, "female", ".")), r"'female'.*'\.'"),
    "detection limit": (lambda d: reread(with_cell(d, "income", "<0.1")), "'income'.*'<0.1'"),
    "word among numbers": (lambda d: with_cell(d, "female", "refused"), "'female'.*'refused'"),
    "word in the outcome": (lambda d: with_cell(d, "y", "lost"), "'y'.*'lost'"),
    "placeholder level": (lambda d: with_cell(d, "region", "?"), r"'region'.*'\?'"),
    "stray space": (lambda d: with_cell(d, "region", "east "), "'region'.*'east' and 'east '"),
    "stray full stop": (lambda d: with_cell(d, "region", "east."), r"'region'.*'east' and 'east\.'"),
    "invisible character": (lambda d: with_cell(d, "region", "east\u200b"), r"'region'.*'east\\u200b'"),
    "one field too many": (
        lambda d: pd.read_csv(
            io.StringIO(",".join(d) + "\n" + d.assign(extra="").to_csv(index=False, header=False))
        ),
        "'event', is empty.*index_col=False",
    ),
    "stray case": (lambda d: with_cell(d, "region", "East"), "'region'.*'east' and 'East'"),
    "title row": (lambda d: reread(d, before="Study" + "," * 9 + "\n"), "'y'.*skiprows"),
    "wrong separator": (lambda d: reread(d, {"sep": ";"}), "'y'.*sep="),
    "repeated header": (lambda d: reread(d, after=d.to_csv(index=False)), "'dose'.*such as 'dose'"),
    "space in a name": (lambda d: d.rename(columns={"age": "Age "}), "Did you mean 'Age '"),
    "identifier": (lambda d: d.assign(region=[f"p{row}" for row in d.index]), "'region' has .* levels.*'p0'"),
    "dates": (lambda d: d.assign(age=pd.Timestamp("2020-01-01")), "'age' holds date.*2020-01-01"),
    "dates as text": (
        lambda d: d.assign(age=[f"{row % 9 + 1}/1/2020" for row in d.index]),
        "'age'.*1/1/2020",
    ),
    "complex": (lambda d: d.assign(age=d.age * 1j), "'age' holds complex"),
    "lists": (lambda d: d.assign(age=[[1]] * len(d)), "'age' holds lists"),
    "duplicate names": (lambda d: pd.concat([d, d.age], axis=1), "2 columns are named 'age'"),
    "infinite": (lambda d: with_cell(d, "age", np.inf), "'age' is infinite or undefined in 1 row"),
    "huge": (lambda d: with_cell(d, "age", 1e308), "'age' is larger than"),
    "empty column": (lambda d: d.assign(age=np.nan), "No rows are left.*'age'"),
    "no rows": (lambda d: d.iloc[:0], "no rows"),
    "constant dose": (lambda d: d.assign(dose=0.1), "'dose' is constant"),
    "dose by value": (lambda d: d.assign(age=d.dose), "'age' has the same values as the dose"),
    "outcome by value": (lambda d: d.assign(age=d.y), "'age' has the same values as the outcome"),
}


@pytest.mark.parametrize("kind", MISREAD)
def test_a_misread_frame_is_refused_with_the_column_and_a_value(sample, kind):
    spoil, message = MISREAD[kind]
    with pytest.raises(ValueError, match=message):
        source(spoil(sample))


def test_a_saved_row_number_is_not_taken_in_by_the_dot(sample):
    with pytest.raises(ValueError, match="'Unnamed: 0'.*index_col=0"):
        source(reread(sample, {"index": True}), ".").study()


@pytest.mark.parametrize(
    ("levels", "term"),
    [
        (["0", "1", "2+"], "g"),
        (["<5", "5-9", "10+"], "g"),
        (["1st", "2nd"], "g"),
        (["AA", "Aa", "aa"], "C(g)"),
    ]
    + [([f"{state:02}" for state in range(1, 41)], "g")],
)
def test_real_categories_are_not_mistaken_for_misread_ones(sample, levels, term):
    data = sample.assign(g=np.resize(levels, len(sample)))
    assert len(source(data, term).study().labels.columns) == len(levels) - 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: Balance(d.dose[1:].values, d[COLUMNS]), "confounders has .* rows, but treatment has"),
        (lambda d: Balance(d.dose[::-1], d[COLUMNS]), "confounders and treatment have different indexes"),
        (lambda d: balance(d, sample_weights=d.survey[::-1]), "sample_weights and data have different"),
        (lambda d: Balance(d.dose, {"a": d.age, "b": d.female[::-1]}), "different indexes"),
        (lambda d: Balance(d.dose, d[["age", "dose"]]), "'dose' is among the confounders"),
        (lambda d: Source.from_arrays(np.exp(d.y), d.dose, d[["age", "y"]]), "'y' is among the confounders"),
        (lambda d: Balance(d.dose.values, d[["age", "dose"]].values), "'x2' has the same values as the dose"),
        (lambda d: Balance(d[["dose", "y"]], d.age), "treatment needs one value a row"),
        (lambda d: Balance(None, d.age), "treatment needs one value a row"),
        (lambda d: Balance(d.dose, d[[]]), "no columns"),
        (lambda d: Balance(d.dose, np.zeros((len(d), 1001))), "limit is 1,000"),
        (lambda d: Balance(d.dose, d.age, sample_weights="survey"), "sample_weights.*only with a formula"),
        (lambda d: Balance(d.dose, d.age, missing="dorp"), "Did you mean 'drop'"),
        (lambda d: balance(d, sample_weights="survy"), "sample_weights names 'survy'.*'survey'"),
        (lambda d: balance("file.csv"), "data must be"),
        (lambda d: source(d).study("clinc"), "groups names 'clinc'"),
        (lambda d: source(d).study(np.ones(len(d))), "one cluster"),
        (lambda d: source(d, by="survey"), "by must make 2 to 50"),
        (lambda d: source(d, by=d.index == 0).studies(), "subgroup by='True'.*constant"),
        (lambda d: balance(pd.concat([d] * 2).assign(g=np.arange(2 * len(d)) % 201), "C(g)"), "at most 200"),
    ],
)
def test_wrong_arguments_are_refused_by_name(sample, call, message):
    with pytest.raises(ValueError, match=message):
        call(sample)


def test_later_changes_to_the_input_do_not_reach_the_model(sample, clean):
    dose, x = sample.dose.to_numpy(copy=True), dummies(sample).copy()
    models = [Balance(dose, x), Balance.from_formula(f"dose ~ {TERMS}", sample)]
    models.append(Balance.from_formula("dose ~ . - y - event - clinic - survey - base", sample))
    dose[:] = x[:] = 0
    sample.loc[:, ["dose", "age"]] = 0.0
    for model in models:
        np.testing.assert_allclose(model.fit().weights, clean, atol=1e-5)


@pytest.mark.parametrize("order", "CF")
def test_a_large_array_is_borrowed_and_a_change_is_noticed(order):
    rng = np.random.default_rng(0)
    x = np.asarray(rng.normal(size=(120_000, 10)), order=order)
    model = Source.from_arrays(None, rng.normal(size=len(x)), x).checked("raise")
    assert model.study().rows.whole.confounders is x
    fit = Balance(rng.normal(size=len(x)), x).fit()
    x[77_777, 3] += 0.001
    for later in (fit.table, lambda: fit.weights_se, lambda: fit.bse):
        with pytest.raises(ValueError, match="changed after"):
            later()
    rng.shuffle(x)
    with pytest.raises(ValueError, match="changed after"):
        model.study()


TYPES = ["float64", "float32", "int8", "Int64", "Float64", "object", "float64[pyarrow]", "bool"]
FACTOR_TYPES = ["str", "string", "object", "category", "string[pyarrow]"]


@st.composite
def frames(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    rows = draw(st.sampled_from([1, 3, 12, 80, 300, 300]))
    dose = np.round(rng.standard_t(5, rows), draw(st.sampled_from([0, 6])))
    data = pd.DataFrame({"dose": dose * 10.0 ** draw(st.integers(-8, 8))})
    for position in range(draw(st.integers(1, 4))):
        signal = rng.normal(size=rows) + draw(st.sampled_from([0, 0.3, 0.3, 20])) * dose
        kind = draw(st.sampled_from(TYPES + FACTOR_TYPES))
        if kind in FACTOR_TYPES and draw(st.booleans()) or kind not in TYPES:
            levels = np.where(signal > 0, "high", "low").astype(object)
            levels[: draw(st.integers(0, 3))] = "rare"
            column = pd.Series(levels, dtype=kind)
        elif kind in ("int8", "Int64", "bool"):
            column = pd.Series(np.round(signal).clip(-100, 100)).astype(kind)
        else:
            shift, scale = draw(st.sampled_from([0, 1e6])), 10.0 ** draw(st.integers(-12, 12))
            column = pd.Series((signal + shift) * scale).astype(kind)
        gaps = rng.random(rows) < draw(st.sampled_from([0, 0, 0.1]))
        data[f"v{position}"] = column.mask(gaps) if gaps.any() else column
    return data.sort_values("dose") if draw(st.booleans()) else data


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=200)
@given(frames())
def test_any_frame_ends_in_balance_or_a_named_error(data):
    try:
        weights = balance(data, ".").weights
    except ValueError as error:
        assert not isinstance(error, np.linalg.LinAlgError)
        assert any(name in str(error) for name in data.columns), error
        return
    kept = data.dropna()
    assert weights.index.equals(kept.index) and (weights >= 0).all() and weights.mean() == pytest.approx(1)
    numeric = [name for name in kept if not isinstance(kept[name].iloc[0], str)]
    values = pd.get_dummies(kept.astype(dict.fromkeys(numeric, float))).astype(float)
    values = values.loc[:, values.nunique() > 1]
    standard = ((values - values.mean()) / values.std(ddof=0)).to_numpy()
    np.testing.assert_allclose(weights.to_numpy() @ standard / len(kept), 0, atol=1e-5)
    np.testing.assert_allclose(
        weights.to_numpy() * standard[:, 0] @ standard[:, 1:] / len(kept), 0, atol=1e-5
    )
    np.testing.assert_allclose(balance(data[::-1], ".").weights[::-1], weights, atol=1e-4)
