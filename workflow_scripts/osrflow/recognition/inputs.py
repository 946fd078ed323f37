"""Finds and decodes the images that a model is asked about."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from io import IOBase
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from osrflow.data.layouts.file_kinds import is_image
from osrflow.data.limits import read_limited
from osrflow.data.pictures import Unreadable, decode, to_square
from osrflow.data.tree import Folder
from osrflow.errors import UserError
from osrflow.files import Settings

AnyPath = str | PathLike[str]
Picture = tuple[str, np.ndarray | Unreadable]

_VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"),
    *(".mpg", ".mpeg", ".mts", ".wmv", ".3gp"),
}
_AT_ONCE, _THREADS = 64, 4


def as_paths(paths: AnyPath | Iterable[AnyPath]) -> list[Path]:
    """One path stands for a list of one."""
    # An open file, bytes and an array of pixels are iterable too.
    is_one = isinstance(paths, str | bytes | IOBase) or getattr(paths, "ndim", 1) != 1
    listed: list[Any] = list(paths) if isinstance(paths, Iterable) and not is_one else [paths]
    for path in listed:
        if not isinstance(path, str | PathLike):
            raise UserError(
                f"Expected the path of a file or folder, or a list of such paths, but got "
                f"{type(path).__name__}. Save an image that is in memory, and give its path."
            )
    return [Path(path).expanduser() for path in listed]


def is_video(name: AnyPath) -> bool:
    return Path(name).suffix.lower() in _VIDEO_SUFFIXES


def _files_at(path: Path) -> list[Path]:
    """A folder in which nothing is found stays in the list, to be reported."""
    if not path.is_dir():
        return [path]
    folder = Folder(path)
    try:
        names = [name for name in folder.names() if is_video(name) or is_image(folder, name)]
    except OSError as error:
        raise UserError(f"{error.filename} cannot be listed: {error.strerror}.") from None
    return [path / name for name in sorted(names)] or [path]


@dataclass(frozen=True)
class Decoder:
    """Decodes as the model's training images were decoded."""

    side: int
    options: Settings  # of `decode`, such as the range of a 16-bit camera

    def _still(self, path: Path) -> Picture:
        if path.is_dir():
            return str(path), Unreadable("this folder holds no images or videos")
        try:
            return str(path), decode(read_limited(path), self.side, **self.options)
        except (OSError, Unreadable) as error:
            return str(path), Unreadable(getattr(error, "strerror", None) or str(error))

    def _frames(self, path: Path) -> Iterator[Picture]:
        from osrflow.data.readers.videos import video_frames  # PyAV is slow to import

        number = 0
        try:
            for number, frame in enumerate(video_frames(path), 1):
                yield f"{path}#{number}", to_square(frame, self.side, **self.options)
        except UserError as error:
            cause = error.__cause__
            yield str(path), Unreadable(getattr(cause, "strerror", None) or str(cause))
        else:
            if not number:
                yield str(path), Unreadable("this video has no frames")

    def pictures(self, paths: list[Path]) -> Iterator[Picture]:
        """In order. A video gives each of its frames, named like clip.mp4#1."""
        remaining = iter([file for path in paths for file in _files_at(path)])
        with ThreadPoolExecutor(_THREADS) as pool:
            while chunk := list(islice(remaining, _AT_ONCE)):
                stills = {
                    path: pool.submit(self._still, path) for path in chunk if not is_video(path)
                }
                for path in chunk:
                    yield from [stills[path].result()] if path in stills else self._frames(path)


def list_unreadable(problems: dict[str, str]) -> str:
    lines = [f"{path}: {why}" for path, why in problems.items()]
    return "\n  ".join([f"{len(problems):,} of the images cannot be read:", *lines])
