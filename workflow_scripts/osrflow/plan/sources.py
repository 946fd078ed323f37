"""Hashes local data, and remembers each file's checksum until the file changes."""

from pathlib import Path

from osrflow import files
from osrflow.data.checksums import file_sha256, source_sha256
from osrflow.errors import UserError
from osrflow.plan.code import digest


def local_sha256(source: Path, settings: files.Settings, key: str, cache: Path) -> str:
    def remembered(path: Path) -> str:
        status = path.stat()
        # ctime as well, since a copy can put new content under an old mtime.
        state = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        note = cache / "checksums" / digest(state)
        if not note.exists():
            files.write_text(note, file_sha256(path))
        return note.read_text()

    if not source.exists():
        raise UserError(f"{key}: {source} does not exist.")
    try:
        return source_sha256(source, settings, remembered)
    except (UserError, OSError) as error:
        raise UserError(f"{key}: {error}") from None
