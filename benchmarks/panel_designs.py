"""Simulated panels, whose units explain 95% of the dose. The response and the confounding are curved."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

SHAPES = {"50 by 7": (50, 7), "2,000 by 4": (2000, 4)}
DOSES, REFERENCE = np.array([-1.0, -0.5, 0.5, 1.0]), 0.0


def response(dose):
    return np.tanh(dose) + 0.25 * dose**2


@dataclass(frozen=True)
class Design:
    persistence: float = 0.0  # of each unit's shocks from one period to the next
    counts: bool = False
    modifier: float = 0.0  # what each unit of x1 adds to the dose's slope

    def effect(self, dose, x1):
        return response(dose) + self.modifier * dose * x1

    def draw(self, units, periods, seed):
        """The data, and the true contrasts of DOSES with REFERENCE: differences, or for counts log ratios."""
        rng = np.random.default_rng([seed, units, periods])

        def shocks():
            values = rng.normal(size=(units, periods))
            for period in range(1, periods):
                values[:, period] *= np.sqrt(1 - self.persistence**2)
                values[:, period] += self.persistence * values[:, period - 1]
            return values

        trait, trend = rng.normal(size=(units, 1)), np.linspace(-1, 1, periods)
        x1, x2 = 0.5 * trait + shocks(), shocks()
        bent = (x1**2 - 1.25) / 1.77
        moving = 0.3 * x1 + 0.45 * bent + 0.2 * x2 + 0.1 * trend + 0.8 * shocks()
        moving -= moving.mean(axis=1, keepdims=True)
        dose = np.sqrt(0.95) * (trait - trait.mean()) / trait.std() + np.sqrt(0.05) * moving / moving.std()
        level = trait + 0.5 * rng.normal(size=(units, 1)) + 0.3 * trend
        linked = self.effect(dose, x1) + 0.3 * x1 + 0.4 * bent + 0.3 * np.sin(1.5 * x2)
        truth = response(DOSES) - response(REFERENCE)
        if self.counts:
            mean = np.exp(1 + (level + linked) / 2 + 0.1 * shocks())
            outcome, truth = rng.poisson(mean), truth / 2
        else:
            mean = level + linked
            outcome = mean + 0.5 * shocks()
        unit, period = np.indices((units, periods))
        columns = {"y": outcome, "mean": mean, "a": dose, "x1": x1, "x2": x2, "unit": unit, "period": period}
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}), truth


DESIGNS = {"independent": Design(), "persistent": Design(persistence=0.6), "counts": Design(counts=True)}
