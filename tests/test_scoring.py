"""The shared iteration, and the profiled predictor that a panel hands to it."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import FAMILIES
from e2bstat.curves.projection import FixedEffects
from e2bstat.curves.scoring import FisherScoring
from e2bstat.rows.blocks import Block
from e2bstat.studies.fixed_effects.profile import Profile


def test_bounded_steps_reach_a_poisson_fit_from_far_away():
    rng = np.random.default_rng(0)
    design = sm.add_constant(rng.normal(size=200))
    counts = rng.poisson(np.exp(design @ [1, 0.5]))
    for _ in (scoring := FisherScoring(np.array([-12.0, 0.0]), 3.0, 50, 1e-10)):
        means = np.exp(design @ scoring.values)
        change = np.linalg.solve(design.T * means @ design, (counts - means) @ design)
        scoring.advance(change, np.abs(design @ change).max())
    assert scoring.converged
    assert_allclose(scoring.values, sm.GLM(counts, design, sm.families.Poisson()).fit(tol=1e-12).params)


def test_a_halved_step_does_not_count_as_convergence():
    scoring = FisherScoring(np.zeros(1), np.inf, 5, tolerance=1.0)
    assert scoring.advance(np.array([0.5]), accept=lambda fraction: fraction < 0.3) == 0.25
    assert scoring.values == 0.125 and not scoring.converged


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@given(st.integers(0, 10**6), st.integers(1, 3))
@settings(max_examples=10)
def test_a_panels_design_is_the_derivative_of_its_profiled_predictor(family, seed, factors):
    rng, rows = np.random.default_rng(seed), 80
    codes, doses = rng.integers(5, size=(rows, factors)), rng.uniform(size=rows)
    whole = Block(
        doses,
        doses[:, None],
        rng.poisson(3, rows) + 1.0,
        survey_weights=rng.uniform(0.5, 2, rows),
        absorbed=codes,
        offset=rng.normal(size=rows) / 2,
    )
    basis = Basis.splines(np.linspace(0, 1, 3), 3)
    profile = Profile(whole, FixedEffects(codes), basis, FAMILIES[family])
    coefficients, direction = rng.normal(size=(2, basis.size))

    def centred(step):
        curve = profile.at(coefficients + step * direction)
        return curve(whole).eta - curve.mean_effect

    slope = (centred(1e-4) - centred(-1e-4)) / 2e-4
    assert_allclose(profile.at(coefficients)(whole).design @ direction, slope, atol=1e-5)
