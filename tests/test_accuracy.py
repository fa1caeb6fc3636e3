"""A small version of the accuracy benchmark."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import designs
from e2bstat import DoseResponse

PEERS = pd.read_csv(Path(designs.__file__).with_name("peers.csv"))
SEEDS = range(3)


def test_the_default_has_under_half_of_weightits_error():
    ratios = []
    for design in designs.ALL:
        errors = []
        for seed in SEEDS:
            sample = designs.draw(design, seed)
            fit = DoseResponse(sample.y, sample.a, sample.x).fit(seed)
            errors.append(np.sqrt(np.mean((fit.predict(sample.grid) - sample.truth) ** 2)))
        theirs = PEERS.ebal[(PEERS.design == design.__name__) & PEERS.seed.isin(SEEDS)]
        ratios.append(np.mean(errors) / theirs.mean())
    assert np.exp(np.mean(np.log(ratios))) < 0.5
