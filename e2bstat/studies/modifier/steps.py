"""What a modifier changes before the weights are found, and what summaries say of it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from e2bstat.inputs.messages import shown
from e2bstat.inputs.study import Study, Term
from e2bstat.records.analysis import Analysis
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.keys import draw
from e2bstat.studies.interface import StudyKind, Words
from e2bstat.studies.sample import Sample

_CHECKED_ROWS = 20_000


class ModifierWords(Words):
    @staticmethod
    def describes(about: Analysis) -> bool:
        return about.modifier is not None

    def notes(self) -> list[str]:
        modifier = self.facts.analysis.modifier
        assert modifier is not None
        nearby = f"Effective rows and gaps are those of the fifth of the rows nearest in {modifier.name}."
        return [*super().notes(), nearby]

    def methods(self) -> list[str]:
        modifier = self.facts.analysis.modifier
        assert modifier is not None
        return super().methods() + [
            f"We allowed the curve to vary smoothly with {modifier.name}, by fitting one surface to all the "
            f"observations; the curve at each value of {modifier.name} is averaged over the distribution of "
            "the confounders at that value.",
            "The interaction was shrunk toward zero by averaging over Gaussian process priors, and the "
            "intervals allowed for this shrinkage.",
        ]


class Modification(StudyKind):
    words = ModifierWords

    def check(self, options: FitOptions, given: Collection[str]) -> FitOptions:
        if "by" in given or isinstance(options.horizon, tuple):
            other = "by" if "by" in given else "a list of horizons"
            raise ValueError(f"modifier and {other} each make a family of curves. Pass one of them.")
        if "absorb" in given:
            raise ValueError(
                "modifier cannot take fixed effects (absorb). Name the factors among the confounders, or cut "
                "the modifier into subgroups for by."
            )
        return super().check(options, given)

    def prepare(self, sample: Sample, options: FitOptions) -> tuple[Sample, FitOptions]:
        return super().prepare(sample.map(_adjusted_for_modifier), options)


def modifier_name(study: Study) -> str:
    return study.roles["modifier"][0].name.strip()  # R pads a name that a confounder has too


def _adjusted_for_modifier(study: Study) -> Study:
    """With the modifier among the confounders, unless they hold it already."""
    sample, labels, name = draw(study.rows, _CHECKED_ROWS), study.labels, modifier_name(study)
    values = sample.modifier
    assert values is not None
    if np.ptp(values) == 0:
        raise ValueError(f"The modifier {shown(name)} is {values[0]:g} on every row. Pass one that varies.")
    for what, column in (("dose", sample.dose), ("outcome", sample.outcome)):
        if _is_function(values, column):
            raise ValueError(
                f"The modifier {shown(name)} follows the {what} exactly. Pass a column that was settled "
                "before the dose."
            )
    columns = _standardised(sample.confounders[:, np.ptp(sample.confounders, axis=0) > 0])
    rest = (own := _standardised(values)) - columns @ np.linalg.lstsq(columns, own, rcond=1e-10)[0]
    if np.abs(rest).max() < 1e-6:
        return study
    while name in (*labels.columns, *(term.name for term in labels.terms)):
        name += "_"

    def widened(block: Block) -> Block:
        return replace(block, confounders=np.c_[block.confounders, block.modifier])

    study.require_unchanged()
    term = Term(name, (len(labels.columns),), uses=(name,))
    labels = replace(labels, columns=(*labels.columns, name), terms=(*labels.terms, term))
    return replace(study, rows=study.rows.assign(widened), labels=labels, matrix=None)


def _standardised(values: Array) -> Array:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _is_function(first: Array, second: Array) -> bool:
    """Whether each rises, or falls, exactly when the other does."""
    order = np.argsort(first)
    signs, others = np.sign(np.diff(first[order])), np.sign(np.diff(second[order]))
    return bool((signs == others).all() or (signs == -others).all())
