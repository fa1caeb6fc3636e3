"""The functions of a formula that take or give categories. NaN, or a code of -1, is a missing value."""

from dataclasses import replace

import numpy as np
import pandas as pd

from e2bstat.inputs.columns import Column, Factor, is_missing, read_factor
from e2bstat.inputs.limits import MAX_LEVELS
from e2bstat.inputs.text import alphabetical, check_spelling, level_name
from e2bstat.rows.blocks import Array


def texts(values: list[str]) -> Factor:
    codes, levels = pd.factorize(np.array(values, dtype=object))
    return Factor(codes, levels, "text")


def factor(x: Column, levels: Column | None = None) -> Factor:
    """The levels of numbers and of text are put in order, which decides the event of an outcome.

    As in R, given `levels` keep their order even if no row has them, and any other value is missing.
    """
    if levels is not None:
        (wanted, codes), names = _shared_codes(levels, x)
        if not len(wanted) or not np.array_equal(np.sort(wanted), np.unique(wanted[wanted >= 0])):
            raise ValueError("the levels must all differ, and none may be missing.")
        places = np.full(len(names) + 1, -1)
        places[wanted] = np.arange(len(wanted))
        return Factor(places[codes], names[wanted], "formula")
    found = x if isinstance(x, Factor) else read_factor("the column", x)
    if found.origin in ("categorical", "formula") or len(found.levels) > MAX_LEVELS:
        return replace(found, origin="formula")
    order = sorted(range(len(found.levels)), key=lambda code: alphabetical(found.levels[code]))
    return _reordered(found, np.array(order, dtype=int))


def _reordered(found: Factor, order: Array) -> Factor:
    return Factor(np.append(np.argsort(order), -1)[found.codes], found.levels[order], "formula")


def coded(x: Column, *, levels: Column | None = None) -> Factor:
    """C(), whose second argument is a coding in R and patsy, and never the levels."""
    return factor(x, levels)


def relevel(x: Column, ref: Column) -> Factor:
    """`ref` goes first. That changes no weight, but makes the other level of an outcome its event."""
    if not isinstance(x, Factor) or len(ref) != 1:
        raise ValueError("give a factor and one of its levels, as in relevel(factor(x), 'a').")
    found, wanted = factor(x), level_name(factor(ref).levels[0]) if not is_missing(ref)[0] else None
    return _reordered(
        found, np.argsort([level_name(level) != wanted for level in found.levels], kind="stable")
    )


def crossed(x: Column, *others: Column) -> Factor:
    """A level, such as "west^2020", for each combination that some row has."""
    first, *rest = map(_with_plain_levels, (x, *others))
    for second in rest:
        size = max(len(second.levels), 1)
        pairs = first.codes.astype(np.int64) * size + second.codes
        codes, found = pd.factorize(np.where(is_missing(first) | is_missing(second), np.nan, pairs))
        left, right = np.divmod(found.astype(np.int64), size)
        first = Factor(codes, first.levels[left] + "^" + second.levels[right], "formula")
    return first


def interaction(x: Column, *others: Column) -> Factor:
    for place, column in enumerate((x, *others), 1):
        check_text(f"argument {place}", column)
    return crossed(x, *others)


def check_text(name: str, x: Column) -> None:
    """Once text is part of a combination, its misspelt levels can no longer be seen."""
    if isinstance(x, Factor) and x.origin == "text":
        used = x.levels[np.unique(x.codes[x.codes >= 0])]
        check_spelling(name, dict.fromkeys(used, 1), "If these are its categories, make it categorical.")


def _with_plain_levels(x: Column) -> Factor:
    """As text, in quotes where joining it to other text could make two combinations alike."""
    (codes,), names = _shared_codes(x)
    quoted = [repr(name) if {"^", "'", '"'} & set(name) else name for name in names]
    return Factor(codes, np.array(quoted, dtype=object), "formula")


def combine(*values: Column) -> Column:
    if not any(isinstance(value, Factor) for value in values):
        return np.concatenate([np.empty(0), *values])  # type: ignore[list-item]
    codes, levels = _shared_codes(*values)
    return Factor(np.concatenate(codes), levels, "text")


