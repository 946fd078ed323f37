"""Video files or folders of frames. Each video is a class, named "category/video"."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image

from osrflow.data.dataset import Dataset, Part
from osrflow.data.limits import open_regular, read_limited
from osrflow.data.pictures import Unreadable, decode, to_square
from osrflow.data.source import Source
from osrflow.data.survey import videos_sha256
from osrflow.data.video_manifest import Video, read_manifest
from osrflow.errors import UserError
from osrflow.files import Settings


def video_frames(path: Path) -> Iterator[Image.Image]:
    try:
        # A file object, since FFmpeg would read a name such as "a:b.mp4" as an address.
        with open_regular(path) as file, av.open(file, "r") as container:
            yield from (frame.to_image() for frame in container.decode(video=0))
    except (OSError, IndexError, av.FFmpegError) as error:
        raise UserError(f"{path} cannot be read: {error}") from error


def _frames(video: Video, side: int) -> Iterator[np.ndarray]:
    if video.path.is_file():
        yield from (to_square(frame, side) for frame in video_frames(video.path))
        return
    for path in video.files:
        try:
            yield decode(read_limited(path), side)
        except (OSError, Unreadable) as error:
            raise UserError(f"{path} cannot be read: {error}") from error


def read(source: Source, settings: Settings) -> Dataset:
    source.require(videos_sha256(source.path), settings)
    videos = read_manifest(source.path)
    images, labels, parts = [], [], []
    for label, video in enumerate(videos):
        frames = list(_frames(video, settings["side"]))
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
    notes = {"categories": sorted({video.category for video in videos})}
    return Dataset(names, np.stack(images), np.array(labels), np.concatenate(parts), notes=notes)
