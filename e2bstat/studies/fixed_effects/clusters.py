"""A panel's shocks usually last, so its units are the default clusters."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from e2bstat.inputs.study import Study
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import MemoryRows
from e2bstat.rows.design import FEW_CLUSTERS
from e2bstat.studies.fixed_effects.panel import whole_of
from e2bstat.studies.sample import Sample


def with_default_clusters(sample: Sample, options: FitOptions) -> tuple[Sample, FitOptions]:
    """Cluster by the first fixed effect that has enough levels, in all the subgroups together."""
    studies = sample.studies.values()
    factors = next(iter(studies)).roles["absorb"] if options.cov_type == "default" else ()
    for factor in range(len(factors)):
        each = [_levels(study, factor) for study in studies]
        count = len(set().union(*each))
        if count >= FEW_CLUSTERS and min(map(len, each)) > 1:
            sample = replace(sample, shared_clusters=count < sum(map(len, each)))
            return sample.map(partial(_clustered, factor=factor)), replace(options, cov_type="cluster")
    return sample, options


def _levels(study: Study, factor: int) -> set[Any]:
    """Those that have weight."""
    whole, levels = whole_of(study.rows), study.roles["absorb"][factor].levels
    assert whole.absorbed is not None and levels is not None
    return set(levels[np.flatnonzero(np.bincount(whole.absorbed[:, factor], whole.sample_weights))])


def _clustered(study: Study, factor: int) -> Study:
    whole, column = whole_of(study.rows), study.roles["absorb"][factor]
    assert whole.absorbed is not None and column.levels is not None
    note = (
        f"The intervals are clustered by {column.name.strip()}, the first fixed effect with {FEW_CLUSTERS} "
        'levels or more. For independent rows, set cov_type to "robust".'
    )
    return replace(
        study,
        rows=MemoryRows(replace(whole, clusters=whole.absorbed[:, factor].copy())),
        design=replace(study.design, clusters=len(column.levels)),
        roles={**study.roles, "groups": (column,)},
        notes=(*study.notes, note),
    )
