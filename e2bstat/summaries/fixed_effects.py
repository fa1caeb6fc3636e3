"""What summaries say of fixed effects."""

from e2bstat.data.messages import counted
from e2bstat.summaries.analysis import Analysis
from e2bstat.summaries.summary import in_words


def effect_facts(about: Analysis) -> dict[str, str]:
    """The summary's lines."""
    if (effects := about.fixed_effects) is None:
        return {}
    factors = ", ".join(_factors(about))
    return {
        "Fixed effects": factors,
        "Within them": f"{_share(effects.dose_share)} of the variance of {about.dose}",
    }


def effect_notes(about: Analysis) -> list[str]:
    """The rows that cannot shape the curve, and what the curve assumes."""
    if (effects := about.fixed_effects) is None:
        return []
    found, names = [], in_words(list(effects.names))
    if effects.alone:
        found.append(
            f"{counted(effects.alone, 'row')} had a level of the fixed effects to "
            f"{'itself' if effects.alone == 1 else 'themselves'}, as in a unit with one row (a singleton). "
            "Such rows count towards the curve's level, and not its shape."
        )
    if effects.eventless:
        found.append(
            f"Levels without any event left {counted(effects.eventless, 'row')} with nothing to compare. "
            "Such rows count towards the curve's level, and not its shape."
        )
    multiply = effects.multiply or about.family == "poisson"
    action = "multiply the mean" if multiply else "add to the mean"
    found.append(
        f"The curve's shape comes from changes in {about.dose} within the fixed effects of {names}. Its "
        f"level, and contrasts wider than those changes, assume that the effects {action} alike at every "
        f"dose (they are additive{' on the log scale' * multiply})."
    )
    return found


def dependence_caution(about: Analysis) -> list[str]:
    if about.fixed_effects is None or about.clusters is not None or about.survey is not None:
        return []
    effects = about.fixed_effects
    units = max(zip(effects.levels, effects.names, strict=True))[1]
    return [
        "The intervals take rows as independent, given the fixed effects. If shocks last from one period to "
        f"the next, they are too narrow: use the panel's units, such as {units}, as clusters."
    ]


def effect_sentences(about: Analysis) -> list[str]:
    """For the methods paragraph."""
    if (effects := about.fixed_effects) is None:
        return []
    return [
        f"Fixed effects for {in_words(_factors(about))} were absorbed, which left "
        f"{_share(effects.dose_share)} of the variance of {about.dose}."
        + " Weights and correlations refer to the dose and the confounders within them."
        * bool(about.confounders),
        *effect_notes(about),
    ]


def _factors(about: Analysis) -> list[str]:
    assert about.fixed_effects is not None
    pairs = zip(about.fixed_effects.names, about.fixed_effects.levels, strict=True)
    return [f"{name} ({counted(levels, 'level')})" for name, levels in pairs]


def _share(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else f"{100 * share:.2g}%"
