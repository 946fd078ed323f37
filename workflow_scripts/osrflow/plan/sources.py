"""Hashes local data, and remembers each file's checksum until the file changes."""

import os
from pathlib import Path

from osrflow import files
from osrflow.checksums import file_state
from osrflow.data import survey, video_manifest
from osrflow.data.tree import Folder, Tree
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.plan.code import digest


class _Notes:
    def __init__(self, source: Path, cache: Path) -> None:
        self.path = cache / "checksums" / f"{digest(str(source.resolve()))}.json"
        self.earlier = self._stored()
        self.current: Settings = {}
        self.files: list[str] = []  # all that were hashed or looked up

    def _stored(self) -> Settings:
        """Nothing, if the file is missing or damaged: all of it can be computed again."""
        stored = files.read_json_or(self.path, {})
        whole = isinstance(stored, dict) and stored.get("digest") == digest(stored.get("notes"))
        return stored["notes"] if whole else {}

    def of_file(self, path: Path) -> str:
        self.files.append(str(path))
        key = f"{file_state(path)} {path}"
        self.current[key] = self.earlier.get(key) or survey.checksum(path)
        return self.current[key]

    def of_member(self, tree: Tree, name: str, algorithm: str) -> bytes:
        if not isinstance(tree, Folder):
            return survey.hash_member(tree, name, algorithm)
        self.files.append(os.path.join(tree.path, name))  # noqa: PTH118
        try:
            key = f"{file_state(self.files[-1])} {name}"
        except OSError:
            return b""
        self.current[key] = self.earlier.get(key) or survey.hash_member(tree, name, algorithm).hex()
        return bytes.fromhex(self.current[key])

    def save(self) -> None:
        if self.current != self.earlier:
            files.write_json(self.path, {"notes": self.current, "digest": digest(self.current)})


def _describe(source: Path, settings: Settings, notes: _Notes) -> Settings:
    if settings["reader"] == "videos":
        return {
            "sha256": survey.videos_sha256(source, notes.of_file),
            "remarks": video_manifest.remarks(source),
        }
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
    key = f"{file_state(source)} {digest(settings)}"
    if not (described := notes.earlier.get(key)):
        with survey.surveyed(source, settings, notes.of_member) as (tree, listing, sha256):
            described = {
                "sha256": sha256,
                "names": survey.sha256_of(entry.name for entry in listing.entries),
                "counts": survey.counts(listing),
                "version": listing.version,
                "remarks": listing.remarks,
                "excluded": listing.excluded,
            }
        if isinstance(tree, Folder):
            return described
    notes.current[key] = described  # listing an archive again would mean unpacking it
    return described


def describe_local(source: Path, settings: Settings, key: str, cache: Path) -> Settings:
    """The checksum and, of image files, each class's counts and how they were understood."""
    return survey_local(source, settings, key, cache)[0]


def survey_local(
    source: Path, settings: Settings, key: str, cache: Path
) -> tuple[Settings, list[str]]:
    """The description, and the paths of the files behind it."""
    if not source.exists():
        raise UserError(f"{key}: {source} does not exist.")
    source = survey.narrowed(source, settings)
    notes = _Notes(source, cache)
    try:
        described = _describe(source, settings, notes)
    except (UserError, OSError) as error:
        raise UserError(f"{key}: {error}") from None
    notes.save()
    return described, notes.files
