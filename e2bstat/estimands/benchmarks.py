"""How strong each measured confounder is, as a yardstick for one that is not (Cinelli and Hazlett 2020)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from e2bstat.estimands.settings import SETTINGS
from e2bstat.inputs.study import Labels
from e2bstat.rows.blocks import Array, Block, MemoryRows
from e2bstat.rows.intercepts import CrossProducts
from e2bstat.rows.ranks import RankTransform, waves

_LIFT = 1e-10  # on the diagonal, so that a copy of another column explains nothing and breaks nothing


@dataclass(frozen=True)
class Benchmark:
    """A confounder's partial R² with the dose given the others, and with the outcome given the dose too."""

    name: str
    r2_dose: float
    r2_outcome: float

    def implied(self, times: Array) -> tuple[Array, Array]:
        """The partial R² of a confounder `times` as strong that is unrelated to the measured ones.

        Both are one where the dose has too little variance left for such a confounder.
        """
        dose, outcome = (r2 / (1 - r2) for r2 in (self.r2_dose, self.r2_outcome))
        possible = times * dose < 1
        # Given the dose, which both cause, the two confounders are related after all.
        induced = times * dose * self.r2_dose / np.where(possible, 1 - times * self.r2_dose, np.inf)
        with_outcome = outcome * (np.sqrt(times) + np.sqrt(induced)) ** 2 / (1 - induced)
        return np.minimum(times * dose, 1.0), np.where(possible, np.minimum(with_outcome, 1.0), 1.0)


def bends_of(values: Array) -> Callable[[Array], Array]:
    """(n, 1 + cosines): the square of a column like this one, and cosines of its rank."""
    centre, spread, rank = values.mean(), values.std() + 1e-300, RankTransform.fit(values)
    return lambda new: np.column_stack([((new - centre) / spread) ** 2, waves(rank(new), SETTINGS.cosines).T])


def measure_benchmarks(sample: Block, labels: Labels, dose: Array, noise: Array) -> tuple[Benchmark, ...]:
    """What each confounder adds to additive regressions, against the residual variance.

    `dose` is on the confounder's scale. `noise` has the flexible models' errors in predicting it and the
    outcome, which stand for the regressions' own where they are smaller.
    """
    if not labels.terms:
        return ()
    raw = np.column_stack([sample.confounders, sample.dose])
    count = raw.shape[1]
    curved = [place for place in reversed(range(count)) if len(np.unique(raw[:, place])) > 2]
    curved = curved[: SETTINGS.bent_columns]
    bends = [bends_of(raw[:, place])(raw[:, place]) for place in curved]
    owners = np.r_[np.arange(count), np.repeat(curved, 1 + SETTINGS.cosines)].astype(int)
    table = np.column_stack([raw, *bends, dose, sample.outcome])
    rows = MemoryRows(Block(dose, table, survey_weights=sample.survey_weights, absorbed=sample.absorbed))
    products = CrossProducts.of(rows, lambda block: block.confounders, lambda block: block.sample_weights)
    groups = [labels.columns_of(term.name) for term in labels.terms]
    odds = []
    for response, usable, variance in zip((-2, -1), (count - 1, count), noise, strict=True):
        used = _worth_using(products.scaled, owners, usable, response, len(sample))
        gains = _gains(products.scaled, used, [np.isin(owners[used], group) for group in groups], response)
        total = products.sizes[response] ** 2 / sample.sample_weights.sum()
        explained = _explained(products.scaled, used, response)
        left = min(products.scaled[response, response] - explained, variance / total)
        odds.append(gains / max(left, _LIFT))
    shares = np.minimum(np.divide(odds, np.add(odds, 1)), 1 - 1e-12).T.tolist()
    return tuple(Benchmark(term.name, *both) for term, both in zip(labels.terms, shares, strict=True))


def _worth_using(gram: Array, owners: Array, usable: int, response: int, rows: int) -> Array:
    """The first `usable` columns, and the bends of each that Schwarz's criterion prefers to its slope."""
    straight, count = np.arange(usable), owners.max() + 1
    rest = gram - gram[:, straight] @ _inverse(gram, straight) @ gram[straight]
    used = [straight]
    for owner in np.unique(owners[count:][owners[count:] < usable]):
        own = np.flatnonzero(owners == owner)[1:]
        gain = _explained(rest, own, response)
        if gain > rest[response, response] * (1 - rows ** (-len(own) / max(rows - usable, 1))):
            used.append(own)
    return np.hstack(used)


def _gains(gram: Array, used: Array, groups: Sequence[Array], response: int) -> Array:
    """The sum of squares that is lost when each group, a mask over the `used` columns, is left out."""
    inverse = _inverse(gram, used)
    slopes = inverse @ gram[used, response]
    return np.array([slopes[own] @ np.linalg.solve(inverse[np.ix_(own, own)], slopes[own]) for own in groups])


def _inverse(gram: Array, places: Array) -> Array:
    return np.linalg.inv(gram[np.ix_(places, places)] + _LIFT * np.eye(len(places)))


def _explained(gram: Array, places: Array, response: int) -> float:
    return float(gram[response, places] @ _inverse(gram, places) @ gram[places, response])
