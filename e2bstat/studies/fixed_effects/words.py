"""What summaries say of fixed effects."""

from e2bstat.curves.projection import Absorbed
from e2bstat.inputs.messages import counted, in_words
from e2bstat.records.analysis import Analysis
from e2bstat.studies.interface import Words


class PanelWords(Words):
    @staticmethod
    def describes(about: Analysis) -> bool:
        return about.fixed_effects is not None

    def lines(self) -> dict[str, str]:
        return super().lines() | {"Fixed effects": ", ".join(self._factors), "Within them": self._dose_left}

    def subgroup_lines(self) -> dict[str, str]:
        names = ", ".join(self._effects.names)
        return super().subgroup_lines() | {"Fixed effects": f"{names}, in each subgroup"}

    def notes(self) -> list[str]:
        about, effects, sentences = self.facts.analysis, self._effects, super().notes() + self._caveats()
        if about.clusters is None and about.survey is None:
            units = max(zip(effects.levels, effects.names, strict=True))[1]
            sentences.append(
                "The intervals take rows as independent, given the fixed effects. If shocks last from one "
                f"period to the next, they are too narrow: use the panel's units, such as {units}, as "
                "clusters."
            )
        return sentences

    def methods(self) -> list[str]:
        about, effects = self.facts.analysis, self._effects
        factors = in_words(self._factors)
        sentences = [f"We included fixed effects for {factors}, within which {self._dose_left} remained."]
        if about.confounders and about.weighting.adjusts:
            sentences.append("Weights and correlations were computed after removing the fixed effects.")
        for count, kind in ((effects.alone, "singletons"), (effects.eventless, "levels without any event")):
            if count:
                sentences.append(
                    f"The {counted(count, 'observation')} from {kind} contributed to the level of the curve, "
                    "but not to its shape."
                )
        scale = " on the log scale" * (effects.multiply or about.family == "poisson")
        sentences.append(
            f"The shape of the curve was identified from variation in {about.dose} within the fixed effects, "
            f"which were assumed to be additive{scale} and the same at every dose."
        )
        return [*sentences, *super().methods()]

    def _caveats(self) -> list[str]:
        """The rows that cannot shape the curve, and what the curve assumes."""
        about, effects, sentences = self.facts.analysis, self._effects, []
        if effects.alone:
            sentences.append(
                f"{counted(effects.alone, 'row')} had a level of the fixed effects to "
                f"{'itself' if effects.alone == 1 else 'themselves'}, as in a unit with one row (a "
                "singleton). Such rows count towards the curve's level, and not its shape."
            )
        if effects.eventless:
            sentences.append(
                f"Levels without any event left {counted(effects.eventless, 'row')} with nothing to compare. "
                "Such rows count towards the curve's level, and not its shape."
            )
        multiply, names = effects.multiply or about.family == "poisson", in_words(list(effects.names))
        action = "multiply the mean" if multiply else "add to the mean"
        sentences.append(
            f"The curve's shape comes from changes in {about.dose} within the fixed effects of {names}. Its "
            f"level, and contrasts wider than those changes, assume that the effects {action} alike at every "
            f"dose (they are additive{' on the log scale' * multiply})."
        )
        return sentences

    @property
    def _effects(self) -> Absorbed:
        assert self.facts.analysis.fixed_effects is not None
        return self.facts.analysis.fixed_effects

    @property
    def _factors(self) -> list[str]:
        pairs = zip(self._effects.names, self._effects.levels, strict=True)
        return [f"{name} ({counted(levels, 'level')})" for name, levels in pairs]

    @property
    def _dose_left(self) -> str:
        share = self._effects.dose_share
        shown = f"{share:.1%}" if share >= 0.001 else f"{100 * share:.2g}%"
        return f"{shown} of the variance of {self.facts.analysis.dose}"
