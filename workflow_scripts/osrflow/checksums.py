"""The checksums by which osrflow knows its files, whatever they are called."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from osrflow import files


def sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_state(path: Path | str) -> str:
    """It changes whenever the file does."""
    status = os.stat(path)  # noqa: PTH116, as Path would take most of the time for a large folder
    # ctime as well, since a copy can put new content under an old mtime.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def remembered_sha256(path: Path, note: Path) -> str | None:
    """The file is read only if it has changed since `note` was written."""
    if not path.is_file():
        return None
    state = file_state(path)
    if not (checksum := files.read_json_or(note, {}).get(state)):
        checksum = sha256(path)
        with suppress(OSError):  # results may be read-only
            files.write_json(note, {state: checksum})
    return checksum
