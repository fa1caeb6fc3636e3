"""Fitting the pilot: the dose first, then the outcome's terms and noise, then its coefficients on many rows."""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.core.doses import Doses
from e2bstat.core.pilot.design import Design, Inputs, Model
from e2bstat.core.pilot.evidence import Entry, Posterior
from e2bstat.core.pilot.expansion import Expansion
from e2bstat.core.pilot.noise import Whitener, shared_variance
from e2bstat.core.pilot.propensity import Propensity
from e2bstat.core.pilot.proposals import Library
from e2bstat.core.pilot.search import grow, select
from e2bstat.core.pilot.terms import DoseFactors, Feature, Term
from e2bstat.core.rows import Array, Block, MemoryRows, Rows
from e2bstat.core.tune import T
from e2bstat.core.warp import Warp

SEARCH_ROWS = 20_000
REFIT_ROWS = 250_000


@dataclass(frozen=True)
class Scaling:
    """Standardises the confounders that earlier ones do not determine, and puts them in a set order."""

    columns: Array
    centres: Array
    scales: Array

    @classmethod
    def fit(cls, sample: Block, shares: Array) -> "Scaling":
        centres = sample.confounders[0] + shares @ (sample.confounders - sample.confounders[0])
        centred = (sample.confounders - centres) * np.sqrt(shares)[:, None]
        covariance = centred.T @ centred
        columns, left = [], covariance.copy()
        for column in range(len(left)):
            if left[column, column] > max(1e-9 * covariance[column, column], (1e-14 * centres[column]) ** 2):
                left -= np.outer(left[column], left[column] / left[column, column])
                columns.append(column)
        kept = np.array(columns, dtype=np.intp)
        scales = np.sqrt(covariance.diagonal()[kept])
        with_dose = ((sample.dose - shares @ sample.dose) * np.sqrt(shares)) @ centred[:, kept] / scales
        # Signs and order that follow the data make the fit blind to how the user wrote the columns.
        order = np.argsort(-np.abs(with_dose), kind="stable")
        return cls(kept[order], centres[kept][order], np.copysign(scales, with_dose)[order])

    def __call__(self, block: Block) -> Array:
        z = np.ascontiguousarray(block.confounders.T[self.columns])
        z -= self.centres[:, None]
        z /= self.scales[:, None]
        return z


@dataclass(frozen=True)
class Pilot:
    """A Bayesian model of the outcome. Its inputs are the confounders and, last, the propensity."""

    scaling: Scaling
    factors: DoseFactors
    propensity: Propensity
    expansion: Expansion  # in the outcome's units
    sample: Block  # the rows searched, with the columns "residual" and "variance"
    shared: float  # the variance of a cluster's common shock

    def inputs(self, block: Block) -> Inputs:
        z = self.scaling(block)
        expected = block["propensity"] if "propensity" in block.columns else self.propensity(z)
        return Inputs(np.vstack([z, expected]), self.factors(block.dose))

    def dose_factors(self, dose: Array) -> Array:
        """(n, d): what the columns of a row's profile multiply."""
        factors = self.factors(dose)
        return np.vstack([factors[name] for name in self.expansion.doses]).T


def fit_pilot(rows: Rows, doses: Doses, seed: int) -> Pilot:
    large = rows.sample(REFIT_ROWS, seed)
    if "sample_weights" in large.columns:
        large = large.take(np.flatnonzero(large.sample_weights > 0))
    sample = MemoryRows(large).sample(SEARCH_ROWS, seed)
    shares = sample.sample_weights / sample.sample_weights.sum()
    scaling, factors = Scaling.fit(sample, shares), DoseFactors.of(doses)
    z = scaling(sample)

    plain = Library.of(Inputs(z, {"one": np.ones((1, len(sample)))}), len(z))
    propensity = Propensity.fit(sample.dose, shares, plain)
    inputs = replace(plain.inputs, z=np.vstack([z, propensity(z)]), factors=factors(sample.dose))
    library = Library.of(inputs, len(z), plain.lines)

    centre = shares @ sample["outcome"]
    groups = np.unique(sample["groups"], return_inverse=True)[1] if "groups" in sample.columns else None
    design = Design(inputs, sample["outcome"] - centre, shares, Whitener(shares / (shares @ shares), groups))
    model = design.fit(_standing(design, library)).tuned(3)
    if groups is not None:
        model = _rewhitened(model, np.ones(len(sample)))
    hints, leads = [propensity.direction], propensity.expansion.terms if T("leads", 1) else ()
    model = grow(model, library, 2, hints, leads)
    variance = _relative_variance(model, library)
    model = grow(_rewhitened(model, variance), library, int(T("rounds", 6)), (), leads).tuned(2)

    residual, noise = design.response - model.fitted(), model.posterior.noise
    sample = sample.with_columns(residual=residual, variance=noise * variance, propensity=inputs.z[-1])
    expansion = Expansion.of(model.posterior, model.design)
    pilot = Pilot(scaling, factors, propensity, expansion, sample, model.design.whitener.shared * noise)
    if len(large) > len(sample):
        pilot = replace(pilot, expansion=Expansion.of(_refitted(model, pilot, large, centre), model.design))
    return pilot


