"""The size and power of the shape tests, and coverage with clusters, survey weights and families.

python inference.py [--samples 1000] [part ...]      parts: tests, clusters, survey, families, flat
"""

import argparse

import numpy as np
import pandas as pd
from runs import SETS, in_parallel, inside, rows_of
from scipy.special import expit

import e2bstat

GRID = np.linspace(-1.5, 1.5, 13)
CONFOUNDING = {
    "linear": lambda x: 0.6 * x[:, 0] + 0.5 * x[:, 1] - 0.4 * x[:, 2],
    "non-linear": lambda x: 0.4 * (x[:, 0] ** 2 - 1) + 0.6 * np.sin(2 * x[:, 1]) + 0.4 * x[:, 2] * x[:, 3],
}
CURVES = {
    "flat": lambda a: 0 * a,
    "slope 0.15": lambda a: 0.15 * a,
    "slope 1": lambda a: a,
    "bend 0.1": lambda a: a + 0.1 * a**2,
}


def shape_tests(confounding, curve, seed, rows=500):
    rng = np.random.default_rng([seed, 1])
    x = rng.normal(size=(rows, 4))
    score = CONFOUNDING[confounding](x)
    a = 0.6 * score + rng.normal(size=rows)
    y = CURVES[curve](a) + 1.5 * score + 0.3 * a * x[:, 3] + rng.normal(size=rows)
    fit = e2bstat.DoseResponse(y, a, x).fit(seed=seed)
    rejected = {"test_flat": fit.test_flat().pvalue < 0.05, "test_linear": fit.test_linear().pvalue < 0.05}
    return {"confounding": confounding, "curve": curve, **rejected}


def flat_design(name, seed):
    x, a, y, _ = rows_of(name, seed, 1000)
    return {"design": name, "test_flat": e2bstat.DoseResponse(y, a, x).fit(seed).test_flat().pvalue < 0.05}


def clustered(cov_type, seed, clusters=50, size=20):
    """The dose, a confounder and the outcome each have a shock that a cluster shares."""
    rng = np.random.default_rng([seed, 2])
    groups = np.repeat(np.arange(clusters), size)
    shocks = rng.normal(size=(3, clusters))[:, groups]
    x = rng.normal(size=(len(groups), 3))
    x[:, 0] = (x[:, 0] + shocks[0]) / np.sqrt(2)
    score = CONFOUNDING["linear"](x)
    a = 0.5 * score + 0.7 * shocks[1] + 0.7 * rng.normal(size=len(groups))
    y = np.sin(a) + score + 0.7 * shocks[2] + rng.normal(size=len(groups))
    cov_kwds = {"groups": groups} if cov_type == "cluster" else None
    return _scored(cov_type, e2bstat.DoseResponse(y, a, x).fit(seed, cov_type, cov_kwds), np.sin(GRID))


def surveyed(case, seed, population=3000):
    """Rows are sampled by a confounder that also changes the slope."""
    rng = np.random.default_rng([seed, 3])
    x = rng.normal(size=(population, 3))
    chance = 0.1 + 0.6 * expit(2 * x[:, 0])
    kept = rng.random(population) < chance
    x, chance = x[kept], chance[kept]
    score = CONFOUNDING["linear"](x)
    a = 0.5 * score + rng.normal(size=len(x))
    y = np.sin(a) + score + 0.5 * a * x[:, 0] + rng.normal(size=len(x))
    weights = 1 / chance if case == "survey weights" else None
    return _scored(case, e2bstat.DoseResponse(y, a, x, sample_weights=weights).fit(seed), np.sin(GRID))


def with_family(family, seed, rows=1000):
    rng = np.random.default_rng([seed, 4])
    x = rng.normal(size=(rows, 4))
    score = CONFOUNDING["linear"](x)
    a = 0.5 * score + rng.normal(size=rows)
    mean = {"binomial": expit, "poisson": np.exp}[family]
    expected = mean(0.6 * score + 0.6 * np.sin(a) - 0.5)
    y = rng.binomial(1, expected) if family == "binomial" else rng.poisson(expected)
    everyone = CONFOUNDING["linear"](np.random.default_rng(0).normal(size=(200_000, 4)))
    truth = np.array([mean(0.6 * everyone + 0.6 * np.sin(dose) - 0.5).mean() for dose in GRID])
    return _scored(family, e2bstat.DoseResponse(y, a, x, family=family).fit(seed), truth)


def _scored(case, fit, truth):
    frame = fit.get_prediction(GRID, extrapolate=True).summary_frame()
    error = np.sqrt(np.mean((frame["mean"] - truth) ** 2))
    return {
        "case": case,
        "error": error,
        "se": frame["mean_se"].mean(),
        "coverage": inside(frame, truth).mean(),
    }


def _table(function, cases, samples):
    runs = pd.DataFrame(in_parallel(function, [(*case, seed) for case in cases for seed in range(samples)]))
    return runs.groupby(list(runs.columns[: len(cases[0])]), sort=False).mean().round(3).to_string()


def report(part, samples):
    """Sizes use all the samples; power and coverage, which need less precision, a fifth of them."""
    if part == "flat":
        return _table(
            flat_design, [(each.__name__,) for each in SETS["real"] if each.curve == "flat"], samples
        )
    if part == "tests":
        nulls = [(kind, curve) for kind in CONFOUNDING for curve in ("flat", "slope 1")]
        others = [(kind, curve) for kind in CONFOUNDING for curve in ("slope 0.15", "bend 0.1")]
        return _table(shape_tests, nulls, samples) + "\n" + _table(shape_tests, others, samples // 5)
    function, cases = {
        "clusters": (clustered, ["cluster", "default"]),
        "survey": (surveyed, ["survey weights", "ignored"]),
        "families": (with_family, ["binomial", "poisson"]),
    }[part]
    return _table(function, [(case,) for case in cases], samples // 5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("parts", nargs="*", default=["tests", "clusters", "survey", "families", "flat"])
    args = parser.parse_args()
    for part in args.parts:
        print(f"\n{part}\n{report(part, args.samples)}", flush=True)
