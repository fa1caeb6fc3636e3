"""Print pip constraints that hold each dependency of the package and its Dask extra at its lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["dask"]:
    print(re.sub(r"(\[.*\])?>=", "==", requirement))
