import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from sklearn.linear_model import Ridge

import e2bstat
from e2bstat import DoseResponse, datasets

NAME = "<script>alert(1)</script>"
DATA = datasets.simulate(300)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def hostile(data=DATA, **options):
    confounders = data[["age", "income"]].set_axis([NAME, "收入"], axis=1)
    outcome, dose = data["outcome"].rename("</title><b>"), data["dose"].rename("{{ 1 + 1 }}")
    return DoseResponse(outcome, dose, confounders, method="entropy", **options).fit()


@pytest.mark.parametrize(
    "make, figures",
    [
        (hostile, 6),
        (lambda: e2bstat.pool([hostile(), hostile(datasets.simulate(300, 1))]), 6),
        (lambda: hostile(by=DATA["female"].map({0: "<b>", 1: "f"})), 13),
    ],
)
def test_the_page_is_self_contained_and_names_stay_text(make, figures, tmp_path):
    make().report(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert not page.tags & {"script", "b", "link"}
    assert all(part in page.text for part in (NAME, "{{ 1 + 1 }}", "收入", "E-value", "entropy balancing"))
    assert len(page.addresses) == figures
    for address in page.addresses:
        assert address.startswith("data:image/svg+xml;base64,")
        drawing = ElementTree.fromstring(base64.b64decode(address.split(",")[1]))
        assert not any(element.tag.endswith("script") for element in drawing.iter())


def test_a_loaded_result_reports_the_same_page(tmp_path):
    fit = hostile()
    fit.save(tmp_path / "early")
    fit.report(tmp_path / "live.html")
    fit.save(tmp_path / "late")
    for name in ("early", "late"):
        e2bstat.load(tmp_path / name).report(tmp_path / f"{name}.html")
    assert (tmp_path / "late.html").read_bytes() == (tmp_path / "live.html").read_bytes()
    assert "was not refitted" in Page(tmp_path / "early.html").text


@pytest.mark.parametrize(
    "options, fit_options, said, unsaid",
    [
        (
            {},
            {"seed": 3},
            ["neural network", "double robustness", "seed 3", "smoother's bias"],
            ["bootstrap"],
        ),
        ({"method": "none"}, {}, ["No balancing weights", "checking balance"], ["adjusting", "held the"]),
        (
            {"method": "entropy", "tolerance": 0.05, "moments": 2, "sample_weights": "survey_weight"},
            {"cov_type": "cluster", "cov_kwds": {"groups": "clinic"}},
            ["at most 0.05", "up to 2", "Sampling weights", f"{DATA['clinic'].nunique()} clusters", "stacks"],
            ["neural", "Bayesian", "seed"],
        ),
        (
            {"method": "ipw", "doubly_robust": True, "outcome_model": Ridge()},
            {"cov_type": "HC0"},
            ["inverse probability", "cross-fitted Ridge", "weights fixed"],
            ["entropy", "Bayesian"],
        ),
    ],
)
def test_the_methods_paragraph_says_only_what_was_done(options, fit_options, said, unsaid):
    text = DoseResponse.from_formula("outcome ~ s(dose) | age", DATA, **options).fit(**fit_options).methods()
    assert [phrase for phrase in said if phrase not in text] == []
    assert [phrase for phrase in unsaid if phrase in text] == []


@pytest.mark.parametrize("asked", [False, True])
def test_a_report_leaves_the_methods_paragraph_as_it_was(asked, tmp_path):
    fit = DoseResponse.from_formula("outcome ~ dose | age", DATA).fit()
    if asked:
        fit.robustness(6, 4)
    before = fit.methods()
    fit.report(tmp_path / "fit.html")
    assert fit.methods() == before and ("Cinelli" in before) == asked
    assert "Cinelli" in Page(tmp_path / "fit.html").text
