"""Confounding finer than the outcome model's terms, and what the curve takes from the unweighted rows."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from e2bstat import DoseResponse
from e2bstat.curves.family import FAMILIES
from e2bstat.data.dose import Dose
from e2bstat.data.rows import Block, MemoryRows
from e2bstat.outcome.builtin import fit_builtin
from e2bstat.outcome.builtin.unresolved import Unresolved

DOSES = np.array([-1.5, 0.0, 1.5])


def study(rows, seed, confounding):
    """The curve is a / 2, plus the mean of the confounding."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 6))
    shared = confounding(x)
    a = shared + rng.normal(size=rows)
    return a / 2 + 2 * shared + rng.normal(size=rows), a, x


def rough(x):
    """Many short waves, of which the model can hold only a part."""
    rng = np.random.default_rng(1)
    return np.cos(x @ rng.normal(0, 0.55, (6, 40)) + rng.uniform(0, 7, 40)).sum(axis=1) / 6


def posterior_of(y, a, x, family="gaussian"):
    rows = MemoryRows(Block(a, x, y))
    rows, posterior = fit_builtin(rows, Dose.of(rows, "a"), FAMILIES[family])
    return rows.whole, posterior


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_it_moves_a_rows_curve_but_not_its_fitted_value(family):
    y, a, x = study(800, 0, rough)
    block, posterior = posterior_of(y if family == "gaussian" else 1.0 * (y > 0), a, x, family)
    without = replace(posterior, unresolved=Unresolved.none(posterior.basis))
    plain = without.with_own_curves(block)
    np.testing.assert_allclose(posterior.model.at(block, a), without.model.at(plain, a), atol=1e-4)
    higher = np.full(800, 1.5)
    assert posterior.model.at(block, higher).mean() < without.model.at(plain, higher).mean() - 1e-3


def test_there_is_none_when_the_terms_hold_every_kind_of_row():
    rng = np.random.default_rng(0)
    x = 1.0 * (rng.random((2000, 6)) < 0.5)
    parity = x.sum(axis=1) % 2
    a = parity + rng.normal(size=2000)
    unresolved = posterior_of(a + parity + rng.normal(size=2000), a, x)[1].unresolved
    assert np.abs([unresolved.expected, unresolved.doubt]).max() < 1e-3


def test_intervals_hold_on_many_rows_when_the_model_cannot():
    slope = DoseResponse(*study(12_000, 0, rough), curve="linear").fit()
    parts = {part.name: part.covariance[1, 1] for part in slope.curve.parts}
    error = abs(np.asarray(slope.params)[1] - 0.5)
    assert 2 * np.sqrt(parts["sampling"] + parts["outcome_model"]) < error < 2 * np.asarray(slope.bse)[1]


def test_it_adds_next_to_nothing_when_the_confounding_is_plain():
    parts = DoseResponse(*study(4000, 0, lambda x: x[:, 0] / 2)).fit().variance_parts(DOSES)
    assert (parts["unresolved"] < 0.02 * parts.sum(axis=1)).all()


def test_a_shift_has_the_same_doubt_as_the_curve():
    y, a, x = study(800, 0, rough)
    block, posterior = posterior_of(y, a, x)
    error_of, shares = posterior.sum_errors(block), np.full(800, 1 / 800)
    at_doses = [error_of(np.full(800, dose), shares)[-1] for dose in DOSES]
    doubt = posterior.basis(DOSES) @ posterior.doubt(np.zeros(posterior.basis.size))
    np.testing.assert_allclose(np.diff(at_doses), -np.diff(doubt))
    assert error_of(a, shares)[-1] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("binary", [False, True])
def test_the_level_draws_near_the_unweighted_mean_and_no_farther_than_half_its_error(binary, monkeypatch):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(1000, 3))
    a = 0.6 * x[:, 0] + rng.normal(size=1000)
    y = 1.0 * (rng.random(1000) < expit(x[:, 0] - 1)) if binary else x[:, 0] + rng.normal(size=1000)
    fit = DoseResponse(y, a, x).fit()
    monkeypatch.setattr("e2bstat.curves.regression._toward_plain_level", lambda *_: 0.0)
    weighted = DoseResponse(y, a, x).fit()

    mean = fit._evidence.fit.weighting.rows.whole.adjusted.mean()
    assert abs(fit.predict(a).mean() - mean) < abs(weighted.predict(a).mean() - mean)
    moved = np.abs(fit.predict(DOSES) - weighted.predict(DOSES))
    assert (moved < weighted.get_prediction(DOSES).se_mean / 2).all()
    assert np.ptp(fit.curve.params - weighted.curve.params) < 1e-9
