"""Wrote format_1.e2b and what it must still give. Rerun it only for a new format, under new names."""

from pathlib import Path

import e2bstat

folder = Path(__file__).parent
fit = e2bstat.DoseResponse.from_formula(
    "outcome ~ s(dose) | age + region", e2bstat.datasets.simulate(200)
).fit()
fit.sensitivity()
fit.save(folder / "format_1.e2b")
fit.get_prediction([3, 5, 7]).summary_frame().to_csv(folder / "format_1.csv")
