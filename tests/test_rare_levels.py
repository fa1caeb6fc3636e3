"""A file without rows and a report keep no figure from which a few people's doses could be worked out."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import e2bstat
from e2bstat.results.rare_levels import WITHHELD


def people(few=1, rows=400):
    random = np.random.default_rng(0)
    x, site = random.normal(size=rows), random.choice(["big", "middle", "small"], rows, p=[0.5, 0.3, 0.2])
    data = pd.DataFrame({"x": x, "a": x / 2 + random.normal(size=rows), "site": site.astype(object)})
    data.loc[: few - 1, "site"] = "lone"
    flag = (data.site == "lone") * 1.0
    return data.assign(y=data.a + x + random.normal(size=rows), flag=flag, unit=np.arange(rows) % 10)


def fit(terms="x + site", data=None, **options):
    data = people() if data is None else data
    return e2bstat.DoseResponse.from_formula(f"y ~ a | {terms}", data, **options).fit()


def reloaded(result, folder, **options):
    result.save(folder / "fit.e2b", **options)
    return e2bstat.load(folder / "fit.e2b")


def hidden(result):
    table = result.balance_table()
    return list(table.index[table[["before", "after"]].isna().all(axis=1) & (table.kind == "confounder")])


def test_a_lone_level_is_hidden_with_another_since_a_factors_figures_add_up(tmp_path):
    data, live = people(), fit()
    dose = data.a.mean() + live.balance_table().before["site[lone]"] * data.a.std(ddof=0) * 399**0.5
    assert dose == pytest.approx(data.a[0])
    loaded = reloaded(live, tmp_path)
    assert hidden(loaded) == ["site[lone]", "site[small]"] and hidden(live) == []
    assert loaded.balance_table().filter(like="lone", axis=0)[["before", "after"]].isna().all(axis=None)
    # The commonest level offsets the lone one, and the others are balanced exactly.
    assert abs(live.balance_table().after["site[big]"]) > 1e-3
    assert loaded.balance_table().after.filter(regex=r"^site\[\w+\]$").abs().max() < 1e-6
    assert not any("lone" in name for name in loaded.balance.params.index)
    assert "lone" not in str(loaded.summary()) + loaded.methods() and "lone" in live.methods()
    assert WITHHELD in loaded.balance.notes and loaded.params.equals(live.params)
    assert loaded.balance_table().loc["x"].equals(live.balance_table().loc["x"])


@pytest.mark.parametrize(
    ("terms", "options", "expected"),
    [
        ("x + flag", {}, ["flag"]),
        ("x + I(1 - flag)", {}, ["I(1 - flag)"]),
        ("x * flag", {}, ["flag", "x:flag"]),
        ("x + flag | unit", {}, ["flag"]),
        ("x + flag", {"data": dd.from_pandas(people(), 2)}, ["flag"]),
        ("x + flag", {"data": people(9)}, ["flag"]),
        ("x + flag", {"data": people(10)}, []),
        ("x + flag", {"data": people(10), "sample_weights": np.arange(400) > 0}, ["flag"]),
    ],
)
def test_any_column_that_sets_under_ten_rows_apart_is_hidden(tmp_path, terms, options, expected):
    assert hidden(reloaded(fit(terms, method="none", **options), tmp_path)) == expected


def test_a_rare_cell_of_two_common_levels_is_hidden(tmp_path):
    place = np.arange(400)
    data = people().assign(u=place < 100, v=(place >= 98) & (place < 250))
    balance = e2bstat.Balance.from_formula("a ~ u + v", data, interactions=True, tolerance=0.3).fit()
    missing = reloaded(balance, tmp_path, rows=False).table().before.isna()
    assert list(missing.index[missing]) == ["u:v"]


def test_a_file_with_rows_keeps_the_figures_until_it_is_saved_without(tmp_path):
    whole = reloaded(fit(), tmp_path, rows=True)
    assert hidden(whole) == []
    assert hidden(reloaded(whole, tmp_path, rows=False)) == ["site[lone]", "site[small]"]


@pytest.mark.parametrize("pooled", [False, True])
def test_a_report_and_a_file_keep_no_refit_without_a_rare_flag(tmp_path, pooled):
    live = fit("x + flag", method="entropy", tolerance=0.2)
    live = e2bstat.pool([live, live]) if pooled else live
    live.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert WITHHELD in page and "No curve without flag" in page
    assert f"{live.balance_table().before['flag']:.3f}" not in page
    assert set(live.sensitivity().table().index) == {"x", "flag"}
    assert list(reloaded(live, tmp_path).sensitivity().table().index) == ["x"]
