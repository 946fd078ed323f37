"""Which keys of the merged config were written where."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from snakemake.common.configfile import load_configfile

from osrflow import layout

Key = tuple[str, ...]  # as ("variants", "ls", "label_smoothing")


class Place(IntEnum):
    """A later one lies over an earlier one."""

    WORKFLOW = 0  # the workflow's own config.yaml
    FOLDER = 1  # the config.yaml of the working folder
    FILE = 2  # --configfile
    COMMAND_LINE = 3  # --config


class Source(NamedTuple):
    place: Place
    position: int  # among all that were merged, since there may be several files


Given = dict[Key, Source]


def _leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _leaves(inner, (*key, str(name)))
    else:
        yield key, value


def sources_of(layers: list[tuple[Place, Mapping[str, Any]]]) -> Given:
    """A file that repeats an earlier value, as a copy of config.yaml does, has not given it."""
    values: dict[Key, Any] = {}
    given: Given = {}
    for position, (place, layer) in enumerate(layers):
        for key, value in _leaves(layer):
            if place is Place.COMMAND_LINE or key not in values or values[key] != value:
                values[key] = value
                given[key] = Source(place, position)
    return given


def read_given(workflow: Any) -> Given:
    files = [
        (Place.WORKFLOW, layout.WORKFLOW / "config.yaml"),
        (Place.FOLDER, Path("config.yaml")),
        *((Place.FILE, path) for path in workflow.overwrite_configfiles),
    ]
    layers = [(place, load_configfile(path)) for place, path in files if path.exists()]
    return sources_of([*layers, (Place.COMMAND_LINE, workflow.config_settings.config)])
