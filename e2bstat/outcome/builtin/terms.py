"""The model's terms, and their design matrix."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from e2bstat.outcome.builtin.loops import cross
from e2bstat.rows.blocks import Array

Features = dict[str, Array]  # by name, each of shape (terms, functions, n)
Loadings = dict[str, Array]  # by the same names, each of shape (sums, terms, functions)
PROGNOSTIC = 1  # the place among a row's `row_curves` of the terms without the dose


class Kind(NamedTuple):
    """Exchangeable terms: for each confounder or group of features, its functions times the dose's."""

    features: str
    dose: str = "one"
    prior: str = "unseen"  # which of the settings gives its prior variance


CURVE = (
    Kind("one", "one", "wide"),
    Kind("one", "line", "wide"),
    Kind("one", "rank", "wide"),
    Kind("one", "mass", "wide"),
    Kind("one", "bend", "curve"),
    Kind("one", "waves", "curve"),
    Kind("one", "ripples", "curve"),
)
ADDITIVE = (Kind("slope"), Kind("square"), Kind("curve"))
# With a free slope on the expected dose, shrinking the other terms biases the curve at second order only.
# Its straight part has its own: the rest holds a little of each row's dose, and would take some effect.
EXPECTED = (
    *(Kind(f"expected {name}", prior="wide") for name in ("rank", "dose", "straight")),
    Kind("expected curve"),
)
JOINT = (Kind("broad"), Kind("medium"), Kind("fine"))
SINGLE_INDEX = (
    Kind("index trend"),
    Kind("index curve"),
    Kind("index turn"),
    Kind("index trend", "bounded"),
    Kind("index curve", "bounded"),
)
# "shape" is a first estimate of the curve: these terms scale it up and down.
MODIFIERS = (
    Kind("bounded", "bounded"),
    Kind("square", "bounded"),
    Kind("bounded", "shape"),
    Kind("square", "shape"),
    Kind("broad", "waves"),
    Kind("broad", "shape"),
    Kind("medium", "shape"),
    Kind("bounded", "mass"),
    Kind("expected rank", "bounded"),
    Kind("expected rank", "waves"),
)
# What the trees add has a free slope, which stacks it with the smooth terms. "score" is the two together.
BOOSTED = (
    Kind("trees", prior="wide"),
    Kind("score curve"),
    *(Kind("score", dose) for dose in ("bounded", "shape", "waves")),
    Kind("score curve", "shape"),
    Kind("expected rank", "shape"),
    Kind("expected curve", "shape"),
)
_STRAIGHT = (CURVE[0], ADDITIVE[0], *EXPECTED[:3])


