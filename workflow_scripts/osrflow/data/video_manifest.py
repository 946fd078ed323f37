"""Reads the CSV that says which frames of which videos hold the object.

Planning uses this too, so it imports no NumPy.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from osrflow.data.layouts.file_kinds import has_image_suffix
from osrflow.data.limits import read_limited, require_small
from osrflow.data.tables import Table, table_with, title_of
from osrflow.data.tree import composed, is_junk
from osrflow.errors import UserError

MANIFEST = "frames.csv"
_REQUIRED = ("video", "first", "last")
_COLUMNS = (*_REQUIRED, "category")


@dataclass
class Video:
    name: str
    path: Path
    category: str
    spans: list[tuple[int, int]] = field(default_factory=list)  # counted from 1, ends included

    @property
    def files(self) -> list[Path]:
        """The video file, or the frames in the order of the numbers in their names."""
        if self.path.is_file():
            return [self.path]
        frames = [
            path
            for path in self.path.iterdir()
            if has_image_suffix(path.name) and not is_junk(path.name)
        ]
        for path in frames:  # before any is hashed
            require_small(path.stat().st_size, path)
        return sorted(frames, key=_natural_order)


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d+)", path.stem.lower())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], path.name


def manifest_path(source: Path) -> Path:
    return source / MANIFEST if source.is_dir() else source


def read_manifest(source: Path) -> list[Video]:
    """`source` is the CSV, or a folder that holds frames.csv. Videos come sorted by name."""
    manifest = manifest_path(source)
    videos: dict[Path, Video] = {}
    table = _table(manifest)
    for number, cells in enumerate(zip(*map(table.column, _COLUMNS), strict=True)):
        where, row = table.where(number), dict(zip(_COLUMNS, cells, strict=True))
        path = _locate(manifest.parent, row["video"], where)
        name = composed(path.name)
        named = composed(row["category"])
        folder = (
            path.parent.name
            if path.parent != manifest.parent
            else path.stem
            if path.is_file()
            else name
        )
        video = videos.setdefault(path.resolve(), Video(name, path, named or folder))
        if named not in ("", video.category):
            raise UserError(f"{where}: {row['video']} already has the category '{video.category}'.")
        first, last = (_frame_number(row, column, where) for column in ("first", "last"))
        if first > last:
            raise UserError(f"{where}: the first frame, {first}, comes after the last, {last}.")
        video.spans.append((first, last))
    if not videos:
        raise UserError(f"{manifest} lists no videos.")
    return sorted(videos.values(), key=lambda video: (video.category, video.name, video.path))


def remarks(source: Path) -> list[str]:
    table = _table(manifest_path(source))
    unused = [cell for cell in table.header if cell and title_of(cell) not in _COLUMNS]
    return [f"{table.source}: columns not used: {', '.join(unused)}."] if unused else []


def _table(manifest: Path) -> Table:
    if not manifest.exists():
        raise UserError(f"{manifest} is missing. It needs the columns video, first and last.")
    return table_with(_REQUIRED, read_limited(manifest), manifest)


def _locate(folder: Path, written: str, where: str) -> Path:
    for form in ("NFC", "NFD"):  # macOS stores accents decomposed
        path = folder / unicodedata.normalize(form, written.replace("\\", "/"))
        if written and path.exists():
            return path
    raise UserError(f"{where}: there is no video or folder '{written}' beside the CSV.")


def _frame_number(row: dict[str, str], column: str, where: str) -> int:
    if not (match := re.fullmatch(r"0*([1-9]\d{0,8})(?:[.,]0{1,2})?", row[column])):
        raise UserError(
            f"{where}: {column} must be a frame's number, counted from 1, but is '{row[column]}'."
        )
    return int(match[1])
