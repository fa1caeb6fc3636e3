"""Draws the README's figure."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import e2bstat

data = e2bstat.datasets.simulate()
formula = "outcome ~ s(dose) | age + income + female + region"
limits = (1.5, 8.5)
doses = np.linspace(*limits, 100)

figure = Figure(figsize=(7, 3.6), layout="constrained")
ax = figure.subplots()
for method in ("e2b", "none"):
    e2bstat.DoseResponse.from_formula(formula, data, method=method).fit().plot(ax=ax, limits=limits)
ax.plot(doses, e2bstat.datasets.true_curve(doses), "k:", label="the true curve")
ax.set(xlabel="Dose", ylabel="Mean outcome")
ax.legend(loc="upper left", frameon=False)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=130)
