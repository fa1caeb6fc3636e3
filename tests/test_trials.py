"""A dose that was assigned at random needs no confounders."""

import dask.array as da
import dask.dataframe as dd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import e2bstat
from e2bstat import Balance, DoseResponse, Training

DATA = e2bstat.datasets.simulate(300)
DOSES = [4.0, 5.0, 6.0]


def fit_of(formula, data=DATA, **options):
    return DoseResponse.from_formula(formula, data, **options).fit()


@pytest.mark.parametrize("method", ["e2b", "entropy", "ipw", "none"])
def test_a_line_is_least_squares_under_every_method(method):
    fit, theirs = (
        fit_of("outcome ~ dose | 1", method=method),
        smf.ols("outcome ~ dose", DATA).fit(cov_type="HC0"),
    )
    assert_allclose(fit.params, theirs.params)
    assert_allclose(fit.bse, theirs.bse)
    assert fit.ess == pytest.approx(len(DATA))


def test_arrays_and_dask_give_the_formulas_curve():
    lazy, expected = dd.from_pandas(DATA, npartitions=2), fit_of("outcome ~ s(dose) | 1").predict(DOSES)
    arrays = (da.from_array(DATA[name].to_numpy(), 150) for name in ("outcome", "dose"))
    for given in ((DATA.outcome, DATA.dose), (lazy.outcome, lazy.dose), arrays):
        assert_allclose(DoseResponse(*given, None).fit().predict(DOSES), expected)


def test_a_saved_trial_says_what_it_assumes(tmp_path):
    fit_of("outcome ~ s(dose) | 1").save(tmp_path / "trial.e2b")
    loaded = e2bstat.load(tmp_path / "trial.e2b")
    assert "as if at random" in loaded.methods() and "Nothing was adjusted for" in str(loaded.summary())


@pytest.mark.parametrize(
    "option",
    [
        {"moments": 2},
        {"tolerance": 0.1},
        {"base_weights": "age"},
        {"outcome_model": Ridge()},
        {"training": Training()},
    ],
)
def test_options_that_need_confounders_are_refused(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} has no effect without confounders"):
        fit_of("outcome ~ s(dose) | 1", **option)


def test_no_confounders_must_be_asked_for():
    with pytest.raises(ValueError, match=r"write \| 1"):
        fit_of("outcome ~ s(dose) | .", DATA[["outcome", "dose"]])
    with pytest.raises(ValueError, match="or None"):
        DoseResponse(DATA.outcome, DATA.dose, DATA[[]])
    with pytest.raises(ValueError, match="no columns"):
        Balance(DATA.dose, None)
