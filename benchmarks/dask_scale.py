"""Fit from Parquet on two memory-capped Dask workers, then again while one of them is lost.

    python benchmarks/dask_scale.py --rows 50000000 --model balance
    python benchmarks/dask_scale.py --rows 50000000 --model curve

The files take 100 bytes a row in a temporary folder, which is removed afterwards.
"""

import argparse
import resource
import tempfile
import threading
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import e2bstat

CONFOUNDERS = [f"x{number}" for number in range(10)]
DOSES = np.linspace(-1.5, 1.5, 7)


def write_file(path, rows, seed):
    """The true curve is sin(dose)."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, len(CONFOUNDERS)))
    dose = 0.15 * x.sum(axis=1) + rng.standard_normal(rows)
    y = np.sin(dose) + 0.5 * x.sum(axis=1) + rng.standard_normal(rows)
    pd.DataFrame(x, columns=CONFOUNDERS).assign(dose=dose, y=y).to_parquet(path, use_dictionary=False)


def balance(data):
    fit = e2bstat.Balance.from_formula(f"dose ~ {' + '.join(CONFOUNDERS)}", data).fit()
    print(f"  mean weight {fit.weights.mean().compute():.9f}, effective sample size {fit.ess:,.0f}")
    return np.r_[fit.params, fit.bse]


def curve(data):
    fit = e2bstat.DoseResponse.from_formula(f"y ~ s(dose) | {' + '.join(CONFOUNDERS)}", data).fit()
    frame = fit.get_prediction(DOSES).summary_frame()
    print(f"  largest error of the curve {np.abs(frame['mean'].to_numpy() - np.sin(DOSES)).max():.4f}")
    return np.r_[frame["mean"], frame["mean_se"]]


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts in KiB.


def lose_worker(client, lost):
    """Stop one worker without letting it hand over its data. Its nanny starts an empty one."""
    address = min(client.nthreads())
    client.restart_workers([address])
    lost.set()


def timed(label, fit, folder, client):
    print(label, flush=True)
    start = time.perf_counter()
    answer = fit(dd.read_parquet(folder))
    seconds = time.perf_counter() - start
    workers = max(client.run(peak_gigabytes).values())
    print(
        f"  {seconds:.0f} s; peak memory {workers:.2f} GB a worker, {peak_gigabytes():.2f} GB in the client"
    )
    return answer, seconds


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--file-rows", type=int, default=500_000, help="rows in each partition")
    parser.add_argument("--model", choices=["balance", "curve"], default="balance")
    arguments = parser.parse_args()
    fit = {"balance": balance, "curve": curve}[arguments.model]
    settings = {
        "threads_per_worker": 1,
        "memory_limit": "1.5GB",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, **settings) as cluster,
        Client(cluster) as client,
    ):
        for number, start in enumerate(range(0, arguments.rows, arguments.file_rows)):
            write_file(
                Path(folder) / f"{number:05}.parquet",
                min(arguments.file_rows, arguments.rows - start),
                number,
            )
        workers = set(client.nthreads())
        first, seconds = timed(
            f"{arguments.rows:,} x {len(CONFOUNDERS)}, {arguments.model}", fit, folder, client
        )
        if set(client.nthreads()) != workers:
            raise SystemExit("A worker ran out of memory and was replaced.")

        lost = threading.Event()
        timer = threading.Timer(0.4 * seconds, lose_worker, (client, lost))
        timer.start()
        second, _ = timed("Again, losing a worker midway", fit, folder, client)
        midway = timer.finished.is_set() or set(client.nthreads()) != workers
        timer.cancel()
        timer.join()
        if not (midway and lost.is_set()):
            raise SystemExit("The fit ended before the worker was lost. Use more rows.")
        difference = np.abs(second - first).max()
        print(f"Largest difference between the two answers: {difference:.1e}")
        if not np.allclose(second, first, rtol=1e-9, atol=0):
            raise SystemExit("The answers differ.")


if __name__ == "__main__":
    main()
