"""Finds and decodes the images that a model is asked about."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np

from osrflow.data.layouts.listing import may_be_image
from osrflow.data.pictures import Unreadable, decode, read_limited, to_square
from osrflow.data.tree import Folder
from osrflow.errors import UserError

Picture = tuple[str, np.ndarray | Unreadable]

_VIDEO_SUFFIXES = (".mp4", ".mov", ".avi", ".mkv", ".webm")
_AT_ONCE, _THREADS = 64, 4


def find_files(paths: Iterable[Path]) -> list[Path]:
    found = []
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist.")
        below = sorted(filter(may_be_image, Folder(path).names())) if path.is_dir() else [""]
        if not below:
            raise UserError(f"{path} holds no images.")
        found += [path / name for name in below]
    return found


def _picture(path: Path, side: int) -> Picture:
    try:
        with path.open("rb") as file:
            return str(path), decode(read_limited(file), side)
    except (OSError, Unreadable) as error:
        return str(path), Unreadable(getattr(error, "strerror", None) or str(error))


def _frames(path: Path, side: int) -> Iterator[Picture]:
    from osrflow.data.readers.videos import video_frames  # PyAV is slow to import

    try:
        for number, frame in enumerate(video_frames(path), 1):
            yield f"{path}#{number}", to_square(frame, side)
    except UserError as error:
        yield str(path), Unreadable(str(error.__cause__))


def pictures(files: list[Path], side: int) -> Iterator[Picture]:
    """In order. A video gives each of its frames, named like clip.mp4#1."""
    remaining = iter(files)
    with ThreadPoolExecutor(_THREADS) as pool:
        while chunk := list(islice(remaining, _AT_ONCE)):
            stills = {
                p: pool.submit(_picture, p, side)
                for p in chunk
                if p.suffix.lower() not in _VIDEO_SUFFIXES
            }
            for path in chunk:
                yield from [stills[path].result()] if path in stills else _frames(path, side)
