"""The methods paragraph: what a fit did, in words for a paper."""

from e2bstat.inputs.messages import in_words, number
from e2bstat.records.analysis import Analysis, CurveFacts
from e2bstat.studies import words_for
from e2bstat.summaries import intervals
from e2bstat.summaries.facts import worst_correlations
from e2bstat.summaries.notes import for_paper
from e2bstat.summaries.papers import REFERENCES, cite
from e2bstat.summaries.summary import dose_name


def methods_paragraph(facts: CurveFacts) -> str:
    """Only what the fit's options and notes show to have been done."""
    return " ".join([*data_sentences(facts.analysis), *step_sentences(facts)])


def step_sentences(facts: CurveFacts) -> list[str]:
    """All that follows the description of the data."""
    about = facts.analysis
    return [
        *for_paper(facts.notes, of_balance=False),
        *words_for(facts).methods(),
        *_weights(about),
        *for_paper(facts.notes, of_balance=True),
        *_curve(facts),
        intervals.in_full(facts),
        *_imputations(facts),
        *([_diagnostics(facts)] if about.confounders else []),
        _assumptions(about),
        *facts.robustness,
        f"The analysis used e2bstat version {about.version}"
        + (f", with random seed {about.seed}." if _is_random(about) else "."),
    ]


def references_of(facts: CurveFacts) -> list[str]:
    """Those that the paragraph cites, in alphabetical order."""
    text = methods_paragraph(facts)
    return sorted(reference for citation, reference in REFERENCES.items() if citation in text)


def data_sentences(about: Analysis) -> list[str]:
    """What was estimated, and from which rows."""
    role = "adjusting for" if about.adjusts else "checking balance on"
    risk = about.binary and about.follow_up is None
    quantity = f"probability of {about.outcome}{about.among}" if risk else about.quantity
    found = [
        f"We estimated the {quantity} as a function of "
        f"{about.dose} (the dose-response curve) from {about.rows:,} observations"
        + (f", {role} {in_words(list(about.confounders))}." if about.confounders else ".")
    ]
    if about.rows_dropped:
        columns = in_words([f"{name} ({count:,})" for name, count in about.missing.items()])
        found.append(f"We excluded a further {about.rows_dropped:,} with missing values in {columns}.")
    if about.sample_weights:
        found.append(
            "Sampling weights were applied throughout, so estimates refer to the weighted population."
        )
    return found


def _assumptions(about: Analysis) -> str:
    if about.trial:
        return "A causal interpretation assumes that the dose was assigned as if at random."
    if not (about.adjusts or about.weighting.supplied or about.fixed_effects):
        return "The curve was not adjusted for confounding, and so describes an association."
    return (
        "A causal interpretation assumes no unmeasured confounding, no interference between units, and "
        "positivity (that every dose is possible at all values of the confounders)."
    )


def _weights(about: Analysis) -> list[str]:
    sentence, sources = about.weighting.sentence, about.weighting.papers
    found = [f"{sentence.removesuffix('.')} {cite(*sources)}." if sources else sentence]
    if about.training:
        found.append(about.training)
    if not about.balanced:
        return found
    if about.base_weights:
        found.append("Balancing started from prespecified base weights.")
    terms = ["each confounder"]
    if about.moments > 1:
        terms.append(f"the powers of non-binary confounders up to {about.moments}")
    if about.interactions:
        terms.append("the products of pairs of confounders")
    limit = "at zero"
    if about.tolerance:
        limit = f"within tolerances of at most {number(about.tolerance)} (Wang and Zubizarreta, 2020)"
    if any(note.startswith("Relaxed") for note in about.notes):
        limit += ", except as stated below"
    kept = "means" if about.marginal_moments == 1 else f"first {about.marginal_moments} moments"
    uncited = [paper for paper in ("Vegetabile et al., 2021", "Tübbicke, 2022") if paper not in sources]
    opening = f"As in entropy balancing for a continuous exposure {cite(*uncited)}, the" if uncited else "The"
    found.append(
        f"{opening} weights held the correlations of the dose with {in_words(terms)} {limit}, and preserved "
        f"the {kept} of the dose and the confounders."
    )
    return found


def _curve(facts: CurveFacts) -> list[str]:
    about, curve = facts.analysis, facts.curve
    found = []
    if about.doubly_robust:
        model = "a flexible Bayesian regression of the outcome on the dose and the confounders"
        if about.outcome_model:
            model = f"a cross-fitted {about.outcome_model} model of the outcome"
        found.append(
            f"For double robustness, we estimated the confounding with {model}, and subtracted it from the "
            "outcome before fitting the curve (after Kennedy et al., 2017)."
        )
    scale = "" if curve.link == "identity" else f" on the {curve.link} scale"
    scale += "" if about.family == "gaussian" else f" ({about.family.replace('poisson', 'Poisson')} family)"
    name = about.curve_name + " (Fan, 1992)" * (about.curve == "local")
    if about.parametric:
        found += [f"The curve was specified as a {name}{scale}.", *_knots(facts)]
    elif curve.support is not None:
        found.append(
            f"The curve was estimated at the {len(curve.support)} observed doses, by a {name}{scale}."
        )
    else:
        found.append(
            f"The curve was a {name}{scale}, with {curve.effective_df:.1f} effective degrees of freedom."
        )
    if curve.basis.point_mass is not None:
        constrained = facts.balance["constrained"][facts.balance["kind"] == "spike gap"].any()
        found.append(
            f"The dose {dose_name(curve.basis.point_mass)}, which many observations shared, had its own "
            f"estimate{' and its own constraints' * bool(constrained)}."
        )
    return found


def _knots(facts: CurveFacts) -> list[str]:
    about, basis = facts.analysis, facts.members[0].curve.basis
    if about.intervals:
        return [
            f"The steps were the curve's means over the dose intervals {in_words(list(about.intervals))}."
        ]
    knots = [number(knot) for knot in basis.knots[basis.degree + 1 : -basis.degree - 1]]
    first = " in the first imputed data set" * (basis is not facts.curve.basis)
    subject = "Its knots were" if len(knots) > 1 else "Its knot was"
    return [f"{subject} at {in_words(knots)}{first}."] if knots else []


def _imputations(facts: CurveFacts) -> list[str]:
    if not facts.imputations:
        return []
    return [
        f"The analysis was repeated in each of {len(facts.imputations)} imputed data sets, and the curves "
        "were pooled by Rubin's rules (Rubin, 1987), with small-sample degrees of freedom "
        "(Barnard and Rubin, 1999)."
    ]


def _diagnostics(facts: CurveFacts) -> str:
    (before, _), (after, _) = worst_correlations(facts.balance)
    about, least = facts.analysis, "at least " if facts.imputations else ""
    terms = "a balanced term" if about.moments > 1 or about.interactions else "a confounder"
    largest = f"largest absolute correlation between the dose and {terms} was {before:.2f}"
    if not (about.weighting.adjusts or about.weighting.supplied):
        return f"The {largest}."
    return (
        f"The effective sample size was {least}{facts.ess:,.0f}, and the {largest} before weighting and "
        f"{after:.2f} after."
    )


def _is_random(about: Analysis) -> bool:
    return about.weighting.random or about.doubly_robust or about.cov_type == "bootstrap"
