"""The default fit's speed, as ratios taken side by side: python -m benchmarks.fit_speed [part ...]

The parts are peer, large, kinds, report, imports, growth, groups, results and options. All run by default.
The first needs Rscript on the PATH, with mgcv.
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

import e2bstat
from benchmarks.timing import confounded, peer_weights, side_by_side

DOSES = np.linspace(-1.6, 1.6, 25)


def study(rows, columns, seed=0):
    dose, x = confounded(rows, columns, seed=seed)
    noise = np.random.default_rng([seed, 1]).standard_normal(rows)
    return np.sin(dose) + x.sum(axis=1) / np.sqrt(columns) + x[:, 0] + x[:, 1] ** 2 / 2 + noise, dose, x


def default(outcome, dose, x, **options):
    fit = e2bstat.DoseResponse(outcome, dose, x, **options).fit()
    fit.get_prediction(DOSES).summary_frame()
    return fit


def from_formula(frame):
    return (
        e2bstat.DoseResponse.from_formula("y ~ s(a) | .", frame).fit().get_prediction(DOSES).summary_frame()
    )


def bam_seconds(outcome, dose, x):
    with tempfile.TemporaryDirectory() as folder:
        np.vstack([outcome, dose, x.T]).tofile(path := Path(folder, "columns"))
        command = ["Rscript", Path(__file__).with_name("bam_speed.R"), path, str(len(dose)), "3"]
        return float(subprocess.run(command, check=True, capture_output=True).stdout)


def peak_memory(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def peer():
    for size, target in {(1000, 5): 1.5, (10_000, 20): 1, (100_000, 20): 1}.items():
        data = study(*size)
        (ours,), theirs = side_by_side(partial(default, *data)), bam_seconds(*data)
        print(
            f"{size}: {ours:.3f} s; bam {theirs:.3f} s; {ours / theirs:.2f} times as long (target {target})"
        )


def large():
    outcome, dose, x = study(1_000_000, 20)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=outcome, a=dose)
    jobs = partial(default, outcome, dose, x), partial(from_formula, frame), partial(peer_weights, dose, x)
    arrays, formula, theirs = side_by_side(*jobs, rounds=1)
    print(
        f"1,000,000 x 20: {arrays:.1f} s, {formula:.1f} s by formula; empirical-calibration {theirs:.1f} s; "
        f"{theirs / arrays:.2f} times as fast (target 2); {peak_memory(jobs[0]):.0f} MB (target 500)"
    )


def kinds_of_study(rows, columns=10):
    """By name, a fit of each kind on the same doses and confounders. A panel's units have ten rows."""
    outcome, dose, x = study(rows, columns)
    random = np.random.default_rng(2)
    units = np.arange(rows) // 10
    effects = random.standard_normal(rows // 10)[units]
    event, censoring = (random.exponential(np.exp(-each)) for each in (outcome / 4 - 1, x[:, 0] / 3 - 1))
    counts = random.poisson(np.exp(np.clip(outcome / 4 + effects / 2, -4, 4)))
    follow_up = {"event": event < censoring, "horizon": 2}
    return {
        "plain": partial(default, outcome, dose, x),
        "binary": partial(default, outcome > 1, dose, x),
        "censored": partial(default, np.minimum(event, censoring), dose, x, **follow_up),
        "panel": partial(default, outcome + effects, dose + effects / 2, x, absorb=units),
        "counts in a panel": partial(default, counts, dose + effects / 2, x, absorb=units, family="poisson"),
        "doubly_robust=False": partial(default, outcome, dose, x, doubly_robust=False),
    }


def kinds():
    jobs = kinds_of_study(200_000)
    times = side_by_side(*jobs.values(), rounds=2)
    for name, spent in zip(jobs, times, strict=True):
        print(f"{name}, 200,000 x 10: {spent:.2f} s, {spent / times[0]:.1f} plain fits")


def report():
    data = study(200_000, 10)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(2):
        jobs = partial(default, *data), lambda: default(*data).report(Path(folder, "report.html"))
        one, both = side_by_side(*jobs, rounds=1, clock=time.perf_counter)
    print(f"report, 200,000 x 10 on two cores: {both - one:.1f} s, {both / one - 1:.1f} fits' time")


def imports():
    lines = (
        "import pandas",
        "import e2bstat",
        "from e2bstat import Balance",
        "from e2bstat import DoseResponse",
    )
    jobs = (partial(subprocess.run, [sys.executable, "-c", line], check=True) for line in lines)
    times = side_by_side(*jobs, clock=time.perf_counter)
    for line, spent in zip(lines, times, strict=True):
        print(f"{line}: {spent:.2f} s, {spent / times[0]:.2f} of pandas's")


def results():
    data = study(100_000, 20)
    with tempfile.TemporaryDirectory() as folder:
        calls = {
            "summary": lambda fit: str(fit.summary()),
            "table": lambda fit: fit.balance.table(),
            "plot": lambda fit: fit.plot().figure.savefig(Path(folder, "curve.png")),
            "weights_se": lambda fit: fit.balance.weights_se,
            "predict": lambda fit: fit.predict(data[1]),
            "save": lambda fit: fit.save(Path(folder, "fit.e2b")),
        }
        for name, call in calls.items():
            start = time.process_time()
            fit = default(*data)  # a new one, so that no call finds another's work
            fitted = time.process_time()
            call(fit)
            spent = time.process_time() - fitted
            print(f"{name}, 100,000 x 20: {spent:.2f} s, {spent / (fitted - start):.2f} of the fit")


def grow(name, job, sizes):
    """`job` takes a size and returns the work to measure."""
    earlier = None
    for size in sizes:
        run = job(size)
        now = np.array([side_by_side(run, rounds=1)[0], peak_memory(run)])
        ratios = "" if earlier is None else "; times {:.1f} and {:.1f} (target 12)".format(*now / earlier)
        print(f"{name}, {size:,}: {now[0]:.4f} s, {now[1]:.1f} MB{ratios}", flush=True)
        earlier = now


def growth():
    jobs = {"DoseResponse": default, "Balance": lambda _, dose, x: e2bstat.Balance(dose, x).fit().weights}
    for name, job in jobs.items():
        grow(f"{name}, rows", lambda rows, job=job: partial(job, *study(rows, 10)), 10 ** np.arange(3, 7))


def groups():
    """On the same 20,000 rows."""
    data = study(20_000, 5)

    def fit(kind, count):
        codes = np.arange(len(data[0])) % count
        if kind == "absorbed levels":
            return partial(default, *data, absorb=codes)
        cov_type, key = ("cluster", "groups") if kind == "clusters" else ("survey", "strata")
        return lambda: e2bstat.DoseResponse(*data).fit(cov_type=cov_type, cov_kwds={key: codes})

    for kind in ("clusters", "strata", "absorbed levels"):
        grow(kind, partial(fit, kind), (200, 2000))


def options():
    cases = [{"method": method} for method in ("e2b", "entropy", "entropy-sw", "ipw", "permutation")]
    cases += [{"curve": "local"}, {"doubly_robust": False}, {"training": e2bstat.Training.as_published()}]
    sets = [study(rows, 10) for rows in (2000, 50_000)]
    for case in cases:
        times = side_by_side(*(partial(default, *data, **case) for data in sets), rounds=1)
        print("{:44.44} {:.3f} s at 2,000 x 10, {:.2f} s at 50,000".format(str(case), *times), flush=True)


if __name__ == "__main__":
    jobs = peer, large, kinds, report, imports, growth, groups, results, options
    parts = {part.__name__: part for part in jobs}
    torch.set_num_threads(1)
    with threadpool_limits(1):
        default(*study(30_000, 5)).plot()  # so that no import or compiling is timed
        peer_weights(*confounded(100, 2))
        for name in sys.argv[1:] or parts:
            parts[name]()
