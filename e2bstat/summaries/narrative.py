"""The methods paragraph: what a fit did, in words for a paper."""

from e2bstat.inputs.messages import in_words, number
from e2bstat.records.analysis import Analysis, CurveFacts
from e2bstat.studies import words_for
from e2bstat.summaries import intervals, notes
from e2bstat.summaries.facts import worst_correlations
from e2bstat.summaries.papers import REFERENCES, cite
from e2bstat.summaries.summary import dose_name


def methods_paragraph(facts: CurveFacts) -> str:
    """The paragraph for one curve. It states only what the fit's options and notes show was done."""
    return " ".join([*data_sentences(facts.analysis), *step_sentences(facts)])


def step_sentences(facts: CurveFacts) -> list[str]:
    """The sentences on each step of the estimation, which follow those on the data."""
    analysis = facts.analysis
    is_random = analysis.weighting.random or analysis.doubly_robust or analysis.cov_type == "bootstrap"
    seed = f", with random seed {analysis.seed}" if is_random else ""
    return [
        *notes.on_data(facts.notes),
        *words_for(facts).methods(),
        *_weight_sentences(analysis),
        *notes.on_relaxed_balance(facts.notes),
        *_curve_sentences(facts),
        intervals.in_full(facts),
        *_imputations(facts),
        *([_diagnostics(facts)] if analysis.confounders else []),
        _assumptions(analysis),
        *facts.robustness,
        f"The analysis used e2bstat version {analysis.version}{seed}.",
    ]


def references_of(facts: CurveFacts) -> list[str]:
    """The full references that the paragraph cites, in alphabetical order."""
    text = methods_paragraph(facts)
    return sorted(reference for citation, reference in REFERENCES.items() if citation in text)


def data_sentences(analysis: Analysis) -> list[str]:
    """The sentences on the estimand and the sample."""
    role = "adjusting for" if analysis.adjusts else "checking balance on"
    risk = analysis.binary and analysis.follow_up is None
    quantity = f"probability of {analysis.outcome}{analysis.at_modifier}" if risk else analysis.quantity
    sentences = [
        f"We estimated the {quantity} as a function of "
        f"{analysis.dose} (the dose-response curve) from {analysis.rows:,} observations"
        + (f", {role} {in_words(list(analysis.confounders))}." if analysis.confounders else ".")
    ]
    if analysis.rows_dropped:
        columns = in_words([f"{name} ({count:,})" for name, count in analysis.missing.items()])
        sentences.append(f"We excluded a further {analysis.rows_dropped:,} with missing values in {columns}.")
    if analysis.sample_weights:
        sentences.append(
            "Sampling weights were applied throughout, so estimates refer to the weighted population."
        )
    return sentences


def _assumptions(analysis: Analysis) -> str:
    """The sentence on the identifying assumptions."""
    if analysis.trial:
        return "A causal interpretation assumes that the dose was assigned as if at random."
    if not (analysis.adjusted or analysis.fixed_effects):
        return "The curve was not adjusted for confounding, and so describes an association."
    return (
        "A causal interpretation assumes no unmeasured confounding, no interference between units, and "
        "positivity (that every dose is possible at all values of the confounders)."
    )


def _weight_sentences(analysis: Analysis) -> list[str]:
    """The weighting method, and the constraints of entropy balancing if it was used."""
    sentence, sources = analysis.weighting.sentence, analysis.weighting.papers
    sentences = [f"{sentence.removesuffix('.')} {cite(*sources)}." if sources else sentence]
    if analysis.training:
        sentences.append(analysis.training)
    if not analysis.balanced:
        return sentences
    if analysis.base_weights:
        sentences.append("Balancing started from prespecified base weights.")
    terms = ["each confounder"]
    if analysis.moments > 1:
        terms.append(f"the powers of non-binary confounders up to {analysis.moments}")
    if analysis.interactions:
        terms.append("the products of pairs of confounders")
    limit = "at zero"
    if analysis.tolerance:
        limit = f"within tolerances of at most {number(analysis.tolerance)} (Wang and Zubizarreta, 2020)"
    if notes.on_relaxed_balance(analysis.notes):
        limit += ", except as stated below"
    kept = "means" if analysis.marginal_moments == 1 else f"first {analysis.marginal_moments} moments"
    uncited = [paper for paper in ("Vegetabile et al., 2021", "Tübbicke, 2022") if paper not in sources]
    opening = f"As in entropy balancing for a continuous exposure {cite(*uncited)}, the" if uncited else "The"
    sentences.append(
        f"{opening} weights held the correlations of the dose with {in_words(terms)} {limit}, and preserved "
        f"the {kept} of the dose and the confounders."
    )
    return sentences


