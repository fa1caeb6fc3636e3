"""Install a wheel, then the last commit by its git URL, each into an empty environment, and use it there.

Arguments go to `pip install`, as in `python tools/check_install.py torch==2.13.0`.
"""

import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
FIRST_USE = """
import sys
from pathlib import Path

import e2bstat

package = Path(e2bstat.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
data = e2bstat.datasets.simulate()
fit = e2bstat.DoseResponse.from_formula("outcome ~ s(dose) | age + income + female + region", data).fit()
assert abs(fit.predict([4, 5, 6]) - e2bstat.datasets.true_curve([4, 5, 6])).max() < 0.5
fit.report("report.html")
assert "End-to-End Balancing" in Path("report.html").read_text(encoding="utf-8")
fit.save("fit.e2b")
print(e2bstat.load("fit.e2b").summary())
"""


def check(requirement: str) -> None:
    with TemporaryDirectory() as folder:
        venv.create(Path(folder, "env"), with_pip=True)
        python = Path(folder, "env", "bin", "python")
        install = [python, "-m", "pip", "install", "--quiet", "--no-compile", requirement, *sys.argv[1:]]
        subprocess.run(install, cwd=folder, check=True)
        subprocess.run([python, "-I", "-W", "error", "-c", FIRST_USE], cwd=folder, check=True)
    print(f"Installed and used {requirement}", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as built:
        # The wheel is built from the source archive, which checks that too.
        subprocess.run([sys.executable, "-m", "build", "--outdir", built, ROOT], check=True)
        check(str(next(Path(built).glob("*.whl"))))
    check(f"git+{ROOT.as_uri()}")
