"""The manual's examples and the vignettes run as written, and the vignettes' prose fits their numbers."""

import re
import runpy
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from scipy.stats import chi2

import e2bstat
from e2bstat.curves import CURVES
from e2bstat.inputs.roles import ROLES
from e2bstat.studies import KINDS
from e2bstat.weights import METHODS

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
# The examples of r.md need R, so they run with the R tests.
PAGES = [ROOT / "README.md", *sorted(set((ROOT / "docs").glob("*.md")) - {ROOT / "docs" / "r.md"})]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Examples write files, show figures and seed torch."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: plt.gcf().canvas.draw())
    plt.switch_backend("agg")
    with torch.random.fork_rng(devices=[]):
        yield
    plt.close("all")


@pytest.fixture(autouse=True)
def forget_registrations():
    with patch.dict(KINDS), patch.dict(ROLES):
        yield


def run_page(page):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "example"}
    for example in EXAMPLE.finditer(text):
        padding = "\n" * text.count("\n", 0, example.start(1))  # so that a traceback gives the page's line
        exec(compile(padding + example[1], str(page), "exec"), names)
    return names


def run_vignette(name):
    return runpy.run_path(str(ROOT / "vignettes" / f"{name}.py"))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text(encoding="utf-8"))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page):
    run_page(page)


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    pages = [page for folder in ("docs", "vignettes") for page in (ROOT / folder).glob("*.md")]
    unlinked = [page.name for page in pages if f"({page.relative_to(ROOT).as_posix()})" not in readme]
    assert unlinked == ["index.md"]


def test_the_architecture_names_files_that_exist():
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", text)
    assert len(paths) > 20
    assert [
        path for path in paths if not ((ROOT / "e2bstat" / path).exists() or (ROOT / path).exists())
    ] == []


def test_a_new_kind_of_study_takes_one_registration():
    names = run_page(ROOT / "docs" / "architecture.md")
    data, model = names["data"], e2bstat.DoseResponse
    by_hand = data.assign(outcome=data["outcome"] - data["before"])
    names["fit"].save("fit.e2b")
    assert "the change from before" in e2bstat.load("fit.e2b").methods()
    expected = model.from_formula("outcome ~ s(dose) | age + income", by_hand).fit()
    np.testing.assert_allclose(names["fit"].params, expected.params)
    np.testing.assert_allclose(names["fit"].bse, expected.bse)

    # From arrays, in subgroups, and together with another kind.
    options = {"method": "entropy", "curve": "linear", "absorb": data["clinic"], "by": data["female"]}
    found = model(data["outcome"], data["dose"], data[["income"]], baseline=data["before"], **options).fit()
    expected = model(by_hand["outcome"], data["dose"], data[["income"]], **options).fit()
    np.testing.assert_allclose(found[1].params, expected[1].params)


def test_a_new_curve_and_a_new_method_take_one_line_each(monkeypatch):
    names = run_page(ROOT / "docs" / "architecture.md")
    monkeypatch.setitem(CURVES, "pieces", names["quadratic_pieces"])
    monkeypatch.setitem(METHODS, "tempered", names["METHOD"])
    data = e2bstat.datasets.simulate()
    for method in ("tempered", "e2b"):
        model = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", data, curve="pieces", method=method)
        model.fit().save("fit.e2b")
        loaded = e2bstat.load("fit.e2b")
        assert "pieces" in str(loaded.summary()) and "pieces" in loaded.methods()
        assert loaded.contrast(6, reference=4).summary_frame()["mean_ci_lower"].item() > 0


@pytest.mark.parametrize(
    "name",
    ["first_analysis", "air_pollution", "survey", "panel", "rotterdam", "decision", "referee", "by_hand"],
)
def test_the_rendered_vignette_is_that_of_its_script(name):
    script, rendered = (
        (ROOT / "vignettes" / name).with_suffix(end).read_text("utf-8") for end in (".py", ".md")
    )
    lines = [line.removeprefix("#").strip() for line in script.splitlines() if not line.startswith("# %%")]
    assert [line for line in lines if line not in rendered] == [], "Run `make vignettes`."


def test_first_analysis():
    names = run_vignette("first_analysis")
    fit, gains = names["fit"], names["contrasts"]["mean"]
    assert (gains > 0).all() and gains["none"] < gains["e2b"]
    assert abs(fit.contrast(10, reference=0).summary_frame()["mean"].item()) < gains["e2b"] / 2
    assert fit.balance.ess > fit.nobs * 2 / 3
    assert "smokeintensity" in names["free"].index[0]
    assert names["sensitivity"].table()["change"].abs().max() < gains["e2b"] / 3
    assert names["sensitivity"].e_value.estimate < 2


