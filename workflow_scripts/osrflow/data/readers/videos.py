"""Video files or folders of frames. Each video is a class, named "category/video"."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

import av
import numpy as np
from PIL import Image

from osrflow.data.bit_depth import Levels, common_levels
from osrflow.data.dataset import Dataset, Part
from osrflow.data.limits import open_regular, read_limited
from osrflow.data.pictures import Unreadable, decode, span, to_square
from osrflow.data.source import Source
from osrflow.data.survey import videos_sha256
from osrflow.data.video_manifest import Video, read_manifest
from osrflow.errors import UserError
from osrflow.files import Settings

T = TypeVar("T")


def video_frames(path: Path) -> Iterator[Image.Image]:
    try:
        # A file object, since FFmpeg would read a name such as "a:b.mp4" as an address.
        with open_regular(path) as file, av.open(file, "r") as container:
            yield from (frame.to_image() for frame in container.decode(video=0))
    except (OSError, IndexError, av.FFmpegError) as error:
        raise UserError(f"{path} cannot be read: {error}") from error


def _of_each_frame(video: Video, read_frame: Callable[[bytes], T]) -> Iterator[T]:
    for path in video.files:
        try:
            yield read_frame(read_limited(path))
        except (OSError, Unreadable) as error:
            raise UserError(f"{path} cannot be read: {error}") from error


def _levels(videos: list[Video]) -> Levels | None:
    """One range for all frames of more than 8 bits."""
    folders = (video for video in videos if video.path.is_dir())
    spans = [used for video in folders for used in _of_each_frame(video, span) if used]
    return common_levels(spans) if spans else None


def _frames(video: Video, side: int, levels: Levels | None) -> Iterator[np.ndarray]:
    if video.path.is_file():
        return (to_square(frame, side) for frame in video_frames(video.path))
    return _of_each_frame(video, partial(decode, side=side, levels=levels, set_levels=True))


def read(source: Source, settings: Settings) -> Dataset:
    source.require(videos_sha256(source.path), settings)
    videos = read_manifest(source.path)
    levels = _levels(videos)
    images, labels, parts = [], [], []
    for label, video in enumerate(videos):
        frames = list(_frames(video, settings["side"], levels))
        shown = np.zeros(len(frames), bool)
        for first, last in video.spans:
            if last > len(frames):
                raise UserError(
                    f"{video.path} has {len(frames)} frames, but the CSV names frame {last}."
                )
            shown[first - 1 : last] = True
        images += frames
        labels += [label] * len(frames)
        parts.append(np.where(shown, Part.TRAIN, Part.NO_OBJECT))
    names = [f"{video.category}/{video.name}" for video in videos]
    notes = {
        "categories": sorted({video.category for video in videos}),
        "decoding": {"levels": levels} if levels else {},
    }
    return Dataset(names, np.stack(images), np.array(labels), np.concatenate(parts), notes=notes)
