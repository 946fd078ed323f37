"""Video files or folders of frames. Each video is a class, named "category/video"."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from osrflow.data.dataset import Dataset, Part
from osrflow.data.video_manifest import Video, read_manifest
from osrflow.errors import UserError
from osrflow.files import Settings


def _frames(video: Video) -> Iterator[Image.Image]:
    for path in video.files:
        try:
            if video.path.is_dir():
                with Image.open(path) as image:
                    upright = ImageOps.exif_transpose(image)
                # Pillow clips 16-bit grey at 255 in place of scaling it.
                yield (
                    upright.point(lambda level: level / 257)
                    if upright.mode.startswith("I")
                    else upright
                )
            else:
                # A file object, since FFmpeg would read a name such as "a:b.mp4" as an address.
                with path.open("rb") as file, av.open(file, "r") as container:
                    yield from (frame.to_image() for frame in container.decode(video=0))
        except (OSError, IndexError, av.FFmpegError, Image.DecompressionBombError) as error:
            raise UserError(f"{path} cannot be read: {error}") from error


def read(source: Path, settings: Settings) -> Dataset:
    size, videos = (settings["side"],) * 2, read_manifest(source)
    images, labels, parts = [], [], []
    for label, video in enumerate(videos):
        # The whole frame is squeezed into the square, since the object may be anywhere in it.
        frames = [
            np.asarray(frame.convert("RGB").resize(size, Image.Resampling.BILINEAR))
            for frame in _frames(video)
        ]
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
    return Dataset(names, np.stack(images), np.array(labels), np.concatenate(parts))
