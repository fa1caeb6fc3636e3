"""`compare` and `robustness`: against sensemakr, under a hidden confounder of known strength, and their time.

    python benchmarks/referee.py sensemakr|hidden|time [samples]

The first needs PySensemakr.
"""

import sys
import time

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from causaldata import nhefs_complete
from scipy.special import expit

from e2bstat import DoseResponse

TERMS = "x0 + x1 + x2 + x3"
NODES, MASSES = np.polynomial.hermite_e.hermegauss(15)
MASSES /= MASSES.sum()
REAL = nhefs_complete.load_pandas().data[["age", "wt71", "smokeintensity", "sex"]].to_numpy(float)
REAL = (REAL - REAL.mean(axis=0)) / REAL.std(axis=0)


def frame(x, **columns):
    return pd.DataFrame(x).add_prefix("x").assign(**columns)


def against_sensemakr(samples):
    """The default's line where least squares is right. Each figure is ours over sensemakr's."""
    import sensemakr

    for rows, strength, real in (
        (300, 0.5, False),
        (1000, 0.5, False),
        (1000, 1.2, False),
        (1000, 0.5, True),
    ):
        found = []
        for seed in range(samples):
            random = np.random.default_rng(seed)
            x = REAL[random.choice(len(REAL), rows, replace=False)] if real else random.normal(size=(rows, 4))
            a = strength * x @ [1, 0.6, 0.3, 0] + random.normal(size=rows)
            data = frame(x, a=a, y=0.3 * a + x @ [0.5, 0.3, 0, 0.3] + random.normal(size=rows))
            ours = DoseResponse.from_formula(f"y ~ a | {TERMS}", data).fit().robustness()
            ols = smf.ols(f"y ~ a + {TERMS}", data).fit()
            theirs = [sensemakr.robustness_value(ols, "a", alpha=alpha).item() for alpha in (1.0, 0.05)]
            of_dose = smf.ols(f"a ~ {TERMS}", data).fit()
            dose, outcome = (
                sensemakr.partial_r2(t_statistic=each.tvalues["x1"], dof=each.df_resid)
                for each in (of_dose, ols)
            )
            bound = sensemakr.ovb_partial_r2_bound(r2dxj_x=dose, r2yxj_dx=outcome).iloc[0]
            own = ours.benchmark("x1", 1).iloc[0]
            both = (
                [ours.estimate, ours.limit, own.r2_dose, own.r2_outcome],
                [*theirs, bound.r2dz_x, bound.r2yz_dx],
            )
            found.append(np.divide(*both))
        table = pd.DataFrame(found, columns=["estimate", "limit", "r2_dose", "r2_outcome"])
        print(f"\n{rows} rows, confounding {strength}, {'NHEFS' if real else 'normal'} confounders")
        print(pd.DataFrame({"mean ratio": table.mean(), "mean gap": (table - 1).abs().mean()}).T.round(3))


def identity(values):
    return values


# The dose from its score, the curve, the inverse link, the hidden confounder's effect, and the kind of study.
DESIGNS = {
    "curved": (identity, lambda a: np.sin(a) + 0.15 * a**2, identity, 0.6, "normal"),
    "skewed dose": (lambda z: np.exp(0.7 * z), np.log1p, identity, 0.6, "normal"),
    "opposed": (identity, np.tanh, identity, -0.6, "normal"),
    "risk": (identity, lambda a: 0.5 * np.tanh(a) - 0.5, expit, 0.9, "binary"),
    "rare risk": (identity, lambda a: 0.4 * a - 3, expit, 0.7, "binary"),
    "count": (identity, lambda a: 0.3 * np.tanh(a), np.exp, 0.3, "count"),
    "censored": (identity, lambda a: 0.5 * np.tanh(a) - 0.5, expit, 0.9, "time"),
    "panel": (identity, lambda a: np.sin(a) + 0.15 * a**2, identity, 0.6, "panel"),
}
LOADING = 0.5  # of the hidden confounder on the dose's score, whose own noise has variance one


