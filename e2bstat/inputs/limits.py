"""How much input is accepted. docs/data.md states the same numbers."""

from e2bstat.options import BalanceOptions
from e2bstat.study import Labels

MAX_COLUMNS = 1000  # of the confounder matrix, with factors, splines and interactions expanded
MAX_CONSTRAINTS = 4000
MAX_LEVELS = 200  # of one factor
MAX_SUBGROUPS = 50
MAX_DEGREE = 20  # the degree or df of poly(), bs() and ns()
MAX_FORMULA_LENGTH = 100_000
LARGEST = 1e100  # Sums of squares of larger numbers would overflow.


def check_columns(count: int, cause: str) -> None:
    """Refuse a confounder matrix that would be too wide."""
    if count > MAX_COLUMNS:
        raise ValueError(
            f"{cause} would make {count:,} confounder columns, and the limit is {MAX_COLUMNS:,}. "
            "Use fewer terms or interactions, or merge factor levels."
        )


def check_constraints(labels: Labels, options: BalanceOptions, continuous: int = 0) -> None:
    """Refuse options that make too many constraints, when at least `continuous` columns are not binary."""
    count, pairs = len(labels.columns), 0
    if options.interactions:
        widths = [len(term.columns) for term in labels.factors]
        pairs = (count * (count - 1) - sum(width * (width - 1) for width in widths)) // 2
    crossed = count + continuous * (options.moments - 1) + pairs
    uncrossed = continuous * max(options.marginal_moments - options.moments, 0) + options.marginal_moments
    if (size := 2 * crossed + uncrossed) > MAX_CONSTRAINTS:
        raise ValueError(
            f"{count:,} confounder columns with moments={options.moments} and interactions="
            f"{options.interactions} make at least {size:,} constraints, and the limit is "
            f"{MAX_CONSTRAINTS:,}. Use fewer confounders or moments, or name the interactions that matter "
            "in the formula."
        )
