"""Fitting the pilot: the dose first, then the outcome's terms, then their coefficients on more rows."""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.core.doses import Doses
from e2bstat.core.pilot.design import Design, Inputs, Model
from e2bstat.core.pilot.doubt import passed_over, widened
from e2bstat.core.pilot.evidence import ABSENT, Entry, Posterior
from e2bstat.core.pilot.expansion import Expansion
from e2bstat.core.pilot.noise import Whitener, group_codes
from e2bstat.core.pilot.propensity import Propensity
from e2bstat.core.pilot.proposals import Library
from e2bstat.core.pilot.ridges import tangents
from e2bstat.core.pilot.scaling import Scaling
from e2bstat.core.pilot.search import grow, runners_up
from e2bstat.core.pilot.shape import with_shape
from e2bstat.core.pilot.terms import DoseFactors, Feature, Term
from e2bstat.core.pilot.unequal import relative_variance, rewhitened
from e2bstat.core.rows import Array, Block, MemoryRows, Rows

SEARCH_ROWS = 20_000
REFIT_ROWS = 250_000
# The least prior variance of the curve's own terms, in multiples of what the data resolve.
_CURVE_DOUBTS = {"one": 1e3, "spike": 30.0, "line": 3.0, "bend": 0.05, "waves": 0.05, "ripples": 0.1}


@dataclass(frozen=True)
class Reader:
    """Turns rows into the pilot's inputs: the standardised confounders and, last, the propensity."""

    scaling: Scaling
    factors: DoseFactors
    propensity: Propensity

    def __call__(self, block: Block) -> Inputs:
        z = self.scaling(block)
        expected = block["propensity"] if "propensity" in block.columns else self.propensity(z)
        return Inputs(np.vstack([z, expected]), self.factors(block.dose))


@dataclass(frozen=True)
class Pilot:
    """A Bayesian model of the outcome, in the outcome's units. It holds no rows."""

    read: Reader
    expansion: Expansion
    doubtful: Expansion  # with the terms that the search passed over
    noise: float  # the variance of a row's own noise
    shared: float  # and of its cluster's
    rows: float  # that its coefficients were fitted to, in effect
    searched_rows: float  # and that its terms were chosen on

    @property
    def doses(self) -> Doses:
        return self.read.factors.doses

    def dose_factors(self, dose: Array) -> Array:
        """(n, d): what the columns of a row's profile multiply."""
        factors = self.read.factors(dose)
        return np.vstack([factors[name] for name in self.expansion.doses]).T


def fit_pilot(rows: Rows, doses: Doses, seed: int) -> tuple[Pilot, Block]:
    """The pilot, and the rows that it searched, with the column "residual"."""
    large = rows.sample(REFIT_ROWS, seed)
    if "sample_weights" in large.columns:
        large = large.take(np.flatnonzero(large.sample_weights > 0))
    sample = MemoryRows(large).sample(SEARCH_ROWS, seed)
    shares = sample.sample_weights / sample.sample_weights.sum()
    read, library = _read(sample, shares, doses)

    centre = shares @ sample["outcome"]
    whitener = Whitener(shares / (shares @ shares), group_codes(sample))
    design = Design(library.inputs, sample["outcome"] - centre, shares, whitener)
    model = rewhitened(design.fit(_standing(design, library)).tuned(3), np.ones(len(sample)))
    model = grow(model, library, 2, [read.propensity.direction])
    model, shape = with_shape(rewhitened(model, relative_variance(model)), library.observed, centre)
    read = replace(read, factors=replace(read.factors, shape=shape))
    library = replace(library, inputs=model.design.inputs)
    model = grow(model, library, 6)
    turns = [model.design.standing(term, 3.0) for term in tangents(model)]
    model = model.with_entries([*model.entries, *turns]).tuned(2)

    doubted = passed_over(model, library)
    model = model.with_entries(
        [*model.entries, *(entry._replace(variance=ABSENT, floor=ABSENT) for entry in doubted)]
    )
    posterior = model.posterior
    if len(large) > len(sample):
        longer = model.with_entries([*model.entries, *runners_up(model, library)])
        posterior = _refitted(longer, doubted, read, large, centre)
    expansion, doubtful = (
        Expansion.of(each, model.design) for each in (posterior, widened(posterior, doubted))
    )
    pilot = Pilot(
        read,
        expansion,
        doubtful,
        posterior.noise,
        model.design.whitener.shared * posterior.noise,
        posterior.count,
        design.count,
    )
    return pilot, sample.with_columns(residual=design.response - model.fitted())


def _read(sample: Block, shares: Array, doses: Doses) -> tuple[Reader, Library]:
    scaling = Scaling.fit(sample, shares)
    z = scaling(sample)
    plain = Library.of(Inputs(z, {"one": np.ones((1, len(sample)))}), len(z))
    read = Reader(scaling, DoseFactors.of(doses), Propensity.fit(sample.dose, shares, plain))
    inputs = replace(plain.inputs, z=np.vstack([z, read.propensity(z)]), factors=read.factors(sample.dose))
    return read, replace(Library.of(inputs, len(z), plain.lines), leads=read.propensity.expansion.terms)


def _standing(design: Design, library: Library) -> list[Entry]:
    """The curve itself, and every confounder's slope."""
    entries = [design.standing(Term((), dose), _CURVE_DOUBTS[dose]) for dose in design.inputs.factors]
    if library.observed:
        entries.append(design.standing(Term.of(library.block), 0.05))
    if library.observed > 1:
        # Shrinking the slopes along the direction that predicts the dose would leave confounding behind.
        z, expected = design.inputs.z[:-1], design.inputs.z[-1]
        direction = np.linalg.solve(z @ z.T + 10 * np.eye(len(z)), z @ expected)
        entries.append(
            design.standing(Term.of(Feature("fixed", library.block.columns, tuple(direction))), 3.0)
        )
    return entries


def _refitted(model: Model, doubted: list[Entry], read: Reader, large: Block, centre: float) -> Posterior:
    """The posterior on more rows than were searched, which may now show the terms that were passed over."""
    if "groups" in large.columns:
        large = large.take(np.argsort(large["groups"], kind="stable"))
    total = large.sample_weights.sum()
    count, shared = total**2 / (large.sample_weights @ large.sample_weights), model.design.whitener.shared
    centres = {entry.term: model.design.centre(entry.term) for entry in model.entries}

    def sums(block: Block) -> tuple[Array]:
        inputs = read(block)
        columns = [inputs.times(inputs.joint(t.features) - middle, t.dose) for t, middle in centres.items()]
        whiten = Whitener(block.sample_weights * count / total, group_codes(block), shared)
        matrix = whiten(np.vstack([*columns, block["outcome"] - centre]))
        return (matrix @ matrix.T,)

    (gram,) = MemoryRows(large).sum(sums)
    growth = count / model.design.count
    entries = tuple(e._replace(floor=e.floor / growth) for e in widened(model.posterior, doubted).entries)
    posterior = Posterior(entries, gram[:-1, :-1], gram[-1, :-1], gram[-1, -1], count).tuned(4)
    return posterior.only(posterior.worthwhile()).tuned(2)
