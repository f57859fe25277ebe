"""What pyproject.toml depends on. Run as a module, it prints the floors as constraints for pip."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
DEPENDENCIES = [Requirement(line) for line in PROJECT["dependencies"]]

if __name__ == "__main__":
    for dependency in DEPENDENCIES:
        for bound in dependency.specifier:
            if bound.operator == ">=":
                print(f"{dependency.name}=={bound.version}")
