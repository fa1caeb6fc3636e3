"""The experiments of Bahadori, Tchetgen Tchetgen and Heckerman (2022), on our version of their designs.

python poster.py table [--runs 25]      five methods on two designs
python poster.py figure PATH            the learned log base weight against the dose's densities
"""

import argparse

import pandas as pd
from runs import draw, fit_all

from e2bstat import DoseResponse, Training

DESIGNS = ["e2b_linear", "e2b_nonlinear"]
PUBLISHED = {"training": Training.as_published(), "doubly_robust": False}
METHODS = {
    "stabilised IPW": {"method": "ipw"},
    "permutation weighting": {"method": "permutation"},
    "entropy balancing": {"method": "entropy"},
    "entropy balancing, stabilised base": {"method": "entropy-sw"},
    "E2B as published": PUBLISHED,
    "E2B, default": {},
}


def table(runs):
    """Mean error (its standard error), and the ratio to entropy balancing's."""
    columns = {}
    for design, curve in [*((design, "spline") for design in DESIGNS), (DESIGNS[0], "linear")]:
        errors = pd.DataFrame(
            {
                name: fit_all([design], range(runs), 1000, options | {"curve": curve}).error
                for name, options in METHODS.items()
            }
        )
        ratios = errors.mean() / errors["entropy balancing"].mean()
        cells = zip(errors.mean(), errors.sem(), ratios, strict=True)
        columns[f"{design}, {curve}"] = ["{:.3f} ({:.3f}) {:.2f}".format(*cell) for cell in cells]
    return pd.DataFrame(columns, index=list(METHODS))


def figure(path):
    sample = draw(DESIGNS[0], 0, 1000)
    axes = DoseResponse(sample.y, sample.a, sample.x, **PUBLISHED).fit().plot_base_weights()
    axes.figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=["table", "figure"])
    parser.add_argument("path", nargs="?", default="base_weights.png")
    parser.add_argument("--runs", type=int, default=25)
    args = parser.parse_args()
    if args.what == "table":
        print(table(args.runs).to_string())
    else:
        figure(args.path)
