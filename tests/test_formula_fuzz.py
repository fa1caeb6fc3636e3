"""Any text, given as a formula, ends in finite columns or a ValueError."""

import random

import numpy as np
import pandas as pd
import pytest

from e2bstat.curves import CURVES
from e2bstat.inputs.formula.functions import FUNCTIONS
from e2bstat.inputs.source import Source

ROWS = np.arange(24)
DATA = pd.DataFrame(
    {
        "y": np.cos(ROWS),
        "a": np.sin(ROWS),
        "x": ROWS - 3,
        "gappy": np.where(ROWS % 5, ROWS / 7, np.nan),
        "g": ["east", "west", None] * 8,
        "kind": pd.Categorical(ROWS % 2),
        "long": 2**60 + ROWS % 3,
    }
)
ATOMS = [
    *DATA.columns[2:],
    "x",
    "x",
    "gappy",
    ".",
    "0",
    "1",
    "2",
    "3L",
    "0.5",
    "20",
    "1e9",
    "1e-320",
    "1e308",
]
ATOMS += ["1e999", "'east'", "''", "TRUE", "F", "NA", "Inf", "pi", "c()", "1:4", "c(-1, 2, 9)"]
SIGNS = ["+", "-", "*", "/", ":", "^", "%%", "%/%", "%in%", "==", "!=", "<", ">=", "&", "|"]
KEYWORDS = ["df", "knots", "degree", "Boundary.knots", "labels", "by", "length.out", "na.rm", "raw", "x", "d"]
NOISE = [*"()[]{}`'\",=~!$@\\\n\0é ", "::", "**", "Q(", "s(", "L", "e", "%"]


def expression(rng, depth):
    choice = rng.random()
    if depth == 0 or choice < 0.3:
        return rng.choice(ATOMS)
    if choice < 0.55:
        left, right = expression(rng, depth - 1), expression(rng, depth - 1)
        return f"{rng.choice(['', '', '', '-', '!'])}({left} {rng.choice(SIGNS)} {right})"
    names = [f"{rng.choice(KEYWORDS)}=" * (rng.random() < 0.3) for _ in range(rng.choice([0, 0, 1, 1, 2, 3]))]
    first = rng.choice(["x", "gappy", expression(rng, depth - 1)])
    rest = [name + expression(rng, rng.randrange(depth)) for name in names]
    return f"{rng.choice(list(FUNCTIONS))}({', '.join([first, *rest])})"


def formula(rng):
    outcome, dose = (expression(rng, 2) if rng.random() < 0.1 else name for name in ("y", "s(a)"))
    text = f"{outcome} ~ {dose} | {rng.choice(['{}', '{}', 'I({})']).format(expression(rng, 3))}"
    while rng.random() < 0.2:
        place = rng.randrange(len(text))
        text = text[:place] + rng.choice(NOISE) + text[place + rng.randrange(2) :]
    return text


def is_read(text, data=DATA):
    try:
        study = Source.from_formula(text, data, has_outcome=True, curves=CURVES).checked("drop").study()
    except ValueError:
        return False
    block = study.rows.whole
    assert block.confounders.shape == (len(block.outcome), len(study.labels.columns)), text
    assert all(np.isfinite(part).all() for part in (block.confounders, block.dose, block.outcome)), text
    return True


@pytest.mark.filterwarnings("error", "ignore:Dropped")
def test_any_text_gives_finite_columns_or_a_value_error():
    rng = random.Random(0)
    assert 200 < sum(is_read(formula(rng)) for _ in range(3000)) < 2500


@pytest.mark.parametrize(
    "terms",
    [
        "1" * 90_000 + "x",
        "I(x + mean(1:1e12))",
        "cut(x, 1e9)",
        "ns(x, knots=seq(0, 1, length.out=1e9))",
        "+".join(["(.)^20"] * 10_000),
        "I(" + "-" * 90_000 + "x)",
    ],
    ids=lambda text: text[:20],
)
def test_a_short_formula_cannot_ask_for_endless_work(terms):
    assert not is_read(f"y ~ a | {terms}")
