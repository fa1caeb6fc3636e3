"""An option is declared once, and then arrives from every kind of input."""

import inspect
import re
from dataclasses import fields, replace
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from e2bstat import Balance, DoseResponse, datasets
from e2bstat.balance.options import BalanceOptions
from e2bstat.inputs.formula.syntax import parse
from e2bstat.inputs.roles import ROLES, Role
from e2bstat.inputs.source import Source
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Block
from e2bstat.specification import COV_SETTINGS, COV_TYPES

DATA = datasets.simulate(60)
NAMES = ["region", "clinic"]


def keywords(model):
    parameters = inspect.signature(model).parameters.values()
    return {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}


def test_the_signature_is_what_was_declared():
    roles = {name for name, role in ROLES.items() if role.cov_key is None} - {"weights"}
    options = {each.name for record in (FitOptions, BalanceOptions) for each in fields(record)}
    options -= {"balance", "seed", "cov_type", "cov_kwds"}
    assert keywords(DoseResponse) == roles | options | {"missing"}
    assert keywords(Balance) <= keywords(DoseResponse)
    assert {role.field for role in ROLES.values()} <= {None, *(each.name for each in fields(Block))}
    taken = {key for each in COV_TYPES.values() if not each.survey for key in each.takes}
    assert taken == {role.cov_key for role in ROLES.values() if role.cov_key} | set(COV_SETTINGS)


@pytest.mark.parametrize(("model", "name"), [(DoseResponse, "dose_response"), (Balance, "balance")])
def test_each_option_is_documented_and_in_r(model, name):
    code = (Path(__file__).parents[1] / "r_bridge" / "R" / f"{name}.R").read_text()
    in_r = re.search(rf"^{name} <- function\((.*?)\) {{", code, re.DOTALL | re.MULTILINE)[1]
    assert keywords(model) - {"outcome_model"} <= set(re.findall(r"(\w+) = ", in_r))
    assert keywords(model) <= set(re.findall(r"\w+", model.__doc__))


@pytest.fixture
def sites(monkeypatch):
    """A role of several columns of labels, which borrows a field of the block."""
    monkeypatch.setitem(ROLES, "sites", Role("clusters", labels=True, several=True))


def from_formula(data, **roles):
    return Source.from_formula("dose ~ age", data, has_outcome=False, **roles).checked("drop")


@pytest.mark.parametrize(
    "source",
    [
        lambda: from_formula(DATA, sites=NAMES),
        lambda: from_formula(DATA, sites=DATA[NAMES]),
        lambda: from_formula(dd.from_pandas(DATA, npartitions=3), sites=NAMES),
        lambda: Source.from_arrays(None, DATA.dose, DATA.age, sites=DATA[NAMES].to_numpy()),
        lambda: Source.from_arrays(None, DATA.dose, DATA.age, sites=[DATA.region, list(DATA.clinic)]),
    ],
)
def test_a_new_role_reaches_the_rows(sites, source):
    study = source().study()
    codes = study.rows.sample(60).clusters
    for place, name in enumerate(NAMES):
        assert list(study.roles["sites"][place].levels[codes[:, place]]) == list(DATA[name])


def test_a_new_role_is_left_out_of_a_dot_and_drops_its_gaps(sites):
    data = DATA[["dose", "age", *NAMES]].assign(clinic=DATA.clinic.where(DATA.index > 1))
    with pytest.warns(UserWarning, match="2 in 'clinic'"):
        study = Source.from_formula("dose ~ .", data, has_outcome=False, sites=NAMES).checked("drop").study()
    assert study.labels.columns == ("age",) and len(study.rows) == 58


def test_a_role_may_refuse_its_gaps(monkeypatch):
    monkeypatch.setitem(ROLES, "strata", Role("clusters", labels=True, drops=False))
    with pytest.raises(ValueError, match="'strata' is missing in 1 row"):
        from_formula(DATA, strata=pd.Series([None, *"ab" * 29, "a"]))


def test_a_formula_may_give_a_role():
    source = from_formula(DATA)
    formula = replace(source.request, roles={"sample_weights": parse("income / 2")})
    weights = replace(source, request=formula, ready=None).study().rows.sample(60).survey_weights
    np.testing.assert_allclose(weights, DATA.income / DATA.income.mean())
