"""Fitting a curve beside fixed effects, which add to it on the link's scale.

The effects are fitted under the sampling weights, and the balancing weights apply to what they leave, which
is what those weights balance. The effects would take the curve's level too, so it has an equation of its own:
they average to nothing over the rows. The curve is thus the mean outcome, had every row kept its effects.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.optimize import nnls

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import Family
from e2bstat.curves.noise import MomentNoise
from e2bstat.curves.regression import WeightedRows
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.design import SamplingDesign
from e2bstat.rows.projection import Levels
from e2bstat.studies.fixed_effects.panel import Panel, whole_of

Variance = Callable[[Block, Array], Array]  # of each row's outcome, from its mean


def _offset_of(block: Block) -> Array:
    """The confounding that an outcome model found. Beside fixed effects it is on the link's scale."""
    return block.subtracted if len(block.subtracted) else np.zeros(len(block))


@dataclass(frozen=True, eq=False)
class Linearisation:
    """The estimating equations about one curve, with the effects fitted to it. It holds no rows."""

    basis: Basis
    family: Family
    levels: Levels
    coefficients: Array
    effects: Array  # a table
    explained: Array  # (levels, k): the table of the basis
    reach: Array  # a table: how far a row's outcome moves the mean of the effects
    level: Array  # (k,): the direction of the level's equation
    mean_effect: float  # on the link's scale; zero at the solution

    def within(self, block: Block) -> tuple[Array, Array]:
        """The basis less its fixed effects, and the rows' means on the link's scale."""
        return self.basis.at_rows(block) - self._at(block, self.explained), self.linked(block)

    def linked(self, block: Block) -> Array:
        curve = self.basis.mixed(self.coefficients, self.basis.doses_of(block))
        return curve + _offset_of(block) + self._at(block, self.effects)

    def on_level(self, block: Block) -> Array:
        """(n, k): what a unit of each row's noise does to the level's equation."""
        return np.outer(block.sample_weights * self._at(block, self.reach), self.level)

    def through_effects(self, block: Block) -> Array:
        """(n, k): what each row's own effects do to it, since other rows would have had others."""
        offset, own = _offset_of(block), self._at(block, self.effects) - self.mean_effect
        apart = self.family.mean(offset + own) - self.family.mean(offset)
        return np.outer(block.sample_weights * apart, self.level)

    def _at(self, block: Block, table: Array) -> Array:
        assert block.absorbed is not None
        return self.levels.sums(block.absorbed, table)