def equal(x: Column, y: Column) -> Array:
    left, right = _shared_codes(x, y)[0] if isinstance(x, Factor) or isinstance(y, Factor) else (x, y)
    return np.where(is_missing(x) | is_missing(y), np.nan, left == right)


def among(x: Column, table: Column) -> Array:
    """As in R, a missing value is among the others only if one of them is missing."""
    if isinstance(x, Factor) or isinstance(table, Factor):
        left, right = _shared_codes(x, table)[0]
        return np.isin(left, right).astype(float)
    return (np.isin(x, table) | (np.isnan(x) & np.isnan(table).any())).astype(float)


def ifelse(test: Array, yes: Column, no: Column) -> Column:
    if len(test) == 1 and max(len(yes), len(no)) > 1:
        raise ValueError("the test must have a value for each row.")
    if not isinstance(yes, Factor) and not isinstance(no, Factor):
        return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))
    (first, second), levels = _shared_codes(yes, no)
    chosen = Factor(np.where(np.isnan(test), -1, np.where(test != 0, first, second)), levels, "text")
    return chosen.without_unused()


def cut(
    x: Array, breaks: Array, labels: Column | None = None, include_lowest: bool = False, right: bool = True
) -> Column:
    """Values outside the breaks are missing."""
    edges = edges_of(x, breaks)
    closed = np.where(include_lowest & (x == edges[0 if right else -1]), (1 if right else len(edges) - 1), 0)
    codes = np.where(closed, closed, np.searchsorted(edges, x, "left" if right else "right")) - 1
    codes[codes == len(edges) - 1] = -1
    if labels is None:
        labels = texts(_intervals(edges, include_lowest, right))
    elif isinstance(labels, np.ndarray) and labels.tolist() == [0]:  # labels = FALSE
        return np.where(codes < 0, np.nan, codes + 1)
    if len(labels) != len(edges) - 1:
        raise ValueError(f"there are {len(edges) - 1} intervals, but {len(labels)} labels.")
    named = labels if isinstance(labels, Factor) else read_factor("labels", labels)
    return Factor(np.append(named.codes, -1)[codes], named.levels, "formula")


def edges_of(x: Array, breaks: Array) -> Array:
    """The ends of the intervals. One number asks for that many, equally wide."""
    edges = _even_breaks(x, breaks[0]) if len(breaks) == 1 else np.sort(breaks)
    if not 2 <= len(edges) <= MAX_LEVELS + 1 or not (np.diff(edges) > 0).all():
        raise ValueError(f"the breaks must all differ, and make 1 to {MAX_LEVELS} intervals.")
    return edges


def _even_breaks(x: Array, count: float) -> Array:
    known = x[~np.isnan(x)]
    if not 2 <= count <= MAX_LEVELS or len(known) == 0:
        raise ValueError(f"give 2 to {MAX_LEVELS} intervals, of a column that has values.")
    low, high = known.min(), known.max()
    margin = (high - low or abs(low) or 1) / 1000
    if low == high:
        return np.linspace(low - margin, high + margin, int(count) + 1)
    return np.r_[low - margin, np.linspace(low, high, int(count) + 1)[1:-1], high + margin]


def _intervals(edges: Array, include_lowest: bool, right: bool) -> list[str]:
    """Names such as "(0,35]", with as many digits as tell the breaks apart."""
    spellings = (
        [f"{edge + 0:.{digits}g}".replace("inf", "Inf") for edge in edges] for digits in range(3, 18)
    )
    ends = next(names for names in spellings if len(set(names)) == len(names))
    last = len(ends) - 2
    return [
        ("[" if not right or (include_lowest and place == 0) else "(")
        + f"{ends[place]},{ends[place + 1]}"
        + ("]" if right or (include_lowest and place == last) else ")")
        for place in range(last + 1)
    ]


def _shared_codes(*values: Column) -> tuple[list[Array], Array]:
    """Each value's codes in one list of levels, which are matched by name."""
    places: dict[str, int] = {}
    codes = []
    for value in values:
        each = value if isinstance(value, Factor) else read_factor("the column", value)
        found = [places.setdefault(level_name(level), len(places)) for level in each.levels]
        codes.append(np.array([*found, -1])[each.codes])
    return codes, np.array(list(places), dtype=object)
