"""Standard errors of the multipliers, the weights and a curve, against the infinitesimal jackknife."""

import numpy as np
import pytest

from e2bstat import Balance
from e2bstat.balance.options import BalanceOptions
from e2bstat.balance.solve import solve_balance
from e2bstat.inference.covariance import through_weights
from e2bstat.inputs.source import Source
from e2bstat.rows.design import SamplingDesign

FORMULA = "dose ~ age + income + female + region"


def jackknife(statistic, survey, step=1e-3):
    """Each row's influence: the derivative of the statistic with respect to its log sampling weight."""
    nudges = np.eye(len(survey)) * step
    return np.array(
        [statistic(survey * (1 + nudge)) - statistic(survey * (1 - nudge)) for nudge in nudges]
    ) / (2 * step)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"moments": 2, "marginal_moments": 3},
        {"interactions": True, "marginal_moments": 2},
        {"tolerance": 0.05},
    ],
    ids=str,
)
def test_errors_are_the_jackknife_of_the_whole_procedure(sample, options):
    data = sample[:120]
    dose, x, survey = (
        data.dose.to_numpy(),
        data[["age", "income", "female"]].to_numpy(),
        data.survey.to_numpy(),
    )

    def statistic(sampling):
        balance = Balance(dose, x, sample_weights=sampling, base_weights=data.base, **options).fit()
        return np.r_[balance.params, balance.weights / sampling * sampling.mean() * survey / survey.mean()]

    influence = jackknife(statistic, survey)
    model = Balance(dose, x, sample_weights=survey, base_weights=data.base, **options)
    balance = model.fit()
    size = len(balance.params)
    expected = influence[:, :size].T @ influence[:, :size]
    np.testing.assert_allclose(balance.cov_params(), expected, atol=1e-4 * expected.max())
    np.testing.assert_allclose(balance.weights_se, np.linalg.norm(influence[:, size:], axis=0), rtol=1e-3)

    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": np.arange(120) // 4})
    totals = influence[:, :size].reshape(30, 4, size).sum(axis=1)
    np.testing.assert_allclose(clustered.bse, np.linalg.norm(totals, axis=0) * np.sqrt(30 / 29), rtol=1e-3)


def line_and_errors(balanced, dose, outcome, clusters=None):
    design, weights = np.c_[np.ones(len(dose)), dose], balanced.rows.whole.weights
    bread = np.linalg.inv(design.T @ (design * weights[:, None]))
    line = bread @ design.T @ (weights * outcome)
    scores = design * (weights * (outcome - design @ line))[:, None]
    meat = SamplingDesign(clusters=clusters).covariance(
        balanced.rows, through_weights(balanced.rows, lambda block: scores, balanced.equations)
    )
    return line, np.sqrt(np.diag(bread @ meat @ bread))


@pytest.mark.parametrize(
    ("case", "options", "extras"),
    [
        ("default", {}, {}),
        ("moments_2", {"moments": 2, "marginal_moments": 2}, {}),
        ("marginal_3", {"marginal_moments": 3}, {}),
        ("interactions", {"interactions": True}, {}),
        ("sample_weights", {}, {"sample_weights": "survey"}),
        ("base_weights", {}, {"base_weights": "base"}),
        ("default_cluster", {}, {}),
    ],
)
def test_equations_give_weightits_errors(sample, reference_coefficients, case, options, extras):
    source = Source.from_formula(FORMULA, sample, has_outcome=False, **extras)
    study = source.study("clinic" if case == "default_cluster" else None)
    balanced = solve_balance(study, BalanceOptions(**options))
    found = line_and_errors(balanced, sample.dose.to_numpy(), sample.y.to_numpy(), study.design.clusters)
    np.testing.assert_allclose(np.transpose(found), reference_coefficients.loc[case], rtol=1e-6)


@pytest.mark.parametrize("tolerance", [0.0, 0.05])
def test_equations_cover_a_point_mass_and_a_tolerance(sample, tolerance):
    data = sample[:120]
    dose, outcome = np.maximum(data.dose.to_numpy() - 4.5, 0), data.y.to_numpy()

    def fit(sampling):
        study = Source.from_arrays(None, dose, data[["age", "female"]], sample_weights=sampling).study()
        return line_and_errors(
            solve_balance(study, BalanceOptions(tolerance=tolerance), point_mass=0.0), dose, outcome
        )

    influence = jackknife(lambda sampling: fit(sampling)[0], data.survey.to_numpy())
    np.testing.assert_allclose(fit(data.survey)[1], np.linalg.norm(influence, axis=0), rtol=1e-4)


def test_errors_match_the_spread_over_samples():
    from benchmarks.theorem2 import simulate

    ratios = simulate(samples=400, rows=1000)
    assert ratios.between(0.85, 1.15).all()
