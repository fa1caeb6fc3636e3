"""How often the intervals of `shift` and `average_slope` hold the truth, and their errors.

python shifts.py [--designs real ...] [--first 0] [--seeds 20] [--rows 1000]

The moves add a quarter and a half of the dose's standard deviation, and cap it at its upper quartile.
`curve` is the error of averaging the fitted curve over the doses moved by a half, over that of `shift`.
"""

import argparse

import numpy as np
import pandas as pd
from runs import in_parallel, inside
from shift_designs import SETS, draw, truths

import e2bstat

NO_SLOPE = {"zero_inflated"}  # its curve jumps at a dose that many rows have


def measure(chosen, name, seed, rows):
    x, a, y = draw(name, seed, rows)
    fit = e2bstat.DoseResponse(y, a, x).fit(seed=seed)
    found = [
        fit.shift(by=[a.std() / 4, a.std() / 2], extrapolate=True),
        fit.shift(at_most=np.quantile(a, 0.75), extrapolate=True),
        fit.average_slope(),
    ]
    truth = pd.Series(truths(name, seed, a))
    table = pd.concat([each.summary_frame() for each in found]).set_axis(truth.index)
    averaged = np.mean(fit.predict(np.minimum(a + a.std() / 2, a.max())) - fit.predict(a))
    table = table.assign(covered=inside(table, truth), error=table["mean"] - truth)
    table = table.assign(set=chosen, design=name, seed=seed, curve=averaged - truth["half"])
    return table.drop("slope" if name in NO_SLOPE else []).rename_axis("question").reset_index()


def report(runs):
    coverage = runs.pivot_table("covered", ["set", "design"], "question", sort=False)
    coverage["all"] = coverage.mean(axis=1)
    sizes = runs.assign(z=(runs["error"] / runs["mean_se"]) ** 2).groupby(["set", "design"], sort=False)
    coverage["error_per_se"] = np.sqrt(sizes["z"].mean())
    half = runs[runs["question"] == "half"].set_index(["set", "design"])
    squares = (half[["curve", "error"]] ** 2).groupby(["set", "design"], sort=False).mean()
    coverage["curve"] = np.sqrt(squares["curve"] / squares["error"])
    print(coverage.round(2).to_string(), coverage.groupby("set", sort=False).mean().round(3), sep="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--designs", nargs="+", choices=SETS, default=["published", "slopes", "real"])
    for option, default in {"first": 0, "seeds": 20, "rows": 1000}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    options = parser.parse_args()
    jobs = [
        (chosen, design.__name__, seed, options.rows)
        for chosen in options.designs
        for design in SETS[chosen]
        for seed in range(options.first, options.first + options.seeds)
    ]
    report(pd.concat(in_parallel(measure, jobs)))
