"""The default on skewed outcomes, rare events, repeated rows, and curves that jump."""

import numpy as np
import pytest
from scipy.special import expit

from e2bstat import DoseResponse

GRID = np.linspace(3.2, 6.8, 13)


def study(seed, rows=1000):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return rng, 5 + (x[:, 0] + x[:, 1]) / 2 + rng.normal(size=rows), x


def costs(rng, x):
    return np.exp(7 + x @ [0.6, 0.3, 0] + 1.5 * rng.normal(size=len(x))) * (rng.random(len(x)) > 0.4)


def events(rng, x):
    return 1.0 * (rng.random(len(x)) < expit(-4.5 + x @ [0.8, 0.4, 0]))


def counts(rng, x):
    return rng.negative_binomial(0.3, 0.3 / (0.3 + np.exp(x @ [0.6, 0.3, 0])))


def holds(prediction, truth, **options):
    lower, upper = prediction.conf_int(**options).T
    return (lower <= truth) & (truth <= upper)


@pytest.mark.parametrize(("outcome", "samples"), [(costs, 15), (events, 90), (counts, 15)])
def test_an_outcome_that_the_dose_leaves_alone_has_a_flat_curve_at_its_mean(outcome, samples):
    """Against each sample's own mean, which shares most of the estimate's noise."""
    levels, rejections = [], 0
    for seed in range(samples):
        rng, a, x = study(seed)
        y = outcome(rng, x)
        fit = DoseResponse(y, a, x).fit()
        levels.append(fit.predict(GRID).mean() / y.mean())
        rejections += fit.test_flat().pvalue < 0.05
    assert np.mean(levels) == pytest.approx(1, abs=0.09) and rejections <= 2 * samples / 15


@pytest.mark.parametrize("curve", ["spline", "local", "piecewise"])
@pytest.mark.parametrize("method", ["e2b", "entropy"])
@pytest.mark.parametrize(("outcome", "highest"), [(costs, np.inf), (events, 1)])
def test_a_flexible_curve_stays_in_range_without_a_family(outcome, highest, method, curve):
    rng, a, x = study(0, 600)
    fit = DoseResponse(outcome(rng, x), a, x, method=method, curve=curve).fit()
    prediction = fit.get_prediction(np.linspace(*fit.dose_range, 50))
    lower, upper = prediction.conf_int(simultaneous=True).T
    assert lower.min() >= 0 and upper.max() <= highest
    assert np.median((upper - prediction.predicted_mean) / (prediction.predicted_mean - lower)) > 1


def test_a_line_and_the_tests_stay_on_the_outcomes_scale():
    rng, a, x = study(0, 4000)
    y = 1.0 * (rng.random(4000) < np.clip(0.02 + 0.1 * (a - 1), 0, 1))
    assert DoseResponse(y, a, x, curve="linear").fit().params.iloc[1] == pytest.approx(0.1, abs=0.02)
    amounts = a.clip(0) * rng.gamma(20, 0.05, 4000) * (rng.random(4000) < 0.97)
    plain, logged = (DoseResponse(amounts, a, x, family=family).fit() for family in (None, "poisson"))
    assert plain.test_linear().pvalue > 0.05 > logged.test_linear().pvalue


def test_a_named_gaussian_family_keeps_the_identity():
    rng, a, x = study(0, 400)
    y = costs(rng, x)
    links = [DoseResponse(y, a, x, family=family).fit().curve.link for family in (None, "gaussian")]
    assert links == ["log", "identity"]


def test_the_unit_of_a_cost_does_not_matter():
    rng, a, x = study(0)
    y = costs(rng, x)
    dollars, thousands = (DoseResponse(each, a, x).fit().get_prediction(GRID) for each in (y, y / 1000))
    assert np.abs((1000 * thousands.predicted_mean - dollars.predicted_mean) / dollars.se_mean).max() < 0.02


def test_intervals_reach_a_risk_that_is_all_but_zero():
    rng, a, x = study(0)
    y = rng.random(1000) < expit(-3 * np.maximum(a - 4.5, 0) ** 2)
    prediction = DoseResponse(y, a, x).fit().get_prediction(GRID)
    assert holds(prediction, expit(-3 * np.maximum(GRID - 4.5, 0) ** 2), simultaneous=True).all()


