"""Replicate weights, and the variance of a total from its spread over the replicates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from e2bstat.inference.bands import correlation_eigh
from e2bstat.inputs.limits import LARGEST
from e2bstat.inputs.messages import counted, warn_user
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import Totals

_CHECKED_ROWS = 200  # on which the replicates are compared with the sampling weights
_RANK_TOLERANCE = 1e-10  # on the eigenvalues of the replicates' normalised Gram matrix


@dataclass(frozen=True)
class Replication:
    """Replicate weights over all the rows of the survey, with the options of R's `svrepdesign`."""

    weights: Array  # (replicates, rows), which may be the user's own array
    scales: Array | None  # scale times rscales
    mse: bool = True  # whether the spread is about the estimate, and not the replicates' mean
    df: float | None = None


@dataclass(frozen=True)
class Replicates:
    """A `Survey` of replicate weights. Each multiplies a sampling weight by `weights * inverse / means`."""

    weights: Array  # (replicates, rows)
    inverse: Array  # of the sampling weights; zero for a row that has none
    means: Array  # of each replicate's weights, whose scale no estimate depends on
    scales: Array
    mse: bool
    df: float

    @property
    def wording(self) -> str:
        return f"{len(self.scales):,} sets of replicate weights"

    def covariance(self, rows: Rows, influence: Callable[[Block], Array]) -> Array:
        return self.totals(rows, influence).covariance

    def totals(self, rows: Rows, influence: Callable[[Block], Array]) -> Totals:
        """Linearised: a replicate changes the total by each row's influence times its change of weight."""

        def sums(block: Block) -> tuple[Array, Array]:
            values = influence(block)
            return self.at(block) @ (values * self.inverse[block.places, None]), values.sum(axis=0)

        replicated, total = rows.sum(sums)
        return self.spread(replicated / self.means[:, None] - total)

    def at(self, block: Block) -> Array:
        """(replicates, n): the `weights` of these rows."""
        assert block.places is not None
        first, last = block.places[[0, -1]]
        if last - first + 1 == len(block) and (np.diff(block.places) == 1).all():
            return self.weights[:, first : last + 1]  # a view avoids a copy
        return self.weights[:, block.places]

    def spread(self, deviations: Array) -> Totals:
        """The terms of the variance, from how far each replicate moves an estimate, (replicates, k)."""
        if not self.mse:
            deviations = deviations - deviations[self.scales > 0].mean(axis=0)
        return Totals.numbered(deviations * np.sqrt(self.scales)[:, None])

    @classmethod
    def of(cls, given: Replication, kept: Array | slice, weights: Array, weighted: bool) -> "Replicates":
        """The checked replicates of the survey's rows at `kept`, whose sampling `weights` have mean one."""
        positive = weights > 0
        replicates = np.copy(given.weights) if isinstance(kept, slice) else given.weights[:, kept]
        if not positive.all():
            replicates[:, ~positive] = 0.0
        with np.errstate(all="ignore"):
            gram = replicates @ replicates.T
        if not gram.max() < LARGEST**2:
            _refuse_values(replicates)
        rank = np.sum(correlation_eigh(gram)[1] > _RANK_TOLERANCE)
        df = rank - 1 if given.df is None else given.df
        if df < 1:
            raise ValueError(
                "The replicate weights are all in proportion over the rows analysed, which leaves no degrees "
                "of freedom. Analyse more rows, or check the columns."
            )
        inverse = np.divide(1, weights, out=np.zeros(len(weights)), where=positive)
        means = replicates @ np.full(len(weights), 1 / len(weights))
        empty = np.diag(gram) == 0
        # Calibration can leave a few weights below zero, but not their sum.
        for column in np.flatnonzero((means <= 0) & ~empty)[:1]:
            raise ValueError(
                f"Column {column + 1} of the replicate weights is negative in "
                f"{counted(int(np.sum(replicates[column] < 0)), 'row')}, which outweigh the rest. Check it "
                "for a code that means missing."
            )
        if empty.any():
            warn_user(
                f"{empty.sum()} of the {len(means)} replicates give no weight to the rows analysed and "
                "were left out, so the intervals may be too narrow. Analyse more rows."
            )
            means[empty] = 1.0
        checked = np.flatnonzero(positive)[:: max(1, int(positive.sum()) // _CHECKED_ROWS)]
        changes = (replicates[:, checked] * inverse[checked] / means[:, None] - 1)[~empty]
        _check_centred(changes, weighted)
        if given.scales is None:
            # Under any scheme, the right scale makes each row's squared relative changes sum to one.
            raise ValueError(
                "cov_type='replicate' needs cov_kwds['scale'], from the survey's documentation. For R "
                "replicates it is 1/R under BRR, 1/(R (1 - rho)^2) under Fay's method, 4/R for successive "
                f"differences and (R - 1)/R for the jackknife. These {len(means)} suggest about "
                f"{1 / np.mean(np.sum(changes**2, axis=0)):.2g}."
            )
        return cls(replicates, inverse, means, given.scales * ~empty, given.mse, float(df))


def _refuse_values(weights: Array) -> NoReturn:
    """Name the first replicate that has a missing or infinite weight."""
    invalid = ~(np.abs(weights) < LARGEST / np.sqrt(weights.shape[1]))
    first = int(np.argmax(invalid.any(axis=1)))
    raise ValueError(
        f"Column {first + 1} of the replicate weights is missing or infinite in "
        f"{counted(int(invalid[first].sum()), 'row')}. Weights must be finite."
    )


def _check_centred(changes: Array, weighted: bool) -> None:
    """Refuse or warn if the replicates' mean is far from the sampling weights, given their scatter."""
    offset, scatter = np.mean(changes.mean(axis=0) ** 2), np.mean(changes.var(axis=0))
    if offset <= 0.01 + 10 * scatter / len(changes):
        return
    if not weighted:
        raise ValueError(
            "The replicate weights differ from row to row on average, but there are no sample_weights. Pass "
            "the survey's full-sample weights as sample_weights."
        )
    warn_user(
        "The replicate weights are not in proportion to sample_weights on average, so the intervals may be "
        "wrong. If the columns hold only factors, multiply them by sample_weights."
    )
