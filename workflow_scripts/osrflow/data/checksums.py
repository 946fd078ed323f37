"""Identifies a data source by its content, wherever it lies."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

from osrflow.data.cifar_layouts import folder_files
from osrflow.data.video_manifest import read_manifest
from osrflow.files import Settings


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def source_sha256(
    source: Path, settings: Settings, hash_file: Callable[[Path], str] = file_sha256
) -> str:
    """An archive's own checksum, or one over the names and bytes that the reader takes."""
    if settings["reader"] == "videos":
        listing = json.dumps(
            [
                (
                    video.category,
                    video.name,
                    sorted(set(video.spans)),
                    list(map(hash_file, video.files)),
                )
                for video in read_manifest(source)
            ]
        )
    elif source.is_file():
        return hash_file(source)
    else:
        listing = "".join(
            f"{hash_file(path)} {path.name}\n" for path in folder_files(source, settings["classes"])
        )
    return hashlib.sha256(listing.encode()).hexdigest()
