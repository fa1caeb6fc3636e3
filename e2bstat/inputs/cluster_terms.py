"""fixest's `y ~ a | id` has fixed effects. Here it would adjust for the number in `id`, as a quantity."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from e2bstat.inputs import sentences
from e2bstat.inputs.study import Study


def check_cluster_terms(study: Study, clusters: Collection[str]) -> Study:
    """Refuse the columns of the `clusters` as the only confounders, and note them beside others."""
    terms = study.labels.terms
    numbers = [term.name for term in terms if term.uses == (term.name,) and term.name in study.labels.columns]
    found = [name for name in numbers if name in clusters or len(terms) == 1 and _numbers_clusters(study)]
    if found and len(found) == len(terms):
        raise ValueError(sentences.clusters_as_confounders(*found))
    return replace(study, notes=(*study.notes, *map(sentences.clusters_as_quantity, found)))


def _numbers_clusters(study: Study) -> bool:
    """Whether the first confounder holds the clusters' labels, which may have come as an array."""
    if "groups" not in study.roles:
        return False
    labels = np.asarray(pd.to_numeric(study.roles["groups"][0].levels, errors="coerce"), float)
    return all(study.rows.map(lambda block: (block.confounders[:, 0] == labels[block.clusters]).all()))
