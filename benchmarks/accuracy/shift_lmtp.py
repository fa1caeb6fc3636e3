"""`shift` beside lmtp's `lmtp_tmle`, with a linear model and a forest, on the same 1,000 rows.

python shift_lmtp.py [--seeds 1] [--rscript Rscript]

Even seeds add half of the dose's standard deviation, and odd ones a quarter. lmtp's answers are kept in
shift_lmtp.csv, and all of those are compared. More seeds need R, with lmtp and ranger.

`error` is the ratio of root mean squared errors, with each design in units of our standard error.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from shift_designs import SETS, draw, truths

import e2bstat

HERE = Path(__file__).parent
KEPT = HERE / "shift_lmtp.csv"
ROWS = 1000


def question(seed, doses):
    return ("quarter", doses.std() / 4) if seed % 2 else ("half", doses.std() / 2)


def theirs(name, seed, rscript):
    x, a, y = draw(name, seed, ROWS)
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(x).add_prefix("x").assign(a=a, y=y).to_csv(Path(folder, "rows.csv"), index=False)
        command = [rscript, HERE / "shift_lmtp.R", "rows.csv", str(question(seed, a)[1]), str(seed)]
        printed = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
    return tuple(map(float, printed.split()[-2:]))


def ours(name, seed):
    """The truth, our estimate, its standard error, and the CPU seconds of the fit and the shift together."""
    x, a, y = draw(name, seed, ROWS)
    asked, size = question(seed, a)
    start = time.process_time()
    found = e2bstat.DoseResponse(y, a, x).fit(seed=seed).shift(by=size, extrapolate=True)
    seconds = time.process_time() - start
    return truths(name, seed, a)[asked], found.predicted_mean[0], found.se_mean[0], seconds


def kept(jobs, rscript):
    table = pd.read_csv(KEPT, index_col=["design", "seed"])
    for job in jobs:
        if job not in table.index:
            table.loc[job, :] = theirs(*job, rscript)
            table.to_csv(KEPT, float_format="%.6g")
    return table


def report(runs):
    squares = runs[["ours", "lmtp"]].sub(runs["truth"], axis=0).div(runs["se"], axis=0) ** 2
    table = squares.join(runs[["our_seconds", "seconds"]])
    designs, sets = (table.groupby(by, sort=False).mean() for by in (["set", "design"], "set"))
    sets.loc["overall"] = table.mean()
    for means in (designs, sets):
        means["error"] = np.sqrt(means.pop("ours") / means.pop("lmtp"))
        print(means.assign(time=means["our_seconds"] / means["seconds"]).round(3).to_string(), end="\n\n")
    typical = np.exp(np.log(designs["error"]).mean())
    print(f"{len(runs)} samples. The geometric mean of the designs' ratios is {typical:.2f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--rscript", default="Rscript")
    options = parser.parse_args()
    sets = {design.__name__: name for name in ("published", "slopes", "real") for design in SETS[name]}
    jobs = [(name, seed) for seed in range(options.seeds) for name in sets]
    runs = kept(jobs, options.rscript)
    ours(*jobs[0])  # to compile and import
    runs[["truth", "ours", "se", "our_seconds"]] = [ours(*job) for job in runs.index]
    report(runs.set_index(runs.index.get_level_values("design").map(sets).rename("set"), append=True))
