from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from e2bstat import DoseResponse, datasets, load, pool
from e2bstat.inputs.messages import number
from e2bstat.summaries.summary import Summary, dose_names

DATA = datasets.simulate(600)
FORMULA = "outcome ~ s(dose) | age + income + region"


def fit_to(data, formula=FORMULA, **options):
    return DoseResponse.from_formula(formula, data, **{"method": "entropy", **options}).fit()


def test_the_summary_fits_one_screen_and_its_figures_are_right():
    fit = fit_to(DATA)
    summary, weights = fit.summary(), fit.weights
    lines = str(summary).splitlines()
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 88
    assert summary.facts["Effective sample size"] == f"{weights.sum() ** 2 / (weights**2).sum():,.1f}"
    assert summary.facts["Largest weight"].startswith(number(weights.max()))
    worst = DATA[["age", "income"]].corrwith(DATA["dose"]).abs().max()
    assert summary.facts["Worst correlation"].startswith(f"{worst:.3f} before")
    assert "0.000 after" in summary.facts["Worst correlation"]
    (table,) = summary.tables.values()
    np.testing.assert_allclose(table.iloc[:, :4], fit.get_prediction(table.index).summary_frame())
    assert "Caution" not in str(summary)


def test_effective_rows_nearby_match_a_direct_count():
    fit = fit_to(DATA)
    dose = fit.profile.edges[60]
    near = fit.weights[(DATA["dose"] - dose).abs() <= fit.profile.radius(dose)]
    assert fit.profile.ess_near(np.array([dose]))[0] == pytest.approx(near.sum() ** 2 / (near**2).sum())


@pytest.mark.parametrize("sign", [1, -1])
def test_the_short_tail_of_a_skewed_dose_is_judged_on_its_logarithm(sign, tmp_path):
    """Three rows lie far below the rest in ratio, though not in difference."""
    rng = np.random.default_rng(0)
    doses = np.r_[0.15, 0.17, 0.3, rng.uniform(0.5, 1, 150), rng.lognormal(1, 0.45, 5000)]
    fit = DoseResponse(
        rng.normal(size=len(doses)), sign * doses, rng.normal(size=len(doses)), method="none"
    ).fit()
    fit.save(tmp_path / "fit.e2b")
    for result in (fit, load(tmp_path / "fit.e2b"), pool([fit, fit])):
        summary = result.summary(doses=sign * np.array([0.15, 3]))
        far, typical = next(iter(summary.tables.values()))["ESS nearby"]
        assert far <= 3 and typical > 1000
        assert replace(result.profile, bend=0.0).ess_near(sign * np.array([0.15])) > 20
        (note,) = (note for note in summary.notes if note.startswith("Thin support"))
        assert ("from 0.15 to 0." if sign > 0 else "to -0.15:") in note


def test_dropped_rows_and_columns_are_named():
    data = DATA.assign(age=DATA["age"].mask(DATA.index < 7), copy=DATA["income"])
    with pytest.warns(UserWarning):
        fit = fit_to(data, FORMULA + " + copy")
    assert "7 dropped for missing values (age: 7)" in fit.summary().facts["Rows"]
    assert any("copy" in note for note in fit.summary().notes)
    assert fit.weights.index.equals(data.index[7:])


def test_a_far_dose_shows_as_thin_support():
    fit = fit_to(DATA.assign(dose=DATA["dose"].mask(DATA.index == 0, 80.0)))
    assert any(note.startswith("Thin support") and "to 80" in note for note in fit.summary().notes)


def test_weights_on_a_few_rows_draw_a_caution():
    fit = fit_to(DATA, method=np.where(DATA.index < 10, 200.0, 1.0))
    assert fit.summary().notes[0].startswith("Caution: the data barely support this curve")


def test_few_distinct_doses_are_tabulated_as_they_are():
    data = DATA.assign(dose=DATA["dose"].round().clip(3, 7) / 3)
    (table,) = fit_to(data).summary().tables.values()
    assert table.index.tolist() == sorted(set(data["dose"]))


def test_a_point_mass_is_tabulated_apart():
    data = DATA.assign(dose=(DATA["dose"] - 5).clip(lower=0))
    summary = fit_to(data, method="e2b").summary()
    assert next(iter(summary.tables.values())).index[0] == 0
    assert any("have dose = 0 exactly" in note for note in summary.notes)


def test_the_bootstrap_is_counted():
    model = DoseResponse.from_formula(FORMULA, DATA, method="entropy")
    fit = model.fit(cov_type="bootstrap", cov_kwds={"replicates": 50})
    assert fit.summary().facts["Intervals"].startswith("bootstrap, 50 replicates, 0 more failed")


def test_text_stays_text_in_html_and_latex():
    name = r"<script>50% a_b & $x^2$ \input{f}"
    table = pd.DataFrame({name: [1.0]}, pd.Index([name], name=name))
    summary = Summary(name, {name: name}, {name: table}, [name])
    assert "<script>" not in summary._repr_html_()
    assert summary.as_html().count("&lt;script&gt;") == 8
    escaped = (
        r"\textless{}script\textgreater{}50\% a\_b \& \$x\textasciicircum{}2\$ \textbackslash{}input\{f\}"
    )
    assert summary.as_latex().count(escaped) == 8


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.floats(-1e300, 1e300))
def test_numbers_keep_four_digits(value):
    assert float(number(value)) == pytest.approx(value, rel=5.01e-4, abs=0)


@pytest.mark.parametrize(
    ("method", "cov_type", "said", "unsaid"),
    [
        (
            "e2b",
            "default",
            ["given the learned weights", "leverage", "confounders' mean", "outcome model's"],
            ["fixed"],
        ),
        ("e2b", "HC0", ["HC0", "fixed"], ["leverage", "outcome model's", "smoother"]),
        ("e2b", "bootstrap", ["refitting the outcome model, the network", "smoother's bias"], ["sandwich"]),
        ("entropy", "default", ["leverage", "smoother's bias"], ["outcome model's", "given the"]),
    ],
)
def test_the_intervals_are_described_as_they_were_made(method, cov_type, said, unsaid):
    model = DoseResponse.from_formula(FORMULA, DATA, method=method)
    fit = model.fit(cov_type=cov_type, cov_kwds={"replicates": 3} if cov_type == "bootstrap" else {})
    sentence = fit.methods().partition("Standard errors came from")[2].partition(". ")[0]
    for text in (fit.summary().facts["Intervals"], sentence):
        assert all(words in text for words in said) and not any(words in text for words in unsaid)


def test_the_subgroups_own_column_is_no_confounder_within_them():
    fits = fit_to(DATA, by="region")
    assert fits["east"].analysis.confounders == ("age", "income")
    assert not any("Dropped" in note for note in fits.summary().notes)


@pytest.mark.parametrize(
    ("doses", "names"),
    [
        ([-53 / 3, 1 / 3], ["-17.67", "0.3333"]),
        ([0.1 + 0.2, 2019.25, 123456.0], ["0.3", "2019.25", "123456"]),
        ([1000 + 1 / 300, 1000 + 2 / 300], ["1000.0033", "1000.0067"]),
    ],
)
def test_doses_are_printed_short_but_apart(doses, names):
    assert [name.replace(",", "") for name in dose_names(*doses)] == names


def test_thirds_of_a_dose_are_rounded_in_every_table():
    data = DATA.assign(dose=(DATA["dose"].clip(4, 6).round() - 58) / 3)
    fit = fit_to(data)
    for text in (str(fit.summary()), fit.summary().as_html(), str(fit.sensitivity())):
        assert "-17.33" in text and "17.333" not in text and "17.666" not in text