@dataclass(frozen=True)
class Design:
    """Kinds of terms, with each feature centred and each term scaled to variance one."""

    kinds: tuple[Kind, ...]
    doses: Mapping[str, Array]  # coefficients on the basis
    centres: Mapping[str, Array]  # (terms, functions, 1)
    scales: tuple[Array, ...]  # (terms, 1, 1) for each kind

    @classmethod
    def fit(
        cls,
        kinds: Sequence[Kind],
        features: Features,
        doses: Mapping[str, Array],
        at_rows: Array,
        shares: Array,
    ) -> "Design":
        """`at_rows`, (n, k), is the basis at the rows' doses."""
        kept = tuple(kind for kind in kinds if features[kind.features].size and len(doses[kind.dose]))
        centres = {
            name: (features[name] @ shares)[..., None] * (name != "one")
            for name in dict.fromkeys(kind.features for kind in kept)
        }
        squares = {name: _squares_about(features[name], centre) for name, centre in centres.items()}
        along = {name: shares * np.sum(each**2, axis=0) for name, each in _at(at_rows, doses, kept).items()}
        variances = (squares[kind.features] @ along[kind.dose] for kind in kept)
        scales = tuple(1 / np.sqrt(variance + 1e-14)[:, None, None] for variance in variances)
        return cls(kept, doses, centres, scales)

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        """For each kind, its terms, its functions of the confounders, and its functions of the dose."""
        return [(*self.centres[kind.features].shape[:2], len(self.doses[kind.dose])) for kind in self.kinds]

    @cached_property
    def starts(self) -> Array:
        return np.cumsum([0, *map(math.prod, self.shapes)])

    def parts(self, values: Array) -> Iterator[tuple[Kind, Array, Array]]:
        """Each kind, its scales, and a view of its share of `values`, whose first axis is the column."""
        for kind, scale, shape, start in zip(self.kinds, self.scales, self.shapes, self.starts, strict=False):
            yield kind, scale, values[start : start + math.prod(shape)].reshape(*shape, *values.shape[1:])

    def nonlinear_df(self, edf: Array) -> float:
        """The degrees of freedom in terms of the confounders alone, beyond their slopes."""
        curved = (part for kind, _, part in self.parts(edf) if kind.dose == "one" and kind not in _STRAIGHT)
        return sum(part.sum() for part in curved)

    def matrix(self, features: Features, at_rows: Array, out: Array | None = None) -> Array:
        """(columns, n), written to `out` if there is one. A factor on a row of `at_rows` scales its terms."""
        out = np.empty((self.starts[-1], len(at_rows))) if out is None else out
        doses = _at(at_rows, self.doses, self.kinds)
        for kind, scale, part in self.parts(out):
            values, centre = _flat(features[kind.features]), self.centres[kind.features]
            cross(values, centre.ravel(), scale.repeat(part.shape[1]), doses[kind.dose], _flat(part))
        return out

    def averaged(self, features: Features, at_places: Array, weights: Array) -> Array:
        """(columns, places): `matrix` at each place, summed over the rows under `weights`, (n, places)."""
        out = np.empty((self.starts[-1], len(at_places)))
        sums = {
            name: features[name] @ weights - centre * weights.sum(axis=0)
            for name, centre in self.centres.items()
        }
        for kind, scale, part in self.parts(out):
            part[:] = (scale * sums[kind.features])[:, :, None] * (self.doses[kind.dose] @ at_places.T)
        return out

    def collapsed(self, coefficients: Array) -> tuple[Array, Loadings]:
        """A fit as d functions of the dose, (d, k), and the features' loadings on them.

        The first function is the one that all rows share.
        """
        names = dict.fromkeys(kind.dose for kind in self.kinds if kind.features != "one")
        mixing = np.vstack([np.zeros_like(self.doses["one"]), *(self.doses[name] for name in names)])
        starts = dict(zip(names, np.cumsum([1, *(len(self.doses[name]) for name in names)]), strict=False))
        loadings = {name: np.zeros((len(mixing), *centre.shape[:2])) for name, centre in self.centres.items()}
        loadings["one"][0] = 1.0
        for kind, scale, part in self.parts(coefficients):
            scaled = part * scale
            if kind.features == "one":
                mixing[0] += scaled[0, 0] @ self.doses[kind.dose]
            else:
                own = slice(starts[kind.dose], starts[kind.dose] + part.shape[2])
                loadings[kind.features][own] += np.moveaxis(scaled, 2, 0)
                loadings["one"][own, 0, 0] -= np.sum(scaled * self.centres[kind.features], axis=(0, 1))
        return mixing, loadings


def _at(at_rows: Array, doses: Mapping[str, Array], kinds: Sequence[Kind]) -> dict[str, Array]:
    """The functions of the dose that these kinds use, at the rows, from one product."""
    used = {kind.dose: doses[kind.dose] for kind in kinds}
    values = np.vstack([*used.values()]) @ at_rows.T
    return dict(zip(used, np.split(values, np.cumsum([*map(len, used.values())])), strict=False))


def _flat(values: Array) -> Array:
    return np.ascontiguousarray(values).reshape(-1, values.shape[-1])


def _squares_about(values: Array, centre: Array) -> Array:
    """(terms, n): each term's sum of squares over its functions."""
    centred = values - centre
    return np.einsum("tfn,tfn->tn", centred, centred)
