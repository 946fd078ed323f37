"""Made-up images and folders of them, and reading them as the workflow does."""

import io
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from osrflow import parts
from osrflow.data.source import Source


def picture(seed, size=(24, 24), tint=None):
    """Smooth, like a photograph, and unlike that of any other seed."""
    coarse = np.random.default_rng(seed).integers(256, size=(5, 5, 3))
    if tint is not None:
        coarse = 0.35 * coarse + 0.65 * np.array(tint)
    return Image.fromarray(coarse.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def encoded(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def write_files(folder, members):
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def class_folders(counts):
    return {
        f"{name}/{number}.png": encoded(picture([label, number]))
        for label, (name, count) in enumerate(counts.items())
        for number in range(count)
    }


def read(reader, path, cores=1, known=None, **settings):
    scratch = Path(tempfile.mkdtemp(dir=path.parent, prefix=".")) / "images.npy"
    return parts.load("reader", reader).read(
        Source(path, scratch, cores, known), {"reader": reader} | settings
    )


def contents(dataset):
    """Each image's class, part and pixels, in no order."""
    rows = zip(dataset.labels, dataset.parts, dataset.images, strict=True)
    return sorted(
        (dataset.classes[label], int(part), pixels.tobytes()) for label, part, pixels in rows
    )
