"""A study's balancing problem: its candidate constraints, their names and their tolerances."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from e2bstat.balance import kernels
from e2bstat.balance.collinearity import Collinearity, find_collinearity
from e2bstat.balance.constraints import Candidates, Constraints, choose_constraints
from e2bstat.balance.dual import solve_dual
from e2bstat.balance.levels import SCREENING_ROWS, DoseBins, Level, all_factors, find_levels
from e2bstat.balance.moments import MomentFunctions, Standardisation, is_power, moment_functions
from e2bstat.balance.newton import Solution
from e2bstat.balance.options import BalanceOptions
from e2bstat.balance.subsample import draw_subsample, sampling_fraction, thin, with_long_blocks
from e2bstat.inputs.messages import choices, shown
from e2bstat.inputs.study import Labels, Study, Term
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows, concatenate

WIDE = 800  # constraints, beyond which a solve takes seconds
LARGE_MULTIPLIERS = 5.0  # the L1 norm of λ below which the dose cannot have collapsed, so needs no check


@dataclass(frozen=True)
class Problem:
    """The entropy balancing problem of one study."""

    study: Study
    options: BalanceOptions
    candidates: Candidates
    gram: Array  # the correlations of the features and the dose functions
    tolerances: Array  # (n_crossed, P); infinite for a term that is unconstrained
    requested: Array  # the tolerances before any relaxation
    subsample: Block | None  # for the warm start

    @cached_property
    def constraints(self) -> Constraints:
        return choose_constraints(self.candidates, self.gram, self.tolerances)

    @property
    def functions(self) -> MomentFunctions:
        return self.candidates.functions

    @cached_property
    def names(self) -> list[str]:
        """The names of the features and then of the dose functions."""
        return self.functions.names(self.study.labels)

    def constraint_names(self) -> list[str]:
        """The name of each constraint that is imposed."""
        features, doses = self.names[: self.candidates.n_features], self.names[self.candidates.n_features :]
        crossed = [f"{dose}:{name}" for dose in doses[: self.candidates.n_crossed] for name in features]
        names = self.names + crossed
        return [names[index] for index in self.constraints.chosen]

    @property
    def wide(self) -> bool:
        """Whether a solve takes seconds, so that few can be tried."""
        return len(self.constraints.slack) > WIDE

    def solve(self) -> Solution:
        """Minimise the dual. Weights that keep only rows of nearly one dose do not count as converged."""
        solution = solve_dual(self.study.rows, self.constraints, self.gram, self.subsample)
        suspect = solution.converged and np.abs(solution.point.multipliers).sum() > LARGE_MULTIPLIERS
        return solution._replace(converged=False) if suspect and self.collapses_dose else solution

    @cached_property
    def collinearity(self) -> Collinearity | None:
        """The regression of the dose on the constrained features, if it is nearly exact."""
        constrained = np.flatnonzero(self.tolerances[0] < np.inf)
        return find_collinearity(self.gram, constrained, self.candidates.n_features)

    @property
    def collapses_dose(self) -> bool:
        """Whether the dose is so collinear with the features that balance would leave it no variance."""
        return self.collinearity is not None and not self.collinearity.allows(self.tolerances[0])

    @property
    def relaxed(self) -> Array:
        """(n_crossed, P): whether each tolerance is wider than was requested."""
        return self.tolerances > self.requested

    def is_exact(self, feature: int) -> bool:
        """Whether it must be uncorrelated with the dose, even if it is a reference level with no column."""
        if feature < self.candidates.n_features:
            return bool(self.tolerances[0, feature] == 0)
        return not self.options.tolerance

    @cached_property
    def factors(self) -> tuple[Term, ...]:
        """The factors that the user named, and those that came as plain dummies."""
        return all_factors(self.study, self._screening_sample)

    @cached_property
    def levels(self) -> list[Level]:
        """The levels of the two-valued features, indexed as if every reference level were a feature."""
        functions, dose = replace(self.functions, factors=self.factors), self.candidates.n_features
        center, scale = self.candidates.standard.center, self.candidates.standard.scale
        cuts = np.r_[center[:dose], np.full(len(self.factors) - len(self.functions.factors), 0.5)]
        bins = DoseBins(center[dose], scale[dose], functions.point_mass)
        return find_levels(self.study.rows, functions.features, cuts, bins, self._screening_sample)

    @cached_property
    def _screening_sample(self) -> Block:
        rows = self.study.rows if self.subsample is None else MemoryRows(self.subsample)
        return rows.sample(SCREENING_ROWS)

    def with_references(self, factors: tuple[Term, ...]) -> "Problem":
        """The problem as it was requested, with these factors' reference levels among the features."""
        if factors == self.functions.factors:
            return self
        return build_problem(self.study, self.options, self.functions.point_mass, factors)

    def on(self, rows: Rows) -> "Problem":
        """The same features and tolerances on a sample of the rows, standardised afresh."""
        study = replace(self.study, rows=rows)
        if len(rows) == len(self.study.rows):
            return replace(self, study=study, subsample=draw_subsample(rows, self.candidates.size))
        candidates = Candidates(self.functions, self.functions.standardise(rows))
        gram = _gram(candidates, rows, None)
        return replace(self, study=study, candidates=candidates, gram=gram, subsample=None)


