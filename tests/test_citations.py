"""The methods paragraph cites what the fit used, and nothing else."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import e2bstat
from e2bstat import DoseResponse, datasets
from e2bstat.summaries.papers import REFERENCES
from e2bstat.weights import METHODS

ROOT = Path(__file__).parents[1]
DATA = datasets.simulate(300).assign(stratum=lambda data: data["clinic"] % 3)
LINE, SPLINE = "outcome ~ dose | age", "outcome ~ s(dose) | age"
ENTROPY = {"Hainmueller 2012", "Vegetabile 2021", "Tübbicke 2022"}
CLUSTERS = {"cov_type": "cluster", "cov_kwds": {"groups": "clinic"}}
FIXED = {"cov_type": "HC0"}


def cited(fit):
    """First authors and years, which must be the same in the text and in the references."""
    paragraph, *references = fit.methods(references=True).split("\n\n")
    assert paragraph == fit.methods() and references == sorted(references)
    in_text = re.findall(r"(?:\(|\(after |; )(\w+)(?: et al\.| and [\w ]+)?, (\d{4})(?=[;)])", paragraph)
    listed = [re.match(r"(\w+),.*?\((\d{4})\)", reference).groups() for reference in references]
    assert sorted(in_text) == sorted(listed)
    return {" ".join(each) for each in listed}


@pytest.mark.parametrize(
    "formula, options, fit_options, papers",
    [
        (SPLINE, {}, {}, ENTROPY | {"Bahadori 2022", "Kennedy 2017"}),
        (LINE, {"method": "none"}, {}, set()),
        (LINE, {"method": np.ones(300)}, {}, set()),
        (LINE, {"method": "entropy"}, {}, ENTROPY | {"Stefanski 2002"}),
        (LINE, {"method": "entropy", "tolerance": 0.05}, FIXED, ENTROPY | {"Wang 2020"}),
        (LINE, {"method": "entropy-sw"}, FIXED, ENTROPY | {"Robins 2000"}),
        (LINE, {"method": "ipw", "doubly_robust": True}, FIXED, {"Robins 2000", "Kennedy 2017"}),
        (LINE, {"method": "permutation"}, {}, {"Arbour 2021"}),
        ("outcome ~ local(dose) | age", {"method": "none"}, {}, {"Fan 1992"}),
        (LINE, {"method": "none"}, CLUSTERS, set()),
        (SPLINE, {"method": "none"}, CLUSTERS, {"Bell 2002"}),
        (
            SPLINE,
            {"method": "none"},
            {"cov_type": "survey", "cov_kwds": {"strata": "stratum"}},
            {"Binder 1983"},
        ),
        (LINE, {"method": "none"}, {"cov_type": "bootstrap", "cov_kwds": {"replicates": 3}}, {"Rubin 1981"}),
        ("Surv(age, female) ~ dose | income", {"method": "none", "horizon": 55}, {}, {"Rubin 2007"}),
    ],
)
def test_a_fit_cites_the_methods_that_it_used(formula, options, fit_options, papers):
    assert cited(DoseResponse.from_formula(formula, DATA, **options).fit(**fit_options)) == papers


def test_pooling_is_cited_in_a_loaded_result_and_its_report(tmp_path):
    fits = [
        DoseResponse.from_formula(LINE, datasets.simulate(300, seed), method="ipw").fit() for seed in (0, 1)
    ]
    e2bstat.pool(fits).save(tmp_path / "fit.e2b")
    loaded = e2bstat.load(tmp_path / "fit.e2b")
    assert cited(loaded) == {"Robins 2000", "Stefanski 2002", "Rubin 1987", "Barnard 1999"}
    loaded.report(tmp_path / "report.html")
    assert "<li>Barnard, J. and Rubin" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("share, constrained", [(0.05, False), (0.3, True)])
def test_a_point_mass_is_said_to_have_constraints_only_if_it_has(share, constrained):
    data = DATA.assign(dose=DATA["dose"].mask(DATA.index < share * 300, DATA["dose"].min()))
    text = DoseResponse.from_formula(SPLINE, data).fit().methods()
    assert "had its own estimate" in text and ("its own constraints" in text) == constrained


def test_the_citation_file_has_the_version_of_the_package():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_approximate_balance_is_cited_beside_the_tolerance():
    text = DoseResponse.from_formula(LINE, DATA, method="entropy", tolerance=0.05).fit().methods()
    assert "tolerances of at most 0.05 (Wang and Zubizarreta, 2020)" in text


def test_each_reference_is_cited_and_each_methods_papers_have_theirs():
    paths = [path for path in (ROOT / "e2bstat").rglob("*.py") if path.name != "papers.py"]
    text = "".join(path.read_text("utf-8") for path in paths)
    assert [citation for citation in REFERENCES if citation not in text] == []
    assert {paper for method in METHODS.values() for paper in method.papers} <= set(REFERENCES)
