"""A survey's design, read over all of its rows: those left out of an analysis still belong to the design."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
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
    rows: Array | None = None  # where the data's rows lie among them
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
        """The studies, each with its place in the survey."""
        columns = columns if self.size is None else Columns(None, range(self.size))
        kept = [self._kept(study) for study in studies]
        if "weights" in self.cov_kwds:
            replication = _replication(self.cov_kwds, columns)
            return [
                _placed(study, Replicates.of(replication, rows, _weights(study), study.design.weighted), None)
                for study, rows in zip(studies, kept, strict=True)
            ]
        lonely = one_of("lonely", self.cov_kwds.get("lonely", "fail"), LONELY)
        positions = [np.arange(len(columns.rows))[rows] for rows in kept]
        stages, places = _stages(self.stages or (self.cov_kwds,), columns, np.concatenate(positions))
        surveys: list[Any] = [
            Stratified.of(stages, places[rows], _weights(study), lonely)
            for study, rows in zip(studies, positions, strict=True)
        ]
        clusters = [survey.spreads[0].units for survey in surveys]
        if steps := tuple(each for step in self.calibrations for each in projections(step)):
            whole = Stratified.of(stages, places, np.ones(len(places)), lonely)
            surveys = [
                Calibrated(whole, rows, steps, survey.df, f"{survey.wording}, with calibrated weights")
                for survey, rows in zip(surveys, positions, strict=True)
            ]
        return list(map(_placed, studies, surveys, clusters))

    def _kept(self, study: Study) -> Array | slice:
        own = slice(None) if study.positions is None else study.positions
        return own if self.rows is None else self.rows[own]


def _replication(given: Mapping[str, Any], columns: Columns) -> Replication:
    weights = columns.matrix("weights", given["weights"])
    scales = None
    if "scale" in given or "rscales" in given:
        scales = _scales("scale", given, 1) * _scales("rscales", given, len(weights))
    df = float(_scales("df", given, 1)[0]) if "df" in given else None
    return Replication(weights, scales, flag("mse", given.get("mse", True)), df)


def _scales(option: str, given: Mapping[str, Any], count: int) -> Array:
    values = containers.as_array(option, given.get(option, 1.0)).ravel()
    if values.dtype.kind not in "fiu" or len(values) not in (1, count):
        each = f", or one for each of the {count:,} replicates" if count > 1 else ""
        raise ValueError(f"{option} must be one number{each}, not {shown(given[option])}.")
    if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
        raise ValueError(f"{option} must be finite and above zero, not {shown(given[option])}.")
    return np.broadcast_to(values.astype(float), count)


def _stages(given: tuple[Mapping[str, Any], ...], columns: Columns, kept: Array) -> tuple[list[Stage], Array]:
    """The stages over the rows that have a stratum and a unit, and each row's position among those."""
    labels = [
        {key: columns.labels(key, each[key]) for key in ("strata", "groups") if key in each} for each in given
    ]
    placed = np.ones(len(columns.rows), bool)
    for key, factor in (item for each in labels for item in each.items()):
        if gaps := int(np.sum(factor.codes[kept] < 0)):
            raise ValueError(
                f"{key} is missing in {counted(gaps, 'row')} of those analysed, and each needs its place in "
                "the design. Fill them in, or leave those rows out with subset."
            )
        placed &= factor.codes >= 0
    one_stratum = Factor(np.zeros(len(placed), int), np.array(["(all rows)"], object), "text")
    stages = []
    for each, found in zip(given, labels, strict=True):
        fpc, drawn = (
            columns.numbers(key, each[key])[placed] if key in each else None for key in ("fpc", "drawn")
        )
        units = found["groups"].codes[placed].astype(np.int64) if "groups" in found else None
        stages.append(Stage.of(found.get("strata", one_stratum)[placed].without_unused(), units, fpc, drawn))
    return stages, np.cumsum(placed) - 1


def _weights(study: Study) -> Array:
    assert isinstance(study.rows, MemoryRows)
    return study.rows.whole.sample_weights


def _placed(study: Study, survey: Survey, units: Array | None) -> Study:
    assert isinstance(study.rows, MemoryRows)
    count = None if units is None else int(units.max()) + 1
    if count == len(study.rows):
        units = count = None  # rows that were drawn one by one are no clusters
    whole = replace(study.rows.whole, places=np.arange(len(study.rows)), clusters=units)
    design = replace(study.design, clusters=count, survey=survey)
    return replace(study, rows=replace(study.rows, whole=whole), design=design)
