"""The generalised linear model of one response, by Fisher scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from e2bstat.curves.scoring import FisherScoring
from e2bstat.outcome.builtin.effects import bounded_influence, plus_effects, with_within_scales
from e2bstat.outcome.builtin.evidence import Evidence, Variances, maximise
from e2bstat.outcome.builtin.noise import Noise
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.builtin.terms import Design, Features, Kind
from e2bstat.rows.blocks import Array, Block


@dataclass(frozen=True)
class Likelihood:
    noise: Noise
    level: float  # the response's mean on the link's scale, which the terms add to
    ceiling: float

    @classmethod
    def of(cls, sample: Block, noise: Noise) -> "Likelihood":
        family, outcome = noise.family, sample.outcome
        margin = 1e-3 * np.ptp(outcome) / len(sample) + 1e-100  # a draw of rare events may hold none
        mean = np.average(outcome, weights=sample.sample_weights)
        mean = np.clip(mean, family.lower + margin, family.upper - 1e-9)
        level = float(family.link(mean))
        ceiling = np.log(max(outcome.max(), mean)) + 1 if family.link_name == "log" else np.inf
        return cls(noise, level, ceiling)

    def linear_predictor(self, predictor: Array) -> Array:
        return np.minimum(self.level + predictor, self.ceiling)

    def with_effects(self, block: Block, terms: Array) -> Array:
        """The sum of the `terms` and of any fixed effects."""
        return plus_effects(block, self.noise.family, self.level, terms)

    def working(self, block: Block, predictor: Array) -> tuple[Array, Array]:
        """The working response and its precision, about the sum of the terms, `predictor`."""
        family, eta = self.noise.family, self.linear_predictor(predictor)
        means = family.mean(eta)
        slope = np.maximum(family.slope(eta), 1e-9 * family.slope(np.array(self.level)))
        precision = slope**2 / self.noise.variance(block, means)
        return eta - self.level + (block.outcome - means) / slope, precision

    def dispersion(self, block: Block, predictor: Array, counts: Array) -> float | None:
        """Under a link, the residual variance over the family's variance function.

        It is a ratio of sums, since the working residuals would vanish as a fit separated a few rare events.
        """
        if self.noise.family.link_name == "identity":
            return None
        means = self.noise.family.mean(self.linear_predictor(predictor))
        weights = counts / block.known_variance**2
        variances = self.noise.variance(block, means)
        weights = bounded_influence(block, weights, variances)
        squares = max(weights @ (block.outcome - means) ** 2, 1e-12 * (weights @ means**2))
        return float(squares / (weights @ variances))

    def miscalibration(self, block: Block, predictor: Array) -> float:
        """Under the log link, what to add to the `predictor` to make the fitted total the observed one."""
        if self.noise.family.link_name != "log" or not block.outcome.any():
            return 0.0
        weights = block.sample_weights
        fitted = weights @ np.exp(self.linear_predictor(predictor))
        return float(np.log(max(weights @ block.outcome, 1e-300) / fitted))

    def squares(self, block: Block, columns: Array, precision: Array) -> Array:
        """The weighted cross products of the `columns`, which are whitened in place."""
        whitened = self.noise.whitened(columns, precision, block)
        return (whitened @ whitened.T).astype(float)


@dataclass(frozen=True)
class Fitted:
    design: Design
    likelihood: Likelihood
    evidence: Evidence
    predictor: Array  # the sum of the terms, on the sample's rows
    unit: float  # the mean precision, by which all were divided

    @property
    def means(self) -> Array:
        return self.likelihood.noise.family.mean(self.likelihood.linear_predictor(self.predictor))

    def relevance(self, curved: Sequence[int]) -> Array:
        """For each confounder, its share of the additive terms' expected squares."""
        squares = self.evidence.mean**2 + np.einsum("ij,ij->j", self.evidence.root, self.evidence.root)
        sizes = {kind: part.mean(axis=(1, 2)) for kind, _, part in self.design.parts(squares)}
        total = sizes.get(Kind("slope"), np.zeros(0)) + 1e-300
        total[list(curved)] += sizes.get(Kind("square"), 0.0) + sizes.get(Kind("curve"), 0.0)
        return total / total.sum()


@dataclass(frozen=True)
class Regressions:
    """Fits models with different terms to one sample."""

    sample: Block
    at_rows: Array  # (n, k): the basis at its doses
    doses: Mapping[str, Array]  # functions of the dose, on that basis

    def fit(
        self, kinds: Sequence[Kind], features: Features, noise: Noise, start: Fitted | None = None
    ) -> Fitted:
        sample, counts, likelihood = self.sample, noise.counts(self.sample), Likelihood.of(self.sample, noise)
        design = Design.fit(kinds, features, self.doses, self.at_rows, counts / counts.sum())
        design = with_within_scales(design, sample, counts)
        matrix = design.matrix(features, self.at_rows)
        variances: Variances = {} if start is None else start.evidence.variances
        predictor = start.predictor if start else likelihood.with_effects(sample, np.zeros(len(sample)))
        used = 0.0 if start is None else start.evidence.edf.sum()
        # Under a link, the variances' updates are shared out among the scoring steps.
        rounds = 1 if noise.family.link_name == "identity" else SETTINGS.steps // (1 if start is None else 2)
        for _ in (scoring := FisherScoring(predictor, noise.family.longest_step, rounds)):
            response, precision = likelihood.working(sample, predictor)
            unit = np.average(precision, weights=counts)
            squares = likelihood.squares(sample, np.vstack([matrix, response]), counts * precision / unit)
            known = likelihood.dispersion(sample, predictor, counts)
            known = known and known / unit / max(1 - used / counts.sum(), 0.2)
            evidence = maximise(design, squares, counts.sum(), variances, SETTINGS.steps // rounds, known)
            variances, used = evidence.variances, evidence.edf.sum()
            scoring.advance(likelihood.with_effects(sample, evidence.mean @ matrix) - predictor)
            predictor = scoring.values = scoring.values + likelihood.miscalibration(sample, scoring.values)
        evidence.mean[0] += likelihood.miscalibration(sample, evidence.mean @ matrix)
        return Fitted(design, likelihood, evidence, predictor, unit)
