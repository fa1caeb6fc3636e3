"""The functions of a formula that take or give categories. NaN, or a code of -1, is a missing value."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd

from e2bstat.inputs.columns import Column, Factor, as_factor, is_missing
from e2bstat.inputs.limits import MAX_LEVELS
from e2bstat.inputs.text import alphabetical, check_spelling, level_name
from e2bstat.rows.blocks import Array


def texts(values: list[str]) -> Factor:
    """A vector of text, as a factor."""
    codes, levels = pd.factorize(np.array(values, dtype=object))
    return Factor(codes, levels, "text")


def factor(x: Column, levels: Column | None = None) -> Factor:
    """R's `factor`. Numbers and text get sorted levels, whose order decides the event of an outcome.

    Given `levels` keep their order even if no row has them, and any other value is missing.
    """
    if levels is not None:
        (wanted, codes), names = _shared_codes(levels, x)
        if not len(wanted) or not np.array_equal(np.sort(wanted), np.unique(wanted[wanted >= 0])):
            raise ValueError("the levels must all differ, and none may be missing.")
        positions = np.full(len(names) + 1, -1)
        positions[wanted] = np.arange(len(wanted))
        return Factor(positions[codes], names[wanted], "formula")
    x = as_factor("the column", x)
    if x.origin in ("categorical", "formula") or len(x.levels) > MAX_LEVELS:
        return replace(x, origin="formula")
    order = sorted(range(len(x.levels)), key=lambda code: alphabetical(x.levels[code]))
    return _reordered(x, np.array(order, dtype=int))


def _reordered(x: Factor, order: Array) -> Factor:
    return Factor(np.append(np.argsort(order), -1)[x.codes], x.levels[order], "formula")


def coded(x: Column, *, levels: Column | None = None) -> Factor:
    """`C()`: as `factor`, but its second argument is a contrast in R and patsy, and never the levels."""
    return factor(x, levels)


def relevel(x: Column, ref: Column) -> Factor:
    """R's `relevel`: `ref` goes first. No weight changes, but an outcome's other level becomes its event."""
    if not isinstance(x, Factor) or len(ref) != 1:
        raise ValueError("give a factor and one of its levels, as in relevel(factor(x), 'a').")
    x, first = factor(x), None if is_missing(ref)[0] else level_name(factor(ref).levels[0])
    return _reordered(x, np.argsort([level_name(level) != first for level in x.levels], kind="stable"))


def crossed(x: Column, *others: Column) -> Factor:
    """A level, such as "west^2020", for each combination that some row has."""
    first, *rest = map(_with_text_levels, (x, *others))
    for second in rest:
        size = max(len(second.levels), 1)
        pairs = first.codes.astype(np.int64) * size + second.codes
        codes, uniques = pd.factorize(np.where(is_missing(first) | is_missing(second), np.nan, pairs))
        left, right = np.divmod(uniques.astype(np.int64), size)
        first = Factor(codes, first.levels[left] + "^" + second.levels[right], "formula")
    return first


def interaction(x: Column, *others: Column) -> Factor:
    """R's `interaction`: `crossed`, after a check of the spelling of each factor's levels."""
    for place, column in enumerate((x, *others), 1):
        check_text(f"argument {place}", column)
    return crossed(x, *others)


def check_text(name: str, x: Column) -> None:
    """Refuse misspelt levels of text, which can no longer be seen once it is part of a combination."""
    if isinstance(x, Factor) and x.origin == "text":
        check_spelling(name, x.without_unused().levels, "If these are its categories, make it categorical.")


def _with_text_levels(x: Column) -> Factor:
    """The column as a factor of text, quoted where joining it could make two combinations alike."""
    (codes,), names = _shared_codes(x)
    quoted = [repr(name) if {"^", "'", '"'} & set(name) else name for name in names]
    return Factor(codes, np.array(quoted, dtype=object), "formula")


def combine(*values: Column) -> Column:
    """R's `c`."""
    if not any(isinstance(value, Factor) for value in values):
        return np.concatenate([np.empty(0), *values])  # type: ignore[list-item]
    codes, levels = _shared_codes(*values)
    return Factor(np.concatenate(codes), levels, "text")


def equal(x: Column, y: Column) -> Array:
    left, right = _shared_codes(x, y)[0] if isinstance(x, Factor) or isinstance(y, Factor) else (x, y)
    return np.where(is_missing(x) | is_missing(y), np.nan, left == right)


def among(x: Column, table: Column) -> Array:
    """R's `%in%`. A missing value is in the table only if the table has a missing value."""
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
    """R's `cut`. Values outside the breaks are missing."""
    edges = cut_points(x, breaks)
    closed = np.where(include_lowest & (x == edges[0 if right else -1]), (1 if right else len(edges) - 1), 0)
    codes = np.where(closed, closed, np.searchsorted(edges, x, "left" if right else "right")) - 1
    codes[codes == len(edges) - 1] = -1
    if labels is None:
        labels = texts(_intervals(edges, include_lowest, right))
    elif isinstance(labels, np.ndarray) and labels.tolist() == [0]:  # labels = FALSE
        return np.where(codes < 0, np.nan, codes + 1)
    if len(labels) != len(edges) - 1:
        raise ValueError(f"there are {len(edges) - 1} intervals, but {len(labels)} labels.")
    intervals = as_factor("labels", labels)
    return Factor(np.append(intervals.codes, -1)[codes], intervals.levels, "formula")


def cut_points(x: Array, breaks: Array) -> Array:
    """The ends of the intervals. One number asks for that many, equally wide."""
    edges = _even_breaks(x, breaks[0]) if len(breaks) == 1 else np.sort(breaks)
    if not 2 <= len(edges) <= MAX_LEVELS + 1 or not (np.diff(edges) > 0).all():
        raise ValueError(f"the breaks must all differ, and make 1 to {MAX_LEVELS} intervals.")
    return edges


def _even_breaks(x: Array, count: float) -> Array:
    """As in R, equal intervals whose outer ends are moved out by a thousandth of the range."""
    observed = x[~np.isnan(x)]
    if not 2 <= count <= MAX_LEVELS or len(observed) == 0:
        raise ValueError(f"give 2 to {MAX_LEVELS} intervals, of a column that has values.")
    low, high = observed.min(), observed.max()
    margin = (high - low or abs(low) or 1) / 1000
    if low == high:
        return np.linspace(low - margin, high + margin, int(count) + 1)
    return np.r_[low - margin, np.linspace(low, high, int(count) + 1)[1:-1], high + margin]


def _intervals(edges: Array, include_lowest: bool, right: bool) -> list[str]:
    """Names such as "(0,35]", with as many digits as tell the breaks apart."""
    for digits in range(3, 18):
        ends = [f"{edge + 0:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(ends)) == len(ends):
            break
    names = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in itertools.pairwise(ends)]
    if include_lowest:
        outer = 0 if right else -1
        names[outer] = f"[{names[outer][1:-1]}]"
    return names


def _shared_codes(*values: Column) -> tuple[list[Array], Array]:
    """Each value's codes in one list of levels, which are matched by name."""
    positions: dict[str, int] = {}
    codes = []
    for value in values:
        x = as_factor("the column", value)
        recoded = [positions.setdefault(level_name(level), len(positions)) for level in x.levels]
        codes.append(np.array([*recoded, -1])[x.codes])
    return codes, np.array(list(positions), dtype=object)
