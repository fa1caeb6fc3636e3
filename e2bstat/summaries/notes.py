"""A fit's notes, which advise its user, rewritten as sentences of a methods paragraph.

Saved files hold the notes as plain text, so each is recognised by a pattern. Any other is left as it is.
"""

import re
from collections.abc import Iterable

_ON_DATA = {
    r"^Dropped as constant: (.*)\.$": r"We omitted \1, which did not vary.",
    r"^Dropped as redundant, given earlier terms: (.*)\.$": r"We omitted \1, which other terms determined.",
    r"^Dropped (.*), which no row has\.$": r"We omitted \1, which did not occur in the data.",
    r"^The event is (.*), coded 1; .* is coded 0\.$": r"The event was defined as \1.",
    r"^The subset left out": "Restricting the analysis to a subset excluded",
    r"^The fixed effects account for (.*) in full\.$": r"The fixed effects fully accounted for \1.",
    r"^The intervals are clustered by (.*), the first fixed.*": r"Standard errors were clustered by \1.",
    r"^(.*) numbers the clusters, and was adjusted for as a quantity.*": (
        r"The variable \1 numbers the clusters, and was adjusted for as a continuous covariate."
    ),
}
_ON_RELAXED_BALANCE = {
    r"^Relaxed the balance of (.*), as far as it would remove no bias\..*": (
        r"We relaxed the balance constraints on \1 where exact balance would have added variance without "
        "removing bias."
    ),
    r"^Relaxed the balance of (.*), whose correlation with (.*) could not be removed.*": (
        r"We relaxed the balance constraints on \1, whose correlation with \2 could not be removed without "
        "concentrating the weights on few observations."
    ),
    r"^Relaxed the balance of (.*) between the rows at (.*) and the rest.*": (
        r"We relaxed the balance of \1 between the observations at \2 and the rest, for lack of overlap."
    ),
    r"^Relaxed the constraints on ([\d,]+) levels .* of the mean .*?: (.*)\. Each keeps.*": (
        r"We relaxed the balance constraints on \1 levels that had few or no doses on one side of the "
        r"mean: \2."
    ),
    r"^Relaxed the constraint on (.*?): (?:its one|all|few of) .*": (
        r"We relaxed the balance constraint on \1, which had few or no doses on one side of the mean."
    ),
    r"^Relaxed ": "We relaxed ",
    r"^The balance table shows .* The outcome model adjusts.*": (
        "The outcome model adjusted for the remaining imbalance."
    ),
    r"^The balance table shows .* its confounding stays.*": (
        "The remaining imbalance was not adjusted for, and the intervals were widened by an estimate of the "
        "bias that it caused."
    ),
}


def on_data(notes: Iterable[str]) -> list[str]:
    """The notes on which rows, terms and clusters were used, for a paper."""
    return _rewritten((note for note in notes if not _is_on_balance(note)), _ON_DATA)


def on_relaxed_balance(notes: Iterable[str]) -> list[str]:
    """The notes on balance constraints that were relaxed, for a paper. There are none if none was."""
    return _rewritten(filter(_is_on_balance, notes), _ON_RELAXED_BALANCE)


def _is_on_balance(note: str) -> bool:
    return note.startswith(("Relaxed", "The balance table"))


def _rewritten(notes: Iterable[str], rewrites: dict[str, str]) -> list[str]:
    """The distinct notes, after each rewrite in turn, and with "5 rows" as "5 observations"."""
    for pattern, sentence in (rewrites | {r"(?<=\d )row(?=s?\b)": "observation"}).items():
        notes = [re.sub(pattern, sentence, note, flags=re.DOTALL) for note in notes]
    return list(dict.fromkeys(notes))
