"""Every public argument changes the answer, or is refused by name."""

import inspect
import io
from dataclasses import fields

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge

from e2bstat import Balance, DoseResponse, Training, datasets
from e2bstat.specification import COV_TYPES

DATA = datasets.simulate(300).assign(stratum=lambda data: data.clinic % 3, gappy=lambda data: data.age)
DATA.loc[0, "gappy"] = np.nan
REPLICATES = np.random.default_rng(0).exponential(size=(300, 8))


def fitted(formula="outcome ~ dose | age + income", fit=None, **options):
    return DoseResponse.from_formula(formula, DATA, **{"method": "entropy"} | options).fit(**fit or {})


def numbers(fit):
    return repr(fit.params.to_numpy()) + repr(fit.bse.to_numpy())


def differs(call, name, value):
    """Whether the argument changes the answer. If not, it must be refused by name."""
    usual = call()
    try:
        return call(**{name: value}) != usual
    except ValueError as error:
        return name in str(error)


def arguments_of(function):
    return {
        name
        for name, each in inspect.signature(function).parameters.items()
        if each.default is not each.empty
        and name not in ("ax", "rows")  # test_plots and test_saving have those
    }


MODEL = {
    "method": "permutation",
    "curve": "piecewise",
    "family": "poisson",
    "doubly_robust": True,
    "outcome_model": Ridge(),
    "training": Training(steps=1),
    "event": "event",
    "horizon": 50,
    "cause": 2,
    "measure": "mean_time",
    "exposure": "age",
    "absorb": "region",
    "by": "female",
    "modifier": "age",
    "moments": 2,
    "marginal_moments": 2,
    "interactions": True,
    "tolerance": 0.05,
    "sample_weights": "survey_weight",
    "base_weights": "survey_weight",
    "subset": "female",
}
# What the options are tried on top of.
MODELS = {
    "entropy": {},
    "ipw": {"method": "ipw"},
    "none": {"method": "none"},
    "own weights": {"method": DATA.survey_weight},
    "fixed effects": {"absorb": "stratum"},
}


@pytest.mark.parametrize("context", MODELS)
def test_every_option_of_a_curve_acts_or_is_refused(context):
    assert {*MODEL, "missing"} == arguments_of(DoseResponse)

    def call(**option):
        return numbers(
            fitted(**{"formula": "I(abs(outcome)) ~ dose | age + income"} | MODELS[context] | option)
        )

    assert [name for name, value in MODEL.items() if not differs(call, name, value)] == []


def test_every_option_of_a_balance_acts():
    def call(**option):
        return repr(Balance.from_formula("dose ~ age + income", DATA, **option).fit().weights)

    assert all(differs(call, name, MODEL[name]) for name in arguments_of(Balance) - {"missing"})
    with pytest.raises(ValueError, match="gappy"):
        Balance.from_formula("dose ~ gappy", DATA, missing="raise")


def test_every_option_of_training_acts():
    values = {
        "features": "log-density",
        "responses": "blind",
        "batch": 3,
        "split": 0.5,
        "steps": 1,
        "learning_rate": 0.001,
    }
    assert {*values, "network"} == {each.name for each in fields(Training)}  # test_training has that

    def call(**option):
        training = Training(**{"steps": 3} | option)
        return numbers(fitted(method="e2b", doubly_robust=False, training=training))

    assert [name for name in values if not differs(call, name, values[name])] == []


COV_KWDS = {
    "groups": "region",
    "replicates": 4,
    "strata": "stratum",
    "fpc": 1000,
    "lonely": "adjust",
    "weights": REPLICATES[:, :5],
    "scale": 2,
    "rscales": np.arange(1, 9),
    "mse": False,
    "df": 3,
}
NEEDED = {
    "cluster": {"groups": "clinic"},
    "bootstrap": {"replicates": 3},
    "survey": {"strata": np.arange(300) == 0, "lonely": "certainty"},
    "replicate": {"weights": REPLICATES, "scale": 1},
}


@pytest.mark.parametrize("cov_type", COV_TYPES)
def test_every_key_of_cov_kwds_acts_or_is_refused(cov_type):
    assert {*COV_KWDS, "n_jobs"} == {key for each in COV_TYPES.values() for key in each.takes}

    def call(**key):
        return repr(fitted(fit={"cov_type": cov_type, "cov_kwds": NEEDED.get(cov_type, {}) | key}).conf_int())

    assert [name for name, value in COV_KWDS.items() if not differs(call, name, value)] == []


VALUES = {
    "doses": [4.1, 5.2],
    "dose": 6.5,
    "reference": 3.5,
    "alpha": 0.3,
    "scale": "ratio",
    "goal": "min",
    "limits": (4.2, 5.1),
    "slope": True,
    "simultaneous": True,
    "references": True,
    **dict.fromkeys(["by", "times", "at_most", "at_least"], 1.1),
}
REQUIRED = {"doses": [4, 6], "reference": 5, "first": 0, "second": 1}
RESULTS = {
    "curve": lambda: fitted("event ~ s(dose) | age"),
    "subgroups": lambda: fitted("event ~ s(dose) | age", by="female"),
    "balance": lambda: fitted().balance,
    "prediction": lambda: fitted().get_prediction([4, 6]),
    "sensitivity": lambda: fitted().sensitivity(),
}


def shown(answer):
    if isinstance(answer, Axes):
        answer.figure.savefig(pixels := io.BytesIO(), format="raw", dpi=20)
        return pixels.getvalue()
    return repr(answer)


@pytest.mark.parametrize("kind", RESULTS)
def test_every_argument_of_a_result_acts_or_is_refused(kind):
    result, idle = RESULTS[kind](), []
    for method, function in inspect.getmembers(type(result), inspect.isfunction):
        if method.startswith("_") or method in ("get", "report"):
            continue
        parameters = inspect.signature(function).parameters
        given = {
            name: REQUIRED[name] for name in parameters.keys() & REQUIRED.keys() - arguments_of(function)
        }
        given |= {"by": 0.5} if method == "shift" else {}

        def call(method=method, given=given, draws="ax" in parameters, **argument):
            axes = {"ax": Figure().subplots()} if draws else {}
            return shown(getattr(result, method)(**given | axes | argument))

        # test_gaps has the shifts that extrapolate.
        for name in arguments_of(function) - ({"extrapolate"} if method == "shift" else set()):
            if name == "extrapolate":
                with pytest.raises(ValueError, match="extrapolate"):
                    call(doses=[50])
                call(doses=[50], extrapolate=True)
            elif not differs(call, name, VALUES[name]):
                idle.append((method, name))
    assert idle == []


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_a_frame_of_doses_must_have_the_doses_column(frame):
    fit = fitted("outcome ~ log(income) | age")
    with pytest.raises(ValueError, match=r"columns income, and none is 'log\(income\)'"):
        fit.predict(frame({"income": [10.0]}))
    assert fit.predict(frame({"age": [40], "log(income)": [fit.dose_range[0]]})) == fit.predict(
        fit.dose_range[0]
    )


def test_a_summary_without_intervals_takes_no_alpha():
    balance = fitted(method="ipw").balance
    with pytest.raises(ValueError, match="alpha has no effect"):
        balance.summary(alpha=0.1)
    assert balance.summary().facts
