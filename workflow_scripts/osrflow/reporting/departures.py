"""Where a result's settings or data are not the papers'."""

import tomllib
from functools import cache

from osrflow import layout
from osrflow.files import Settings


@cache
def _papers() -> Settings:
    return tomllib.loads(
        (layout.WORKFLOW / "report/paper_settings.toml").read_text(encoding="utf-8")
    )


def _benchmark(row: str | None) -> Settings:
    settings = dict(_papers()["benchmarks"][row])
    return _benchmark(settings.pop("like")) | settings if "like" in settings else settings


def setting_departures(cell: Settings, row: str | None) -> list[str] | None:
    """None if the papers have no such benchmark, study or variant."""
    papers = _papers()
    names = {"benchmarks": row, "studies": cell["study"], "variants": cell["variant"]}
    if any(name not in papers[section] for section, name in names.items()):
        return None
    expected = (
        papers["all"]
        | _benchmark(row)
        | papers["studies"][cell["study"]]
        | papers["variants"][cell["variant"]]
    )
    swept = expected.pop("sweeps", [])
    unchecked = [*swept, "epochs" if expected["steps"] else ""]
    return [
        f"{key}: {value} in place of {expected[key] or 'none'}"
        for key, value in cell["settings"].items()
        if key in expected and key not in unchecked and (value or 0) != (expected[key] or 0)
    ] + [f"{key}: {cell['settings'][key]}" for key in cell["plugins"]]


def data_departures(data: Settings, notes: Settings, task: str) -> list[str]:
    if notes.get("version") == "Gidaris'":  # PEELER's own, which has no published checksum
        return []
    found = (
        []
        if data["pinned"] and data["sha256"] == data["pinned"]
        else [f"{data['title']} is not the official file"]
    )
    if data["resized"]:
        found.append(f"{data['title']} has another side")
    if data["format"] == "mini_imagenet" and task == "classes":
        found.append(
            "a substitute: without Gidaris' extra images, a sixth of each known class is held "
            "out for testing"
        )
    return found