def build_problem(
    study: Study, options: BalanceOptions, point_mass: float | None, factors: tuple[Term, ...] | None = None
) -> Problem:
    """The problem that the options ask for, with the reference levels of `factors` among its features.

    Exact balance implies that of the reference levels, so by default only a tolerance makes them features.
    """
    labels = study.labels
    if factors is None:
        factors = labels.factors if options.tolerance else ()
    functions = moment_functions(study, options, point_mass, factors, limited=True)
    n_features = len(labels.columns) + len(functions.products) + len(factors)
    fraction = sampling_fraction(study.rows, 2 * n_features + 1)
    standard, subsample = _standardise_and_thin(with_long_blocks(study.rows), functions, fraction)
    if not np.isfinite(standard.scale).all():
        name = functions.names(labels)[np.isfinite(standard.scale).argmin()]
        raise ValueError(f"{name} has values too large to square. Rescale it, or take its logarithm.")
    if standard.scale[n_features] == 0:
        raise ValueError(f"The dose {labels.dose} is constant on the rows that have weight. It must vary.")
    candidates = Candidates(functions, standard)
    tolerances, gram = _tolerances(labels, candidates, options), _gram(candidates, study.rows, subsample)
    return Problem(study, options, candidates, gram, tolerances, tolerances, subsample)


def _standardise_and_thin(
    rows: Rows, functions: MomentFunctions, fraction: float
) -> tuple[Standardisation, Block | None]:
    """The means and standard deviations, and any subsample, from one pass."""
    if not fraction:
        return functions.standardise(rows), None
    parts = rows.map(lambda block: (functions.power_sums(block), thin(block, fraction)))
    sums, thinned = zip(*parts, strict=True)
    return Standardisation.from_sums(sums), concatenate(thinned)


def _tolerances(labels: Labels, candidates: Candidates, options: BalanceOptions) -> Array:
    """(n_crossed, P): the requested bound on each feature's association with the dose."""
    tolerances = np.zeros((candidates.n_crossed, candidates.n_features))
    if isinstance(options.tolerance, Mapping):
        tolerances[:] = _by_name(options.tolerance, labels, candidates)
    else:
        tolerances[:] = options.tolerance or 0.0
    for feature, term in enumerate(candidates.functions.factors, candidates.first_reference):
        if term not in labels.terms and tolerances[0, term.columns].any():
            tolerances[:, feature] = np.inf  # the user never named the reference level of plain dummies
    for feature, product in enumerate(candidates.functions.products, len(labels.columns)):
        if is_power(product) and len(product) > options.moments:
            tolerances[:, feature] = np.inf  # of `marginal_moments`, so only its mean is constrained
    return tolerances


def _by_name(given: Mapping[str, float], labels: Labels, candidates: Candidates) -> list[float]:
    """Each feature's own entry; else its term's, or for a product the largest of its columns'; else zero."""
    functions = candidates.functions
    names = functions.names(labels)[: candidates.n_features]
    known = dict.fromkeys([*(term.name for term in labels.terms), *names])
    for name in given:
        if name not in known:
            raise ValueError(f"tolerance names {shown(name)}, which is not a term. {choices(name, known)}")
    of_term = {column: given.get(term.name, 0.0) for term in labels.terms for column in term.columns}
    of_column = [given.get(name, of_term.get(column, 0.0)) for column, name in enumerate(labels.columns)]
    defaults = of_column + [max(of_column[column] for column in product) for product in functions.products]
    tolerances = [given.get(name, default) for name, default in zip(names, defaults, strict=False)]
    for name, term in zip(names[candidates.first_reference :], functions.factors, strict=True):
        # The levels' imbalances sum to zero, so a reference level has to absorb what the others are allowed.
        has_slack = any(of_column[column] for column in term.columns)
        tolerances.append(given.get(name, given.get(term.name, np.inf if has_slack else 0.0)))
        if 0 < tolerances[-1] < np.inf and not has_slack:
            raise ValueError(
                f"tolerance names {term.reference!r}, whose balance follows from the other levels'. "
                f"Name the whole factor, {term.name!r}."
            )
    return tolerances


def _gram(candidates: Candidates, rows: Rows, subsample: Block | None) -> Array:
    """The correlations on the smallest sample that has full rank, since all the rows then have it too."""
    size = max(1024, 30 * candidates.n_marginal)
    source = rows if subsample is None else MemoryRows(subsample)
    samples = [source.sample(size)] if len(source) > 2 * size else []
    for sample in samples + ([] if subsample is None else [subsample]):
        gram = candidates.gram(MemoryRows(sample))
        full_rank = kernels.independent(gram, 1e-6).all() and gram.diagonal().min() > 1e-3
        if full_rank or len(sample) == len(rows):
            return gram
    return candidates.gram(rows)
