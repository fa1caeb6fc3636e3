"""Write a saved fit and what it must still give: python tests/saved/make.py format_3

Run it once for each new format. The tests load the files, so they must outlive the code that wrote them.
"""

import sys
from pathlib import Path

import e2bstat

if __name__ == "__main__":
    path = Path(__file__).with_name(sys.argv[1]).with_suffix(".e2b")
    if path.exists():
        raise SystemExit(f"{path} is a released format's, and stays as it is.")
    data = e2bstat.datasets.simulate(200)
    fit = e2bstat.DoseResponse.from_formula("outcome ~ s(dose) | age + region", data).fit()
    fit.sensitivity()
    fit.save(path, rows=True)
    fit.get_prediction([3, 5, 7]).summary_frame().to_csv(path.with_suffix(".csv"))
