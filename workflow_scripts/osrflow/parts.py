"""Finds the modules that a spec names.

A job imports these by name, so that only the parts that it uses enter its name.
"""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from osrflow.errors import UserError

PACKAGES = {
    "reader": "osrflow.data.readers",
    "layout": "osrflow.data.layouts",
    "split": "osrflow.data.splits",
    "backbone": "osrflow.models.backbones",
    "method": "osrflow.training.methods",
    "regularizer": "osrflow.training.regularizers",
    "detector": "osrflow.few_shot",
    "score": "osrflow.scores",
    "episode_score": "osrflow.scores.episodic",
}


PLUGIN_KINDS = {kind: kind for kind in ("regularizer", "method", "backbone", "score")} | {
    "dataset": "reader"
}


def module_name(kind: str, name: str) -> str:
    return f"{PACKAGES[kind]}.{name}"


def load(kind: str, name: str) -> ModuleType:
    try:
        return import_module(module_name(kind, name))
    except ModuleNotFoundError as error:
        if error.name != module_name(kind, name):
            raise
        hint = f"If it is a plugin, add --plugin {name}.py."
        raise UserError(f"osrflow has no {kind} '{name}'. {hint}") from None


def register(path: Path, name: str) -> None:
    """Run a plugin's file as the module `name`. Jobs find it in their copy of the code."""
    spec = spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
