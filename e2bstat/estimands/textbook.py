"""The textbook regression: a GLM that is linear in the dose and the confounders, standardised over rows."""

from dataclasses import dataclass

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.curves.intercepts import Columns, CrossProducts, effects_beside, fit_intercepts
from e2bstat.curves.scoring import FisherScoring
from e2bstat.estimands.settings import SETTINGS
from e2bstat.estimands.targets import Target
from e2bstat.inference.bands import square_root
from e2bstat.inference.estimate import LINKS
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.studies import kind_of

_LARGEST = 200.0  # linear predictor under a link, so that the square of a mean cannot overflow


@dataclass(frozen=True, eq=False)
class StandardisedGLM:
    """A fitted GLM."""

    study: Study
    family: Family
    slopes: Array  # the dose's is first
    predictor: Columns  # each row's linear predictor at its observed dose
    products: CrossProducts  # under the working weights, so they hold the Fisher information
    hc0: bool  # whether the sandwich has no small-sample correction

    @classmethod
    def fit(cls, study: Study, link: str, *, fixed: bool) -> "StandardisedGLM":
        """Fit by Fisher scoring, with the intercepts profiled out. `fixed` asks for the HC0 sandwich."""
        rows, family, count = study.rows, LINKS[link], 1 + len(study.labels.columns)
        mean = rows.sum(lambda block: (block.sample_weights @ block.outcome,))[0] / len(rows)
        if not family.lower < mean < family.upper:
            raise ValueError(f"The mean outcome, {mean:.4g}, has no {link}.")

        def start(block: Block) -> Array:
            """Each row starts near its own outcome, so the steps need no bound."""
            return family.link((np.clip(block.outcome, family.lower, family.upper) + mean) / 2)

        predictor: Columns = start
        scoring = FisherScoring(np.zeros(count), np.inf, SETTINGS.scoring_steps, SETTINGS.tolerance)
        for _ in scoring:
            products, previous = _working_products(rows, family, predictor), predictor
            inverse = products.inverse(count)
            if abs(inverse[0] @ products.gram[:count, 0] - 1) > 1e-6:
                raise ValueError(f"The confounders determine {study.labels.dose}, so it has no slope.")
            slopes = inverse @ products.gram[:count, count]
            predictor = _profiled_predictor(rows, family, products, slopes)
            if link == "identity":  # least squares is exact in one step
                return cls(study, family, slopes, predictor, products, fixed)
            scoring.advance(slopes - scoring.values, _mean_square_step(rows, family, previous, predictor))
        if not scoring.converged:
            cause = "some terms separate the outcomes"
            raise ValueError(f"The regression has no finite {link}: {cause}. Merge rare levels.")
        return cls(study, family, slopes, predictor, _working_products(rows, family, predictor), fixed)

    def means(self, doses: Array, population: Columns) -> list[Target]:
        """The standardised mean at each dose, with the rows weighted by `population`, which has mean one.

        The gradients are loadings on independent standard normals, from the sandwich.
        """
        rows, family, products, n = self.study.rows, self.family, self.products, len(self.study.rows)
        slope, predictor, count = self.slopes[0], self.predictor, len(self.slopes)

        def at_doses(block: Block) -> Array:
            return _clipped(family, predictor(block)[:, None] + slope * (doses - block.dose[:, None]))

        def sums(block: Block) -> tuple[Array, Array]:
            predictors, weights = at_doses(block), block.sample_weights * population(block)
            derivatives = family.slope(predictors) * weights[:, None]
            gradient = products.within(block)[:, :count].T @ derivatives
            gradient[0] += np.sum(derivatives * (doses - block.dose[:, None]), axis=0)
            return weights @ family.mean(predictors), gradient

        def relative_derivatives(block: Block) -> Array:
            factors = population(block) / family.slope(predictor(block))
            return family.slope(at_doses(block)) * factors[:, None]

        means, gradient = (total / n for total in rows.sum(sums))
        inverse = products.inverse(count)
        via_slopes = inverse @ gradient
        via_intercepts = fit_intercepts(rows, relative_derivatives, _working_weights(family, predictor))

        def influence(block: Block) -> Array:
            """Through the slopes, through the intercepts, and as one of the rows that are averaged."""
            residuals = (block.outcome - family.mean(predictor(block)))[:, None]
            values = residuals * (products.within(block)[:, :count] @ via_slopes + via_intercepts(block) / n)
            values += (family.mean(at_doses(block)) - means) * population(block)[:, None] / n
            return values * block.sample_weights[:, None]

        rank = round(np.trace(inverse @ products.gram[:count, :count]))
        factor = 1.0 if self.hc0 else kind_of(self.study.roles).small_sample(self.study, family, rank)
        values = family.link(means)
        loadings = square_root(factor * self.study.design.covariance(rows, influence))
        loadings /= family.slope(values)[:, None]
        return [Target(values[[at]], loadings[[at]], family.link_name) for at in range(len(doses))]


def _design(block: Block) -> Array:
    return np.column_stack([block.dose, block.confounders])


def _clipped(family: Family, predictor: Array) -> Array:
    return predictor if family.link_name == "identity" else predictor.clip(-_LARGEST, _LARGEST)


def _working_weights(family: Family, predictor: Columns) -> Columns:
    return lambda block: block.sample_weights * family.slope(predictor(block))


def _working_products(rows: Rows, family: Family, predictor: Columns) -> CrossProducts:
    """The cross-products of the design and, last, the working response."""

    def columns(block: Block) -> Array:
        eta = predictor(block)
        return np.column_stack([_design(block), eta + (block.outcome - family.mean(eta)) / family.slope(eta)])

    return CrossProducts.of(rows, columns, _working_weights(family, predictor))


def _profiled_predictor(rows: Rows, family: Family, products: CrossProducts, slopes: Array) -> Columns:
    """The linear predictor with these slopes, and the intercepts that best fit the working response.

    Under a link, any fixed effects are then solved exactly, since those without events converge slowly.
    """
    intercepts = products.intercepts.of_sum(np.r_[-slopes, 1.0])

    def predictor(block: Block) -> Array:
        return _clipped(family, _design(block) @ slopes + intercepts(block))

    if family.link_name == "identity":
        return predictor
    effects = effects_beside(rows, family.link_name, predictor)
    return lambda block: _clipped(family, predictor(block) + effects(block))


def _mean_square_step(rows: Rows, family: Family, before: Columns, after: Columns) -> float:
    """The mean square change in the linear predictor, under the working weights."""

    def sums(block: Block) -> tuple[float, float]:
        weights = _working_weights(family, after)(block)
        return weights @ (after(block) - before(block)) ** 2, weights.sum()

    return float(np.divide(*rows.sum(sums)))
