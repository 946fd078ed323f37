import tomllib

import yaml
from packaging.requirements import Requirement

from project import ROOT


def pinned(name):
    environment = yaml.safe_load((ROOT / "envs" / name).read_text())
    return dict(line.split("==") for line in environment["dependencies"][-1]["pip"])


def test_the_conda_environments_pin_what_the_package_needs():
    pins = pinned("osrflow.yaml") | pinned("driver.yaml")
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    needs = {need.name: need.specifier for need in map(Requirement, declared)}
    del needs["pyyaml"]  # only planning uses it, and Snakemake brings it
    assert pins.keys() == needs.keys()
    assert [name for name, version in pins.items() if version not in needs[name]] == []
