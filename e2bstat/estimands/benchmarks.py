"""Each measured confounder's partial R², as a benchmark for an unmeasured one (Cinelli and Hazlett 2020)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.intercepts import CrossProducts
from e2bstat.estimands.settings import SETTINGS
from e2bstat.inputs.study import Labels
from e2bstat.rows.blocks import Array, Block, MemoryRows
from e2bstat.rows.ranks import RankTransform, cosine_basis

_RIDGE = 1e-10  # added to the diagonal, so that collinear columns leave the Gram matrix invertible


@dataclass(frozen=True)
class Benchmark:
    """A confounder's partial R² with the dose given the others, and with the outcome given the dose too."""

    name: str
    r2_dose: float
    r2_outcome: float

    def implied(self, times: Array) -> tuple[Array, Array]:
        """The two partial R² of a confounder `times` as strong that is orthogonal to the measured ones.

        Both are one where the dose has too little residual variance for such a confounder.
        """
        dose, outcome = (r2 / (1 - r2) for r2 in (self.r2_dose, self.r2_outcome))
        possible = times * dose < 1
        # The dose is a collider, so conditioning on it correlates the two confounders.
        induced = times * dose * self.r2_dose / np.where(possible, 1 - times * self.r2_dose, np.inf)
        with_outcome = outcome * (np.sqrt(times) + np.sqrt(induced)) ** 2 / (1 - induced)
        return np.minimum(times * dose, 1.0), np.where(possible, np.minimum(with_outcome, 1.0), 1.0)


def nonlinear_terms(values: Array) -> Callable[[Array], Array]:
    """A basis, (n, 1 + cosines), for a column like `values`: its square, and cosines of its rank."""
    centre, sd, rank = values.mean(), values.std() + 1e-300, RankTransform.fit(values)
    return lambda new: np.column_stack(
        [((new - centre) / sd) ** 2, cosine_basis(rank(new), SETTINGS.cosines).T]
    )


def measure_benchmarks(sample: Block, labels: Labels, dose: Array, mse: Array) -> tuple[Benchmark, ...]:
    """Each confounder's partial R² in additive regressions of the dose and of the outcome.

    `dose` is on the scale on which the omitted confounder is linear. `mse` has the flexible models' errors in
    predicting it and the outcome, which replace the regressions' residual variances where they are smaller.
    """
    if not labels.terms:
        return ()
    raw = np.column_stack([sample.confounders, sample.dose])
    count = raw.shape[1]
    curved = [column for column in reversed(range(count)) if len(np.unique(raw[:, column])) > 2]
    curved = curved[: SETTINGS.nonlinear_columns]
    nonlinear = [nonlinear_terms(raw[:, column])(raw[:, column]) for column in curved]
    variables = np.r_[np.arange(count), np.repeat(curved, 1 + SETTINGS.cosines)].astype(int)  # of each column
    rows = MemoryRows(replace(sample, confounders=np.column_stack([raw, *nonlinear, dose, sample.outcome])))
    products = CrossProducts.of(rows, lambda block: block.confounders, lambda block: block.sample_weights)
    gram, f2 = products.scaled, []  # Cohen's partial f², which is R² / (1 − R²)
    for response, predictors, error in zip((-2, -1), (count - 1, count), mse, strict=True):
        used = _selected_by_bic(gram, variables, predictors, response, len(sample))
        inverse = _inverse(gram, used)
        slopes = inverse @ gram[used, response]
        # The extra sum of squares of each term, from its Wald statistic.
        terms = (np.isin(variables[used], labels.columns_of(term.name)) for term in labels.terms)
        extra = [slopes[term] @ np.linalg.solve(inverse[np.ix_(term, term)], slopes[term]) for term in terms]
        variance = products.sizes[response] ** 2 / sample.sample_weights.sum()
        residual = min(gram[response, response] - gram[response, used] @ slopes, error / variance)
        f2.append(np.array(extra) / max(residual, _RIDGE))
    r2 = np.minimum(np.divide(f2, np.add(f2, 1)), 1 - 1e-12).T.tolist()
    return tuple(Benchmark(term.name, *both) for term, both in zip(labels.terms, r2, strict=True))


def _selected_by_bic(gram: Array, variables: Array, predictors: int, response: int, n: int) -> Array:
    """The columns of the first `predictors` variables: all the linear ones, and any others that lower BIC."""
    linear, count = np.arange(predictors), variables.max() + 1
    partial = gram - gram[:, linear] @ _inverse(gram, linear) @ gram[linear]
    used = [linear]
    for variable in np.unique(variables[count:][variables[count:] < predictors]):
        columns = np.flatnonzero(variables == variable)[1:]
        explained = partial[response, columns] @ _inverse(partial, columns) @ partial[columns, response]
        if explained > partial[response, response] * (1 - n ** (-len(columns) / max(n - predictors, 1))):
            used.append(columns)
    return np.hstack(used)


def _inverse(gram: Array, columns: Array) -> Array:
    return np.linalg.inv(gram[np.ix_(columns, columns)] + _RIDGE * np.eye(len(columns)))
