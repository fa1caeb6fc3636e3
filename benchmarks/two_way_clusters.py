"""Coverage and width of the default under two-way clusters, where states and years both have shocks.

python benchmarks/two_way_clusters.py [--seeds 100]

"Width" is the root mean square of the standard errors, over that of the errors.
"""

import argparse

import numpy as np
import pandas as pd
from panel_designs import DOSES, REFERENCE, response

from e2bstat import DoseResponse

STATES, YEARS = 50, 20
FORMULAS = ["y ~ s(a) | x", "y ~ s(a) | x | state + year", "y ~ ns(a, 4) | x | state + year"]


def draw(seed: int) -> pd.DataFrame:
    """A state reacts to each year's shock in its own way, so that fixed effects leave the dependence."""
    rng = np.random.default_rng(seed)
    state, year = np.indices((STATES, YEARS)).reshape(2, -1)
    exposed, cycle = rng.normal(size=STATES)[state], np.sin(year * np.pi / 5)

    def shocks() -> np.ndarray:
        by_state, by_year = rng.normal(size=(2, STATES))[:, state], rng.normal(size=(2, YEARS))[:, year]
        shared = by_state[0] + by_year[0] + 1.5 * by_state[1] * cycle + by_year[1] * exposed
        return shared / 3 + rng.normal(size=len(state)) * 0.7

    x = rng.exponential(size=len(state))
    a = 0.4 * (x - 1) + shocks()
    return pd.DataFrame(
        {"y": response(a) + np.sqrt(x) + shocks(), "a": a, "x": x, "state": state, "year": year}
    )


def scores(formula: str, groups: str | list[str], seeds: int) -> dict[str, float]:
    truth, tables = response(DOSES) - response(REFERENCE), []
    for seed in range(seeds):
        fit = DoseResponse.from_formula(formula, draw(seed)).fit(
            cov_type="cluster", cov_kwds={"groups": groups}
        )
        tables.append(fit.contrast(DOSES, REFERENCE).summary_frame().to_numpy())
    estimate, se, lower, upper = np.transpose(tables, (2, 0, 1))
    error = np.sqrt(np.mean((estimate - truth) ** 2))
    covers = np.mean((lower <= truth) & (truth <= upper))
    return {"error": error, "width": np.sqrt(np.mean(se**2)) / error, "covers": covers}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=100)
    seeds = parser.parse_args().seeds
    cases = [(formula, groups) for formula in FORMULAS for groups in ("state", ["state", "year"])]
    print(pd.DataFrame({(each[0], str(each[1])): scores(*each, seeds) for each in cases}).T.round(3))
