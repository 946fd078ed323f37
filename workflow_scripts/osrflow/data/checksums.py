"""Identifies a data source by its content, wherever it lies."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from osrflow.data.cifar_layouts import folder_files
from osrflow.files import Settings


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def source_sha256(
    source: Path, settings: Settings, hash_file: Callable[[Path], str] = file_sha256
) -> str:
    """A file's own checksum, or one over the names and bytes of a folder's data files."""
    if source.is_file():
        return hash_file(source)
    lines = (
        f"{hash_file(path)} {path.name}\n" for path in folder_files(source, settings["classes"])
    )
    return hashlib.sha256("".join(lines).encode()).hexdigest()
