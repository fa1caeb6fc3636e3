"""Discrete-time hazards, by pooled logistic regression on the built-in model's terms and priors.

A cell is an interval of time, and a row has left if it had the event, or was censored, in it.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import log_expit, logit

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import FAMILIES
from e2bstat.curves.knots import cubic_splines
from e2bstat.curves.scoring import FisherScoring
from e2bstat.outcome.builtin.confounders import FAR, ConfounderBasis
from e2bstat.outcome.builtin.dose_functions import dose_functions
from e2bstat.outcome.builtin.evidence import Variances, maximise
from e2bstat.outcome.builtin.noise import Noise
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.builtin.terms import ADDITIVE, Design, Features, Kind
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.dose import Dose

LOGIT = FAMILIES["binomial"]
_STEPS = 6  # of Fisher scoring
# A fit to the first sixth of the rows is a warm start, if it has enough events.
_PILOT_SHARE, _PILOT_EXITS, _STEPS_AFTER_PILOT = 6, 500, 2
_STEADY = (
    *(Kind("one", name, "curve") for name in ("bounded", "rank", "mass", "bend", "waves", "ripples")),
    *ADDITIVE,
    Kind("bounded", "rank"),
)
# These terms are multiplied by a trend over the cells, so that hazards need not be proportional.
_DRIFTING = {"drifting one": "one", "drifting rank": "rank", "drifting waves": "waves"}
_DRIFTS = (
    Kind("one", "drifting rank", "curve"),
    Kind("one", "drifting waves"),
    Kind("bounded", "drifting one"),
)


def row_counts(sample: Block) -> Array:
    """The sampling weights, scaled to sum to the effective sample size."""
    return Noise(LOGIT).counts(sample)


@dataclass(frozen=True)
class Terms:
    """What the hazards of all causes are regressed on. Without `confounders`, the dose alone."""

    basis: Basis
    confounders: ConfounderBasis | None
    design: Design

    @classmethod
    def fit(cls, sample: Block, dose: Dose, *, with_confounders: bool) -> "Terms":
        basis, shares = cubic_splines(dose), sample.sample_weights / sample.sample_weights.sum()
        at_rows = basis(sample.dose)
        doses = dose_functions(dose, basis, shares @ at_rows)
        doses |= {name: doses[steady] for name, steady in _DRIFTING.items()}
        confounders = _with_leading(ConfounderBasis.fit(sample), sample) if with_confounders else None
        features = _features(confounders, sample)
        kinds = [kind for kind in (*_STEADY, *_DRIFTS) if kind.features in features]
        return cls(basis, confounders, Design.fit(kinds, features, doses, at_rows, shares))

    def matrices(self, block: Block) -> list[Array]:
        """The columns with constant effects and those with time-varying ones, each (columns, n)."""
        matrix = self.design.matrix(_features(self.confounders, block), self.basis.at_rows(block))
        steady = sum(kind.dose not in _DRIFTING for kind in self.design.kinds)
        return np.split(matrix, [self.design.starts[steady]])


@dataclass(frozen=True)
class Hazard:
    """The log odds are the cell's own level, plus proportional terms, plus terms times a trend in time."""

    levels: Array  # −∞ in a cell that no row left
    trend: Array
    coefficients: Array
    log_evidence: float = 0.0
    variances: Variances = field(default_factory=dict)  # of the prior

    @classmethod
    def fit(cls, design: Design, matrices: list[Array], at_risk: Array, left: Array) -> "Hazard":
        """From weighted counts of shape (cells, n)."""
        totals, levels = left.sum(axis=1), np.full(len(left), -np.inf)
        if not (used := totals > 0).any():
            return cls(levels, np.zeros(len(left)), np.zeros(design.starts[-1]))
        # From −1 to 1 over those who left, so that the unit of time plays no part.
        trend = 2 * (np.cumsum(totals) - totals / 2) / totals.sum() - 1
        at_risk, left, longest = at_risk[used], left[used], LOGIT.longest_step
        log_odds = np.zeros_like(at_risk) + logit(np.minimum(totals[used] / at_risk.sum(1), 0.999))[:, None]
        variances: Variances = {}
        steps, first = _STEPS, slice(log_odds.shape[1] // _PILOT_SHARE)
        if np.count_nonzero(left[:, first]) > _PILOT_EXITS:
            pilot = cls.fit(design, [each[:, first] for each in matrices], at_risk[:, first], left[:, first])
            log_odds = cls(log_odds[:, 0], trend[used], pilot.coefficients).log_odds(matrices)
            log_odds -= np.log((at_risk * LOGIT.mean(log_odds)).sum(axis=1) / totals[used])[:, None]
            variances, steps = pilot.variances, _STEPS_AFTER_PILOT
        for _ in (scoring := FisherScoring(log_odds, longest, steps)):
            probabilities = LOGIT.mean(log_odds)
            precision = at_risk * probabilities * (1 - probabilities)
            working = precision * log_odds + left - at_risk * probabilities
            squares, crossed = _normal_equations(matrices, trend[used], precision, working)
            evidence = maximise(design, squares, totals.sum(), variances, 1, noise=1.0)
            mean, variances = evidence.mean, evidence.variances
            levels[used] = crossed[-1] - mean @ crossed[:-1]
            target = cls(levels[used], trend[used], mean).log_odds(matrices)
            scoring.advance(target - log_odds)
            log_odds = scoring.values
        likelihood = np.sum(left * log_expit(log_odds) + (at_risk - left) * log_expit(-log_odds))
        penalty = mean @ (squares[-1, :-1] - squares[:-1, :-1] @ mean)
        return cls(levels, trend, mean, likelihood - penalty / 2 + evidence.log_evidence, variances)

    def log_odds(self, matrices: list[Array]) -> Array:
        """(cells, n)."""
        steady, drifting = map(np.matmul, np.split(self.coefficients, [len(matrices[0])]), matrices)
        return self.levels[:, None] + steady + self.trend[:, None] * drifting

    def chances(self, matrices: list[Array]) -> Array:
        if np.isneginf(self.levels).all():  # as for competing events, where there are none
            return np.zeros((len(self.levels), matrices[0].shape[1]))
        return LOGIT.mean(self.log_odds(matrices))


def _normal_equations(
    matrices: list[Array], trend: Array, precision: Array, working: Array
) -> tuple[Array, Array]:
    """The sums of products of the columns and the response, within cells; and their means in each cell.

    A row's cells differ only in the trend, so they are summed first and never stacked.
    """
    steady, drifting = matrices
    plain, once, twice = trend ** np.arange(3)[:, None] @ precision
    rooted, mixed = steady * np.sqrt(plain), steady @ (drifting * once).T
    squares = np.zeros((len(steady) + len(drifting) + 1,) * 2)
    squares[:-1, :-1] = np.block([[rooted @ rooted.T, mixed], [mixed.T, (drifting * twice) @ drifting.T]])
    squares[-1, :-1] = squares[:-1, -1] = np.r_[steady @ working.sum(axis=0), drifting @ (trend @ working)]
    sums = np.vstack([steady @ precision.T, drifting @ precision.T * trend, working.sum(axis=1)])
    means = sums / precision.sum(axis=1)
    return squares - means @ sums.T, means


def _features(confounders: ConfounderBasis | None, block: Block) -> Features:
    if confounders is None:
        return {"one": np.ones((1, 1, len(block)))}
    features = confounders.read(block)[0]
    # One far value must not make its row's chance all but certain.
    return features | {"slope": np.clip(features["slope"], -FAR, FAR)}


def _with_leading(confounders: ConfounderBasis, sample: Block) -> ConfounderBasis:
    """Of many confounders, those lead that differ the most between the ways of leaving."""
    if confounders.leading <= SETTINGS.leading:
        return confounders
    shares = (sample.event == np.unique(sample.event)[:, None]) * sample.sample_weights
    return confounders.led_by((confounders.standardised(sample) @ shares.T) ** 2 @ (1 / shares.sum(axis=1)))
