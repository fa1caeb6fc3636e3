"""The textbook regression: a GLM in a straight dose and the confounders, averaged over the rows."""

from dataclasses import dataclass

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.estimands.settings import SETTINGS
from e2bstat.estimands.targets import Target
from e2bstat.inference.bands import square_root
from e2bstat.inference.estimate import LINKS
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.intercepts import Columns, CrossProducts, effects_beside, fit_intercepts
from e2bstat.studies import kind_of

_FAR = 200.0  # on a link's scale, short of where a mean's square overflows


@dataclass(frozen=True, eq=False)
class Textbook:
    """A fitted GLM. Its first slope is the dose's."""

    study: Study
    family: Family
    slopes: Array
    linked: Columns  # each row's mean at its own dose, on the link's scale
    products: CrossProducts  # under the information's weights
    fixed: bool  # whether its sandwich goes without a correction for the parameters

    @classmethod
    def fit(cls, study: Study, link: str, *, fixed: bool) -> "Textbook":
        """By iteratively reweighted least squares, with the intercepts projected out."""
        rows, family, count = study.rows, LINKS[link], 1 + len(study.labels.columns)
        mean = rows.sum(lambda block: (block.sample_weights @ block.outcome,))[0] / len(rows)
        if not family.lower < mean < family.upper:
            raise ValueError(f"The mean outcome, {mean:.4g}, has no {link}.")

        def start(block: Block) -> Array:
            return family.link((np.clip(block.outcome, family.lower, family.upper) + mean) / 2)

        linked: Columns = start
        for _ in range(SETTINGS.scoring_steps):
            products, before = _working(rows, family, linked), linked
            if abs(products.inverse(count)[0] @ products.gram[:count, 0] - 1) > 1e-6:
                raise ValueError(f"The confounders determine {study.labels.dose}, so it has no slope.")
            slopes, linked = _stepped(rows, family, products)
            if link == "identity":
                return cls(study, family, slopes, linked, products, fixed)
            if _moved(rows, family, before, linked) < SETTINGS.settled:
                return cls(study, family, slopes, linked, _working(rows, family, linked), fixed)
        raise ValueError(
            f"The regression has no finite {link}: some terms separate the outcomes. Merge rare levels."
        )

    def means(self, doses: Array, among: Columns) -> list[Target]:
        """At each dose, with factors of mean one on the rows. Gradients are in standard normals."""
        rows, family, products = self.study.rows, self.family, self.products
        slope, linked, count = self.slopes[0], self.linked, len(self.slopes)

        def moved(block: Block) -> Array:
            return _bounded(family, linked(block)[:, None] + slope * (doses - block.dose[:, None]))

        def sums(block: Block) -> tuple[Array, Array]:
            at_doses, weights = moved(block), block.sample_weights * among(block)
            pulls = family.slope(at_doses) * weights[:, None]
            gradient = products.within(block)[:, :count].T @ pulls
            gradient[0] += np.sum(pulls * (doses - block.dose[:, None]), axis=0)
            return weights @ family.mean(at_doses), gradient

        def steepness(block: Block) -> Array:
            return family.slope(moved(block)) * (among(block) / family.slope(linked(block)))[:, None]

        means, gradient = (total / len(rows) for total in rows.sum(sums))
        inverse, size = products.inverse(count), len(rows)
        carried, reach = inverse @ gradient, fit_intercepts(rows, steepness, _information(family, linked))

        def influence(block: Block) -> Array:
            """Through the slopes, through the intercepts, and as one of the rows that are averaged."""
            residuals = (block.outcome - family.mean(linked(block)))[:, None]
            found = residuals * (products.within(block)[:, :count] @ carried + reach(block) / size)
            found += (family.mean(moved(block)) - means) * among(block)[:, None] / size
            return found * block.sample_weights[:, None]

        rank = round(np.trace(inverse @ products.gram[:count, :count]))
        factor = 1.0 if self.fixed else kind_of(self.study.roles).small_sample(self.study, family, rank)
        values = family.link(means)
        loadings = square_root(factor * self.study.design.covariance(rows, influence))
        loadings /= family.slope(values)[:, None]
        return [Target(values[[at]], loadings[[at]], family.link_name) for at in range(len(doses))]


def _terms(block: Block) -> Array:
    return np.column_stack([block.dose, block.confounders])


def _bounded(family: Family, linked: Array) -> Array:
    return linked if family.link_name == "identity" else np.clip(linked, -_FAR, _FAR)


def _information(family: Family, linked: Columns) -> Columns:
    return lambda block: block.sample_weights * family.slope(linked(block))


def _working(rows: Rows, family: Family, linked: Columns) -> CrossProducts:
    """Of the terms and, last, the working response."""

    def columns(block: Block) -> Array:
        now = linked(block)
        return np.column_stack([_terms(block), now + (block.outcome - family.mean(now)) / family.slope(now)])

    return CrossProducts.of(rows, columns, _information(family, linked))


def _stepped(rows: Rows, family: Family, products: CrossProducts) -> tuple[Array, Columns]:
    """Under a link, fixed effects are then fitted exactly, or those without events would sink slowly."""
    factors = products.residual_factors(len(products.gram) - 1)[:, 0]
    slopes, intercepts = -factors[:-1], products.intercepts.of_sum(factors)

    def linked(block: Block) -> Array:
        return _bounded(family, _terms(block) @ slopes + intercepts(block))

    if family.link_name == "identity":
        return slopes, linked
    effects = effects_beside(rows, family.link_name, linked)
    return slopes, lambda block: _bounded(family, linked(block) + effects(block))


def _moved(rows: Rows, family: Family, before: Columns, after: Columns) -> float:
    """The mean square of a step, with the rows weighted by their information."""

    def sums(block: Block) -> tuple[float, float]:
        weights = _information(family, after)(block)
        return weights @ (after(block) - before(block)) ** 2, weights.sum()

    return float(np.divide(*rows.sum(sums)))
