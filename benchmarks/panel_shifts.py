"""Coverage and width of shifts and average slopes under fixed effects, on the simulated panels.

python benchmarks/panel_shifts.py [--seeds 100]

"Width" is the root mean square of the standard errors, over that of the errors.
"""

import argparse

import numpy as np
import pandas as pd
from panel_designs import DESIGNS, SHAPES, Design

from e2bstat import DoseResponse

MOVES = {
    "by 0.2": ({"by": 0.2}, lambda a: np.minimum(a + 0.2, a.max())),
    "at most 1": ({"at_most": 1.0}, lambda a: np.minimum(a, 1.0)),
    "average slope": (None, lambda a: a + 1e-6),
}
ALL = DESIGNS | {"modified": Design(persistence=0.6, modifier=0.3)}


def truth(design: Design, data: pd.DataFrame, move) -> float:
    """In these rows, whose doses set the edges. The intervals also allow for other rows."""
    change = design.effect(move(data["a"]), data["x1"]) - design.effect(data["a"], data["x1"])
    return np.mean(data["mean"] * np.expm1(change / 2) if design.counts else change)


def run(design: Design, size: tuple[int, int], seeds: int) -> pd.DataFrame:
    rows = []
    for seed in range(seeds):
        data = design.draw(*size, seed)[0]
        family = "poisson" if design.counts else None
        fit = DoseResponse.from_formula("y ~ s(a) | x1 + x2 | unit + period", data, family=family).fit()
        for name, (rule, move) in MOVES.items():
            found = fit.shift(**rule) if rule else fit.average_slope()
            rows.append(
                [name, *found.summary_frame().iloc[0], truth(design, data, move) / (1 if rule else 1e-6)]
            )
    found = pd.DataFrame(rows, columns=["move", "estimate", "se", "lower", "upper", "truth"])
    found["population"] = found.groupby("move")["truth"].transform("mean")
    return found.groupby("move").apply(scores)


def scores(found: pd.DataFrame) -> pd.Series:
    """Against the mean of the samples' truths, and for coverage also against each sample's own."""
    errors = found["estimate"] - found["population"]
    covers = {
        name: found[name].between(found["lower"], found["upper"]).mean() for name in ("population", "truth")
    }
    error = np.sqrt(np.mean(errors**2))
    width = np.sqrt(np.mean(found["se"] ** 2)) / error
    return pd.Series(
        {
            "bias": errors.mean(),
            "error": error,
            "width": width,
            "covers": covers["population"],
            "its own": covers["truth"],
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=100, help="the large panels take half as many")
    seeds = parser.parse_args().seeds
    for name, design in ALL.items():
        for shape, size in SHAPES.items():
            print(
                f"{name}, {shape}",
                run(design, size, seeds // (1 + (size[0] > 1000))).round(3),
                sep="\n",
                flush=True,
            )
