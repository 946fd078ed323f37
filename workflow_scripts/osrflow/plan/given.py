"""Which keys of the merged config were written where."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from snakemake.common.configfile import load_configfile

from osrflow import layout
from osrflow.errors import UserError
from osrflow.plan.checks import is_null

Key = tuple[str, ...]  # as ("variants", "ls", "label_smoothing")


class Place(IntEnum):
    """A later one lies over an earlier one."""

    WORKFLOW = 0  # the workflow's own config.yaml
    FOLDER = 1  # the config.yaml of the working folder, or a whole copy of it elsewhere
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


def _refuse_erasure(key: Key, earlier: Mapping[Key, Any]) -> None:
    """YAML reads a heading with only comments below it as null, which replaces a whole mapping."""
    is_section_or_entry = len(key) <= 2 and key[0] != "columns"
    if is_section_or_entry and any(other[: len(key)] == key != other for other in earlier):
        raise UserError(
            f"{'.'.join(key)}: it is empty or null, which would erase all that the config has "
            "there. Leave it out, or put a key below it."
        )


def _is_whole_config(layer: Mapping[str, Any], shipped: Mapping[str, Any]) -> bool:
    """An edited copy of config.yaml serves many calls, wherever it lies."""
    return layer.keys() >= shipped.keys()


def sources_of(layers: list[tuple[Place, Mapping[str, Any]]]) -> Given:
    """A file that repeats an earlier value, as a copy of config.yaml does, has not given it."""
    values: dict[Key, Any] = {}
    given: Given = {}
    for position, (place, layer) in enumerate(layers):
        if place is Place.FILE and _is_whole_config(layer, layers[0][1]):
            place = Place.FOLDER
        for key, value in _leaves(layer):
            if is_null(value):
                _refuse_erasure(key, values)
            if place is Place.COMMAND_LINE or key not in values or values[key] != value:
                values[key] = value
                given[key] = Source(place, position)
    return given


def latest_source(given: Given, key: str) -> Source:
    """Of a dotted key: the last that wrote it, a part of it, or the list that holds it."""
    names = ((f"{'.'.join(other)}.", source) for other, source in given.items())
    return max(
        (source for name, source in names if name.startswith(f"{key}.") or key.startswith(name)),
        default=Source(Place.WORKFLOW, 0),
    )


def read_given(workflow: Any) -> Given:
    files = [
        (Place.WORKFLOW, layout.WORKFLOW / "config.yaml"),
        (Place.FOLDER, Path("config.yaml")),
        *((Place.FILE, path) for path in workflow.overwrite_configfiles),
    ]
    layers = [(place, load_configfile(path)) for place, path in files if path.exists()]
    return sources_of([*layers, (Place.COMMAND_LINE, workflow.config_settings.config)])
