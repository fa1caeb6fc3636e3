"""Telling real categories from text that was misread: numbers, dates, identifiers and misspelt levels."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NoReturn

from e2bstat.inputs.limits import MAX_LEVELS
from e2bstat.inputs.messages import shown, spelt
from e2bstat.inputs.sentences import as_fixed_effects

FEW_CODES = 20  # Up to this many whole numbers in a text column are taken as the names of categories.

_PLAIN_NUMBER = re.compile(r"[+-]?(?>\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_NUMBER_LIKE = re.compile(r"""[\s<>≤≥=~('"$€£¥+\-−–]*[.,]?\d[\d.,'’\s]*+([eE][+-]?\d+)?[\s%$€£¥)*"\-]*""")
_CODE = re.compile(r"-?\d+(\.0)?|\d+\s*\+|[<>≤≥]=?\s*\d+|\d+\s*[-–]\s*\d+")  # 3, 3+, <5, 5-9
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?|\d{1,2}:\d\d(:\d\d)?")
_PLACEHOLDERS = {".", "?", "nan", "<na>", "null", "#n/a", "#value!", "#div/0!", "#ref!", "#name?", "#num!"}


def level_name(level: Any) -> str:
    """A level as text, with 2.0 written as 2."""
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)


def level_order(level: Any) -> tuple[bool, float, str]:
    """A sort key that does not depend on the column's type: numbers by value, then the rest by name."""
    name = level_name(level)
    return (False, float(name), name) if _PLAIN_NUMBER.fullmatch(name) else (True, 0.0, name)


def alphabetical(level: Any) -> tuple[bool, float, str]:
    """`level_order` without regard to case, as R sorts a factor's levels."""
    return level_order(level_name(level).casefold())


def refuse_text(name: str, levels: Collection[Any]) -> NoReturn:
    """Refuse text where numbers are needed."""
    example = _first_non_number(levels)
    advice = f"For one category against the rest, write I({name} == {shown(example)})."
    if any(looks_like_numbers(level) or _normalised(level) in _PLACEHOLDERS for level in levels):
        advice = _reread_advice()
    raise ValueError(f"{shown(name)} must hold numbers, but holds text such as {shown(example)}. {advice}")


def looks_like_numbers(level: Any) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(str(level).strip()))


def check_levels(name: str, counts: Mapping[Any, int], origin: str, levels: int, rows: int) -> None:
    """Refuse what cannot be meant as a factor. `counts` gives rows by level, or by the first levels."""
    if origin != "formula":
        _check_not_numbers(name, counts, origin)
    if levels > MAX_LEVELS or levels > max(10, rows / 2):
        panel = f" {as_fixed_effects(name)}" if levels < rows else ""
        raise ValueError(
            f"{shown(name)} has {levels:,} levels in {rows:,} rows, such as "
            f"{shown(level_name(next(iter(counts))))}. A factor may have at most {MAX_LEVELS} levels, and "
            "needs two rows a level on average. Leave it out if it is an identifier, or merge its levels."
            + panel
        )
    if origin == "text":
        check_spelling(name, counts, _factor_advice(name))


def _first_non_number(levels: Collection[Any]) -> Any:
    """The level that kept a column from being read as numbers, or else the first level."""
    return min(levels, key=lambda level: bool(_PLAIN_NUMBER.fullmatch(str(level).strip())))


def _mostly(pattern: re.Pattern[str], counts: Mapping[Any, int]) -> bool:
    """Whether most of the levels, or most of the rows, match the pattern."""
    matching = [count for level, count in counts.items() if pattern.fullmatch(str(level).strip())]
    return 2 * len(matching) > len(counts) or 2 * sum(matching) > sum(counts.values())


def _factor_advice(name: str) -> str:
    return f"If these are its categories, write {spelt('C', r='factor')}({name}) in a formula."


def _reread_advice() -> str:
    options = spelt("decimal=, thousands=, na_values= or skiprows=", r="dec, na.strings or skip")
    return f"Read the file again with the right {options}, or mend the cells."


def _check_not_numbers(name: str, counts: Mapping[Any, int], origin: str) -> None:
    """Refuse a factor whose levels look like dates or measurements, and not like the codes of categories."""
    names = [str(level).strip() for level in counts]
    if origin == "categorical" and (len(names) <= FEW_CODES or all(map(_CODE.fullmatch, names))):
        return
    if _mostly(_DATE, counts):
        raise ValueError(
            f"{shown(name)} holds dates or times, such as {shown(next(filter(_DATE.fullmatch, names)))}. "
            f"Turn them into numbers, such as days since a start. {_factor_advice(name)}"
        )
    padded = any(re.fullmatch(r"0\d+", level) for level in names)  # as in postal codes
    if (padded or len(names) <= FEW_CODES) and all(map(_CODE.fullmatch, names)):
        return
    if _mostly(_NUMBER_LIKE, counts):
        raise ValueError(
            f"{shown(name)} looks like numbers but was read as text, such as "
            f"{shown(_first_non_number(counts))}. {_reread_advice()} {_factor_advice(name)}"
        )


def check_spelling(name: str, levels: Iterable[Any], advice: str) -> None:
    """Refuse levels that stand for a missing value, or for another level."""
    seen: dict[str, Any] = {}
    for level in levels:
        plain = _normalised(level)
        if plain in _PLACEHOLDERS:
            raise ValueError(
                f"{shown(name)} has the value {shown(level)}, which looks like a missing one. Pass it in "
                f"{spelt('na_values=', r='na.strings')} when you read the file. {advice}"
            )
        if plain in seen:
            raise ValueError(
                f"{shown(name)} has the values {shown(seen[plain])} and {shown(level)}, which differ only in "
                "spaces, case, encoding or a stray mark. Make them the same, as with "
                f"{spelt('.str.strip().str.lower()', r='tolower(trimws(x))')}. {advice}"
            )
        seen[plain] = level


def _normalised(level: Any) -> str:
    """A level's name without case, stray spaces, stray punctuation or invisible characters."""
    words = " ".join(unicodedata.normalize("NFKC", str(level)).casefold().split())
    visible = "".join(filter(str.isprintable, words))
    return visible.strip(" .,;'\"") or visible
