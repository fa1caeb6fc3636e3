"""Catch cluster ids among the confounders. fixest's `y ~ a | id` has fixed effects, but here a slope."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from e2bstat.inputs.messages import shown, spelt, written
from e2bstat.inputs.study import Study

_NOTE = (
    "{} numbers the clusters, and was adjusted for as a quantity, not as fixed effects, which go after a "
    "second | in the formula."
)


def check_cluster_terms(study: Study, clusters: Collection[str]) -> Study:
    """Refuse the columns of the `clusters` as the only confounders, and note them beside others."""
    terms = study.labels.terms
    numeric = [term.name for term in terms if term.uses == (term.name,) and term.name in study.labels.columns]
    ids = [name for name in numeric if name in clusters or len(terms) == 1 and _holds_cluster_ids(study)]
    if ids and len(ids) == len(terms):
        first, every = written(ids[0]), "^".join(map(written, ids))
        raise ValueError(
            f"The clusters, {shown(' + '.join(ids))}, are the only confounders, and their numbers would be "
            "taken as a quantity. Unlike in fixest, confounders come after the first |. For fixed effects "
            f"write | 1 | {every}, for a factor {spelt('C', r='factor')}({first}), and for a quantity "
            f"I({first})."
        )
    return replace(study, notes=(*study.notes, *map(_NOTE.format, ids)))


def _holds_cluster_ids(study: Study) -> bool:
    """Whether the first confounder holds the clusters' labels, which may have come as an array."""
    if "groups" not in study.roles:
        return False
    labels = np.asarray(pd.to_numeric(study.roles["groups"][0].levels, errors="coerce"), float)
    return all(study.rows.map(lambda block: (block.confounders[:, 0] == labels[block.clusters]).all()))
