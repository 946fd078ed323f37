"""Finds the modules that a spec names.

A job imports these by name, so that only the parts that it uses enter its code digest.
"""

from importlib import import_module
from types import ModuleType

PACKAGES = {
    "reader": "osrflow.data.readers",
    "split": "osrflow.data.splits",
    "backbone": "osrflow.models.backbones",
    "method": "osrflow.training.methods",
    "regularizer": "osrflow.training.regularizers",
    "detector": "osrflow.few_shot",
    "score": "osrflow.scores",
    "episode_score": "osrflow.scores.episodic",
}


def module_name(kind: str, name: str) -> str:
    return f"{PACKAGES[kind]}.{name}"


def load(kind: str, name: str) -> ModuleType:
    return import_module(module_name(kind, name))
