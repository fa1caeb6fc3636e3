"""Score missing="keep" against "drop" and the full data, on real rows that lose 30% of their outcomes.

python missing_outcomes.py [--by confounder|score|dose] [--large] [--seeds 40] [--first 0] [--rows 1000]

The populations and curves are those of real_designs.py, with a line for each flat curve. One variable
scales the dose's effect by 0.4 to 1.6, and each of its standard deviations adds 1.2 to the log odds of a gap:
confounder  the normal score of the confounder that goes most with the real outcome
score       a learner's function of all the confounders, which the model of the gaps cannot express
dose        as confounder, but the dose's normal score raises the log odds too
Bias is the root mean square over the doses of the mean error, less its Monte Carlo part, in standard
errors. Seeds from 100 on are for tuning.
"""

import argparse
import warnings
from functools import cache

import numpy as np
import pandas as pd
from real_designs import ALL, CURVES, LARGE, MEANS, _outcome
from real_populations import population
from runs import in_parallel, inside
from scipy.optimize import brentq
from scipy.special import expit, ndtri
from scipy.stats import rankdata, zscore

import e2bstat

DESIGNS = {design.__name__: design for design in (*ALL, *LARGE)}
SHARE, LOG_ODDS = 0.3, 1.2


def normal_score(values):
    return zscore(ndtri(rankdata(values) / (len(values) + 1)))


@cache
def setting(name, by):
    """Each row's mean outcome and chance of a gap, and the true curve at nine quantiles of the dose."""
    x, dose, base, score, _ = population(name)
    design, (low, high) = DESIGNS[name], np.quantile(dose, [0.05, 0.95])
    strongest = np.abs(zscore(x).T @ score).argmax()
    driver = normal_score(score if by == "score" else x[:, strongest])
    curve, size = CURVES[design.curve.replace("flat", "line")], 1 + 0.6 * np.tanh(driver)

    def mean(doses):
        return MEANS[design.kind](base + size * curve((doses - low) / (high - low)))

    odds = LOG_ODDS * (zscore(driver + normal_score(dose)) if by == "dose" else driver)
    level = brentq(lambda level: expit(level + odds).mean() - SHARE, -10, 10)
    grid = np.quantile(dose, np.linspace(0.1, 0.9, 9))
    return mean(dose), expit(level + odds), grid, np.array([mean(each).mean() for each in grid])


def measure(name, by, seed, rows):
    x, dose, _, _, noise = population(name)
    means, chances, grid, truth = setting(name, by)
    rng = np.random.default_rng([seed, list(DESIGNS).index(name)])
    chosen = rng.integers(len(x), size=rows)
    full = _outcome(DESIGNS[name].kind, means[chosen], rng.choice(noise, rows), rng)
    gappy = np.where(rng.random(rows) < chances[chosen], np.nan, full)
    found = []
    for way, outcome in {"keep": gappy, "drop": gappy, "full": full}.items():
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model = e2bstat.DoseResponse(
                outcome, dose[chosen], x[chosen], missing=way.replace("full", "drop")
            )
        frame = model.fit(seed=seed).get_prediction(grid).summary_frame()
        columns = {"error": frame["mean"] - truth, "se": frame["mean_se"], "covered": inside(frame, truth)}
        found.append(pd.DataFrame(columns).assign(design=name, way=way, place=range(len(grid))))
    return pd.concat(found)


def figures(runs):
    errors, se = runs.groupby("place")["error"], runs["se"].mean()
    squared_bias = (errors.mean() ** 2 - errors.var() / errors.count()).mean()
    return pd.Series(
        {
            "coverage": runs["covered"].mean(),
            "bias": np.sqrt(max(squared_bias, 0)) / se,
            "error": np.sqrt((runs["error"] ** 2).mean()),
            "se": se,
        }
    )


def summarise(runs):
    """Errors and standard errors are over those with no gaps."""
    table = runs.groupby(["design", "way"], sort=False).apply(figures).unstack(sort=False)
    for name in ("error", "se"):
        table[name] = table[name].div(table[name, "full"], axis=0)
    table.loc["overall"] = table.mean()
    return table.drop(columns=[("error", "full"), ("se", "full")])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--by", choices=["confounder", "score", "dose"], default="confounder")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--rows", type=int, default=1000)
    args = parser.parse_args()
    seeds, designs = range(args.first, args.first + args.seeds), LARGE if args.large else ALL
    jobs = [(design.__name__, args.by, seed, args.rows) for design in designs for seed in seeds]
    print(summarise(pd.concat(in_parallel(measure, jobs))).round(3).to_string())
