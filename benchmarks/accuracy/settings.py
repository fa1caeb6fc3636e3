"""What each tuned number of the default earns: its error and coverage with that number halved and doubled.

python settings.py [--seeds 4] [--rows 1000] [name ...]

Errors are relative to the default's, as a geometric mean over the published designs and those on real rows,
on seeds kept for tuning. A limit on rows acts only on more rows than it, so it is left out below that.
"""

import argparse
from functools import partial
from importlib import import_module
from unittest import mock

import numpy as np
from runs import SETS, fit_all, summarise

from e2bstat import Training

RECORDS = {
    "model": ("outcome.builtin", "SETTINGS"),
    "trees": ("outcome.builtin", "TREES"),
    "smoother": ("curves", "SETTINGS"),
    "training": ("learn", "SETTINGS"),
    "relaxation": ("balance", "SETTINGS"),
}
DESIGNS = [design.__name__ for design in SETS["published"] + SETS["real"]]


def numbers(record):
    """By import, since a worker would be sent a copy of the record, and change that."""
    package, name = RECORDS[record]
    return vars(getattr(import_module(f"e2bstat.{package}.settings"), name))


def changed(record, name, value):
    return mock.patch.dict(numbers(record), {name: value})


def table(seeds, rows, options, *context):
    return summarise(fit_all(DESIGNS, seeds, rows, options, *context)).drop("overall")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("names", nargs="*", help="records or numbers")
    args = parser.parse_args()
    seeds = range(100, 100 + args.seeds)
    default = table(seeds, args.rows, {})
    print(
        f"coverage {default['coverage'].mean():.3f}; then the error, its best and worst design, and coverage"
    )
    for record in RECORDS:
        for name, value in numbers(record).items():
            if (args.names and not {record, name} & set(args.names)) or (
                name.endswith("_rows") and value / 2 >= args.rows
            ):
                continue
            cells = []
            for factor in (0.5, 2):
                tried = type(value)(value * factor)
                # Training took this one as its default when it was imported.
                options = {"training": Training(learning_rate=tried)} if name == "learning_rate" else {}
                found = table(seeds, args.rows, options, partial(changed, record, name, tried))
                ratios = found["error"] / default["error"]
                cells.append(
                    f"x{factor}: {np.exp(np.log(ratios).mean()):.3f} ({ratios.min():.2f} to "
                    f"{ratios.max():.2f}) {found['coverage'].mean():.3f}"
                )
            print(f"{record + ' ' + name:32}", *cells, sep="   ", flush=True)
