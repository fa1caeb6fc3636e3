"""Error messages and warnings that both packages give. R asks for them by name, with `says()`."""

import re
from collections.abc import Iterable, Mapping

from e2bstat.inputs.limits import MAX_COLUMNS, MAX_DEGREE
from e2bstat.inputs.messages import choices, counted, missing_counts, shown, spelt

# What other packages call sampling weights. The nearest spelling, base_weights, estimates something else.
_SAMPLE_WEIGHTS = re.compile(r"(s|p|f|freq|var|obs|case|sample|sampling|survey)?[._]?(weights?|wts?)|w|sw")
# Families that others fit by likelihood. The sandwich needs only their mean to be right.
_NEAREST_FAMILY = {
    "poisson": re.compile(r"neg.*bin.*|nb\d?|gamma|tweedie.*|inverse.?gaussian"),
    "binomial": re.compile(r"logi(t|stic)|probit|bernoulli|binary|beta.*"),
    "gaussian": re.compile(r"normal|linear|ols"),
}


def no_option(name: str, known: Iterable[str]) -> str:
    """The message for an unknown keyword, with advice if it is another package's name for one of ours."""
    known, fact = list(known), f"There is no {spelt('option', r='argument')} {shown(name)}."
    if _SAMPLE_WEIGHTS.fullmatch(name) and {"sample_weights", "cov_type"} & set(known):
        own = ", and balancing weights of your own as 'method'" if "method" in known else ""
        return f"{fact} Give the model survey or frequency weights as 'sample_weights'{own}."
    if name in ("cluster", "clusters", "groups") and {"sample_weights", "cov_type"} & set(known):
        way = spelt("fit(cov_type='cluster', cov_kwds={'groups': ...})", r="cluster = ...")
        return f"{fact} For clustered errors, use {way}."
    if name == "offset" and "exposure" in known:
        return f"{fact} Pass the time at risk itself, and not its logarithm, as 'exposure'."
    if name in ("entry", "start") and "event" in known:
        return f"{fact} Follow-up must begin at time zero: delayed entry is not supported."
    return f"{fact} {choices(name, known)}"


def no_family(name: object, known: Iterable[str]) -> str:
    """The message for an unknown family, with the one of ours that suits the same outcomes."""
    for family, others in _NEAREST_FAMILY.items():
        if others.fullmatch(str(name).casefold()):
            return (
                f'family cannot be {shown(name)}. Use "{family}": it suits the same outcomes, and the '
                "standard errors do not rest on the family's variance."
            )
    return not_one_of("family", name, known)


def not_one_of(name: str, value: object, known: Iterable[str]) -> str:
    return f"{name} cannot be {shown(value)}. {choices(str(value), known)}"


def not_a_flag(name: str, value: object) -> str:
    return f"{name} must be {spelt('True or False', r='TRUE or FALSE')}, not {shown(value)}."


def no_column(name: str, available: Iterable[str], named_by: str | None = None) -> str:
    subject = shown(name) if named_by is None else f"{named_by} names {shown(name)}, which"
    return f"{subject} is not a column of the data. {choices(name, available) if available else ''}".strip()


def named_twice(name: str, count: int) -> str:
    return f"{count} columns are named {shown(name)}. Rename or drop all but one."


def several_columns(name: str) -> str:
    return f"{shown(name)} has several columns, where one is needed."


def given_twice(role: str) -> str:
    return f"{role} is given both in the formula and as an option. Drop one."


def formula_example(has_outcome: bool) -> str:
    return "outcome ~ s(dose) | x1 + x2" if has_outcome else "dose ~ x1 + x2"


def wrong_form(formula: str, has_outcome: bool) -> str:
    return f"The formula {shown(formula)} must have the form {formula_example(has_outcome)!r}."


def empty_dot() -> str:
    return "The . in the formula leaves no confounder. If the dose was assigned at random, write | 1."


def too_many_parts() -> str:
    return "The formula has a third |. Its parts are outcome ~ dose | confounders | fixed effects."


def as_fixed_effects(factor: str) -> str:
    return (
        f"If the levels of {factor} are the units of a panel, make them fixed effects in "
        f'{spelt("DoseResponse", r="dose_response()")}: name them after a second "|" in the formula, '
        "or pass absorb."
    )


def not_a_fixed_effect(term: str) -> str:
    return (
        f"{shown(term)} is not a fixed effect. After the second |, join factors with +, as in state + year, "
        "and write region^year for one effect to each pair. Slopes and offsets go among the confounders."
    )


