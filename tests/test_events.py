"""An outcome of two categories."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from e2bstat import DoseResponse


def fit(data, outcome="status", **options):
    formula = f"{outcome} ~ dose | age"
    return DoseResponse.from_formula(formula, data, method="entropy", family="binomial", **options).fit()


@pytest.mark.parametrize(
    ("other", "event", "kind"),
    [
        ("No", "Yes", object),
        ("no", "Yes", "string"),
        ("0", "1", object),
        ("survived", "died", pd.CategoricalDtype(["unknown", "survived", "died"])),
    ],
)
def test_the_second_category_is_the_event_and_the_summary_names_it(sample, other, event, kind):
    sample["status"] = sample.event.map({0: other, 1: event}).astype(kind)
    for data in (sample, sample.sort_values("event", ascending=False)):
        found = fit(data)
        np.testing.assert_allclose(found.params, fit(sample, "event").params, rtol=1e-6)
    assert f"The event is status = '{event}'" in " ".join(str(found.summary()).split())
    assert found.analysis.outcome == f"status[{event}]"
    arrays = DoseResponse(
        sample.status, sample.dose, sample.age, method="entropy", family="binomial", curve="linear"
    )
    np.testing.assert_allclose(arrays.fit().params, found.params, rtol=1e-6)
    np.testing.assert_allclose(
        fit(sample, by="female")[1].params, fit(sample, "event", by="female")[1].params
    )


def test_a_formula_can_choose_the_other_event(sample):
    sample["status"] = sample.event.map({0: "No", 1: "Yes"})
    for outcome in ("status == 'No'", "relevel(factor(status), 'Yes')"):
        np.testing.assert_allclose(fit(sample, outcome).params, -fit(sample).params, rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["Yes", "No", "Maybe"], r"write I\(status == 'Yes'\)"),
        (["Yes", "yes"], "differ only in"),
        (["Yes", "?"], "looks like a missing one"),
        (["1,5", "2,5"], "decimal="),
        (["Yes"], "is 'Yes' on every row"),
    ],
)
def test_other_text_is_refused_with_advice_that_fits(sample, values, message):
    with pytest.raises(ValueError, match=message):
        fit(sample.assign(status=np.resize(values, len(sample))))


@pytest.mark.parametrize(
    "frame",
    [
        lambda data, text: pa.table(data | {"status": pa.array(text).dictionary_encode()}),
        lambda data, text: pd.DataFrame(data).assign(
            status=pd.arrays.ArrowExtensionArray(pa.array(text).dictionary_encode())
        ),
        lambda data, text: pl.DataFrame(data | {"status": pl.Series(text, dtype=pl.Categorical)}),
    ],
    ids=["arrow", "arrow in pandas", "polars"],
)
@pytest.mark.parametrize("event_first", [False, True])
def test_an_unordered_dictionary_is_read_as_its_text(sample, frame, event_first):
    sample = sample.sort_values("event", ascending=not event_first)
    text = sample.event.map({0: "no", 1: "Yes"}).tolist()
    found = fit(frame(sample[["dose", "age"]].to_dict("list"), text))
    np.testing.assert_allclose(found.params, fit(sample, "event").params, rtol=1e-6)


def test_an_ordered_dictionary_keeps_its_order(sample):
    status = pa.DictionaryArray.from_arrays(pa.array(sample.event), ["survived", "died"], ordered=True)
    found = fit(pa.table({"status": status, "dose": sample.dose, "age": sample.age}))
    np.testing.assert_allclose(found.params, fit(sample, "event").params, rtol=1e-6)
