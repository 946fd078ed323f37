"""CIFAR-10 and CIFAR-100 (Krizhevsky 2009), from the Python or binary archive or its folder."""

import pickle
import tarfile
import zlib
from pathlib import Path, PurePosixPath

import numpy as np

from osrflow.data.cifar_layouts import LAYOUTS, Layout, find_layout, folder_files
from osrflow.data.dataset import Dataset, Part
from osrflow.data.pickles import load_plain
from osrflow.errors import UserError
from osrflow.files import Settings

_PLANES = (3, 32, 32)
_IMAGE_BYTES = 3 * 32 * 32
_DAMAGE = (
    tarfile.TarError,
    zlib.error,
    pickle.UnpicklingError,
    EOFError,
    OSError,
    KeyError,
    TypeError,
    ValueError,
)


def read(source: Path, settings: Settings) -> Dataset:
    class_count = settings["classes"]
    try:
        contents = _contents(source, class_count)
        layout = find_layout(contents, class_count, source)
        dataset = _decode(contents, layout, fine=class_count == 100)
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise UserError(f"{source} cannot be read as CIFAR-{class_count}: {cause}.") from error
    if len(dataset.classes) != class_count or set(dataset.labels) != set(range(class_count)):
        raise UserError(f"{source} does not hold the {class_count} classes of CIFAR-{class_count}.")
    return dataset


def _contents(source: Path, class_count: int) -> dict[str, bytes]:
    """Read the wanted files into memory, so that an archive never writes to the disk."""
    if source.is_dir():
        return {path.name: path.read_bytes() for path in folder_files(source, class_count)}
    wanted = {name for layout in LAYOUTS[class_count] for name in layout.files}
    contents = {}
    with tarfile.open(source) as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            if name in wanted and member.isfile() and (file := archive.extractfile(member)):
                contents[name] = file.read()
    return contents


def _decode(contents: dict[str, bytes], layout: Layout, fine: bool) -> Dataset:
    prefix = "fine_" if fine else ""

    def batch(name: str) -> tuple[np.ndarray, np.ndarray]:
        if layout.binary:
            label_bytes = 2 if fine else 1
            records = np.frombuffer(contents[name], np.uint8).reshape(
                -1, label_bytes + _IMAGE_BYTES
            )
            return records[:, label_bytes:], records[:, label_bytes - 1]
        fields = load_plain(contents[name])
        return np.asarray(fields["data"], np.uint8), np.asarray(fields[f"{prefix}labels"])

    def part(names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        rows, labels = map(np.concatenate, zip(*map(batch, names), strict=True))
        return rows.reshape(len(labels), *_PLANES).transpose(0, 2, 3, 1), labels

    if layout.binary:
        classes = contents[layout.names].decode().split()
    else:
        classes = list(load_plain(contents[layout.names])[f"{prefix}label_names"])
    return Dataset.from_parts(
        classes, {Part.TRAIN: part(layout.train), Part.TEST: part(layout.test)}
    )
