"""Score risks by a horizon, and rates, on the designs of follow_up_designs.py.

python follow_up.py [--designs censored|rates] [--seeds 20] [--first 0] [--rows 2000] [option=value ...]
python follow_up.py --peers

--peers rewrites follow_up_peers.csv, the errors of two models from R's survival at 2,000 rows:
ebal    Entropy weights, and a weighted Cox model with a natural spline of the dose.
cox     A Cox model with natural splines of the dose and the confounders, averaged over the rows.
Seeds from 0 to 19 are for reporting, and those from 100 to 109 for tuning.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from follow_up_designs import CENSORED, HORIZON, RATES, grid
from joblib import Memory
from runs import HERE, in_parallel, inside

import e2bstat

DESIGNS = CENSORED | RATES
PEERS, PEER_ROWS, PEER_SEEDS = HERE / "follow_up_peers.csv", 2000, [*range(20), *range(100, 110)]


@Memory(Path(__file__).with_name(".cache"), verbose=0).cache
def truth(name, *measure):
    return np.array([DESIGNS[name].truth(dose, *measure) for dose in grid(DESIGNS[name])])


def draw(name, seed, rows):
    return DESIGNS[name].draw(np.random.default_rng([seed, list(DESIGNS).index(name)]), rows)


def measure(name, seed, rows, options):
    x, a, time, event = draw(name, seed, rows)
    if name in RATES:
        model, true = e2bstat.DoseResponse(event, a, x, exposure=time, **options), truth(name)
    else:
        model = e2bstat.DoseResponse(time, a, x, event=event, horizon=HORIZON, cause=1, **options)
        true = truth(name, options.get("measure", "risk"))
    frame = model.fit(seed=seed).get_prediction(grid(DESIGNS[name])).summary_frame()
    return {
        "design": name,
        "seed": seed,
        "error": np.sqrt(np.mean((frame["mean"] - true) ** 2)),
        "bias": np.mean(frame["mean"] - true),
        "se": frame["mean_se"].mean(),
        "coverage": inside(frame, true).mean(),
    }


def entropy_weights(sample):
    try:
        return e2bstat.Balance(sample.a, sample.x).fit().weights
    except e2bstat.BalanceError:
        return np.nan


def peer_errors(name):
    with tempfile.TemporaryDirectory() as folder:
        for seed in PEER_SEEDS:
            sample = draw(name, seed, PEER_ROWS)
            table = pd.DataFrame(sample.x).add_prefix("x")
            table = table.assign(a=sample.a, time=sample.time, event=sample.event, w=entropy_weights(sample))
            table.to_csv(Path(folder, f"{seed}.rows"), index=False)
            np.savetxt(Path(folder, f"{seed}.doses"), grid(DESIGNS[name]))
        command = ["Rscript", HERE / "follow_up_peers.R", *map(str, [HORIZON, *PEER_SEEDS])]
        subprocess.run(command, cwd=folder, check=True)
        curves = [pd.read_csv(Path(folder, f"{seed}.curves")) for seed in PEER_SEEDS]
    return pd.DataFrame(
        {"design": name, "seed": seed, **np.sqrt((curve.sub(truth(name), axis=0) ** 2).mean())}
        for seed, curve in zip(PEER_SEEDS, curves, strict=True)
    )


def summarise(runs, with_peers):
    table = runs.groupby("design", sort=False)[["error", "bias", "se", "coverage"]].mean()
    for peer in ("ebal", "cox") if with_peers else ():
        paired = runs.merge(pd.read_csv(PEERS)[["design", "seed", peer]].dropna()).groupby("design").mean()
        table[f"over_{peer}"] = paired["error"] / paired[peer]
    plain = ["bias", "coverage"]
    table.loc["overall"] = {**np.exp(np.log(table.drop(columns=plain)).mean()), **table[plain].mean()}
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--designs", choices=["censored", "rates"], default="censored")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--rows", type=int, default=PEER_ROWS)
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("options", nargs="*")
    args = parser.parse_args()
    if args.peers:
        pd.concat(in_parallel(peer_errors, [(name,) for name in CENSORED])).round(5).to_csv(
            PEERS, index=False
        )
    else:
        options = eval(f"dict({', '.join(args.options)})", vars(e2bstat).copy())
        names, seeds = (
            RATES if args.designs == "rates" else CENSORED,
            range(args.first, args.first + args.seeds),
        )
        jobs = [(name, seed, args.rows, options) for name in names for seed in seeds]
        with_peers = names is CENSORED and args.rows == PEER_ROWS and "measure" not in options
        print(summarise(pd.DataFrame(in_parallel(measure, jobs)), with_peers).round(4).to_string())
