"""The built-in model of further outcomes, such as the risks by other horizons, on the terms of a first."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from e2bstat.outcome.builtin.posterior import Posterior
from e2bstat.outcome.builtin.refit import Part, by_cluster, refit_to_outcome
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.builtin.terms import Features
from e2bstat.rows.blocks import Block, MemoryRows
from e2bstat.rows.keys import draw


def fit_again(each: Sequence[MemoryRows], like: Posterior) -> list[tuple[MemoryRows, Posterior]]:
    """As `fit_builtin`, for rows that differ only in their outcomes. Each fit starts from the one before.

    The model of the dose, the single indices, the trees and the link are not sought again, so the features
    are read once for all.
    """
    posterior, readers, fitted = like, None, []
    for rows in each:
        large = by_cluster(draw(rows, SETTINGS.fitting_rows))
        if readers is None:
            features, counts = MemoryRows(large).map(like.read), like.likelihood.noise.counts(large)
            expected = np.hstack([part["expected rank"][0, 0] for part in features])
            readers = [partial(_already_read, part) for part in features]
        large = replace(large, weights=counts, expected_dose=expected)
        parts: list[Part] = list(zip(MemoryRows(large).map(lambda block: block), readers, strict=True))
        fitted.append(posterior := refit_to_outcome(posterior, large, parts))
    loadings = {name: np.vstack([own.loadings[name] for own in fitted]) for name in like.loadings}
    curves, doses = map(
        np.hstack, zip(*each[0].map(lambda block: like.read.sums(block, loadings)), strict=True)
    )
    return [
        (rows.with_columns(row_curves=np.ascontiguousarray(own.T), expected_dose=doses), posterior)
        for rows, own, posterior in zip(each, np.split(curves, len(each)), fitted, strict=True)
    ]


def _already_read(features: Features, block: Block) -> Features:
    return features
