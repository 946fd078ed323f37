"""Hashes local data, and remembers each file's checksum until the file changes."""

import os
from pathlib import Path

from osrflow import files
from osrflow.data import survey
from osrflow.data.tree import Folder, Tree
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.plan.code import digest


def _state(path: Path | str) -> str:
    status = os.stat(path)  # noqa: PTH116, as Path would take most of the time for a large folder
    # ctime as well, since a copy can put new content under an old mtime.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class _Notes:
    def __init__(self, source: Path, cache: Path) -> None:
        self.path = cache / "checksums" / f"{digest(str(source.resolve()))}.json"
        self.earlier = self._stored()
        self.current: Settings = {}

    def _stored(self) -> Settings:
        """Nothing, if the file is missing or damaged: all of it can be computed again."""
        try:
            stored = files.read_json(self.path)
            return stored["notes"] if stored["digest"] == digest(stored["notes"]) else {}
        except (OSError, ValueError, LookupError, TypeError):
            return {}

    def of_file(self, path: Path) -> str:
        key = f"{_state(path)} {path}"
        self.current[key] = self.earlier.get(key) or survey.checksum(path)
        return self.current[key]

    def of_member(self, tree: Tree, name: str, algorithm: str) -> bytes:
        if not isinstance(tree, Folder):
            return survey.hash_member(tree, name, algorithm)
        try:
            key = f"{_state(os.path.join(tree.path, name))} {name}"  # noqa: PTH118
        except OSError:
            return b""
        self.current[key] = self.earlier.get(key) or survey.hash_member(tree, name, algorithm).hex()
        return bytes.fromhex(self.current[key])

    def save(self) -> None:
        if self.current != self.earlier:
            files.write_json(self.path, {"notes": self.current, "digest": digest(self.current)})


def _describe(source: Path, settings: Settings, notes: _Notes) -> Settings:
    if settings["reader"] == "videos":
        return {"sha256": survey.videos_sha256(source, notes.of_file)}
    if settings.get("plugin") and source.is_dir():
        names = sorted(Folder(source).names())
        return {
            "sha256": survey.sha256_of(f"{notes.of_file(source / name)} {name}" for name in names)
        }
    if (
        settings.get("plugin")
        or settings["reader"] == "weights"
        or survey.is_named_by_its_archive(source, settings)
    ):
        return {"sha256": notes.of_file(source)}
    key = f"{_state(source)} {digest(settings)}"
    if not (described := notes.earlier.get(key)):
        with survey.surveyed(source, settings, notes.of_member) as (tree, listing, sha256):
            described = {"sha256": sha256, "counts": survey.counts(listing)}
        if isinstance(tree, Folder):
            return described
    notes.current[key] = described  # listing an archive again would mean unpacking it
    return described


def describe_local(source: Path, settings: Settings, key: str, cache: Path) -> Settings:
    """The checksum and, of image files, each class's counts."""
    if not source.exists():
        raise UserError(f"{key}: {source} does not exist.")
    source = survey.narrowed(source, settings)
    notes = _Notes(source, cache)
    try:
        described = _describe(source, settings, notes)
    except (UserError, OSError) as error:
        raise UserError(f"{key}: {error}") from None
    notes.save()
    return described
