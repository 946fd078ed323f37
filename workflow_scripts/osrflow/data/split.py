"""Which images a run trains, validates and tests on, and the normalisation that follows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from osrflow import files
from osrflow.data.dataset import Dataset

# For each subset: its images' positions in the data set, and its classes in label order.
Selection = dict[str, tuple[np.ndarray, list[int]]]

_CHUNK = 1024


@dataclass(frozen=True)
class Subset:
    indices: np.ndarray  # positions in the data set
    labels: np.ndarray  # positions in `classes`
    classes: list[str]

    @classmethod
    def of(cls, dataset: Dataset, indices: np.ndarray, classes: list[int]) -> Self:
        relabel = np.full(len(dataset.classes), -1)
        relabel[classes] = np.arange(len(classes))
        names = [dataset.classes[label] for label in classes]
        return cls(indices, relabel[dataset.labels[indices]], names)


@dataclass(frozen=True)
class Split:
    subsets: dict[str, Subset]
    mean: np.ndarray  # of the training images, for each channel, in 0..1
    std: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, selection: Selection) -> Self:
        subsets = {name: Subset.of(dataset, *chosen) for name, chosen in selection.items()}
        return cls(subsets, *channel_statistics(dataset.images, subsets["train"].indices))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / files.SPLIT) as stored:
            subsets = {
                name: Subset(
                    stored[f"{name}_indices"],
                    stored[f"{name}_labels"],
                    stored[f"{name}_classes"].tolist(),
                )
                for name in stored["subsets"].tolist()
            }
            return cls(subsets, stored["mean"], stored["std"])

    def save(self, folder: Path) -> None:
        arrays = {
            f"{name}_{field}": value
            for name, subset in self.subsets.items()
            for field, value in vars(subset).items()
        }
        with files.atomic(folder / files.SPLIT) as partial:
            np.savez_compressed(
                partial, subsets=list(self.subsets), mean=self.mean, std=self.std, **arrays
            )


def channel_statistics(images: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = np.zeros((3, 256))
    for start in range(0, len(indices), _CHUNK):
        chunk = images[indices[start : start + _CHUNK]]
        counts += [np.bincount(chunk[..., channel].ravel(), minlength=256) for channel in range(3)]
    shares, levels = counts / counts.sum(axis=1, keepdims=True), np.arange(256) / 255
    mean = shares @ levels
    std = np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(axis=1))
    return mean, np.maximum(std, 1 / 255)  # a constant channel must not divide by zero
