"""Theorem 2 beside a simulation: python -m benchmarks.theorem2"""

import numpy as np
import pandas as pd

from e2bstat import Balance

SHARED_ROW = (1.0, (1.0, -0.5, 1.0))  # its dose and confounders


def simulate(samples: int = 1000, rows: int = 2000, seed: int = 0, **options) -> pd.Series:
    """The spread over samples that share their first row, over the root mean square of the standard error."""
    random = np.random.default_rng(seed)
    estimates, errors = [], []
    for _ in range(samples):
        x = np.c_[random.normal(size=rows), random.uniform(-1, 1, rows), random.random(rows) < 0.4]
        dose = x @ [0.3, 0.3, 0.4] + random.normal(size=rows)
        dose[0], x[0] = SHARED_ROW
        balance = Balance(dose, x, **options).fit()
        estimates.append(np.r_[balance.weights[0], balance.params])
        errors.append(np.r_[balance.weights_se[0], balance.bse])
    ratios = np.std(estimates, axis=0, ddof=1) / np.sqrt(np.mean(np.square(errors), axis=0))
    return pd.Series(ratios, ["weight of the shared row", *balance.params.index])


if __name__ == "__main__":
    cases = {"default": {}, "moments=2": {"moments": 2}, "tolerance=0.03": {"tolerance": 0.03}}
    table = pd.concat({name: simulate(**options) for name, options in cases.items()}, axis=1)
    print("Simulated standard deviation over reported standard error; 1,000 samples of 2,000 rows")
    print(table.round(3).to_string(na_rep=""))
