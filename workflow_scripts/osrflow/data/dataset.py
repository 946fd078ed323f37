"""A prepared data set: all its images in one array, each with a class and a part."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Self

import numpy as np

from osrflow import files

ARRAYS = ("images", "labels", "parts")


class Part(IntEnum):
    TRAIN = 0
    VAL = 1
    TEST = 2
    NO_OBJECT = 3  # a video's frames that lack its object


@dataclass(frozen=True)
class Dataset:
    classes: list[str]
    images: np.ndarray  # uint8, (N, side, side, 3)
    labels: np.ndarray  # (N,), positions in `classes`
    parts: np.ndarray  # (N,), values of Part
    sha256: str | None = None  # of the content, once it is stored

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
        arrays = (np.load(folder / f"{name}.npy", mmap_mode="r") for name in ARRAYS)
        images, labels, parts = arrays
        stored = files.read_json(folder / files.DATASET)
        return cls(stored["classes"], images, labels, parts, stored["sha256"])

    def save(self, folder: Path) -> None:
        for name in ARRAYS:
            with files.atomic(folder / f"{name}.npy") as partial:
                np.save(partial, getattr(self, name))
        content = hashlib.sha256()
        for name in ARRAYS:
            content.update(np.ascontiguousarray(getattr(self, name)).data)
        # Written last, since it stands for the whole folder.
        summary = {"classes": self.classes, "sha256": content.hexdigest()}
        files.write_json(folder / files.DATASET, summary)

    @property
    def side(self) -> int:
        return int(self.images.shape[1])

    def indices(self, part: Part, classes: list[int]) -> np.ndarray:
        return np.flatnonzero((self.parts == part) & np.isin(self.labels, classes))
