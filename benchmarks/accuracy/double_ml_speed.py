"""The default's time on the large designs, over that of double machine learning: python double_ml_speed.py

The peer is Kennedy's doubly robust pseudo-outcome, from two LightGBM models cross-fitted over four folds and
stopped early, with a normal model of the dose's normal score and e2bstat's spline.
"""

import sys
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import torch
from runs import SETS, rows_of
from scipy.stats import norm, rankdata
from threadpoolctl import threadpool_limits

import e2bstat

sys.path.append(str(Path(__file__).parents[1]))
from timing import side_by_side

OPTIONS = {"num_leaves": 12, "learning_rate": 0.15, "num_threads": 1, "verbose": -1}


def boosted(x, y):
    cut, stop = len(y) * 9 // 10, lightgbm.early_stopping(10, verbose=False)
    training, held = lightgbm.Dataset(x[:cut], y[:cut]), lightgbm.Dataset(x[cut:], y[cut:])
    return lightgbm.train(OPTIONS, training, 1000, [held], callbacks=[stop])


def double_ml(x, a, y, doses):
    score, both, pseudo = norm.ppf(rankdata(a) / (len(a) + 1)), np.column_stack([a, x]), np.empty(len(a))
    for fold in range(4):
        held = np.arange(len(a)) % 4 == fold
        of_dose, of_outcome = boosted(x[~held], score[~held]), boosted(both[~held], y[~held])
        left, some = score[held] - of_dose.predict(x[held]), x[held][:500]
        weights = np.minimum(norm.pdf(score[held]) / norm.pdf(left, scale=left.std()), 50)
        curve = [of_outcome.predict(np.insert(some, 0, dose, axis=1)).mean() for dose in doses]
        pseudo[held] = weights * (y[held] - of_outcome.predict(both[held])) + np.interp(a[held], doses, curve)
    return e2bstat.DoseResponse(pseudo, a, None, method="none").fit().get_prediction(doses).summary_frame()


def default(x, a, y, doses):
    return e2bstat.DoseResponse(y, a, x).fit().get_prediction(doses).summary_frame()


if __name__ == "__main__":
    torch.set_num_threads(1)
    ratios = []
    for design in SETS["large"]:
        x, a, y, _ = rows_of(design.__name__, 0, 16_000)
        data = x, a, y, np.quantile(a, np.linspace(0.05, 0.95, 25))
        with threadpool_limits(1):
            ours, theirs = side_by_side(partial(default, *data), partial(double_ml, *data), rounds=2)
        ratios.append(ours / theirs)
        print(f"{design.__name__}: {ours:.2f} s against {theirs:.2f} s, {ratios[-1]:.2f} times", flush=True)
    print(f"Geometric mean: {np.exp(np.mean(np.log(ratios))):.2f}")
