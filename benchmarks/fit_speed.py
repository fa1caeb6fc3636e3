"""The default fit's speed, as ratios taken side by side: python -m benchmarks.fit_speed [part ...]

The parts are peer, large, wide, results, growth and options. All run by default. The first needs
`pip install --no-deps causal-curve`.
"""

import sys
import tempfile
import time
import tracemalloc
import warnings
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


def causal_curve(outcome, dose, x):
    from causal_curve import GPS_Regressor

    with warnings.catch_warnings(action="ignore"):
        model = GPS_Regressor(treatment_grid_num=len(DOSES))
        model.fit(T=pd.Series(dose), X=pd.DataFrame(x), y=pd.Series(outcome))
        return model.calculate_CDRC(0.95)


def peak_memory(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def peer():
    """Summed over data sets, since the pilot's search takes longer on some."""
    for size in [(1000, 5), (10_000, 20)]:
        sets = [study(*size, seed) for seed in range(5)]
        ours, theirs = np.mean(
            [side_by_side(partial(default, *s), partial(causal_curve, *s)) for s in sets], 0
        )
        print(
            f"{size}: {ours:.3f} s; causal-curve {theirs:.3f} s; {theirs / ours:.2f} times as fast (target 2)"
        )


def large():
    outcome, dose, x = study(1_000_000, 20)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=outcome, a=dose)
    jobs = partial(default, outcome, dose, x), partial(from_formula, frame), partial(peer_weights, dose, x)
    arrays, formula, theirs = side_by_side(*jobs, rounds=2)
    print(
        f"1,000,000 x 20: {arrays:.1f} s, {formula:.1f} s by formula; empirical-calibration {theirs:.1f} s; "
        f"{arrays / theirs:.2f} of its time (target 2); {peak_memory(jobs[0]):.0f} MB (target 1,000)"
    )


def wide():
    many, few = side_by_side(*(partial(default, *study(1000, columns)) for columns in (100, 5)))
    print(f"1,000 x 100: {many:.3f} s, {many / few:.1f} times as long as 1,000 x 5 (target 8)")


def results():
    data = study(1_000_000, 20)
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
            print(f"{name}, 1,000,000 x 20: {spent:.2f} s, {spent / (fitted - start):.2f} of the fit")


def growth():
    jobs = {"DoseResponse": default, "Balance": lambda _, dose, x: e2bstat.Balance(dose, x).fit().weights}
    for name, job in jobs.items():
        earlier = None
        for rows in (1000, 10_000, 100_000, 1_000_000, 10_000_000):
            run = partial(job, *study(rows, 10))
            now = np.array([side_by_side(run, rounds=1 if rows > 1e6 else 2)[0], peak_memory(run)])
            ratios = "" if earlier is None else "; times {:.1f} and {:.1f} (target 12)".format(*now / earlier)
            print(f"{name}, {rows:,} x 10: {now[0]:.4f} s, {now[1]:.1f} MB{ratios}", flush=True)
            earlier = now


def options():
    cases = [{"method": method} for method in ("e2b", "entropy", "entropy-sw", "ipw", "permutation")]
    cases += [{"curve": "local"}, {"doubly_robust": False}, {"training": e2bstat.Training.as_published()}]
    sets = [study(rows, 10) for rows in (2000, 200_000)]
    for case in cases:
        times = side_by_side(*(partial(default, *data, **case) for data in sets), rounds=1)
        print("{:44.44} {:.3f} s at 2,000 x 10, {:.2f} s at 200,000".format(str(case), *times), flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peer, large, wide, results, growth, options)}
    torch.set_num_threads(1)
    with threadpool_limits(1):
        default(*study(1000, 5)).plot()  # so that no import is timed
        for name in sys.argv[1:] or parts:
            parts[name]()
