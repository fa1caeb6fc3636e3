"""Balance that is given up because it would cost more than it removes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from e2bstat import BalanceError, DoseResponse, Training, datasets
from e2bstat.outcome.builtin.confounders import ConfounderBasis

LINE = "y ~ a | u + v + w"


def study(strength, rows=1000, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {"u": rng.normal(size=rows), "v": rng.gamma(4, 0.5, rows), "w": rng.normal(size=rows)}
    )
    data["a"] = strength * (data.u + data.v) + rng.normal(size=rows)
    return data.assign(y=0.3 * data.a + data.u + data.v + data.w + rng.normal(size=rows))


def fit_to(data, **options):
    return DoseResponse.from_formula(LINE, data, **options).fit()


def left(fit):
    return fit.balance.table().loc[["u", "v", "w"], "after"].abs()


def test_cheap_balance_is_exact():
    readme = DoseResponse.from_formula(
        "outcome ~ s(dose) | age + income + female + region", datasets.simulate()
    )
    assert left(fit_to(study(0.4))).max() < 1e-6 and "Relaxed" not in str(readme.fit().summary())


def test_dear_balance_is_left_to_the_outcome_model_and_the_summary_says_so():
    fit, textbook = fit_to(data := study(1.0)), smf.ols("y ~ a + u + v + w", data).fit()
    assert fit.bse["a"] == pytest.approx(textbook.bse["a"], rel=0.15)
    assert fit.bse["a"] < 0.8 * fit_to(data, tolerance=0).bse["a"]
    assert fit.balance.table().loc[["u", "v", "w"], "constrained"].tolist() == [False, False, True]
    assert "would remove no bias" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize(
    "options",
    [
        {"tolerance": 0},
        {"doubly_robust": False},
        {"method": "entropy"},
        {"training": Training(responses="blind")},
    ],
)
def test_what_asks_for_exact_balance_gets_it(options):
    assert left(fit_to(study(0.9), **options)).max() < 1e-6


def test_a_tolerance_is_obeyed_or_refused():
    assert left(fit_to(study(1.0), tolerance=0.05)).max() == pytest.approx(0.05, abs=0.02)
    data = study(0.4)
    data["w"] = data.a > data.a.quantile(0.98)
    assert "Relaxed" in str(fit_to(data).summary())
    with pytest.raises(BalanceError, match="tolerance="):
        fit_to(data, tolerance=0)


def test_the_tolerance_that_a_refusal_names_also_serves_a_point_mass():
    data = study(0.4)
    data["a"] = (data.a - data.a.quantile(0.3)).clip(lower=0)
    data["w"] = (data.a > 0) & (data.index % 5 == 0)  # a level that never has the shared dose
    with pytest.raises(BalanceError) as refusal:
        fit_to(data, tolerance=0)
    assert left(fit_to(data, tolerance=refusal.value.tolerance)).max() <= refusal.value.tolerance + 1e-3


def test_the_answer_does_not_jump_where_balance_starts_to_give_way():
    fits = [fit_to(study(strength)) for strength in np.linspace(0.4, 0.8, 21)]
    assert left(fits[0]).max() < 1e-6 < 0.3 < left(fits[-1]).max()
    assert np.abs(np.diff([fit.params["a"] for fit in fits])).max() < 0.35 * fits[0].bse["a"]


@pytest.mark.parametrize("strength", [0.4, 0.9])
def test_the_weights_remove_what_a_deprived_outcome_model_leaves(monkeypatch, strength):
    data, sees_all = study(strength, 16_000), ConfounderBasis.fit.__func__

    def without_u(cls, sample):
        return sees_all(cls, replace(sample, confounders=sample.confounders * [0, 1, 1]))

    monkeypatch.setattr(ConfounderBasis, "fit", classmethod(without_u))
    alone = fit_to(data, method="none", doubly_robust=True).params["a"] - 0.3
    assert alone > 0.3 and abs(fit_to(data).params["a"] - 0.3) < 0.2 * alone
