"""Spells out the shortcut `--config images=PATH`, and names its results."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from osrflow import files
from osrflow.data.tree import composed
from osrflow.errors import UserError
from osrflow.plan.checks import optional, text

_ARCHIVE_SUFFIX = re.compile(r"(\.tar)?\.[a-z0-9]+$", re.IGNORECASE)
_SOURCE = ".images.json"


def report_name(source: Path, taken: tuple[str, ...]) -> str:
    name = source.resolve().name if source.is_dir() else _ARCHIVE_SUFFIX.sub("", source.name)
    name = re.sub(r"[^\w .+-]+", "_", composed(name)).lstrip(".+- ")[:70].rstrip(". ")
    return f"{name}_images" if not name or name.lower() in taken else name


def has_results(report: Path) -> bool:
    return (report / "report.html").exists() or (report / files.DELIVERED).exists()


def describe_source(report: Path, images: str, sha256: str) -> dict[str, str]:
    """Any one of these outlasts an edit of the images, a move of them, or a copy of the project."""
    path = Path(images).expanduser().resolve()
    return {
        "path": str(path),
        "relative": os.path.relpath(path, report.resolve()),
        "sha256": sha256,
    }


def record_source(report: Path, source: dict[str, str]) -> None:
    files.write_json(report / _SOURCE, source)


def refuse_other_source(report: Path, source: dict[str, str]) -> None:
    """`cats/train` and `dogs/train` get one name, and one's model would replace the other's."""
    earlier = files.read_json(report / _SOURCE) if (report / _SOURCE).exists() else {}
    if has_results(report) and not earlier.items() & source.items():
        raise UserError(
            f"images: {report} holds the results of {earlier.get('path', 'another study')}. Add "
            f"name=ANOTHER to keep them, "
            f"or {shlex.quote(f'name={report.name}')} to replace them."
        )


def expand_shortcut(
    raw: Mapping[str, Any], settings: Mapping[str, Any], taken: tuple[str, ...]
) -> dict[str, Any]:
    """With `images`, any setting at the top of the config is one of the benchmark `own`."""
    config = dict(raw)
    images, others = (optional(text)(config.get(key), key) for key in ("images", "unknown_images"))
    if not images:
        if others or config.get("name") == "auto":
            raise UserError("images: name your images, as in --config images=PATH.")
        return config
    if config.get("run") != ["own"] and config.get("name") == "demo":
        raise UserError(
            "images: add --configfile presets/own.yaml, or use osrflow run --preset own."
        )
    if not isinstance(config["images"], str):
        raise UserError(f"images: it was read as the number {images}. Write ./ before the name.")
    source = Path(images).expanduser()
    datasets, own = dict(config["datasets"]), dict(config["benchmarks"]["own"])
    of_the_data = {key: config.pop(key) for key in ("side", "copies") if key in config}
    name = report_name(source, taken)
    datasets["own"] = (
        {"title": name} | datasets["own"] | of_the_data | {"path": images, "path_key": "images"}
    )
    if others:
        title = report_name(Path(others).expanduser(), ())
        datasets["own_unknown"] = datasets["own"] | {
            "title": title,
            "path": others,
            "path_key": "unknown_images",
        }
        own["unknown_dataset"] = "own_unknown"
    for key in config.keys() & settings.keys():
        own[key] = settings[key](config.pop(key), key)
    return config | {
        "name": name if config["name"] == "auto" else config["name"],
        "datasets": datasets,
        "benchmarks": config["benchmarks"] | {"own": {"title": name} | own},
    }
