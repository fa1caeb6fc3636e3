"""Fitting many simulated data sets, and scoring the fits against the truth."""

from contextlib import nullcontext
from pathlib import Path

import designs
import harder_designs
import numpy as np
import pandas as pd
import real_designs
from joblib import Memory, Parallel, delayed
from scipy.interpolate import CubicSpline
from statsmodels.genmod.families import Binomial, Gaussian, Poisson
from statsmodels.genmod.generalized_linear_model import GLM

import e2bstat

HERE = Path(__file__).parent
SETS = {
    "published": designs.ALL,
    "harder": harder_designs.ALL,
    "real": real_designs.ALL,
    "large": real_designs.LARGE,
}
BY_NAME = {design.__name__: design for chosen in SETS.values() for design in chosen}
FAMILIES = {"continuous": Gaussian, "cost": Poisson, "count": Poisson, "binary": Binomial}


@Memory(HERE / ".cache", verbose=0).cache
def _truth(name, seed, rows):
    """Kept on disk, since the population's curve takes longer to work out than a fit."""
    return designs.draw(BY_NAME[name], seed, rows)[3:]


def rows_of(name, seed, rows):
    rng = np.random.default_rng
    return BY_NAME[name](rng([seed, 0]), rng([seed, 1]), rows)


def draw(name, seed, rows):
    x, a, y, _ = rows_of(name, seed, rows)
    # Up to 10,000 rows, the population behind the truth is the same.
    return designs.Sample(x, a, y, *_truth(name, seed, rows if rows > 10_000 else 1000))


def doses_of(sample):
    return np.clip(sample.grid, sample.a.min(), sample.a.max())


def error_of(curve, sample):
    return np.sqrt(np.mean((curve - sample.truth) ** 2))


def weightit_error(sample, kind):
    """Entropy weights and `ns(a, df = 4)`, as in WeightIt's manual. NaN if no weights balance the sample."""
    try:
        weights = np.asarray(e2bstat.Balance(sample.a, sample.x).fit().weights)
    except e2bstat.BalanceError:
        return np.nan
    knots = np.quantile(sample.a, np.linspace(0, 1, 5))
    if knots[1] == knots[0]:  # R moves such a knot an eighth of the way to the next
        knots[1] += (knots[2] - knots[0]) / 8
    knots = np.unique(knots)
    basis = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    fit = GLM(sample.y, basis(sample.a), FAMILIES[kind](), var_weights=weights).fit()
    return error_of(fit.predict(basis(doses_of(sample))), sample)


def measure(name, seed, rows, options, context):
    """One fit. Data that cannot be balanced exactly get twice the tolerance that the error names."""
    sample = draw(name, seed, rows)

    def fit(**more):
        return e2bstat.DoseResponse(sample.y, sample.a, sample.x, **options, **more).fit(seed=seed)

    with context():
        try:
            result, relaxed = fit(), False
        except e2bstat.BalanceError as error:
            result, relaxed = fit(tolerance=2 * error.tolerance), True
    prediction = result.get_prediction(doses_of(sample))
    pointwise = prediction.summary_frame()
    covered = inside(pointwise, sample.truth)
    return {
        "design": name,
        "seed": seed,
        "error": error_of(pointwise["mean"], sample),
        "coverage": covered.mean(),
        # The band holds the pointwise intervals, so it is worked out only when they miss.
        "band": covered.all() or inside(prediction.summary_frame(simultaneous=True), sample.truth).all(),
        "se": pointwise["mean_se"].mean(),
        "relaxed": relaxed,
    }


def inside(frame, truth):
    return (frame["mean_ci_lower"] <= truth) & (truth <= frame["mean_ci_upper"])


def in_parallel(function, jobs):
    return Parallel(-1)(delayed(function)(*job) for job in jobs)


def fit_all(names, seeds, rows, options, context=nullcontext):
    """A row for each design and seed."""
    jobs = [(name, seed, rows, options, context) for seed in seeds for name in names]
    runs = pd.DataFrame(in_parallel(measure, jobs))
    if runs.isna().any(axis=None):
        raise ValueError(f"These fits gave NaN:\n{runs[runs.isna().any(axis=1)]}")
    return runs


def summarise(runs, baseline=None):
    """A row for each design. `ratio` compares with the `baseline` errors, on the seeds that both have."""
    table = runs.groupby("design", sort=False)[["error", "coverage", "band", "se", "relaxed"]].mean()
    table["se_per_error"] = table.pop("se") / table["error"]
    if baseline is not None:
        paired = runs.merge(baseline[["design", "seed", "ebal"]].dropna()).groupby("design").mean()
        table["ratio"] = paired["error"] / paired["ebal"]
    shares = ["coverage", "band", "relaxed"]
    table.loc["overall"] = {**np.exp(np.log(table.drop(columns=shares)).mean()), **table[shares].mean()}
    return table


def baseline_for(chosen, seeds, rows):
    """WeightIt's errors where they are known; otherwise those of our own entropy balancing."""
    if chosen == "published" and rows == 1000 and seeds[0] == 0:
        return pd.read_csv(HERE / "peers.csv")
    names = [design.__name__ for design in SETS[chosen]]
    if chosen == "real":
        errors = [
            (name, seed, weightit_error(draw(name, seed, rows), BY_NAME[name].kind))
            for name in names
            for seed in seeds
        ]
        return pd.DataFrame(errors, columns=["design", "seed", "ebal"])
    return fit_all(names, seeds, rows, {"method": "entropy"}).rename(columns={"error": "ebal"})
