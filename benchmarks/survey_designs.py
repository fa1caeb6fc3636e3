"""Coverage and time under complex surveys and unequal clusters.

python benchmarks/survey_designs.py strata|clusters [--seeds 200] [--only "part of a design's name"]
python benchmarks/survey_designs.py time
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import hadamard
from scipy.special import expit
from timing import side_by_side

from e2bstat import DoseResponse

FORMULA = "y ~ s(a) | x1 + x2 + x3"
DOSES = np.linspace(-1.5, 1.5, 7)
STRATA = 15
FAY = 0.3


def informative_survey(seed: int, unit_rows: int = 150) -> pd.DataFrame:
    """Two units in each of 15 strata, which differ in size, dose and outcome. The true curve is sin(a).

    Units share shocks to the dose and the outcome. Within each, about 40% of the people are drawn, with
    chances that depend on the outcome's noise and on a confounder that changes the dose's effect.
    """
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(2 * STRATA), unit_rows)
    stratum = unit // 2
    sizes = np.geomspace(1, 3, STRATA)
    trend, wave = (
        each - np.average(each, weights=sizes) for each in (np.linspace(-1, 1, STRATA), np.cos(range(STRATA)))
    )
    x = rng.normal(size=(3, len(unit))) + np.outer([0.5, 0, 0], trend[stratum])
    shocks, noise = rng.normal(size=(2, 2 * STRATA))[:, unit], rng.normal(size=len(unit))
    a = 0.4 * (x[0] + x[1]) + 0.4 * shocks[0] + 0.8 * rng.normal(size=len(unit))
    y = np.sin(a) + x[0] + 0.5 * (x[1] ** 2 - 1) + 0.3 * a * x[2] + noise
    y += 0.5 * wave[stratum] + 0.3 * shocks[1]
    chance = 0.1 + 0.6 * expit(noise + x[2])
    people = pd.DataFrame(x.T, columns=["x1", "x2", "x3"]).assign(
        y=y, a=a, stratum=stratum, unit=unit % 2, weight=sizes[stratum] / chance
    )
    return people[rng.random(len(unit)) < chance]


def fay_weights(data: pd.DataFrame) -> dict:
    signs = hadamard(STRATA + 1)[1:][data["stratum"]] * (2 * data[["unit"]].to_numpy() - 1)
    weights = data[["weight"]].to_numpy() * (1 + (1 - FAY) * signs)
    return {"weights": weights, "scale": 1 / ((STRATA + 1) * (1 - FAY) ** 2)}


def unequal_clusters(seed: int, sizes: np.ndarray, dose_shock: float) -> pd.DataFrame:
    """Clusters that share a shock to the outcome, and perhaps another to the dose."""
    rng = np.random.default_rng(seed)
    cluster = np.repeat(np.arange(len(sizes)), sizes)
    x, shocks = rng.normal(size=(3, len(cluster))), rng.normal(size=(2, len(sizes)))[:, cluster]
    own = np.sqrt(1 - dose_shock**2) * rng.normal(size=len(cluster))
    a = (x[0] + x[1]) / 2 + dose_shock * shocks[0] + own
    y = np.sin(a) + x[0] + 0.7 * shocks[1] + rng.normal(size=len(cluster))
    return pd.DataFrame(x.T, columns=["x1", "x2", "x3"]).assign(y=y, a=a, cluster=cluster)


def scored(fit) -> dict[str, float]:
    others = DOSES[DOSES != 0]
    curve = fit.get_prediction(DOSES, extrapolate=True)
    contrasts = fit.contrast(others, reference=0, extrapolate=True)

    def holds(prediction, doses, **options):
        lower, upper = prediction.conf_int(**options).T
        return (lower <= np.sin(doses)) & (np.sin(doses) <= upper)

    return {
        "curve": holds(curve, DOSES).mean(),
        "contrasts": holds(contrasts, others).mean(),
        "band": holds(curve, DOSES, simultaneous=True).all(),
        "error": np.sqrt(np.mean((curve.predicted_mean - np.sin(DOSES)) ** 2)),
        "half width": np.diff(curve.conf_int()).mean() / 2,
        "df": np.median(curve.df),
    }


def strata(seed: int) -> dict:
    """A function that fits each design, by its name."""
    data = informative_survey(seed)
    model = DoseResponse.from_formula(FORMULA, data, sample_weights="weight")
    return {
        "strata and units": partial(model.fit, seed, "survey", {"strata": "stratum", "groups": "unit"}),
        "Fay's replicates": partial(model.fit, seed, "replicate", fay_weights(data)),
        "weights alone": partial(model.fit, seed),
    }


def clusters(seed: int) -> dict:
    layouts = {
        "50 equal": np.full(50, 20),
        "50, one with 60%": np.r_[588, np.full(49, 8)],
        "30, sizes 2 to 200": np.geomspace(2, 200, 30).astype(int),
        "10 equal": np.full(10, 100),
    }

    def fit(sizes: np.ndarray, shock: float):
        model = DoseResponse.from_formula(FORMULA, unequal_clusters(seed, sizes, shock))
        return model.fit(seed, "cluster", {"groups": "cluster"})

    return {
        f"{name}, dose shock {shock}": partial(fit, sizes, shock)
        for name, sizes in layouts.items()
        for shock in (0, 0.7)
    }


def times() -> None:
    def fit(formula, data, options, *covariance):
        DoseResponse.from_formula(formula, data, sample_weights="weight", **options).fit(0, *covariance)

    models = {
        "default": (FORMULA, {}),
        "entropy": (FORMULA, {"method": "entropy"}),
        "none, line": ("y ~ a | x1 + x2 + x3", {"method": "none"}),
        "none, line, binomial": ("event ~ a | x1 + x2 + x3", {"method": "none", "family": "binomial"}),
    }
    for unit_rows in (80, 800, 8_000):
        data = informative_survey(0, unit_rows)
        data["event"] = data["y"] > 1
        factors = np.random.default_rng(0).choice([0.5, 1.5], (len(data), 80))
        replicates = pd.DataFrame(data[["weight"]].to_numpy() * factors, data.index).add_prefix("w")
        data = data.join(replicates)
        covariances = [
            (),
            ("survey", {"strata": "stratum", "groups": "unit"}),
            ("replicate", {"weights": list(replicates), "scale": 0.05}),
        ]
        for name, (formula, options) in models.items():
            plain, *others = side_by_side(*(partial(fit, formula, data, options, *c) for c in covariances))
            ratios = "strata {:.1f} times that, 80 replicates {:.1f}".format(*np.divide(others, plain))
            print(f"{len(data):,} rows, {name}: {plain:.3f} s; {ratios}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["strata", "clusters", "time"])
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    if arguments.part == "time":
        times()
    else:
        fits = {"strata": strata, "clusters": clusters}[arguments.part]
        seeds = range(arguments.first, arguments.first + arguments.seeds)
        scores = [
            {"design": name} | scored(fit())
            for seed in seeds
            for name, fit in fits(seed).items()
            if arguments.only in name
        ]
        print(pd.DataFrame(scores).groupby("design", sort=False).mean().round(3).to_string())