def _curve_sentences(facts: CurveFacts) -> list[str]:
    """The outcome model, the form of the curve, and any point mass."""
    analysis, curve = facts.analysis, facts.curve
    sentences = []
    if analysis.doubly_robust:
        model = "a flexible Bayesian regression of the outcome on the dose and the confounders"
        if analysis.outcome_model:
            model = f"a cross-fitted {analysis.outcome_model} model of the outcome"
        sentences.append(
            f"For double robustness, we estimated the confounding with {model}, and subtracted it from the "
            "outcome before fitting the curve (after Kennedy et al., 2017)."
        )
    scale = "" if curve.link == "identity" else f" on the {curve.link} scale"
    if analysis.family != "gaussian":
        scale += f" ({analysis.family.replace('poisson', 'Poisson')} family)"
    form = analysis.curve_name + (" (Fan, 1992)" if analysis.curve == "local" else "") + scale
    if analysis.parametric:
        sentences += [f"The curve was specified as a {form}.", *_knot_sentences(facts)]
    elif curve.support is not None:
        sentences.append(f"The curve was estimated at the {len(curve.support)} observed doses, by a {form}.")
    else:
        size = f"{curve.effective_df:.1f} effective degrees of freedom"
        sentences.append(f"The curve was a {form}, with {size}.")
    if curve.basis.point_mass is not None:
        constrained = facts.balance["constrained"][facts.balance["kind"] == "spike gap"].any()
        sentences.append(
            f"The dose {dose_name(curve.basis.point_mass)}, which many observations shared, had its own "
            f"estimate{' and its own constraints' * bool(constrained)}."
        )
    return sentences


def _knot_sentences(facts: CurveFacts) -> list[str]:
    """A parametric curve's interior knots, or a step function's intervals."""
    analysis, basis = facts.analysis, facts.members[0].curve.basis
    if analysis.intervals:
        steps = in_words(list(analysis.intervals))
        return [f"The steps were the curve's means over the dose intervals {steps}."]
    knots = [number(knot) for knot in basis.knots[basis.degree + 1 : -basis.degree - 1]]
    first = "" if basis is facts.curve.basis else " in the first imputed data set"
    subject = "Its knots were" if len(knots) > 1 else "Its knot was"
    return [f"{subject} at {in_words(knots)}{first}."] if knots else []


def _imputations(facts: CurveFacts) -> list[str]:
    """The sentence on pooling, if the fit was pooled."""
    if not facts.imputations:
        return []
    return [
        f"The analysis was repeated in each of {len(facts.imputations)} imputed data sets, and the curves "
        "were pooled by Rubin's rules (Rubin, 1987), with small-sample degrees of freedom "
        "(Barnard and Rubin, 1999)."
    ]


def _diagnostics(facts: CurveFacts) -> str:
    """The sentence on the effective sample size and the balance reached."""
    (before, _), (after, _) = worst_correlations(facts.balance)
    analysis, least = facts.analysis, "at least " if facts.imputations else ""
    terms = "a balanced term" if analysis.moments > 1 or analysis.interactions else "a confounder"
    largest = f"largest absolute correlation between the dose and {terms} was {before:.2f}"
    if not (analysis.weighting.adjusts or analysis.weighting.supplied):
        return f"The {largest}."
    return (
        f"The effective sample size was {least}{facts.ess:,.0f}, and the {largest} before weighting and "
        f"{after:.2f} after."
    )
