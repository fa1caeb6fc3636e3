"""Say why a study's balance constraints are infeasible, and what would work.

The violations of positivity that can be seen without solving come first. A tolerance overrides all of them
but a dose that is set per cluster.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from e2bstat.balance.collinearity import Collinearity
from e2bstat.balance.errors import BalanceError
from e2bstat.balance.feasibility import Threshold, smallest_tolerance
from e2bstat.balance.levels import Level
from e2bstat.balance.problem import Problem, build_problem
from e2bstat.balance.step import solve_positive
from e2bstat.inputs.messages import listing
from e2bstat.inputs.sentences import as_fixed_effects
from e2bstat.inputs.study import Term
from e2bstat.rows.blocks import Array, Block

SEPARATED_SHARE = 0.1  # of the rows, on each side of a split. A smaller group is left to the outcome model.
SEPARATED_ROWS = 10  # fewer can be separated by chance
MIN_RESIDUAL_DF = 20  # rows beyond one for each feature
NAMED_SHARE = 0.1  # a term is named if its multiplier is over this share of the largest
PANEL_LEVELS = 6  # a factor with this many may be a panel's units
OUTLIER_SHARE = 0.5  # of the dose's variance, on one row
OUTLIER_ROWS = 20  # among fewer, one row can hold that much by chance


def refuse_cluster_dose(problem: Problem, factors: tuple[Term, ...]) -> None:
    """Raise if the dose is constant within each level of a factor, and so cannot be told apart from it."""
    dose, gram = problem.candidates.n_features, problem.gram
    if dose in problem.constraints.chosen:  # it is not a linear function of the features
        return
    for term in factors:
        dummies, count = list(term.columns), len(term.columns)
        slopes = solve_positive(gram[np.ix_(dummies, dummies)] + 1e-11 * np.eye(count), gram[dummies, dose])
        if slopes.any() and gram[dose, dose] - slopes @ gram[dummies, dose] < 1e-8:
            raise BalanceError(
                f"Cannot balance {term.name}: the dose {problem.study.labels.dose} is constant within each "
                f"of its {count + 1} levels, as when a dose is set per cluster. Remove {term.name} from "
                "the confounders and use it as the clusters of the standard errors.",
                [term.name],
            )


def lacks_overlap(problem: Problem, levels: Sequence[Level]) -> bool:
    """Whether the confounders nearly determine the dose, or separate its range completely."""
    return problem.collapses_dose or bool(_separated(problem, levels))


def _separated(problem: Problem, levels: Sequence[Level]) -> list[Level]:
    """The levels that split the rows into two large groups whose ranges of doses do not overlap."""
    large = [level for level in levels if SEPARATED_SHARE <= level.share <= 1 - SEPARATED_SHARE]
    exact = [level for level in large if problem.is_exact(level.feature)]
    return [level for level in exact if level.separated and level.rows >= SEPARATED_ROWS]


def one_sided(problem: Problem, levels: Sequence[Level]) -> list[Level]:
    """The levels that need exact balance, but whose doses all lie on one side of the mean.

    Each feature gives its smaller such level. The largest of those come first.
    """
    infeasible = [level for level in levels if level.side and problem.is_exact(level.feature)]
    smaller = {level.feature: level for level in sorted(infeasible, key=lambda level: -level.rows)}
    return sorted(smaller.values(), key=lambda level: (-level.rows, level.value != 1))


def too_few_rows(problem: Problem) -> bool:
    """Whether the rows are so few that the features would nearly determine any dose."""
    features = int(np.count_nonzero(problem.constraints.chosen < problem.candidates.n_features))
    residual_df = len(problem.study.rows) - features
    return not problem.options.tolerance and residual_df < min(MIN_RESIDUAL_DF, features)


def infeasibility_error(problem: Problem) -> BalanceError:
    """The error for an infeasible problem: the terms at fault, the cause, and the smallest tolerance."""
    levels, problem = problem.levels, problem.with_references(problem.factors)
    unit = build_problem(problem.study, replace(problem.options, tolerance=1.0), problem.functions.point_mass)
    collinearity = unit.collinearity
    least = 0.0 if collinearity is None else collinearity.least_tolerance
    threshold = smallest_tolerance(problem.study.rows, unit.constraints, unit.gram, least)
    rows, constraints = len(problem.study.rows), len(problem.constraints.slack)
    remedy = "Use fewer terms or a narrower range of doses"
    if collinearity is not None and rows > 2 * constraints:
        terms = [unit.names[feature] for feature in collinearity.features[_largest(collinearity.slopes)]]
        cause = f"{listing(terms)}: {_describe_collinearity(problem, collinearity)}."
    elif at_fault := one_sided(problem, _separated(problem, levels) or levels):
        terms, remedy = [problem.names[level.feature] for level in at_fault], "Merge or remove the level"
        others = f" The same kind of fault is in {listing(terms[1:])}." if len(terms) > 1 else ""
        cause = f"{at_fault[0].name(problem.names)}: {at_fault[0].describe_side()}.{others}"
    else:
        terms = _terms_at_fault(unit, threshold.certificate) if threshold.certificate is not None else []
        if not terms and not problem.wide:
            terms = _terms_at_fault(problem, problem.solve().point.multipliers)
        whose = "its correlation" if len(terms) == 1 else "their correlations"
        reason = f"no weights on these {rows:,} rows can remove {whose} with {problem.study.labels.dose}"
        if rows <= 2 * constraints:
            reason = f"{rows:,} rows are too few for {constraints:,} constraints"
        cause = f"{listing(terms) or 'the confounders'}: {reason}."
    if not lacks_overlap(problem, levels) and not too_few_rows(problem):
        remedy += ", or use the default DoseResponse, whose outcome model adjusts for what is left"
    panel = fixed_effects_advice(problem, [j for j, name in enumerate(problem.names) if name in terms])
    message = f"Cannot balance {cause}{outlier_advice(problem)}{panel} {remedy}."
    return BalanceError(f"{message} {_tolerance_advice(threshold)}", terms, threshold.tolerance)


def fixed_effects_advice(problem: Problem, features: Sequence[int]) -> str:
    """A sentence that suggests fixed effects, if any of these features is a level of a factor with many."""
    at_fault = [term for term in problem.functions.factors if not set(term.columns).isdisjoint(features)]
    widest = max(at_fault, key=lambda term: len(term.columns), default=None)
    if widest is None or len(widest.columns) + 1 < PANEL_LEVELS:
        return ""
    return f" {as_fixed_effects(widest.name)}"


def outlier_advice(problem: Problem) -> str:
    """A sentence on any outlying dose. A typo or a code such as 999 drags the mean past whole levels."""
    rows, standard, index = problem.study.rows, problem.candidates.standard, problem.candidates.n_features
    center, scale = standard.center[index], standard.scale[index]

    def farthest(block: Block) -> tuple[float, float]:
        shares = block.sample_weights * ((block.dose - center) / scale) ** 2 / len(rows)
        return shares.max(), block.dose[shares.argmax()]

    share, dose = max(rows.map(farthest))
    if share < OUTLIER_SHARE or len(rows) < OUTLIER_ROWS:
        return ""
    name = problem.study.labels.dose
    return f" One row, with {name} = {dose:.6g}, holds {share:.0%} of the dose's variance: check it first."


def _tolerance_advice(threshold: Threshold) -> str:
    """A sentence on the tolerance that would work."""
    if threshold.tolerance is None:
        return "No tolerance helps: check for rows whose base weight is zero."
    claim = "is the smallest that weights can meet"
    if not threshold.is_smallest:
        claim = "can be met (there are too many terms to find the smallest)"
    return (
        f"The option tolerance={threshold.tolerance:g} {claim}, but it leaves correlations of that size with "
        "the dose: their confounding stays in any estimate that no outcome model adjusts."
    )


def _terms_at_fault(problem: Problem, certificate: Array) -> list[str]:
    """The features whose crossed constraints have the largest multipliers in the certificate."""
    crossed = problem.constraints.is_crossed
    _, features = problem.candidates.parents(problem.constraints.chosen[crossed])
    return list(dict.fromkeys(problem.names[feature] for feature in features[_largest(certificate[crossed])]))


def _largest(values: Array) -> Array:
    """The indices of the values that are large in size, the largest first."""
    sizes = np.abs(values)
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > NAMED_SHARE * sizes.max(initial=0.0))]


def _describe_collinearity(problem: Problem, collinearity: Collinearity) -> str:
    """The cause, as a clause of the error."""
    dose = problem.study.labels.dose
    if problem.candidates.n_features not in problem.constraints.chosen:
        return f"the dose {dose} is an exact linear function of the confounders"
    return (
        f"the confounders explain {min(collinearity.r_squared, 0.9999):.2%} of the variance of {dose}, so "
        "balance would keep only rows of nearly one dose"
    )
