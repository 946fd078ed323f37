"""A prepared data set: all its images in one array, each with a class and a part."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from osrflow import files
from osrflow.data.layouts.listing import Part as Part
from osrflow.errors import UserError

_ARRAYS = ("images", "labels", "parts", "groups", "keys")
_BYTES_AT_ONCE = 2**24


@dataclass(frozen=True)
class Dataset:
    classes: list[str]
    images: np.ndarray  # uint8, (N, side, side, 3)
    labels: np.ndarray  # (N,), positions in `classes`
    parts: np.ndarray  # (N,), values of Part
    groups: np.ndarray | None = None  # (N,), equal for images that no split may separate
    keys: np.ndarray | None = None  # (N,), hashes of the pixels
    notes: files.Settings = field(default_factory=dict)  # for the report

    @classmethod
    def from_parts(
        cls, classes: list[str], parts: dict[Part, tuple[np.ndarray, np.ndarray]]
    ) -> Self:
        return cls(
            classes,
            np.ascontiguousarray(np.concatenate([images for images, _ in parts.values()])),
            np.concatenate([labels for _, labels in parts.values()]).astype(np.int64),
            np.concatenate([np.full(len(labels), part) for part, (_, labels) in parts.items()]),
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            stored = files.read_json(folder / files.DATASET)
            arrays = {name: np.load(folder / f"{name}.npy", "r") for name in stored["arrays"]}
        except (OSError, ValueError, EOFError):
            raise UserError(
                f"The prepared data in {folder} is damaged. Delete that folder, and run again."
            ) from None
        return cls(stored["classes"], notes=stored["notes"], **arrays)

    def save(self, folder: Path) -> None:
        arrays = {name: array for name in _ARRAYS if (array := getattr(self, name)) is not None}
        content = hashlib.sha256()
        for name, array in arrays.items():
            path = folder / f"{name}.npy"
            if (
                isinstance(array, np.memmap)
                and Path(str(array.filename)).parent == folder.resolve()
            ):
                Path(str(array.filename)).replace(path)  # it was written piece by piece
            else:
                with files.atomic(path) as partial:
                    np.save(partial, array)
            with path.open("rb") as file:
                file.seek(path.stat().st_size - array.nbytes)
                while piece := file.read(2**20):
                    content.update(piece)
        counts = {part.name.lower(): int(np.sum(self.parts == part)) for part in Part}
        notes = self.notes | {
            "sha256": content.hexdigest(),
            "classes": len(self.classes),
            "images": counts,
            "channel_means": self._channel_means(),
        }
        # Written last, since it stands for the whole folder.
        files.write_json(
            folder / files.DATASET,
            {"classes": self.classes, "arrays": list(arrays), "notes": notes},
        )

    def _channel_means(self) -> list[float]:
        """Of the training part, in 0..1. Sums of integers do not depend on the images' order."""
        rows = np.flatnonzero(self.parts == Part.TRAIN)
        step = max(1, _BYTES_AT_ONCE // self.images[0].nbytes)
        sums = np.zeros(3, np.int64)
        for start in range(0, len(rows), step):
            summed_image = self.images[rows[start : start + step]].sum(axis=0, dtype=np.uint32)
            sums += summed_image.sum(axis=(0, 1), dtype=np.int64)
        return (sums / (255 * max(1, len(rows)) * self.side**2)).tolist()

    @property
    def side(self) -> int:
        return int(self.images.shape[1])

    def indices(self, part: Part, classes: list[int]) -> np.ndarray:
        return np.flatnonzero((self.parts == part) & np.isin(self.labels, classes))