def test_air_pollution_runs_on_other_counties(real_data, monkeypatch):
    """No package carries its data, so other facts about US counties take the names of its columns."""
    counties = real_data("counties")
    confounders = counties[["lpopul", "perc1019", "perc2029", "percblack", "percmale", "rpcunemins"]]
    confounders = confounders.join(np.log1p(counties[["density", "rpcpersinc", "countyfips", "rownames"]]))
    script = (ROOT / "vignettes" / "air_pollution.py").read_text("utf-8")
    confounders.set_axis(re.findall(r'"(\w+_\d{4})":', script), axis=1).assign(
        fips=counties["countyid"], pm25=counties["rpcincmaint"] ** 0.5 / 2.2, cmr=counties["murdrate"]
    ).to_csv("counties.csv", index=False)
    monkeypatch.setenv("PM25_CSV", "counties.csv")
    names = run_vignette("air_pollution")
    assert names["data"]["state"].nunique() == counties["statefips"].nunique()
    assert len(names["contrasts"]) == 5 and (names["contrasts"]["mean_se"] > 0).all()
    assert len(names["sensitivity"].table()) == 10


def test_the_air_pollution_prose_fits_its_rendered_numbers():
    page = (ROOT / "vignettes" / "air_pollution.md").read_text("utf-8")
    rows = re.findall(r"^    (\S.*?)((?: +-?\d+\.\d)+)$", page, re.MULTILINE)
    numbers = {label: [float(value) for value in values.split()] for label, values in rows}
    rises = {label: row[0] for label, row in numbers.items() if len(row) == 5}
    changes = [abs(row[1]) for row in numbers.values() if len(row) == 2]
    # The smaller p-value is printed as a bound, so it is worked out from its statistic.
    independent = chi2.sf(*map(float, re.search(r"independent: chi2\((\d)\) = ([\d.]+)", page).group(2, 1)))
    clustered = float(re.search(r"by state: .*, p = (\S+)", page)[1])
    assert min(rises.values()) > 0 and rises["e2b, default"] < min(
        0.7 * rises["unadjusted"], rises["entropy"]
    )
    assert independent < min(0.005, clustered / 10)
    assert max(changes) / rises["e2b, default"] == pytest.approx(1 / 5, abs=0.03)


def test_panel():
    names = run_vignette("panel")
    (across, within, adjusted), errors = names["slopes"]["slope"], names["slopes"]["std err"]
    assert across > -2 * errors.iloc[0] and within == pytest.approx(-0.64, abs=0.005)
    assert -2.5 * errors.iloc[2] < adjusted < 0
    assert round(100 * names["fit"].analysis.fixed_effects.dose_share) == 1
    assert names["ratio"]["mean_ci_lower"].item() < 1 < names["ratio"]["mean_ci_upper"].item()


def test_referee():
    names = run_vignette("referee")
    table, found, bounds = names["routes"].table(), names["robustness"], names["bounds"].iloc[0]
    assert table["estimate"].between(*table.loc["this fit", ["lower", "upper"]]).all()
    assert table["estimate"]["regression"] > table["estimate"]["this fit"] and found.estimate > 0.1
    thrice = found.benchmark("motheduc").loc[3]
    assert thrice["lower"] > 0 and bounds["r2_dose"] > 2 * thrice["r2_dose"]
    assert names["with_iq"].contrast(16, 12).predicted_mean == pytest.approx(
        bounds["estimate_lower"], abs=0.015
    )


def test_survey():
    contrasts = run_vignette("survey")["contrasts"]
    unweighted, weighted, stratified, replicated = contrasts["mean_se"]
    assert (contrasts["mean_ci_lower"] > 0).all() and weighted > 1.2 * unweighted
    assert stratified == pytest.approx(weighted, rel=0.05)
    assert replicated == pytest.approx(weighted, rel=0.25)


def test_decision():
    names = run_vignette("decision")
    share, margin, gains = names["changes"]["share"], names["changes"]["margin"], names["gains"]
    assert names["best"].dose == 129 > names["best"].lower
    assert share.loc["10 cents off", "lower"] > 0 > margin.loc["10 cents off", "upper"]
    assert abs(margin.loc["10 cents more", "lower"]) < margin.loc["10 cents more", "change"] / 2
    assert margin.loc["never over 109", "change"] < 0 < margin.loc["never under 99", "change"] < 3
    assert share.loc["never over 109", "change"] > 0 > share.loc["never under 99", "change"]
    assert gains["mean"].is_monotonic_increasing and gains.loc[30, "mean_ci_lower"] < 0


def test_rotterdam():
    names = run_vignette("rotterdam")
    assert (names["risks"].diff(axis=1).iloc[:, 1:] > 0).all(axis=None)
    assert names["fit"].analysis.follow_up.unlikely < 0.05 < names["later"].analysis.follow_up.unlikely
    changes = names["contrasts"]["mean"]
    assert changes.filter(like="risk").min() > 0.3 and changes["years lived"] == pytest.approx(-1, abs=0.3)
    # From a Cox model with splines, averaged over the rows.
    lower, upper = names["later"].get_prediction([0, 3, 10]).conf_int(simultaneous=True).T
    assert np.all((lower < [0.306, 0.543, 0.710]) & (upper > [0.306, 0.543, 0.710]))


def test_by_hand():
    names = run_vignette("by_hand")
    np.testing.assert_allclose(names["entropy"], names["textbook"].weights, atol=1e-5)
    assert names["errors"][-1] < 0.7 * names["errors"][0]
    assert names["distance"]["Learned by hand"] < 0.7 * names["distance"]["Entropy balancing"]
    np.testing.assert_allclose(names["comparison"]["ratio"], 1, atol=0.1)
