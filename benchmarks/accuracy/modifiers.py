"""Coverage, error and tests of `modifier=` on the designs of modifier_designs.py.

python modifiers.py [--seeds 20] [--rows 1000] [--designs wages land] [--peers]

Coverage is of contrasts at the modifier's quartiles. Error is theirs at the medians of its four quartile
groups, over that of `by=` on those groups and of mgcv's te(a, v), on the seeds in modifier_peers.csv.
Past 3,000 rows, the designs are those on the large populations.
--peers writes that file, and needs Rscript and mgcv.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from modifier_designs import ALL, MEDIANS, QUARTILES, local_line
from real_populations import MOST_ROWS, SOURCES
from runs import HERE, in_parallel
from scipy.stats import rankdata

from e2bstat import DoseResponse

PEERS, PEER_ROWS = HERE / "modifier_peers.csv", 1000


def sample_of(design, seed, rows):
    return design.draw(np.random.default_rng([seed, ALL.index(design)]), rows)


def true_contrasts(design, values):
    doses, references = design.contrasts()
    return np.array([design.truth(value, doses) - design.truth(value, references) for value in values])


def squared_error(design, found):
    return np.mean((found - true_contrasts(design, design.values(MEDIANS))) ** 2)


def scores(design, seed, rows):
    x, a, y = sample_of(design, seed, rows)
    fits, pairs = DoseResponse(y, a, x, modifier=x[:, design.column]).fit(), design.contrasts()
    values = design.values(QUARTILES)
    limits = np.array([fits[value].contrast(*pairs).conf_int() for value in values])
    truth = true_contrasts(design, values)
    levels = np.array([fits[value].get_prediction(pairs[0]).conf_int() for value in values])
    heights = np.array([design.truth(value, pairs[0]) for value in values])
    found = np.array([fits[value].contrast(*pairs).predicted_mean for value in design.values(MEDIANS)])
    try:
        rejects = float(fits.test_parallel(design.null_scale).pvalue < 0.05)
    except ValueError:  # a ratio, of a surface that is not positive
        rejects = np.nan
    return {
        **design._asdict(),
        "seed": seed,
        "coverage": np.mean((limits[..., 0] <= truth) & (truth <= limits[..., 1])),
        "levels": np.mean((levels[..., 0] <= heights) & (heights <= levels[..., 1])),
        "width": np.mean(np.diff(limits)),
        "size" if design.null_scale else "rejects": rejects,
        "error": squared_error(design, found),
    }


def by_quartiles(design, x, a, y):
    groups = np.searchsorted(design.values(QUARTILES), x[:, design.column])
    try:
        fits = DoseResponse(y, a, x, by=groups).fit()
    except ValueError:
        return np.nan
    found = fits.contrast(*design.contrasts(), extrapolate=True)
    return squared_error(design, np.array([found[group].predicted_mean for group in range(4)]))


def peer_errors(design, seeds):
    samples, values = [sample_of(design, seed, PEER_ROWS) for seed in seeds], design.values(MEDIANS)
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "doses"), design.contrasts().ravel())
        np.savetxt(Path(folder, "values"), values)
        for seed, (x, a, y) in zip(seeds, samples, strict=True):
            v, table = x[:, design.column], pd.DataFrame(np.delete(x, design.column, 1)).add_prefix("x")
            ranks = rankdata(np.r_[values, v]) / len(v)
            near = {f"w{place + 1}": local_line(ranks[4:] - ranks[place]) for place in range(4)}
            table.assign(a=a, v=v, y=y, **near).to_csv(Path(folder, f"{seed}.rows"), index=False)
        subprocess.run(
            ["Rscript", HERE / "modifier_peers.R", design.kind, *map(str, seeds)], cwd=folder, check=True
        )
        curves = [np.hsplit(np.loadtxt(Path(folder, f"{seed}.curves")), 2) for seed in seeds]
    return [
        {
            **design._asdict(),
            "seed": seed,
            "by": by_quartiles(design, *sample),
            "te": squared_error(design, np.subtract(*curve)),
        }
        for seed, sample, curve in zip(seeds, samples, curves, strict=True)
    ]


def show(table, rows):
    keys = ["population", "pattern"]
    means = table.drop(columns="seed").groupby(keys, sort=False).mean()
    means["error"] **= 0.5
    if rows == PEER_ROWS and PEERS.exists():
        both = table.merge(pd.read_csv(PEERS)).dropna(subset=["by", "te"])
        errors = both.groupby(keys)[["error", "by", "te"]].mean() ** 0.5
        means[["over by", "over te"]] = errors[["by", "te"]].rdiv(errors["error"], axis=0)
    ratios = means.columns.intersection(["width", "error", "over by", "over te"])
    logs = means.assign(**np.log(means[ratios]))
    overall = pd.concat([logs.groupby("pattern").mean(), logs.mean().to_frame("overall").T])
    overall[ratios] = np.exp(overall[ratios])
    print(means.round(3).to_string(), overall.round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--rows", type=int, default=PEER_ROWS)
    parser.add_argument("--designs", nargs="+")
    parser.add_argument("--peers", action="store_true")
    given = parser.parse_args()
    designs = [each for each in ALL if (each.population in SOURCES) == (given.rows <= MOST_ROWS)]
    designs = [each for each in designs if not given.designs or set(each) & set(given.designs)]
    if given.peers:
        found = in_parallel(peer_errors, [(design, range(given.seeds)) for design in designs])
        pd.DataFrame(sum(found, [])).to_csv(PEERS, index=False, float_format="%.5g")
    else:
        jobs = [(design, seed, given.rows) for design in designs for seed in range(given.seeds)]
        show(pd.DataFrame(in_parallel(scores, jobs)), given.rows)
