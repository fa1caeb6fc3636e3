"""Which terms are worth an exact look, and what each must gain to be believed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from e2bstat.core.pilot.design import Inputs, Model
from e2bstat.core.pilot.steps import STEP_KINDS, best_steps
from e2bstat.core.pilot.terms import Feature, Term
from e2bstat.core.rows import Array
from e2bstat.core.tune import T
from e2bstat.core.warp import Warp, quantiles

_SCREENED = int(T("screened", 24))
_WIDEST = 40
_DEEPEST = 3
_KIND_COSTS = {"line": 0.0, "waves": 0.5, "bend": 0.5, "link": 1.0, "ripples": 1.5, "step": 3.5, "below": 3.5}
_DOSE_COSTS = {"one": 0.0, "line": 0.7, "spike": 0.7, "waves": 0.7, "bend": 1.5, "ripples": 2.0}


@dataclass(frozen=True)
class Library:
    """The features of single confounders. The first `observed` inputs are the user's own."""

    inputs: Inputs
    observed: int
    lines: tuple[Feature, ...]

    @classmethod
    def of(cls, inputs: Inputs, observed: int, known: Sequence[Feature] = ()) -> "Library":
        lines = list(known)
        for column in range(len(known), len(inputs.z)):
            values = inputs.z[column]
            binary = np.all((values == values.min()) | (values == values.max()))
            lines.append(Feature("line", (column,), warp=None if binary else Warp.fit(values)))
        return cls(inputs, observed, tuple(lines))

    @property
    def block(self) -> Feature:
        return Feature("block", tuple(range(self.observed)))

    @cached_property
    def _screen(self) -> tuple[list[Feature], Array, Array]:
        """Features, their rows, and where each feature's rows start."""
        features, rows = list(self.lines), list(self.inputs.z[:, None])
        for line in self.lines:
            if line.warp is not None:
                median = quantiles(line.index(self.inputs.z), np.array([0.5]))[0]
                features += [line.shaped("waves"), line.shaped("step", median)]
                rows += [self.inputs.values(features[-2])[1:], self.inputs.values(features[-1])]
        matrix = np.vstack(rows, dtype=np.float32)
        matrix -= matrix.mean(axis=1, keepdims=True)
        return features, matrix, np.cumsum([0, *map(len, rows)])

    def costed(self, model: Model, terms: Sequence[Term]) -> dict[Term, float]:
        """The more terms are like it, the more a term must gain. Directions already in use are few."""
        present = {entry.term for entry in model.entries}
        used = {f.direction for entry in model.entries if not entry.floor for f in entry.term.features}
        familiar, fresh = np.log(len(used) + 1), np.log(len(self.lines))

        def cost(term: Term) -> float:
            total = _DOSE_COSTS[term.dose]
            for feature in term.features:
                if feature.kind in _KIND_COSTS:
                    total += _KIND_COSTS[feature.kind]
                    total += min(familiar, fresh) if feature.direction in used else fresh
            return T("c0", 0.5) + T("cost", 0.75) * total

        return {term: cost(term) for term in terms if term not in present}

    def dense(self) -> list[Term]:
        """Terms in which every confounder has a small part."""
        if self.observed < 2:
            return []
        curved = tuple(line.columns[0] for line in self.lines[: self.observed] if line.warp is not None)
        terms = [Term.of(self.block, dose=dose) for dose in ("line", "spike", "waves")]
        if len(curved) > 1:
            terms.append(Term.of(Feature("squares", curved)))
        terms.append(Term.of(self.block, self.block))
        return [
            t for t in terms if t.dose in self.inputs.factors and self.inputs.width(t) <= T("densemax", 64)
        ]

    def screened(self, model: Model) -> list[Term]:
        """Products of one feature with a dose factor or a part of the model that match the residual best."""
        design, inputs = model.design, self.inputs
        features, matrix, starts = self._screen
        doses = [dose for dose in ("one", "line", "waves", "spike") if dose in inputs.factors]
        partners = [Term((), dose) for dose in doses]
        partners += [Term.of(line, dose=dose) for line in self.lines for dose in doses[:2]]
        if len(self.lines) <= 30:
            partners += [Term.of(feature) for feature in features if feature.kind == "step"]
        partners += [part for part in _parts(model) if inputs.width(part) <= 4]
        partners = list(dict.fromkeys(partners))
        rows = [inputs.times(inputs.joint(term.features), term.dose) for term in partners]
        others, edges = np.vstack(rows, dtype=np.float32), np.cumsum([0, *map(len, rows)])

        pull = design.whitener.transposed(model.residual) / np.sqrt(model.posterior.noise)
        matches = (matrix @ (others * pull.astype(np.float32)).T) ** 2
        matches /= matrix**2 @ (others**2 * design.whitener.precision.astype(np.float32)).T + 1e-3
        matches = np.add.reduceat(np.add.reduceat(matches, starts[:-1]), edges[:-1], axis=1)
        sizes = np.outer(np.diff(starts), np.diff(edges))
        ratio = np.maximum(matches / sizes, 1)
        gains = sizes * (ratio - 1 - np.log(ratio)) / 2
        gains -= [0.5 * np.log(len(self.lines)) * len(term.features) for term in partners]

        terms = []
        for flat in np.argsort(-gains, axis=None)[:_SCREENED]:
            feature, partner = features[flat // len(partners)], partners[flat % len(partners)]
            found = best_steps(design, feature, partner, pull) if feature.kind == "step" else [feature]
            terms += [Term.of(each, *partner.features, dose=partner.dose) for each in found]
        return terms

    def variants(self, model: Model, positions: Sequence[int]) -> list[Term]:
        """Terms one change away from some of the model's. These may be too like it for the screen to see."""
        terms = []
        for position in positions:
            term = model.entries[position].term
            if not term.features or any(feature.kind not in _KIND_COSTS for feature in term.features):
                continue
            terms += [Term(term.features, dose) for dose in self.inputs.factors if _near(term.dose, dose)]
            for place, feature in enumerate(term.features):
                rest = Term(term.features[:place] + term.features[place + 1 :], term.dose)
                changed = list(_reshaped(model, position, feature, rest))
                terms += [Term.of(other, *rest.features, dose=term.dose) for other in changed]
                if rest.features:
                    terms.append(rest)
        return [term for term in terms if self.inputs.width(term) <= _WIDEST]


def _near(dose: str, other: str) -> bool:
    return other not in ("bend", "ripples") or dose == {"bend": "line", "ripples": "waves"}[other]


def _reshaped(model: Model, position: int, feature: Feature, rest: Term) -> Iterator[Feature]:
    if feature.warp is None:
        return
    kinds = ["line", "waves"] if rest.features else ["line", "waves", "bend"]
    if feature.kind in ("waves", "link") and not rest.features:
        kinds.append("ripples")
    yield from (feature.shaped(kind) for kind in kinds)
    if feature.kind not in STEP_KINDS:
        yield from best_steps(model.design, feature, rest, model.partial_pull(position))


def _parts(model: Model) -> Iterator[Term]:
    """The model's products and their factors, from which longer products may grow."""
    for entry in model.entries:
        features = entry.term.features
        if not entry.floor and all(feature.kind in _KIND_COSTS for feature in features):
            for size in range(1, min(len(features), _DEEPEST - 1) + 1):
                for part in combinations(features, size):
                    yield from (Term(part, entry.term.dose), Term(part))
