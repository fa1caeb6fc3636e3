"""A list of horizons against single fits and against Kaplan and Meier, and the time of both families.

python horizons.py [--seeds 4] [--rows 2000] [--parts single kaplan joint time]

single  On the designs of follow_up_designs.py: each horizon's distance from its own fit, in standard errors.
kaplan  In trials without an effect: the distance from statsmodels' estimate, in its standard errors.
joint   Coverage of the rise in risk between two horizons, and test_parallel on proportional risks.
time    At 20,000 rows: the processor time of ten horizons and of a modifier, over that of one plain fit.
"""

import argparse
import time

import numpy as np
import pandas as pd
from follow_up_designs import CENSORED, Censored, grid
from real_designs import LARGE
from runs import in_parallel
from statsmodels.duration.survfunc import SurvfuncRight

from e2bstat import DoseResponse

HORIZONS = [0.25, 0.5, 0.75, 1.0]


def fit(sample, horizon):
    return DoseResponse(sample.time, sample.a, sample.x, event=sample.event, cause=1, horizon=horizon).fit()


def from_single(name, seed, rows):
    design = CENSORED[name]
    sample = design.draw(np.random.default_rng(seed), rows)
    fits, doses = fit(sample, HORIZONS), grid(design)[[2, 7, 12, 17, 22]]
    singles = {horizon: fit(sample, horizon).get_prediction(doses) for horizon in HORIZONS}
    return np.array(
        [(fits[key].predict(doses) - one.predicted_mean) / one.se_mean for key, one in singles.items()]
    )


def from_kaplan_meier(seed, rows):
    rng = np.random.default_rng(seed)
    event, lost = rng.weibull(1.3, rows), rng.exponential(1.5, rows)
    times, dose = np.minimum(event, lost), rng.gamma(3, size=rows)
    fits = DoseResponse(times, dose, None, event=event <= lost, horizon=HORIZONS).fit()
    curve = SurvfuncRight(times, event <= lost)
    places = np.searchsorted(curve.surv_times, HORIZONS, side="right") - 1
    risks = fits.predict(np.quantile(dose, [0.5, 0.25, 0.75])).to_numpy()
    risks = np.vstack([fits.predict(dose).mean(), risks])
    return (risks - 1 + curve.surv_prob[places]) / curve.surv_prob_se[places]


def jointly(seed, rows):
    """A share of the rows ever has the event, at a time that nothing affects: risks are proportional."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    a = 0.5 * x[:, 0] + rng.normal(size=rows)

    def share(a):
        return (0.5 + 0.25 * np.tanh(a)) * (1 + 0.3 * np.tanh(x[:, 0] + x[:, 1]))

    event = np.where(rng.random(rows) < share(a), rng.exponential(0.7, rows), np.inf)
    lost = rng.exponential(2 * np.exp(0.4 * x[:, 1]))
    fits = DoseResponse(np.minimum(event, lost), a, x, event=event <= lost, horizon=HORIZONS[1:]).fit()
    truth = np.array([share(dose).mean() for dose in (-1, 0, 1)]) * (np.exp(-0.5 / 0.7) - np.exp(-1 / 0.7))
    rise = fits.difference([-1, 0, 1], 1, 0.5)
    return {
        "coverage": np.mean((rise.conf_int()[:, 0] <= truth) & (truth <= rise.conf_int()[:, 1])),
        "squared z": np.mean(((rise.predicted_mean - truth) / rise.se_mean) ** 2),
        "rejects ratio": fits.test_parallel("ratio").pvalue < 0.05,
        "rejects difference": fits.test_parallel("difference").pvalue < 0.05,
    }


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def time_ratios(rows=20_000):
    """The modifier is the confounder with the most distinct values."""
    found = {}
    for design in LARGE:
        name, rng = design.__name__, np.random.default_rng(0)
        sample = Censored(name, design.curve, 0.4, 0.45, 2.0).draw(rng, rows)
        x, a, y, _ = design(None, rng, rows)
        modifier = max(x.T, key=lambda column: len(np.unique(column)))
        calls = [
            lambda s=sample: fit(s, 1.0),
            lambda s=sample: fit(s, np.linspace(0.1, 1, 10)),
            DoseResponse(y, a, x).fit,
            DoseResponse(y, a, x, modifier=modifier).fit,
        ]
        if not found:  # the first fits compile
            calls[0](), calls[2]()
        single, ten, plain, modified = map(seconds, calls)
        found[name] = {
            "single": single,
            "ten horizons": ten / single,
            "plain": plain,
            "modifier": modified / plain,
        }
    return pd.DataFrame(found).T


def distances(values):
    sizes = np.abs(values)
    return {"mean": sizes.mean(), "over a half": np.mean(sizes > 0.5), "largest": sizes.max()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--parts", nargs="+", default=["single", "kaplan", "joint", "time"])
    given = parser.parse_args()
    jobs = [(seed, given.rows) for seed in range(given.seeds)]
    if "single" in given.parts:
        found = {
            name: np.array(in_parallel(from_single, [(name, *job) for job in jobs])) for name in CENSORED
        }
        found["overall"] = np.array(list(found.values()))
        print(pd.DataFrame({name: distances(each) for name, each in found.items()}).T.round(3))
    if "kaplan" in given.parts:
        gaps = np.array(in_parallel(from_kaplan_meier, jobs))
        found = {"mean over the rows": gaps[:, 0], "median dose": gaps[:, 1], "quartiles": gaps[:, 2:]}
        print(pd.DataFrame({name: distances(each) for name, each in found.items()}).T.round(3))
    if "joint" in given.parts:
        print(pd.DataFrame(in_parallel(jointly, jobs)).mean().round(3).to_string())
    if "time" in given.parts:
        print(time_ratios().round(2))
