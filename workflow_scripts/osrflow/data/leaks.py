"""Which of a user's images must be left out, since they repeat one that a model learns from."""

from pathlib import Path

import numpy as np

from osrflow.data.copies import Fingerprints, each_image, group_copies
from osrflow.data.dataset import Dataset
from osrflow.data.layouts.images import roboflow_original
from osrflow.data.layouts.listing import UNKNOWN
from osrflow.errors import UserError


def earlier_in_group(groups: np.ndarray, ranks: np.ndarray) -> dict[int, int]:
    """For each row whose group has a row of a lower rank: the group's lowest row."""
    order = np.lexsort((ranks, groups))
    _, starts, places = np.unique(groups[order], return_index=True, return_inverse=True)
    lowest = order[starts[places]]
    later = ranks[order] > ranks[lowest]
    return dict(zip(order[later].tolist(), lowest[later].tolist(), strict=True))


def leaked_rows(
    parts: np.ndarray, trained: np.ndarray, copies: np.ndarray, together: np.ndarray
) -> dict[int, int]:
    """For each row to leave out, the row that it repeats.

    `trained` marks the rows of classes that have training images. Their groups (`together`) stay
    in the first of train, val and test that has them. An unknown image may not be a known one's
    copy. If it only shares its group, each split decides, since that group may be drawn to test.
    """
    known = np.flatnonzero(trained)
    across_parts = earlier_in_group(together[known], parts[known])
    return earlier_in_group(copies, ~trained) | {
        int(known[row]): int(known[lowest]) for row, lowest in across_parts.items()
    }


def copies_of_known(others: Dataset, known: Dataset, similar: bool) -> dict[int, str]:
    """For each row of `others` that repeats a known image: which one, in words."""
    count = len(known.labels)
    copies = group_copies(Fingerprints.of(known.images, others.images), similar).labels()
    found = earlier_in_group(copies, np.arange(len(copies)) >= count)
    classes = {row - count: known.classes[known.labels[first]] for row, first in found.items()}
    return {
        row: f"an image of the class {name}" for row, name in classes.items() if name != UNKNOWN
    }


def require_some_unknown(kept: np.ndarray, similar: bool) -> None:
    if not kept.any():
        way_out = ", or set copies=exact if they only look alike or share a Roboflow name"
        raise UserError(
            f"Every unknown image is a copy of a known one. Give other images{way_out * similar}."
        )


def roboflow_originals(names: list[str], labels: np.ndarray) -> dict[str, str]:
    """For each original's name, a version of it. A name in several classes tells nothing."""
    versions: dict[str, dict[int, str]] = {}
    for name, label in zip(names, labels.tolist(), strict=True):
        if original := roboflow_original(name):
            versions.setdefault(original, {}).setdefault(label, name)
    return {name: min(found.values()) for name, found in versions.items() if len(found) == 1}


def keep_rows(images: np.ndarray, kept: np.ndarray, path: Path) -> np.memmap:
    """Write the rows that `kept` marks as the .npy file `path`, which may hold `images`."""
    shorter = path.with_suffix(".kept.npy")
    shape = (int(kept.sum()), *images.shape[1:])
    offset = np.lib.format.open_memmap(shorter, "w+", np.uint8, shape).offset
    with shorter.open("r+b") as file:
        file.seek(offset)
        for pixels, is_kept in zip(each_image(images), kept, strict=True):
            if is_kept:
                file.write(pixels.data)
    return np.lib.format.open_memmap(shorter.replace(path), "r")
