"""The change in the mean outcome when each row's dose moves, along its own copy of the fitted curve.

A row's mean is m(a, x) + r(a, x) (curve(a) − the model's own average at a), where r is the link's slope for
that row over its mean. The rows then average to the curve, and a change has the curve's weights and errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from e2bstat.curves.matrices import positive_part
from e2bstat.estimands.shifts.moves import Move
from e2bstat.inference.bands import square_root
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.outcome.adjustment import Adjustment, error_sample
from e2bstat.outcome.interface import OutcomeModel
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import SamplingDesign
from e2bstat.rows.threads import threads_for_passes


@dataclass(frozen=True)
class Changes:
    """Of k moves. The errors are the loadings times independent standard normals."""

    mean: float  # of the outcome as it is
    mean_loadings: Array  # (r,)
    values: Array  # (k,)
    loadings: Array  # (k, r)
    df: Array  # (k,)
    clipped: Array  # (k,): the share of rows that stopped at an edge


@dataclass(frozen=True)
class _OwnCurves:
    curve: CurveEstimate
    model: OutcomeModel
    typical: Array  # (basis.size, 2): coefficients of the model's average, and of the log of its mean slope

    @classmethod
    def of(cls, curve: CurveEstimate, adjustment: Adjustment, sample: Block) -> "_OwnCurves":
        model = adjustment.posterior.model
        slopes = model.family.slope(model.linked_across(sample, model.basis.places))
        logs = np.log(np.average(slopes, axis=0, weights=sample.sample_weights) + 1e-300)
        return cls(curve, model, np.column_stack([adjustment.curve, model.basis.interpolation @ logs]))

    def at(self, block: Block, doses: Array) -> tuple[Array, Array, Array]:
        """Each row's mean at its entry of `doses`, and its derivatives in the curve and in its link."""
        family, scale, linked = self.model.family, self.curve.scale, self.model.linked(block, doses)
        average, log_slope = self.model.basis.mixed(self.typical, doses).T
        curve = self.curve.basis.mixed(self.curve.params, doses)
        ratio = family.slope(linked) / np.exp(log_slope)
        return family.mean(linked) + ratio * (scale.mean(curve) - average), ratio, ratio * scale.slope(curve)

    def changes(self, block: Block, moves: Sequence[Move], gradients: bool = False) -> tuple[Array, Array]:
        """(n, 1 + k): each row's outcome and changes. If asked, their sums' `gradients` in the `params`."""
        basis, found = self.curve.basis, np.zeros((len(block), 1 + len(moves)))
        doses, pulls = basis.doses_of(block), np.zeros((len(moves), basis.size))
        found[:, 0], now = block.outcome, self.at(block, doses)
        for out, pull, move in zip(found.T[1:], pulls, moves, strict=True):
            start, end, factor = move.step(doses, basis)
            for place, sign in ((end, factor), (start, -factor)):
                means, _, slopes = now if place is doses else self.at(block, place)
                out += sign * means
                if gradients:
                    moved = Block(place, block.confounders)
                    pull += (sign * slopes * block.sample_weights) @ basis.banded(moved)
        return found, pulls

    def averaged(self, block: Block) -> Array:
        """(n, size): what each row's own curve, as one of those that are averaged, does to the `params`."""
        basis, places = self.curve.basis, self.curve.basis.places
        apart = self.model.across(block, places) - self.model.basis.mixed(self.typical, places)[:, 0]
        return apart / self.curve.scale.slope(basis.mixed(self.curve.params, places)) @ basis.interpolation.T


@threads_for_passes()
def estimate_changes(
    rows: Rows,
    adjustment: Adjustment,
    curve: CurveEstimate,
    shared: Array,
    design: SamplingDesign,
    moves: Sequence[Move],
) -> Changes:
    """From a default spline. `shared`, (r, k), is its parameters' error in the posterior's normals.

    A user's model acts through the curve. The built-in one, whose error is known, says how rows differ.
    """
    if adjustment.model is not adjustment.posterior.model:
        rows = rows.assign(adjustment.posterior.with_own_curves)
    sample = error_sample(rows)
    own = _OwnCurves.of(curve, adjustment, sample)

    def sums(block: Block) -> tuple[Array, ...]:
        (found, pulls), weights = own.changes(block, moves, gradients=True), block.sample_weights
        return weights @ found, pulls, np.array([move.clipped(block.dose) for move in moves]) @ weights

    means, gradients, clipped = (total / len(rows) for total in rows.sum(sums))

    def influence(block: Block) -> Array:
        terms = np.hstack([own.changes(block, moves)[0] - means, own.averaged(block)])
        return terms * (block.sample_weights / len(rows))[:, None]

    errors = _model_errors(own, adjustment, sample, moves)
    errors[:, 1:] += shared @ gradients.T
    covariance = errors.T @ errors
    covariance[0, 0] = 0.0  # the outcomes' own spread holds it
    spread, k = design.covariance(rows, influence), len(means)
    covariance += spread[:k, :k]
    # The curve's error holds the model's and that of averaging over these rows, and both are counted by now.
    counted = shared.T @ shared + adjustment.removes * spread[k:, k:]
    rest = positive_part(curve.covariance - counted, curve.covariance)
    unseen = gap_errors(curve, sample, moves)
    covariance[1:, 1:] += gradients @ rest @ gradients.T + np.outer(unseen, unseen)
    loadings, df = square_root(covariance), np.broadcast_to(curve.df_of(gradients), len(moves))
    return Changes(means[0], loadings[0], means[1:], loadings[1:], df, clipped)


def _model_errors(own: _OwnCurves, adjustment: Adjustment, sample: Block, moves: Sequence[Move]) -> Array:
    """(r, 1 + k): the posterior's error in the mean outcome, and in how rows' changes leave the curve's."""
    shares = sample.sample_weights / sample.sample_weights.sum()
    errors = adjustment.posterior.sum_errors(sample)

    def apart(doses: Array, weights: Array) -> Array:
        return np.subtract(*errors(doses, weights[:, None], own.at(sample, doses)[1]))

    steps = (move.step(sample.dose, own.curve.basis) for move in moves)
    changes = [apart(end, factor * shares) - apart(start, factor * shares) for start, end, factor in steps]
    return np.hstack([errors(sample.dose, shares[:, None])[0], *changes])


def gap_errors(curve: CurveEstimate, sample: Block, moves: Sequence[Move]) -> Array:
    """(k,): the curve is held toward a point mass, but any share of a straight way there is as likely."""
    mass, knots = curve.basis.point_mass, curve.basis.knots
    if mass is None or (nearest := np.clip(mass, knots[0], knots[-1])) == mass:
        return np.zeros(len(moves))
    ends = np.array([move.step(sample.dose, curve.basis)[1] for move in moves])
    way = np.maximum((ends - nearest) / (mass - nearest), 0) * (ends != mass)
    jump = np.diff(curve.scale.mean(curve.basis(np.array([nearest, mass])) @ curve.params))
    return jump * np.average(way, axis=1, weights=sample.sample_weights) / np.sqrt(3)
