"""A survey's design, read over all of its rows: those left out of an analysis still belong to the design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from e2bstat.inference.survey.calibration import Calibrated, projections
from e2bstat.inference.survey.replicates import Replicates, Replication
from e2bstat.inference.survey.strata import LONELY, Stage, Stratified
from e2bstat.inputs import containers
from e2bstat.inputs.checks import flag, one_of
from e2bstat.inputs.columns import Factor
from e2bstat.inputs.messages import counted, shown
from e2bstat.inputs.study import Study
from e2bstat.inputs.survey_columns import Columns, named_columns
from e2bstat.rows.blocks import Array, MemoryRows
from e2bstat.rows.design import Survey


@dataclass(frozen=True)
class SurveyOptions:
    """The `cov_kwds` of a complex survey, and what R adds to them when it has cut rows itself."""

    cov_kwds: Mapping[str, Any]
    size: int | None = None  # of the survey, in rows
    rows: Array | None = None  # the positions of the data's rows in the survey
    stages: tuple[Mapping[str, Any], ...] = ()  # of a design object, each with its number `drawn`
    calibrations: tuple[Mapping[str, Any], ...] = ()  # of a design object, for `projections`

    @property
    def names(self) -> dict[str, str]:
        """The options that name the data's columns, with a key for each column of the replicate weights."""
        replicates = enumerate(named_columns(self.cov_kwds.get("weights", ())), 1)
        single = {key: self.cov_kwds.get(key) for key in ("strata", "groups", "fpc")}
        named = {key: text for key, text in single.items() if isinstance(text, str)}
        return named | {f"cov_kwds[{place}]": name for place, name in replicates}

    def apply(self, studies: list[Study], columns: Columns) -> list[Study]:
        """The studies, each as a domain of the survey."""
        columns = columns if self.size is None else Columns(None, range(self.size))
        kept = [self._positions(study) for study in studies]
        if "weights" in self.cov_kwds:
            return list(map(partial(_with_replicates, _replication(self.cov_kwds, columns)), studies, kept))
        lonely = one_of("lonely", self.cov_kwds.get("lonely", "fail"), LONELY)
        positions = [np.arange(len(columns.rows))[rows] for rows in kept]
        stages, renumbered = _stages(self.stages or (self.cov_kwds,), columns, np.concatenate(positions))
        surveys: list[Any] = [
            Stratified.of(stages, renumbered[rows], _weights(study), lonely)
            for study, rows in zip(studies, positions, strict=True)
        ]
        clusters = [survey.stages[0].units for survey in surveys]
        if steps := tuple(pair for step in self.calibrations for pair in projections(step)):
            whole = Stratified.of(stages, renumbered, np.ones(len(renumbered)), lonely)
            surveys = [
                Calibrated(whole, rows, steps, survey.df, f"{survey.wording}, with calibrated weights")
                for survey, rows in zip(surveys, positions, strict=True)
            ]
        return list(map(_with_survey, studies, surveys, clusters))

    def _positions(self, study: Study) -> Array | slice:
        """The positions of the study's rows in the survey."""
        in_data = slice(None) if study.positions is None else study.positions
        return in_data if self.rows is None else self.rows[in_data]


def _replication(options: Mapping[str, Any], columns: Columns) -> Replication:
    weights = columns.matrix("weights", options["weights"])
    scales = None
    if "scale" in options or "rscales" in options:
        scales = _scales("scale", options, 1) * _scales("rscales", options, len(weights))
    df = float(_scales("df", options, 1)[0]) if "df" in options else None
    return Replication(weights, scales, flag("mse", options.get("mse", True)), df)


def _with_replicates(replication: Replication, study: Study, kept: Array | slice) -> Study:
    return _with_survey(study, Replicates.of(replication, kept, _weights(study), study.design.weighted), None)


def _scales(option: str, options: Mapping[str, Any], count: int) -> Array:
    """An option that is one positive number or `count` of them, checked and broadcast."""
    values = containers.as_array(option, options.get(option, 1.0)).ravel()
    if values.dtype.kind not in "fiu" or len(values) not in (1, count):
        each = f", or one for each of the {count:,} replicates" if count > 1 else ""
        raise ValueError(f"{option} must be one number{each}, not {shown(options[option])}.")
    if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
        raise ValueError(f"{option} must be finite and above zero, not {shown(options[option])}.")
    return np.broadcast_to(values.astype(float), count)


def _stages(stages: Sequence[Mapping[str, Any]], columns: Columns, kept: Array) -> tuple[list[Stage], Array]:
    """The stages over the rows that have a stratum and a unit, and each row's position among those."""
    keys, complete = ("strata", "groups"), np.ones(len(columns.rows), bool)
    labels = [{key: columns.labels(key, stage[key]) for key in keys if key in stage} for stage in stages]
    for key, factor in (item for factors in labels for item in factors.items()):
        if missing := int(np.sum(factor.codes[kept] < 0)):
            raise ValueError(
                f"{key} is missing in {counted(missing, 'row')} of those analysed, and each needs its place "
                "in the design. Fill them in, or leave those rows out with subset."
            )
        complete &= factor.codes >= 0
    one_stratum = Factor(np.zeros(len(complete), int), np.array(["(all rows)"], object), "text")

    def read(stage: Mapping[str, Any], factors: dict[str, Factor]) -> Stage:
        fpc, drawn = (
            columns.numbers(key, stage[key])[complete] if key in stage else None for key in ("fpc", "drawn")
        )
        units = factors["groups"].codes[complete].astype(np.int64) if "groups" in factors else None
        return Stage.of(factors.get("strata", one_stratum)[complete].without_unused(), units, fpc, drawn)

    return list(map(read, stages, labels)), np.cumsum(complete) - 1


def _weights(study: Study) -> Array:
    assert isinstance(study.rows, MemoryRows)
    return study.rows.whole.sample_weights


def _with_survey(study: Study, survey: Survey, units: Array | None) -> Study:
    """The study under that design, with its primary sampling `units` as clusters."""
    assert isinstance(study.rows, MemoryRows)
    count = None if units is None else int(units.max()) + 1
    if count == len(study.rows):
        units = count = None  # rows that were drawn one by one are no clusters
    whole = replace(study.rows.whole, places=np.arange(len(study.rows)), clusters=units)
    design = replace(study.design, clusters=count, survey=survey)
    return replace(study, rows=replace(study.rows, whole=whole), design=design)
