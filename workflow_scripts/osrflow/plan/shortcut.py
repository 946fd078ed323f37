"""Spells out `--config images=PATH`, and names its results."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from osrflow.data.tree import composed
from osrflow.errors import UserError
from osrflow.plan.checks import Check, mapping, optional, text
from osrflow.plan.schema import DATA_SETTINGS

_ARCHIVE_SUFFIX = re.compile(r"(\.tar)?\.[a-z0-9]+$", re.IGNORECASE)


def report_name(source: Path, taken: tuple[str, ...]) -> str:
    name = source.resolve().name if source.is_dir() else _ARCHIVE_SUFFIX.sub("", source.name)
    name = re.sub(r"[^\w .+-]+", "_", composed(name)).lstrip(".+- ")[:70].rstrip(". ")
    return f"{name}_images" if not name or name.lower() in taken else name


def _take(config: dict[str, Any], checks: Mapping[str, Check]) -> dict[str, Any]:
    """Checked here, so that a mistake is named as it was typed."""
    return {key: check(config.pop(key), key) for key, check in checks.items() if key in config}


def _own_entry(config: Mapping[str, Any], section: str) -> dict[str, Any]:
    entries = mapping(config.get(section), section)
    if not (own := mapping(entries.get("own"), f"{section}.own")):
        raise UserError(f"{section}.own: this entry is missing, and images needs it.")
    return dict(own)


def expand_shortcut(
    raw: Mapping[str, Any], settings: Mapping[str, Check], taken: tuple[str, ...]
) -> dict[str, Any]:
    """With `images`, any setting at the top of the config is one of the benchmark `own`."""
    config = dict(raw)
    images, others = (optional(text)(config.get(key), key) for key in ("images", "unknown_images"))
    if not images:
        if others or config.get("name") == "auto":
            raise UserError("images: name your images, as in --config images=PATH.")
        return config
    if not isinstance(config["images"], str):
        raise UserError(f"images: it was read as the number {images}. Write ./ before the name.")
    name = report_name(Path(images).expanduser(), taken)
    own = {"title": name} | _own_entry(config, "benchmarks") | _take(config, settings)
    data = {"title": name} | _own_entry(config, "datasets") | _take(config, DATA_SETTINGS)
    datasets = {"own": data | {"path": images, "path_key": "images"}}
    if others:
        if own.get("unknown_dataset") not in (None, "own_unknown"):
            raise UserError(
                "unknown_images: unknown_dataset also names the unknown images. Give one of them."
            )
        own["unknown_dataset"] = "own_unknown"
        datasets["own_unknown"] = data | {
            "title": report_name(Path(others).expanduser(), ()),
            "path": others,
            "path_key": "unknown_images",
        }
    return config | {
        "name": name if config.get("name") == "auto" else config.get("name"),
        "datasets": config["datasets"] | datasets,
        "benchmarks": config["benchmarks"] | {"own": own},
    }
