"""Whether two fits could be to imputations of one data set, and not to different parts of it."""

import numpy as np
import pandas as pd

from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, MemoryRows

DISTINCT = 0.9  # of a column's values, for one that two fits share to be no accident
SHARED = 1 / 3  # of a column's values: imputations keep all that were observed


def have_other_rows(first: Study, second: Study) -> bool:
    """False unless the rows' labels or their number differ, and the doses and the outcomes do too.

    Labels alone do not tell: imputations that were stacked in one frame have none in common.
    """
    if not (isinstance(first.rows, MemoryRows) and isinstance(second.rows, MemoryRows)):
        return False
    (labels, columns), (other_labels, other_columns) = _counted(first), _counted(second)
    disjoint, same_size = not labels.isin(other_labels).any(), len(labels) == len(other_labels)
    if not disjoint and (same_size or not (_renumbered(labels) and _renumbered(other_labels))):
        return False
    pairs = list(zip(columns, other_columns, strict=True))
    if same_size and _agreement(*pairs[1]) > SHARED:  # not the doses, which a design may repeat
        return False
    telling = [sorted(pair, key=len) for pair in pairs if len(np.unique(pair[0])) > DISTINCT * len(labels)]
    return all(np.isin(few, many).mean() <= SHARED for few, many in telling) if telling else disjoint


def _counted(study: Study) -> tuple[pd.Index, tuple[Array, Array]]:
    """The labels, doses and outcomes of the rows that have weight. A censored outcome's are its times."""
    assert isinstance(study.rows, MemoryRows)
    rows = study.rows.whole
    kept = rows.sample_weights > 0
    labels = pd.RangeIndex(len(rows)) if study.index is None else study.index.to_flat_index()
    return labels[kept], (
        rows.dose[kept],
        (rows.time if len(rows.time) else rows.as_recorded().outcome)[kept],
    )


def _renumbered(labels: pd.Index) -> bool:
    return bool(labels.equals(pd.RangeIndex(len(labels))))


def _agreement(first: Array, second: Array) -> float:
    """Cohen's kappa: how much more often than by chance two columns are equal row by row."""
    shares = [pd.Series(values).value_counts(normalize=True) for values in (first, second)]
    chance = float((shares[0] * shares[1]).sum())
    return (np.mean(first == second) - chance) / (1 - chance)