def not_one_dose(term: str) -> str:
    forms = "a, s(a), poly(a, 2), ns(a, 3), bs(a, df=5), cut(a, breaks), piecewise(a) or local(a)"
    parts = "Confounders go after the |, and fixed effects after a second one."
    return f"Between ~ and | goes one dose, written {forms}, not {shown(term)}. {parts}"


def smooth_with_options(term: str, dose: str) -> str:
    return (
        f"Between ~ and | goes one dose, and {shown(term)} takes nothing else but k: it chooses its own "
        f"basis and smoothness. Write s({dose}), and for a curve in each subgroup, pass by."
    )


def no_instruments(formula: str) -> str:
    return (
        f"The formula {shown(formula)} has a second ~, and instrumental variables are not supported. It "
        f"must have the form {formula_example(True)!r}."
    )


def several_outcomes(term: str) -> str:
    return (
        f"{several_columns(term)} Fit each outcome in turn. For successes out of trials, fit their share "
        'with family="binomial", and the trials as sample_weights.'
    )


def too_many_ways(option: str, count: int) -> str:
    return (
        f"{option} has {count:.0f} columns, and clusters can cross in two ways at most. Of two kinds that "
        "are nested, name only the outer one."
    )


def two_way_needs_cluster(cov_type: str) -> str:
    return f"Two-way clusters need cov_type='cluster'. Under {cov_type!r}, name one kind of group."


def crosses_itself(term: str) -> str:
    return f"{shown(term)} crosses a term with itself. For a power, write I({term})."


def power_of_labels(term: str, *columns: str) -> str:
    return (
        f"{shown(term)} is ambiguous. For a level to each combination, write "
        f"interaction({', '.join(columns)}), or put {'^'.join(columns)} after a second |. For "
        f"arithmetic, write I({term})."
    )


def not_a_term(term: str) -> str:
    return f"{shown(term)} is not a confounder term. Join terms with +, and put arithmetic inside I()."


def no_term(part: str, term: str) -> str:
    return f"In {shown(term)}, {shown(part)} stands for no term. Remove it."


def sum_in_a_test(term: str) -> str:
    return f"{shown(term)} would be one test of a sum. Put each test inside I()."


def not_a_degree(degree: str, call: str) -> str:
    return f"In {shown(call)}, {shown(degree)} must be a whole number from 1 to {MAX_DEGREE}."


UNDEFINED = "is infinite or undefined in {}. Mend or drop them; the logarithm needs values above zero."


def undefined(name: str, rows: int) -> str:
    return f"{shown(name)} {UNDEFINED.format(counted(rows, 'row'))}"


def no_boundary() -> str:
    return "the boundary needs two distinct values. Leave out a column that is constant."


def knots_outside(low: float, high: float) -> str:
    return f"the knots must lie within the boundary, {low:g} to {high:g}. Remove the others."


def too_many_terms(term: str) -> str:
    return (
        f"{shown(term)} expands past the limit of {MAX_COLUMNS:,} confounder columns. "
        "Use fewer terms or interactions."
    )


def values_missing(rows: int, missing: Mapping[str, int], keeps: bool = False) -> str:
    option = spelt('missing="drop"', r="na.action = na.omit")
    return (
        f"Values are missing in {counted(rows, 'row')} ({missing_counts(missing)}). "
        f"Pass {option} to leave those rows out, or impute them.{_keep_advice(keeps)}"
    )


def no_complete_rows(rows: int, missing: Mapping[str, int]) -> str:
    return (
        f"No rows are left: each of the {rows:,} has a missing value ({missing_counts(missing)}). "
        "Leave out the emptiest columns."
    )


def rows_dropped(dropped: int, rows: int, missing: Mapping[str, int], keeps: bool) -> str:
    fact = f"Dropped {dropped:,} of {rows:,} rows that have missing values ({missing_counts(missing)})."
    return fact + _keep_advice(keeps)


def _keep_advice(already: bool) -> str:
    option = spelt('missing="keep"', r='missing = "keep"')
    return "" if already else f" With {option}, rows that lack only the outcome or a confounder are kept."


def not_a_log_time(offset: str) -> str:
    return (
        f"{shown(offset)} is not one offset of the form offset(log(t)), where t is the time at risk. Write "
        "it so, or pass t as exposure."
    )


def delayed_entry(call: str) -> str:
    return (
        f"{shown(call)} has a time of entry, and delayed entry is not supported. Where a person has several "
        "rows, fit their rate: make the event the outcome, stop - start the exposure, and each person a "
        "cluster. With one row each, and the dose and the confounders measured at entry, count time from "
        "there: Surv(stop - start, event)."
    )


def not_right_censored(call: str, kind: str) -> str:
    return f"{shown(call)} has {kind} censoring. Only right censoring is supported: Surv(time, event)."