def population(design, rows, random):
    """The rows, the confounder's two partial R², and the true curve."""
    to_dose, curve, mean, effect, kind = DESIGNS[design]
    x, hidden, unit = REAL[random.choice(len(REAL), rows)], random.normal(size=rows), np.arange(rows) // 8
    level = random.normal(size=rows)[unit] * (kind == "panel")
    expected, known = x @ [0.4, 0.3, 0, 0.2] + level, x @ [0.4, 0, 0.2, 0.2] + 0.15 * x[:, 0] ** 2 + level
    score = expected + LOADING * hidden + random.normal(size=rows)
    a, r2_dose = to_dose(score), LOADING**2 / (1 + LOADING**2)
    means = mean(curve(a) + known + effect * hidden)
    given = (score - expected) * r2_dose / LOADING + np.sqrt(1 - r2_dose) * NODES[:, None]
    gain = np.mean((means - MASSES @ mean(curve(a) + known + effect * given)) ** 2)
    if kind in ("binary", "time"):
        y, noise = 1.0 * (random.random(rows) < means), np.mean(means * (1 - means))
    elif kind == "count":
        y, noise = random.poisson(means), means.mean()
    else:
        y, noise = means + random.normal(size=rows), 1.0
    event, leaves = np.where(y == 1, random.random(rows), 2.0), random.exponential(1.5, rows)
    data = frame(x, a=a, y=y, unit=unit, time=np.minimum(event, leaves), died=event < leaves)
    return data, r2_dose, gain / (gain + noise), lambda at: mean(curve(at) + known + effect * hidden).mean()


def model_of(design, data):
    kind = DESIGNS[design][-1]
    formula = (
        f"{'Surv(time, died)' if kind == 'time' else 'y'} ~ s(a) | {TERMS}{' | unit' * (kind == 'panel')}"
    )
    return DoseResponse.from_formula(formula, data, **({"horizon": 1} if kind == "time" else {}))


def under_hidden(samples, rows=2000):
    """The default, with NHEFS's confounders. `bias` is the estimate's mean error over the bound on it."""
    lines = {}
    for design in DESIGNS:
        everyone, r2_dose, r2_outcome, truth = population(design, 400_000, np.random.default_rng(0))
        pairs = {
            "quartiles": everyone.a.quantile([0.75, 0.25]),
            "90% and 50%": everyone.a.quantile([0.9, 0.5]),
        }
        true, found = {name: truth(high) - truth(low) for name, (high, low) in pairs.items()}, []
        for seed in range(samples):
            fit = model_of(design, population(design, rows, np.random.default_rng(seed + 1))[0]).fit()
            for name, pair in pairs.items():
                bounds = fit.robustness(*pair).bounds([0, r2_dose], r2_outcome)
                held = bounds.lower.le(true[name]) & bounds.upper.ge(true[name])
                middle, low = bounds.estimate_lower
                found.append([name, *held, *(bounds.upper - bounds.lower), middle - true[name], middle - low])
        names = ["contrast", "plain covers", "bounds cover", "plain width", "bounds width", "error", "bound"]
        means = pd.DataFrame(found, columns=names).groupby("contrast").mean()
        lines[design] = means.assign(bias=means.pop("error") / means.pop("bound"))
    print(pd.concat(lines).round(2).to_string())


def timed(samples):
    """CPU time of the two calls together, over the fit's."""
    lines = {}
    for design in ("curved", "risk", "count", "censored", "panel"):
        for rows in (1000, 50_000):
            data, spent = population(design, rows, np.random.default_rng(0))[0], []
            for _ in range(samples):
                start = time.process_time()
                fit = model_of(design, data).fit()
                fitted = time.process_time()
                fit.compare(), fit.robustness()
                spent.append([fitted - start, time.process_time() - fitted])
            fitting, checking = np.min(spent, axis=0)
            lines[design, rows] = checking / fitting
    print(pd.Series(lines).unstack().round(2))


if __name__ == "__main__":
    task, samples = {"sensemakr": (against_sensemakr, 40), "hidden": (under_hidden, 100), "time": (timed, 2)}[
        sys.argv[1]
    ]
    task(int(sys.argv[2]) if len(sys.argv) > 2 else samples)
