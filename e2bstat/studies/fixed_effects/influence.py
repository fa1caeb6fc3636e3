"""What each row does to a curve that was fitted beside fixed effects."""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import FAMILIES
from e2bstat.curves.regression import Regression
from e2bstat.inference.covariance import MAX_LEVERAGE, Linearised, is_corrected
from e2bstat.inference.leverage import ClusterLeverage, cluster_leverage
from e2bstat.inference.sandwich import Influence, through_weights
from e2bstat.inference.survey.replicates import Replicates
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import SamplingDesign
from e2bstat.studies.fixed_effects.curve import AbsorbedRows, Linearisation
from e2bstat.studies.fixed_effects.panel import Panel, whole_of
from e2bstat.weights.interface import Weighting


def linearised_within(
    weighting: Weighting,
    design: SamplingDesign,
    data: AbsorbedRows,
    fitted: Regression,
    fixed: bool,
    noise_map: Array,
) -> Linearised:
    """Unless `fixed`, the residuals get back what the effects took from them."""
    rows, tangent, corrected = data.rows, data.tangent(fitted.coefficients), is_corrected(fitted, fixed)
    bread = fitted.smoother.bread(fitted.gram)
    # Corrected residuals have had their own allowance for the curve's parameters.
    slopes, residual_df_share = (0, 1 - min(data.used, MAX_LEVERAGE)) if corrected else (len(bread) - 1, 1.0)
    growth, alone = (
        1.0 if fixed else np.sqrt(small_sample(data.panel, rows, each, slopes) / residual_df_share)
        for each in (design, SamplingDesign())
    )
    scores = _scores(tangent, bread if corrected else None)
    weighted = through_weights(rows, scores, None if fixed else weighting.equations)
    averaging = weighting.adjustment and data.removed and _averaging(rows, tangent, weighting.adjustment)

    def on_level(block: Block) -> Array:
        return tangent.on_level(block) * (block.outcome - tangent.family.mean(tangent.linked(block)))[:, None]

    def influence(block: Block) -> Array:
        found = (growth * weighted(block) + on_level(block)) @ noise_map.T + tangent.through_effects(block)
        return found + averaging(block) if averaging else found

    heavy = _heavy_clusters(rows, design, tangent, fitted) if corrected else None
    return Linearised(
        rows,
        influence,
        SamplingDesign().covariance(rows, lambda block: alone * (scores(block) + on_level(block))),
        heavy,
    )


def small_sample(panel: Panel, rows: Rows, design: SamplingDesign, slopes: int) -> float:
    """The factor on the variance, as in fixest: effects that lie within clusters cost nothing."""
    count, spent = int(panel.informative.sum()), panel.parameters + slopes
    if (clusters := _clusters(whole_of(rows), design)) is None:
        return count / max(count - spent, 1)
    ways = [each for each in (clusters, whole_of(rows).second_clusters) if each is not None]
    within = np.any([panel.effects.nested(each, panel.informative) for each in ways], axis=0)
    nested = panel.effects.parameters(panel.informative, within)
    factor = (count - 1) / max(count - spent + max(nested - 1, 0), 1)
    if design.clusters is None or design.survey is not None:
        return factor
    telling = max(min(len(np.unique(each[panel.informative])) for each in ways), 2)
    return factor * telling / (telling - 1) * (design.clusters - 1) / design.clusters


def _clusters(whole: Block, design: SamplingDesign) -> Array | None:
    """Replicate weights hide the sampling units, but treat all the rows of one alike."""
    if not isinstance(replicates := design.survey, Replicates):
        return None if design.clusters is None else whole.clusters
    mixture = np.cos(np.arange(len(replicates.scales))) / replicates.means
    return np.round(mixture @ replicates.at(whole) * replicates.inverse[whole.places], 3)


def _scores(tangent: Linearisation, bread: Array | None) -> Influence:
    """Each row's weighted residual times its basis within the effects; with a `bread`, for its leverage."""

    def scores(block: Block) -> Array:
        design, linked = tangent.within(block)
        residuals = block.outcome - tangent.family.mean(linked)
        if bread is not None:
            leverage = np.einsum("ij,ij->i", design @ bread, design) * tangent.family.slope(linked)
            residuals /= np.sqrt(1 - np.clip(block.weights * leverage, 0, MAX_LEVERAGE))
        design *= (block.weights * residuals)[:, None]
        return design

    return scores


def _averaging(rows: Rows, tangent: Linearisation, adjustment: Adjustment) -> Influence:
    """The curve is an average of the rows' own curves, and other rows would have given another."""
    model, average, own, family = adjustment.model, adjustment.average, adjustment.model.basis, tangent.family

    def overlap(block: Block) -> tuple[Array, Array]:
        design, linked = tangent.within(block)
        design *= (block.weights * family.slope(linked))[:, None]
        at_rows = own.at_rows(block)
        return at_rows.T @ design, (block.sample_weights * family.slope(block.subtracted)) @ at_rows

    # The effects absorb a constant, so a row's own level moves the curve's level alone.
    within, mass = rows.sum(overlap)
    averaged = within + np.outer(mass, tangent.level - within.sum(axis=0) / mass.sum())
    averaged = own.interpolation.T @ averaged / len(rows)
    averaged /= family.slope(family.link(average))[:, None]
    return lambda block: (
        (model.across(block, own.places) - average) * block.sample_weights[:, None] @ averaged
    )


@dataclass(frozen=True)
class _WithinBasis(Basis):
    """At the rows, a design whose gram is that of the fit."""

    tangent: Linearisation | None = None
    level: Array | float = 0.0

    def at_rows(self, block: Block) -> Array:
        assert self.tangent is not None
        return self.tangent.within(block)[0] + self.level


def _heavy_clusters(
    rows: Rows, design: SamplingDesign, tangent: Linearisation, fitted: Regression
) -> ClusterLeverage | None:
    if design.clusters is None:
        return None
    rows = rows.assign(
        lambda block: replace(block, weights=block.weights * tangent.family.slope(tangent.linked(block)))
    )
    level = fitted.gram.sum(axis=0) / np.sqrt(fitted.gram.sum() * whole_of(rows).weights.sum())
    basis = tangent.basis
    within = _WithinBasis(basis.knots, basis.degree, basis.transform, basis.point_mass, tangent, level)
    if (heavy := cluster_leverage(rows, design, within, FAMILIES["gaussian"], fitted)) is None:
        return None
    # A cluster's part in the level holds its effects, which the correction must not carry into the shape.
    moved = heavy.inflations @ level / level.sum()
    leak = moved - np.outer(moved.sum(axis=1), level / level.sum())
    return replace(heavy, inflations=heavy.inflations - leak[:, :, None])
