"""How much input is accepted. docs/data.md states the same numbers."""

MAX_COLUMNS = 1000  # of the confounder matrix, with factors, splines and interactions expanded
MAX_LEVELS = 200  # of one factor
MAX_SUBGROUPS = 50
MAX_DEGREE = 20  # of poly() and bs()
MAX_SPLINE_DF = 200  # the df or the knots of bs() and ns()
MAX_SHIFTS = 200  # in one call of shift()
MAX_FORMULA_LENGTH = 100_000
MAX_OPERATIONS = 4000  # the calls and operators of a formula, where a sum counts as one
LARGEST = 1e100  # Sums of squares of larger numbers would overflow.


def check_columns(count: int, cause: str) -> None:
    """Refuse a confounder matrix that would be too wide."""
    if count > MAX_COLUMNS:
        raise ValueError(
            f"{cause} would make {count:,} confounder columns, and the limit is {MAX_COLUMNS:,}. "
            "Use fewer terms or interactions, or merge factor levels."
        )
