"""Shifts where rows differ from the curve on the link's scale alone: under fixed effects, and in a trial.

Moving a row's dose adds to its link the curve's change, and that of its own departure from the curve. Its
fixed effects stay as they are. Its outcome already holds them, so they need no estimate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.matrices import positive_part
from e2bstat.estimands.shifts.estimate import Changes, gap_errors
from e2bstat.estimands.shifts.moves import Move
from e2bstat.inference.bands import square_root
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.outcome.adjustment import Adjustment, error_sample
from e2bstat.outcome.on_link import mean_errors
from e2bstat.records.fit import Fit
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.threads import threads_for_passes

Term = tuple[int, Array, Array]  # the column that it adds to, each row's dose, and its factor


@dataclass(frozen=True)
class _Moved:
    curve: CurveEstimate
    adjustment: Adjustment | None
    moves: Sequence[Move]
    keeps_effects: bool

    def terms(self, block: Block) -> tuple[Array, list[Term]]:
        """(n, 1 + k): each row's mean and its changes; and their derivatives in its link at some doses."""
        scale, doses = self.curve.scale, self.curve.basis.doses_of(block)
        now, values = self._linked(block, doses), np.zeros((len(block), 1 + len(self.moves)))
        values[:, 0] = block.outcome if self.keeps_effects else scale.mean(now)
        terms = [] if self.keeps_effects else [(0, doses, scale.slope(now))]
        for column, move in enumerate(self.moves, 1):
            start, end, factor = move.step(doses, self.curve.basis)
            for place, sign in ((end, factor), (start, -factor)):
                linked = self._linked(block, place)
                if self.keeps_effects and scale.link_name == "log":
                    means = slopes = block.outcome * np.exp(linked - now)
                    terms.append((column, doses, -sign * slopes))
                else:  # effects that add leave a change as it is
                    means, slopes = scale.mean(linked), scale.slope(linked)
                values[:, column] += sign * means
                terms.append((column, place, sign * slopes))
        return values, terms

    def departures(self, block: Block, doses: Array) -> Array:
        """(n, doses): of each row's own curve from the average, as a share of the link's slope there."""
        assert self.adjustment is not None
        model = self.adjustment.model
        typical = model.basis.mixed(self.adjustment.curve, doses)
        return (model.across(block, doses) - model.family.mean(typical)) / model.family.slope(typical)

    def _linked(self, block: Block, doses: Array) -> Array:
        linked = self.curve.basis.mixed(self.curve.params, doses)
        if self.adjustment is None:
            return linked
        model = self.adjustment.model
        return linked + model.linked(block, doses) - model.basis.mixed(self.adjustment.curve, doses)


@threads_for_passes()
def changes_on_link(fit: Fit, moves: Sequence[Move]) -> Changes:
    """From a default spline that has fixed effects, or no outcome model."""
    rows, curve, adjustment = fit.weighting.rows, fit.curve, fit.weighting.adjustment
    moved, basis = _Moved(curve, adjustment, moves, fit.weighting.absorbed is not None), curve.basis

    def sums(block: Block) -> tuple[Array, ...]:
        (values, terms), weights = moved.terms(block), block.sample_weights
        pulls = np.zeros((values.shape[1], basis.size))
        for column, doses, factors in terms:
            pulls[column] += (weights * factors) @ basis.banded(Block(doses, block.confounders))
        return weights @ values, pulls, np.array([move.clipped(block.dose) for move in moves]) @ weights

    means, gradients, clipped = (total / len(rows) for total in rows.sum(sums))
    on_places = gradients @ basis.interpolation

    def influence(block: Block) -> Array:
        terms = moved.terms(block)[0] - means
        if adjustment is not None:
            terms = np.hstack([terms, moved.departures(block, basis.places) @ on_places.T])
        return terms * (block.sample_weights / len(rows))[:, None]

    spread, k, sample = fit.study.design.covariance(rows, influence), len(means), error_sample(rows)
    of_curve = gradients @ curve.covariance @ gradients.T
    if adjustment is not None:
        designs = _designs(moved.terms(sample)[1], adjustment.model.basis, k)
        own, average = (errors.T @ errors for errors in mean_errors(adjustment, sample, designs))
        # The curve's error holds the model's and that of averaging over these rows, both counted by now.
        of_curve = own + positive_part(of_curve - average - spread[k:, k:], of_curve)
    unseen = np.r_[0.0, gap_errors(curve, sample, moves)]
    loadings = square_root(spread[:k, :k] + of_curve + np.outer(unseen, unseen))
    df = np.broadcast_to(curve.df_of(gradients[1:]), len(moves))
    return Changes(means[0], loadings[0], means[1:], loadings[1:], df, clipped)


def _designs(terms: Sequence[Term], basis: Basis, count: int) -> Iterator[Array]:
    """(n, size) for each column: its derivative in the coefficients of each row's own curve."""
    for wanted in range(count):
        own = [factors[:, None] * basis(doses) for column, doses, factors in terms if column == wanted]
        yield sum(own, np.zeros((len(terms[0][1]), basis.size)))
