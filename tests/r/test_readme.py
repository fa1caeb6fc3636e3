import re
import subprocess
from pathlib import Path


def test_the_readmes_example_runs(tmp_path):
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"^```r\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
    (tmp_path / "example.R").write_text(example)
    done = subprocess.run(["Rscript", "example.R"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "End-to-End Balancing" in done.stdout and (tmp_path / "Rplots.pdf").exists()
