"""The special terms and operators of survival, fixest, lme4 and mgcv: honoured, or refused with advice."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from e2bstat import Balance, DoseResponse
from e2bstat.inputs.formula.foreign import PLACED_TERMS, SPECIAL_TERMS


def schools(rows=480):
    """As arithmetic, id^g and id/g would merge some of the 24 pairs."""
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(rows, 2)), columns=["x", "z"])
    data = data.assign(id=np.arange(rows) % 8 + 1, g=np.arange(rows) % 3 + 1, e=random.integers(0, 2, rows))
    effects = random.normal(size=8)[data.id - 1]
    data["a"] = data.x / 2 + effects / 2 + random.normal(size=rows)
    data["y"] = data.a + data.x + 3 * effects + random.normal(size=rows)
    return data.assign(t=random.exponential(size=rows), pair=10 * data.id + data.g)


DATA = schools()


def fit(formula, groups=None, data=DATA, cov_type="cluster", **options):
    model = DoseResponse.from_formula(formula, data, **{"method": "none"} | options)
    return model.fit() if groups is None else model.fit(cov_type=cov_type, cov_kwds={"groups": groups})


def refusal(*arguments, **options):
    with pytest.raises(ValueError) as caught:
        fit(*arguments, **options)
    return str(caught.value)


CLUSTERS = ("{'groups': 'id'}", {"formula": "y ~ a | x", "groups": "id"})
EFFECTS = ("add | id ", {"formula": "y ~ a | x | id"})
RANDOM = ["(1 | id)", "(1 + z | id)", "(0 + z | id)", "(z || id)", "(1 | id/g)", 's(id, bs="re")']
RANDOM += [f"{name}(1 + z | id)" for name in ("us", "cs", "diag", "ar1")]
RANDOM += [f"frailty{kind}(id)" for kind in ("", ".gamma", ".gaussian", ".t")]


def written(term):
    return term, {"formula": f"y ~ a | x + {term}"}


# Each term, with pairs of the advice that it gets and the call that follows it.
TERMS = {
    **dict.fromkeys(["cluster(id)", "survival::cluster(id)"], [CLUSTERS]),
    "strata(g)": [written("factor(g)"), ("by='g'", {"formula": "y ~ a | x", "by": "g"})],
    "strata(g, e)": [written("interaction(g, e)"), ("by='g^e'", {"formula": "y ~ a | x", "by": "g^e"})],
    **dict.fromkeys(RANDOM, [EFFECTS, CLUSTERS]),
    "(1 | id:g)": [("add | id:g ", {"formula": "y ~ a | x | id:g", "groups": "id:g"})],
    **dict.fromkeys(["tt(z)", "ridge(z, t, theta=1)"], [written("z")]),
    **dict.fromkeys(["s(z)", "s(z, k=5)", "pspline(z)", "nsk(z, df=3)", "mgcv::s(z)"], [written("ns(z, 4)")]),
    **{f"{name}(z, t)": [written("ns(z, 3) * ns(t, 3)")] for name in ("te", "ti", "t2")},
    **dict.fromkeys(["i(g)", "fixest::i(g, ref=2)", "ref(g, 2)", "dummy(g)"], [written("factor(g)")]),
    **dict.fromkeys(["i(g, t)", "g[t]", "g[[t]]"], [written("factor(g):t")]),
    'bin(z, "cut::4")': [written("cut(z, 4)")],
    **{f"{name}(z, 1)": [("as columns", None)] for name in ("l", "f", "d", "lag", "lead", "diff")},
    **{f"{name}(z, t)": [("each in turn", None)] for name in ("sw", "sw0", "csw", "csw0", "mvsw")},
    **{
        f"{name}(id, g)": [("| id + g", {"formula": "y ~ a | x | id + g"})] for name in ("sunab", "sunab_att")
    },
    **dict.fromkeys([".[names]", "x.[1:2]", 'regex("x")', '..("x")'], [("write the columns out", None)]),
    "Surv(t, e)": [("whole outcome", {"formula": "Surv(t, e) ~ s(a) | x", "horizon": 1})],
    "offset(z)": [("offset(log(t))", {"formula": "e ~ a | x + offset(log(t))"})],
}
PLACES = ["y ~ a | x + {}", "y ~ a | x * {}", "y ~ a | x | {}", "y ~ a | x | e + {}"]


def test_the_table_has_every_special_term():
    assert {*SPECIAL_TERMS, *PLACED_TERMS} <= {term.partition("(")[0] for term in TERMS}


@pytest.mark.parametrize("term", TERMS)
def test_a_special_term_is_refused_by_name_and_the_advice_works(term):
    assert all(term in refusal(place.format(term)) for place in PLACES)
    with pytest.raises(ValueError, match=re.escape(term)):
        Balance.from_formula(f"a ~ x + {term}", DATA)
    for advice, call in TERMS[term]:
        assert advice in refusal(PLACES[0].format(term))
        assert call is None or fit(**call).nobs == len(DATA)


@pytest.mark.parametrize(
    ("formula", "said", "instead"),
    [
        ("y ~ a + x | id", "fixed effects after a second", "y ~ a | x | id"),
        ("y ~ a + x + (1 | id)", "add | id", "y ~ a | x | id"),
        ("y ~ (a | id)", "Random effects", "y ~ a | 1 | id"),
        ("y ~ s(a) + s(x)", "must have the form", "y ~ s(a) | x"),
        ("y ~ x | id | a ~ z", "instrumental variables", "y ~ a | x | id"),
        ("c(y, z) ~ a | x", "'c(y, z)' has several columns", "z ~ a | x"),
        ("y ~ s(a, bs='cr') | x", "Write s(a)", "y ~ s(a) | x"),
        ("y ~ s(a, by=g) | x", "Write s(a)", "y ~ s(a) | x"),
        ("y ~ cr(a, 3) | x", "ns(a, 3)", "y ~ ns(a, 3) | x"),
        ("y ~ pspline(a) | x", "s(a)", "y ~ s(a) | x"),
        ("y ~ a | id^g", "interaction(id, g)", "y ~ a | interaction(id, g)"),
        ("y ~ a | C(id^g)", "put id^g after a second |", "y ~ a | 1 | id^g"),
        ("y ~ a | x | factor(id/g)", "I(id/g)", "y ~ a | x | factor(I(id/g))"),
        ("y ~ a | x | id/g", "region^year", "y ~ a | x | id^g"),
        ("y ~ a | x | id * g", "region^year", "y ~ a | x | id^g"),
        ("y ~ a | I(x > 0 || z > 0)", "write one |", "y ~ a | I(x > 0 | z > 0)"),
        ("y ~ a | C(g, 2)", "C(x, levels)", "y ~ a | C(g, levels=c(3, 2, 1))"),
    ],
)
def test_other_grammars_are_refused_with_ours(formula, said, instead):
    assert said in refusal(formula)
    assert fit(instead).nobs == len(DATA)


def test_successes_out_of_trials_are_a_weighted_share():
    data = DATA.assign(wins=DATA.e + (DATA.y > 0), losses=DATA.g)
    assert "trials as sample_weights" in refusal("cbind(wins, losses) ~ a | x", data=data)
    trials = data.wins + data.losses
    ours = fit("I(wins / (wins + losses)) ~ a | x", data=data, family="binomial", sample_weights=trials)
    theirs = smf.glm("wins + losses ~ a", data, family=sm.families.Binomial()).fit()
    np.testing.assert_allclose(ours.params, theirs.params, rtol=1e-5)


def test_columns_may_have_the_names_of_special_terms():
    data = DATA.rename(columns={"x": "cluster", "z": "s", "id": "id^g"})
    np.testing.assert_allclose(
        fit("y ~ a | cluster + s", "id^g", data, method="entropy").bse,
        fit("y ~ a | x + z", "id", method="entropy").bse,
    )


@pytest.mark.parametrize("labels", ["id^g", "id:g", "id/g", "~id^g", "interaction(id, g)"])
def test_joined_labels_are_the_combination_in_every_option(labels):
    for cov_type in ("cluster", "survey"):
        ours, by_hand = (fit("y ~ a | x", each, cov_type=cov_type) for each in (labels, "pair"))
        assert ours.analysis.clusters == 24
        np.testing.assert_allclose(ours.bse, by_hand.bse)
    model = DoseResponse.from_formula("y ~ a | x", DATA, method="none")
    np.testing.assert_allclose(*(model.fit(0, "survey", {"strata": each}).bse for each in (labels, "pair")))
    within = smf.ols("y ~ a + C(pair)", DATA).fit().params["a"]
    assert fit("y ~ a | 1", absorb=labels).params["a"] == pytest.approx(within)
    assert fit("y ~ a | x", by=labels)["2^3"].params.equals(fit("y ~ a | x", by="pair")[23].params)


def test_a_combination_is_the_same_in_any_frame_and_leaves_the_dot():
    data = DATA[["y", "a", "x", "id", "g"]]
    expected = fit("y ~ a | x", "pair", method="entropy").bse
    for frame in (data, pl.from_pandas(data), dd.from_pandas(data, 3)):
        np.testing.assert_allclose(fit("y ~ a | .", "id^g", frame, method="entropy").bse, expected, rtol=1e-6)


def test_a_combination_keeps_odd_labels_apart_and_is_missing_with_either():
    data = DATA.assign(id=np.resize(["p^q", "p", None], len(DATA)), g=np.resize(["r", "q^r"], len(DATA)))
    with pytest.warns(UserWarning, match="Dropped 160"):
        assert len(fit("y ~ a | x", data=data, by="id^g")) == 4


@pytest.mark.parametrize("text", ["id + g", "id * g", "id - g", "id^2", "1 | id", "cluster(id)", "id[x]"])
@pytest.mark.parametrize("option", ["groups", "by", "absorb"])
def test_other_operators_in_an_option_are_refused(option, text):
    message = refusal("y ~ a | x", **{option: text})
    assert message.startswith(option) and "^" in message


def test_a_sum_of_fixed_effects_is_a_list():
    assert "pass ['id', 'g']" in refusal("y ~ a | x", absorb="id + g")
    np.testing.assert_allclose(fit("y ~ a | x", absorb=["id", "g"]).params, fit("y ~ a | x | id + g").params)


@pytest.mark.parametrize(
    "options",
    [
        {"groups": "id"},
        {"groups": DATA.id.to_numpy()},
        {"groups": "id", "cov_type": "survey"},
        {"groups": "id", "cov_type": "bootstrap"},
        {"groups": "id", "by": "e"},
        {"groups": "id", "data": dd.from_pandas(DATA, 2)},
    ],
)
def test_fixests_second_part_is_refused_where_it_numbers_the_clusters(options):
    message = refusal("y ~ a | id", **options)
    assert "| 1 | id" in message and "C(id)" in message and "I(id)" in message


def test_the_advice_on_fixests_second_part_works():
    within = smf.ols("y ~ a + C(id)", DATA).fit().params["a"]
    assert fit("y ~ a | 1 | id", "id").params["a"] == pytest.approx(within)
    assert fit("y ~ a | C(id)", "id", method="entropy").params["a"] == pytest.approx(within, abs=0.15)
    assert fit("y ~ a | I(id)", "id").analysis.notes == ()
    assert "| 1 | id^g" in refusal("y ~ a | id + g", "id^g")
    assert "id numbers the clusters" in fit("y ~ a | id + g", "id").methods()


@pytest.mark.parametrize(
    "options", [{"formula": "y ~ a | interaction(w, e)"}, {"formula": "y ~ a | x", "by": "w^e"}]
)
def test_a_combination_hides_no_misspelt_level(options):
    data = DATA.assign(w=np.resize(["west", "east", "West "], len(DATA)))
    assert "'west' and 'West '" in refusal(data=data, **options)
    assert fit(data=data.astype({"w": "category"}), **options).nobs == len(DATA)