def test_repeated_rows_in_clusters_give_the_answer_of_one_row_each():
    rng, a, x = study(0, 300)
    y, people = a / 2 + x[:, 0] + rng.normal(size=300), np.repeat(np.arange(300), 5)
    once = DoseResponse(y, a, x).fit().contrast(6, 5)
    model = DoseResponse(y[people], a[people], x[people])
    merged = model.fit(0, "cluster", {"groups": people}).contrast(6, 5)
    assert abs(merged.predicted_mean - once.predicted_mean) < once.se_mean
    assert merged.se_mean == pytest.approx(once.se_mean, rel=0.4)


@pytest.mark.parametrize(
    ("curve", "tip"), [(lambda a: 0.3 * a + 3.0 * (a > 4.6), 4.6), (lambda a: 1.5 * np.abs(a - 5.3), 5.3)]
)
def test_bands_hold_a_jump_or_a_corner_but_for_its_tip(curve, tip):
    held, grid = 0, np.linspace(3.2, 6.8, 25)
    grid = grid[np.abs(grid - tip) > 0.6]  # two of the spline's pieces
    for seed in range(6):
        rng, a, x = study(seed)
        fit = DoseResponse(curve(a) + x[:, 0] + rng.normal(size=1000), a, x).fit()
        held += holds(fit.get_prediction(grid), curve(grid), simultaneous=True).all()
    assert held >= 5


@pytest.mark.parametrize("share", [0.03, 0.08, 0.3])
def test_the_data_decide_whether_the_curve_jumps_at_a_point_mass(share):
    rng, a, x = study(0)
    a = np.where(rng.random(1000) < share, 0.0, np.abs(a - 4))
    y = 0.3 * a + x[:, 0] + 0.5 * rng.normal(size=1000)
    steps = [np.diff(DoseResponse(y + jump * (a > 0), a, x).fit().predict([0, 0.02]))[0] for jump in (0, 1.5)]
    assert steps == pytest.approx([0, 1.5], abs=0.25)


def test_one_row_or_another_seed_barely_moves_the_curve():
    rng, a, x = study(0)
    y = np.sin(a) + np.abs(x[:, 0]) + x[:, 1] * x[:, 2] + rng.normal(size=1000)
    whole = DoseResponse(y, a, x).fit().get_prediction(GRID)
    others = [DoseResponse(*(np.delete(each, row, 0) for each in (y, a, x))).fit() for row in range(4)]
    moves = [fit.predict(GRID) - whole.predicted_mean for fit in (*others, DoseResponse(y, a, x).fit(1))]
    assert np.sqrt(np.mean((moves / whole.se_mean) ** 2)) < 0.1


def test_the_logarithm_of_a_skewed_dose_gives_the_same_contrasts():
    gaps = []
    for seed in range(5):
        rng, a, x = study(seed)
        dose = np.exp(0.8 * (a - 4))
        y, at = np.log1p(dose) + x[:, 0] + rng.normal(size=1000), np.quantile(dose, [0.1, 0.25, 0.75, 0.9])
        plain, logged = (
            DoseResponse(y, scale(dose), x).fit().contrast(scale(at), scale(np.median(dose)))
            for scale in (np.positive, np.log1p)
        )
        gaps.append((plain.predicted_mean - logged.predicted_mean) / plain.se_mean)
    assert np.sqrt(np.mean(np.square(gaps))) < 0.5


@pytest.mark.parametrize("side", [1, -1])
def test_the_curve_stays_tame_in_the_gap_beside_a_point_mass(side):
    rng, a, x = study(0, 3000)
    a = side * np.where(rng.random(3000) < 0.05, 9.0, np.round(a.clip(None, 7), 2) + rng.random(3000) / 500)
    fit = DoseResponse(np.exp(x[:, 0] / 2 + rng.normal(size=3000)), a, x).fit()
    assert fit.curve.basis.point_mass == 9 * side
    np.testing.assert_allclose(fit.predict(side * np.array([7.5, 8, 8.9])), np.exp(0.625), rtol=0.4)
