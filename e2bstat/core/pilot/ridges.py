"""Ridges: smooth functions of a weighted sum of confounders, whose weights are found by Gauss-Newton steps."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.linalg import eigh

from e2bstat.core.pilot.design import Model
from e2bstat.core.pilot.evidence import Entry
from e2bstat.core.pilot.terms import Feature, Term, product
from e2bstat.core.rows import Array
from e2bstat.core.tune import T
from e2bstat.core.warp import Warp

_MOST_COLUMNS = 40
_NUDGE = 0.1  # wide enough to give a step a slope


def add_ridge(model: Model, observed: int, hints: list[Array]) -> Model:
    """The model with the best new ridge, if any pays for its weights."""
    z = model.design.inputs.z[:observed]
    tried = []
    for coefficients in (*hints, *_directions(model, z)):
        link = _link(z, coefficients)
        if link is not None:
            entry = Entry(Term.of(link), link.width, 1.0, _cost(link))
            tried.append((model.with_entries([*model.entries, entry]).tuned(1), link))
    best = model
    for candidate, link in sorted(tried, key=lambda pair: -pair[0].posterior.score - _cost(pair[1]))[:2]:
        if candidate.posterior.score + _cost(link) > model.posterior.score + T("ridgegate", 3.0):
            candidate = _turned(candidate, link, observed, steps=6).tuned(1)
            best = max(best, candidate, key=lambda each: each.posterior.score)
    return best


def turn_ridges(model: Model, observed: int) -> Model:
    ridges = {f.direction: f for entry in model.entries for f in entry.term.features if is_ridge(f)}
    for feature in ridges.values():
        model = _turned(model, feature, observed, steps=2)
    return model


def is_ridge(feature: Feature) -> bool:
    return len(feature.coefficients) > 1


def linear_part(model: Model, observed: int) -> Array:
    """The coefficients of the model's straight-line terms."""
    coefficients = np.zeros(observed)
    for position, entry in enumerate(model.entries):
        features = entry.term.features
        if entry.term.dose == "one" and len(features) == 1 and max(features[0].columns) < observed:
            feature, mean = features[0], model.posterior.mean[model.posterior.part(position)]
            if feature.kind in ("block", "line", "link"):
                slopes = mean if feature.kind == "block" else mean[0] * np.array(feature.coefficients)
                coefficients[list(feature.columns)] += slopes
    return coefficients


def _cost(link: Feature) -> float:
    return 2.0 + T("ridgecost", 1.2) * len(link.columns)


def _directions(model: Model, z: Array) -> Iterator[Array]:
    """Where the fit slopes most, and where the residual bends most."""
    yield linear_part(model, len(z))
    pull = model.design.whitener.transposed(model.residual)
    bending = (z * pull) @ z.T
    strongest = np.sort(np.argsort(-np.sum(bending**2, axis=1))[:20])
    within = np.ix_(strongest, strongest)
    spread = z[strongest] @ z[strongest].T / z.shape[1] + 0.05 * np.eye(len(strongest))
    bends, directions = eigh(bending[within], spread)
    coefficients = np.zeros(len(z))
    coefficients[strongest] = directions[:, np.abs(bends).argmax()]
    yield coefficients


def _link(z: Array, coefficients: Array) -> Feature | None:
    """A ridge along the largest of the coefficients, scaled to variance one."""
    sizes = np.abs(coefficients)
    columns = np.sort(np.argsort(-sizes)[:_MOST_COLUMNS])
    columns = columns[sizes[columns] > 0.02 * sizes.max()]
    if len(columns) < 2:
        return None
    index = coefficients[columns] @ z[columns]
    scale = index.std()
    if scale < 1e-6 * sizes.max():
        return None
    weights = tuple((coefficients[columns] / scale).tolist())
    return Feature("link", tuple(columns.tolist()), weights, warp=Warp.fit(index / scale))


def _turned(model: Model, ridge: Feature, observed: int, steps: int) -> Model:
    z = model.design.inputs.z[:observed]
    for _ in range(steps):
        link = _link(z, _gauss_newton(model, ridge, z))
        if link is None:
            break
        extra = _cost(link) - _cost(ridge)
        entries = []
        for entry in model.entries:
            if any(feature.direction == ridge.direction for feature in entry.term.features):
                features = [
                    replace(link, kind=f.kind, threshold=f.threshold) if f.direction == ridge.direction else f
                    for f in entry.term.features
                ]
                entry = entry._replace(term=Term.of(*features, dose=entry.term.dose), cost=entry.cost + extra)
                extra = 0.0
            entries.append(entry)
        turned = model.with_entries(entries).tuned(1)
        gain = turned.posterior.score - model.posterior.score
        if gain > 0:
            model, ridge = turned, link
        if gain < 1:
            break
    return model


def _gauss_newton(model: Model, ridge: Feature, z: Array) -> Array:
    """New weights for the ridge, with the other terms refitted, and zeros where the data see nothing."""
    posterior = model.posterior
    slope = _slope(model, ridge)
    coefficients = np.zeros(len(z))
    coefficients[list(ridge.columns)] = ridge.coefficients
    matches = np.abs(z @ (slope * model.design.whitener.transposed(model.residual)))
    chosen = np.union1d(ridge.columns, np.argsort(-matches)[:10])
    tangents = model.design.whitener(z[chosen] * slope)
    explained = posterior.root @ (posterior.scales[:, None] * (model.matrix @ tangents.T))
    information = (tangents @ tangents.T - explained.T @ explained) / posterior.noise + 4 * np.eye(
        len(chosen)
    )
    covariance = np.linalg.inv(information)
    moved = coefficients[chosen] + covariance @ (tangents @ model.residual) / posterior.noise

    # The index's scale is free, so the largest weight is held and the others are judged against it.
    held = np.abs(moved).argmax()
    covariance -= np.outer(covariance[held], covariance[held]) / covariance[held, held]
    weak = np.flatnonzero(moved**2 < T("ridgez", 3.0) * np.diag(covariance))
    weak = weak[weak != held]
    moved -= covariance[:, weak] @ np.linalg.solve(covariance[np.ix_(weak, weak)], moved[weak])
    coefficients[chosen] = moved
    return coefficients


def _slope(model: Model, ridge: Feature) -> Array:
    """The fit's derivative along the ridge's index, by a central difference."""
    inputs, index = model.design.inputs, ridge.index(model.design.inputs.z)
    slope = np.zeros(len(index))
    for position, entry in enumerate(model.entries):
        features = entry.term.features
        if any(feature.direction == ridge.direction for feature in features):
            mean = model.posterior.mean[model.posterior.part(position)]
            for nudge in (_NUDGE, -_NUDGE):
                values = (
                    f.at(index + nudge) if f.direction == ridge.direction else inputs.values(f)
                    for f in features
                )
                slope += mean @ inputs.times(reduce(product, values), entry.term.dose) / (2 * nudge)
    return slope
