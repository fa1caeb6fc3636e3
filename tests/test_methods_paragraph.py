"""The methods paragraph holds nothing that is addressed to the program's user."""

import re

import numpy as np
import pytest

from e2bstat import DoseResponse, datasets

DATA = datasets.simulate(300)
RANKS = DATA["dose"].rank()
DATA = DATA.assign(
    one=1.0,
    months=12 * DATA["age"],
    top=RANKS > 285,
    block=(RANKS + 30 * DATA["female"]) // 40,
    answer=np.where(DATA["outcome"] > DATA["outcome"].median(), "yes", "no"),
    site=DATA["clinic"].mask(DATA.index == 0, 99),
    size=DATA["clinic"] % 5,
    heaped=DATA["dose"].clip(lower=DATA["dose"].quantile(0.3)),
    gappy=DATA["outcome"].mask(DATA.index % 4 == 0),
    wage=DATA["income"].mask(DATA.index % 7 == 0),
    close=DATA["dose"] + 0.4 * np.random.default_rng(1).normal(size=300),
)
FOR_USERS = r'\brows?\b|"|\w_\w|Surv\(|\bDropped\b|\bRelaxed\b|balance table|\b(?:use|pass|set|check) '


@pytest.mark.parametrize(
    "formula, options, said",
    [
        ("answer ~ dose | age + one + months", {"method": "entropy"}, "one, which did not vary"),
        ("outcome ~ dose | age + top", {}, "relaxed the balance constraint on top"),
        ("outcome ~ dose | age + C(block)", {}, "levels that had few or no doses"),
        ("outcome ~ dose | age + close", {}, "relaxed the balance constraints on"),
        ("outcome ~ s(heaped) | age + top", {}, "many observations shared"),
        ("female ~ dose | age | site", {"method": "entropy", "exposure": "age"}, "clustered by site"),
        ("outcome ~ dose | age + size | clinic", {"method": "entropy"}, "fully accounted for size"),
        ("Surv(age, female) ~ s(dose) | income", {"method": "ipw", "horizon": 55}, "remaining uncensored"),
        ("gappy ~ dose | age + wage", {"method": "entropy", "missing": "keep"}, "missing-indicator method"),
        ("outcome ~ dose | age", {"method": "none", "by": "female", "subset": RANKS > 9}, "an association"),
    ],
)
def test_it_is_in_whole_sentences_without_code_or_advice(formula, options, said):
    text = DoseResponse.from_formula(formula, DATA, **options).fit().methods()
    assert said in text and re.findall(FOR_USERS, text) == []
    assert all(re.match(r"[A-Z]", sentence) for sentence in re.split(r"\.\s+", text)) and text.endswith(".")
