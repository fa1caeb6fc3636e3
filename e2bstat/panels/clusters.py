"""A panel's shocks usually last, so its units are the default clusters."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from e2bstat.data.rows import MemoryRows
from e2bstat.data.study import Study
from e2bstat.data.within import whole_of
from e2bstat.specification import FitOptions
from e2bstat.summaries.curve import FEW_CLUSTERS


def with_default_clusters(
    studies: Mapping[Any, Study], options: FitOptions
) -> tuple[Mapping[Any, Study], FitOptions, bool]:
    """Cluster by the first fixed effect that has enough levels, in all the subgroups together.

    Returns the studies, the options, and whether any of those clusters has rows in two subgroups.
    """
    factors = next(iter(studies.values())).roles.get("absorb", ()) if options.cov_type == "default" else ()
    for factor in range(len(factors)):
        each = [_levels(study, factor) for study in studies.values()]
        count = len(set().union(*each))
        if count >= FEW_CLUSTERS and min(map(len, each)) > 1:
            clustered = {label: _clustered(study, factor) for label, study in studies.items()}
            return clustered, replace(options, cov_type="cluster"), count < sum(map(len, each))
    return studies, options, False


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
