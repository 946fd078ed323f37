"""Remembers whose images a report was made from."""

import os
import shlex
from pathlib import Path

from osrflow import files
from osrflow.errors import UserError

_SOURCE = ".images.json"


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
