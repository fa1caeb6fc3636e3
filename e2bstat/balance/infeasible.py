"""Say why a study cannot be balanced, and what would work."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from e2bstat.balance.collinearity import Collinearity
from e2bstat.balance.errors import BalanceError
from e2bstat.balance.feasibility import Threshold, smallest_tolerance
from e2bstat.balance.levels import Level
from e2bstat.balance.overlap import apart, dose_is_fixed, too_few_rows
from e2bstat.balance.problem import Problem, set_up
from e2bstat.inputs.messages import listing
from e2bstat.inputs.sentences import as_fixed_effects
from e2bstat.inputs.study import Term
from e2bstat.rows.blocks import Array, Block

BLAME_SHARE = 0.1  # of the largest multiplier
PANEL_LEVELS = 6  # a factor with this many may be a panel's units
FAR_SHARE = 0.5  # of the dose's variance, on one row
FAR_ROWS = 20  # among fewer, one row can hold that much by chance


def refuse_cluster_dose(problem: Problem, factors: tuple[Term, ...]) -> None:
    """A dose that is constant within each level of a factor cannot be told apart from that factor."""
    dose, place = problem.study.labels.dose, problem.candidates.width
    if place in problem.constraints.chosen:
        return
    for term in factors:
        if problem.implied(np.array([place]), np.array(term.columns)).any():
            raise BalanceError(
                f"Cannot balance {term.name}: the dose {dose} is constant within each of its "
                f"{len(term.columns) + 1} levels, as when a dose is set per cluster. Remove {term.name} from "
                "the confounders and use it as the clusters of the standard errors.",
                [term.name],
            )


def explain(problem: Problem, factors: tuple[Term, ...], levels: list[Level]) -> BalanceError:
    """The error for a problem that has failed."""
    problem = problem.with_references(factors)
    loose = set_up(
        problem.study, replace(problem.options, tolerance=1.0), problem.candidates.functions.point_mass
    )
    collinearity = loose.collinearity
    least = 0.0 if collinearity is None else collinearity.least_tolerance
    threshold = smallest_tolerance(problem.study.rows, loose.constraints, loose.gram, least)
    stuck = one_sided(problem, apart(problem, levels) or levels)
    terms = [problem.names[level.feature] for level in stuck]
    if collinearity is not None and len(problem.study.rows) > 2 * len(problem.constraints.slack):
        terms = [loose.names[feature] for feature in collinearity.features[_strongest(collinearity.slopes)]]
        cause, stuck = f"{listing(terms)}: {_describe_collinearity(problem, collinearity)}.", []
    elif stuck:
        others = f" The same kind of fault is in {listing(terms[1:])}." if len(terms) > 1 else ""
        cause = f"{stuck[0].name(problem.names)}: {stuck[0].describe_side()}.{others}"
    else:
        terms = _blamed(loose, threshold.blame) if threshold.blame is not None else []
        if not terms and not problem.wide:
            terms = _blamed(problem, problem.solve().point.multipliers)
        cause = f"{listing(terms) or 'the confounders'}: {_general_cause(problem, len(terms))}."
    remedy = "Merge or remove the level" if stuck else "Use fewer terms or a narrower range of doses"
    if not dose_is_fixed(problem, levels) and not too_few_rows(problem):
        remedy += ", or use the default DoseResponse, whose outcome model adjusts for what is left"
    panel = fixed_effects_advice(problem, [j for j, name in enumerate(problem.names) if name in terms])
    message = f"Cannot balance {cause}{far_dose(problem)}{panel} {remedy}. {_tolerance_advice(threshold)}"
    return BalanceError(message, terms, threshold.tolerance)


def fixed_effects_advice(problem: Problem, features: Sequence[int]) -> str:
    """A sentence, if any of these features is a level of a factor that has many."""
    at_fault = [term for term in problem.factors if not set(term.columns).isdisjoint(features)]
    widest = max(at_fault, key=lambda term: len(term.columns), default=None)
    if widest is None or len(widest.columns) + 1 < PANEL_LEVELS:
        return ""
    return f" {as_fixed_effects(widest.name)}"


def one_sided(problem: Problem, levels: list[Level]) -> list[Level]:
    """The smallest such level of each feature that must be balanced exactly; the largest of those first."""
    found = [level for level in levels if level.side and problem.is_exact(level.feature)]
    smallest = {level.feature: level for level in sorted(found, key=lambda level: -level.rows)}
    return sorted(smallest.values(), key=lambda level: (-level.rows, level.value != 1))


def _tolerance_advice(threshold: Threshold) -> str:
    if threshold.tolerance is None:
        return "No tolerance helps: check for rows whose base weight is zero."
    rank = (
        "is the smallest that weights can meet"
        if threshold.smallest
        else "can be met (there are too many terms to find the smallest)"
    )
    return (
        f"The option tolerance={threshold.tolerance:g} {rank}, but it leaves correlations of that size with "
        "the dose: their confounding stays in any estimate that no outcome model adjusts."
    )


def _blamed(problem: Problem, direction: Array) -> list[str]:
    crossed = problem.constraints.crossed
    _, features = problem.candidates.factors(problem.constraints.chosen[crossed])
    return list(dict.fromkeys(problem.names[feature] for feature in features[_strongest(direction[crossed])]))


def _strongest(values: Array) -> Array:
    """The places of the values that are large in size, the largest first."""
    pull = np.abs(values)
    return np.argsort(-pull, kind="stable")[: np.count_nonzero(pull > BLAME_SHARE * pull.max(initial=0.0))]


def _describe_collinearity(problem: Problem, collinearity: Collinearity) -> str:
    dose = problem.study.labels.dose
    if problem.candidates.width not in problem.constraints.chosen:
        return f"the dose {dose} is an exact linear function of the confounders"
    return (
        f"the confounders explain {min(collinearity.explained, 0.9999):.2%} of the variance of {dose}, so "
        "balance would keep only rows of nearly one dose"
    )


def far_dose(problem: Problem) -> str:
    """A slip or a code such as 999 drags the mean past whole levels, which are then not to blame."""
    rows, standard, place = problem.study.rows, problem.candidates.standard, problem.candidates.width
    center, scale = standard.center[place], standard.scale[place]

    def farthest(block: Block) -> tuple[float, float]:
        shares = block.sample_weights * ((block.dose - center) / scale) ** 2 / len(rows)
        return shares.max(), block.dose[shares.argmax()]

    share, dose = max(rows.map(farthest))
    if share < FAR_SHARE or len(rows) < FAR_ROWS:
        return ""
    return (
        f" One row, with {problem.study.labels.dose} = {dose:.6g}, holds {share:.0%} of the dose's variance: "
        "check it first."
    )


def _general_cause(problem: Problem, terms: int) -> str:
    rows, constraints, dose = (
        len(problem.study.rows),
        len(problem.constraints.slack),
        problem.study.labels.dose,
    )
    if rows <= 2 * constraints:
        return f"{rows:,} rows are too few for {constraints:,} constraints"
    whose = "its correlation" if terms == 1 else "their correlations"
    return f"no weights on these {rows:,} rows can remove {whose} with {dose}"
