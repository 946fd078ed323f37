"""Remembers whose images a report is of, so that those of one name do not replace another's."""

import os
import shlex
from pathlib import Path

from osrflow import files
from osrflow.errors import UserError
from osrflow.plan import claims

_SOURCE = ".images.json"


def describe_source(report: Path, images: str, sha256: str, classes: list[str]) -> files.Settings:
    path = Path(images).expanduser().resolve()
    return {
        "path": str(path),
        "relative": os.path.relpath(path, report.resolve()),
        "sha256": sha256,
        "classes": classes,
    }


def record_source(report: Path, source: files.Settings) -> None:
    files.write_json(report / _SOURCE, source)


def is_taken(report: Path) -> bool:
    """Whether the folder has results, or is about to get some from a running workflow."""
    results = (report / files.PAGE, report / files.DELIVERED / files.MODEL)
    return any(map(Path.exists, results)) or claims.is_being_built(report)


def _recorded_source(report: Path) -> files.Settings:
    """The model knows its images too, in case the note of them is lost."""
    model = report / files.DELIVERED
    data = files.read_json_or(model / files.TRAINING_RECORD, {}).get("data", {})
    classes = files.read_json_or(model / files.DECISION, {}).get("classes", [])
    of_the_model = {"sha256": data.get("source_sha256"), "classes": classes}
    return of_the_model | files.read_json_or(report / _SOURCE, {})


def _is_same_source(earlier: files.Settings, source: files.Settings) -> bool:
    """The same images anywhere, or the same place with classes only added or only removed."""
    same_place = any(earlier.get(key) == source[key] for key in ("path", "relative"))
    then, now = set(earlier["classes"]), set(source["classes"])
    return earlier["sha256"] == source["sha256"] or (same_place and (then <= now or now <= then))


def refuse_other_source(report: Path, source: files.Settings) -> None:
    """`cats/train` and `dogs/train` get one name, and one's model would replace the other's."""
    if not is_taken(report) or _is_same_source(earlier := _recorded_source(report), source):
        return
    owner = earlier.get("path", "another study")
    if owner == source["path"]:
        owner = f"other classes in {owner}"
    raise UserError(
        f"images: {report} holds the results of {owner}. Add name=ANOTHER to keep them, "
        f"or {shlex.quote(f'name={report.name}')} to replace them."
    )


def refuse_study_without_images(report: Path) -> None:
    """As when the preset and `images` are forgotten, and `name` is not."""
    if (path := _recorded_source(report).get("path")) and is_taken(report):
        raise UserError(
            f"name: {report} holds the results of {path}, and this call has no images. Add "
            "images=PATH and the preset own, or choose another name."
        )