def _standing(design: Design, library: Library) -> list[Entry]:
    """The curve itself, every confounder's slope, and whatever else moves with the dose."""
    doubts = {
        "one": 1e3,
        "line": T("dline", 30),
        "spike": 30.0,
        "bend": T("dbend", 0.3),
        "waves": T("dwaves", 0.3),
        "ripples": 0.1,
    }
    entries = [design.standing(Term((), dose), doubts[dose]) for dose in design.inputs.factors]
    entries.append(design.standing(Term.of(library.block), T("dblock", 0.05)))
    propensity = library.lines[-1]
    if T("safety", 1):
        entries.append(design.standing(Term.of(propensity), T("dprop", 1.0)))
        entries.append(design.standing(Term.of(propensity, dose="line"), T("dpropa", 0.3)))
        if propensity.warp is not None:
            entries.append(design.standing(Term.of(propensity.shaped("waves")), T("dpropw", 0.3)))
    return entries


def _relative_variance(model: Model, library: Library) -> Array:
    """Each row's noise variance over the average, from a model of the residuals' size."""
    design, fitted = model.design, model.fitted()
    sizes = np.abs(design.response - fitted)
    if not T("hetero", 1):
        return np.ones(len(sizes))
    typical = design.shares @ sizes
    z = np.vstack([design.inputs.z, (fitted - fitted.mean()) / (fitted.std() + 1e-300)])
    even = Whitener(design.shares * design.count)
    sized = Design(Inputs(z, design.inputs.factors), sizes - typical, design.shares, even)
    terms = [Term((), dose) for dose in ("line", "waves", "spike") if dose in design.inputs.factors]
    if fitted.std() > 1e-6 * typical:
        mean = Feature("line", (len(z) - 1,), warp=Warp.fit(z[-1]))
        terms += [Term.of(mean), Term.of(mean.shaped("waves"))]
    costs = dict.fromkeys(terms, 3.0)
    costs |= {Term.of(line): 3.0 + np.log(len(z)) for line in library.lines[:30]}
    found = select(sized.fit([sized.standing(Term(()), 1.0)]), costs)
    variance = np.maximum(1 + found.fitted() / (typical + 1e-300), 0.35) ** 2
    return variance / (design.shares @ variance)


def _rewhitened(model: Model, variance: Array) -> Model:
    design = model.design
    groups, shared = design.whitener.groups, 0.0
    if groups is not None:
        residual = design.response - model.fitted()
        covariance, total = shared_variance(residual, design.shares, groups), design.shares @ residual**2
        shared = covariance / max(total - covariance, 0.01 * total, 1e-300)
    elif np.ptp(variance) < 1e-9:
        return model
    whitener = Whitener(design.shares * design.count / variance, groups, shared)
    return replace(design, whitener=whitener).fit(model.entries).tuned(2)


def _refitted(model: Model, pilot: Pilot, large: Block, centre: float) -> Posterior:
    """The model's posterior on more rows than were searched, with even noise."""
    if "groups" in large.columns:
        large = large.take(np.argsort(large["groups"], kind="stable"))
    weights = large.sample_weights
    count = weights.sum() ** 2 / (weights @ weights)
    terms = [entry.term for entry in model.entries]
    centres = dict(zip(pilot.expansion.terms, pilot.expansion.centres, strict=True))

    def sums(block: Block) -> tuple[Array]:
        inputs = pilot.inputs(block)
        groups = np.unique(block["groups"], return_inverse=True)[1] if "groups" in block.columns else None
        whitener = Whitener(
            block.sample_weights * count / weights.sum(), groups, model.design.whitener.shared
        )
        columns = [inputs.times(inputs.joint(t.features) - centres.get(t, 0.0), t.dose) for t in terms]
        matrix = whitener(np.vstack([*columns, block["outcome"] - centre]))
        return (matrix @ matrix.T,)

    (gram,) = MemoryRows(large).sum(sums)
    gain = count / model.design.count
    entries = tuple(entry._replace(floor=entry.floor / gain) for entry in model.entries)
    return Posterior(entries, gram[:-1, :-1], gram[-1, :-1], gram[-1, -1], count).tuned(4)