@dataclass(frozen=True, kw_only=True)
class AbsorbedRows(WeightedRows):
    """The normal equations are those of the flat curve, so that they also test it."""

    panel: Panel
    family: Family
    # Where an outcome model found confounding that stays in: the same rows less it, and the `leftover`.
    unconfounded: "AbsorbedRows | None" = None
    imbalance: Array | float = 0.0
    # With so little of the dose's variation left, a slope that was shrunk to zero would often be missed.
    free_slope = True
    _latest: dict[bytes, Linearisation] = field(default_factory=dict, init=False)  # scoring starts from it

    @property
    def gram(self) -> Array:
        return self._flat[0]

    @property
    def moment(self) -> Array:
        return self._flat[0] @ self.level(self.family) + self._flat[1]

    @property
    def leftover(self) -> Array:
        return np.zeros(self.basis.size) + self.imbalance

    def level(self, family: Family) -> Array:
        whole = whole_of(self.rows)
        return np.full(self.basis.size, family.link(np.average(whole.outcome, weights=whole.sample_weights)))

    def in_range(self, family: Family, always: bool) -> Array:
        """Nothing is subtracted under a link, so nothing leaves the range."""
        return self.moment

    def excess(self, family: Family) -> Array:
        return np.zeros(self.basis.size)

    def scoring(self, family: Family, coefficients: Array) -> tuple[Array, Array]:
        if not self._multiplies or np.array_equal(coefficients, self.level(family)):
            return self.gram, self.gram @ coefficients
        gram, score = self.equations(self.tangent(coefficients))
        return gram, self.moment - score

    def noise(self, family: Family, coefficients: Array, edf: float) -> MomentNoise:
        """About a curve that spent `edf` parameters."""
        if self.unconfounded is not None:
            return self.unconfounded.noise(family, coefficients, edf)
        tangent, whole, kept = self.tangent(coefficients), whole_of(self.rows), self.panel.informative
        means = family.mean(self.rows.collect(tangent.linked))
        weights, residuals = whole.weights * kept, whole.outcome - means
        residual_df_share = (
            max((kept.sum() - self.panel.parameters) * (1 - self.used) - edf, 1.0) / kept.sum()
        )
        if self._multiplies:
            covariance = self._covariance(tangent, _count_variance(whole, means, weights)) / residual_df_share
        else:
            squares = max(weights @ residuals**2, 1e-24 * weights @ whole.outcome**2)
            covariance = squares / weights.sum() / residual_df_share * self._even_noise
        if whole.clusters is None:
            return MomentNoise(covariance, covariance)
        slope = weights * residuals * self.panel.demeaning.dose(whole)
        together = np.sum(np.bincount(whole.clusters, slope) ** 2)
        design_effect = max(
            together * residual_df_share / (slope @ slope + 1e-300), 1.0
        )  # of the clusters, on a slope
        return MomentNoise(covariance, design_effect * covariance)

    def tangent(self, coefficients: Array) -> Linearisation:
        if coefficients.tobytes() not in self._latest:
            found = self._tangent(coefficients, next(iter(self._latest.values()), None))
            self._latest.clear()
            self._latest[coefficients.tobytes()] = found
        return self._latest[coefficients.tobytes()]

    @property
    def _multiplies(self) -> bool:
        return self.family.link_name == "log"

    @cached_property
    def _flat(self) -> tuple[Array, Array]:
        return self.equations(self.tangent(self.level(self.family)))

    @cached_property
    def _design(self) -> sparse.csr_array:
        """The basis at all the rows. Each row meets only a few B-splines."""
        basis, doses = self.basis, self.basis.doses_of(whole_of(self.rows))
        splines = BSpline.design_matrix(doses, basis.knots, basis.degree, extrapolate=True)
        if basis.point_mass is None:
            return splines @ sparse.csr_array(basis.transform)
        apart = (doses == basis.point_mass)[:, None]
        return sparse.hstack([splines.multiply(~apart), sparse.csr_array(apart)], "csr")

    @cached_property
    def _even_noise(self) -> Array:
        """Without a link, it is the same about any curve."""
        return self._covariance(next(iter(self._latest.values())), lambda block, means: np.ones_like(means))

    def _covariance(self, tangent: Linearisation, variance: Variance) -> Array:
        """Of the moment, if rows were independent."""

        def scores(block: Block) -> Array:
            design, linked = tangent.within(block)
            sizes = np.sqrt(variance(block, self.family.mean(linked)))
            return (design * block.weights[:, None] + tangent.on_level(block)) * sizes[:, None]

        return SamplingDesign().covariance(self.rows, scores)

    def _tangent(self, coefficients: Array, before: Linearisation | None) -> Linearisation:
        whole, effects, family = whole_of(self.rows), self.panel.effects, self.family
        weights, offset = whole.sample_weights, _offset_of(whole)
        known = self._design @ coefficients + offset
        table = effects.fit_on(
            family.link_name, whole.outcome, known, weights, before.effects if before else None
        )
        own = effects.indicators @ table
        shares = weights * family.slope(offset)
        mean_effect = float(family.link(np.average(family.mean(own), weights=shares)))
        if before is not None and not self._multiplies:
            explained, reach, level = before.explained, before.reach, before.level
        else:
            precision = weights * family.slope(known + own)
            explained = effects.solve((effects.totals(precision) @ self._design).toarray(), precision)
            reach = effects.solve(effects.totals(shares) @ family.slope(own - mean_effect), precision)
            level = (precision * (effects.indicators @ reach)) @ self._design / shares.sum()
            level *= self.panel.level_mass(precision, shares)
        parts = coefficients, table, explained, reach, level, mean_effect
        return Linearisation(self.basis, family, effects.levels, *parts)

    def equations(self, tangent: Linearisation) -> tuple[Array, Array]:
        """The gram and the score."""
        family = self.family

        def sums(block: Block) -> tuple[Array, ...]:
            design, linked = tangent.within(block)
            score = (block.weights * (block.outcome - family.mean(linked))) @ design
            design *= np.sqrt(block.weights * family.slope(linked))[:, None]
            return design.T @ design, score, block.sample_weights @ family.slope(_offset_of(block))

        gram, score, total = self.rows.sum(sums)
        level = total * tangent.level
        return gram + np.outer(level, level) / level.sum(), score + tangent.mean_effect * level


def _count_variance(whole: Block, means: Array, weights: Array) -> Variance:
    """Part goes with the mean, as for counts, and part with its square, as for costs or rows that differ."""
    counts = means if whole.exposure is None else means * whole.exposure
    ratios = (whole.outcome - means) ** 2 * counts / np.maximum(means, 1e-150) ** 2
    typical = np.average(counts, weights=weights)
    roots = np.sqrt(whole.per_time(weights) * counts) / (counts + typical)
    (own, shared), _ = nnls(np.column_stack([roots, roots * counts / typical]), roots * ratios)
    return lambda block, means: (
        max(own, 1e-24 * typical) * block.per_time(means) + shared / typical * means**2
    )
