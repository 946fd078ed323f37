"""Hashes local data, and remembers each file's checksum until the file changes."""

from pathlib import Path

from osrflow import files
from osrflow.data.checksums import file_sha256, source_sha256
from osrflow.errors import UserError
from osrflow.plan.code import digest


def local_sha256(source: Path, settings: files.Settings, key: str, cache: Path) -> str:
    if not source.exists():
        raise UserError(f"{key}: {source} does not exist.")
    notes = cache / "checksums" / f"{digest(str(source.resolve()))}.json"
    earlier, current = files.read_json(notes) if notes.exists() else {}, {}

    def remembered(path: Path) -> str:
        status = path.stat()
        # ctime as well, since a copy can put new content under an old mtime.
        state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {path}"
        current[state] = earlier.get(state) or file_sha256(path)
        return current[state]

    try:
        sha256 = source_sha256(source, settings, remembered)
    except (UserError, OSError) as error:
        raise UserError(f"{key}: {error}") from None
    if current != earlier:
        files.write_json(notes, current)
    return sha256
