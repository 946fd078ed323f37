"""Finds the copies of a picture, also resized, mirrored, turned, retouched or saved again.

Each picture is compared only with the few whose coarse shapes are nearest its own, so the time
grows little faster than their number.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

_THUMBNAIL = 16
_NEIGHBOURS = 8
_ROUNDS = 3
_PAIRS_AT_ONCE = 1024
# Saving a 32 px photograph as a JPEG of quality 50 moves its thumbnail by up to 2.2 grey levels.
# The nearest two of 5,000 CIFAR-10 images differ by 4.4, which is 16% of their contrast.
_MOST_LEVELS, _MOST_SHARE_OF_CONTRAST, _MOST_COLOUR_LEVELS = 3, 0.12, 3
# With brightness and contrast taken out, more pictures look alike: at this share 12 of MNIST's
# 10,000 test digits do, and at 0.12 already 72.
_MOST_RETOUCHED_SHARE, _MOST_TINT_SHIFT = 0.1, 0.2
_GREY_LEVELS, _LEAST_CONTRAST = 0.5, 2

# The lowest four waves of the cosine transform, scaled to give grey levels.
_COSINES = np.cos(np.pi * np.outer(np.arange(4), np.arange(_THUMBNAIL) + 0.5) / _THUMBNAIL)
_COSINES /= np.linalg.norm(_COSINES, axis=1, keepdims=True) * _THUMBNAIL**0.5


def each_image(images: np.ndarray) -> Iterator[np.ndarray]:
    """Read from the memory map's file, so that the images do not stay in memory."""
    assert isinstance(images, np.memmap)
    with open(str(images.filename), "rb") as file:  # noqa: PTH123
        file.seek(images.offset)
        for _ in range(len(images)):
            yield np.frombuffer(file.read(images[0].nbytes), np.uint8).reshape(images.shape[1:])


def _outline(grey: np.ndarray) -> np.ndarray:
    """Mirroring changes only the waves' signs, and a quarter turn also transposes them."""
    waves = np.abs(_COSINES @ grey @ _COSINES.T)
    ordered = np.triu(np.maximum(waves, waves.T)) + np.tril(np.minimum(waves, waves.T), -1)
    return ordered.ravel()[1:]  # the first is the mean, which the colours hold


def _least_differences(firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Between pairs of thumbnails, in the best of the eight orientations, without their means."""
    differences = [
        (firsts - np.rot90(face, turns, axes=(1, 2))).std(axis=(1, 2))
        for face in (seconds, seconds[..., ::-1])
        for turns in range(4)
    ]
    return np.min(differences, axis=0)


def _near_pairs(points: np.ndarray, reach: float) -> np.ndarray:
    """(pairs, 2): each point with its nearest others."""
    # An approximate search, since an exact one is quadratic where all pictures look alike.
    _, nearest = KDTree(points).query(points, _NEIGHBOURS, eps=1, distance_upper_bound=2 * reach)
    firsts, ranks = np.nonzero(nearest < len(points))
    pairs = np.column_stack([firsts, nearest[firsts, ranks]])
    return np.sort(pairs[pairs[:, 0] != pairs[:, 1]])


@dataclass(frozen=True)
class Fingerprints:
    keys: np.ndarray  # (N,), hashes of the very pixels
    thumbnails: np.ndarray  # (N, 16, 16), grey
    colours: np.ndarray  # (N, 3), the channels' means
    contrasts: np.ndarray  # (N,), the thumbnails' standard deviations
    outlines: np.ndarray  # (N, 15), the same in all eight orientations

    @classmethod
    def of(cls, *sets: np.ndarray) -> Self:
        count = sum(map(len, sets))
        found = cls(
            np.empty(count, np.uint64),
            np.empty((count, _THUMBNAIL, _THUMBNAIL), np.uint8),
            np.empty((count, 3), np.float32),
            np.empty(count, np.float32),
            np.empty((count, len(_COSINES) ** 2 - 1), np.float32),
        )
        for row, pixels in enumerate(image for images in sets for image in each_image(images)):
            small = Image.fromarray(pixels).resize((_THUMBNAIL,) * 2, Image.Resampling.BILINEAR)
            found.keys[row] = int.from_bytes(hashlib.sha256(pixels.data).digest()[:8])
            found.thumbnails[row] = np.asarray(small.convert("L"))
            found.colours[row] = np.asarray(small).mean(axis=(0, 1))
            found.contrasts[row] = found.thumbnails[row].std()
            found.outlines[row] = _outline(found.thumbnails[row])
        return found

    def alike(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """For each pair of rows: whether they show one picture, in any orientation."""
        return self._saved_again(firsts, seconds) | self._retouched(firsts, seconds)

    def _saved_again(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        differences = _least_differences(
            self.thumbnails[firsts].astype(np.float32), self.thumbnails[seconds]
        )
        limits = np.minimum(_MOST_LEVELS, _MOST_SHARE_OF_CONTRAST * self.contrasts[firsts])
        colour_shifts = np.abs(self.colours[firsts] - self.colours[seconds]).max(axis=1)
        return (differences < limits) & (colour_shifts <= _MOST_COLOUR_LEVELS)

    def _retouched(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Another brightness or contrast, or made grey. One shape in two colours is no copy."""
        pairs = np.stack([firsts, seconds])
        contrasts = np.maximum(self.contrasts[pairs], _LEAST_CONTRAST)
        shapes = self.thumbnails[pairs] / contrasts[..., None, None]
        tints = self.colours[pairs] - self.colours[pairs].mean(axis=2, keepdims=True)
        one_is_grey = (np.abs(tints).max(axis=2) < _GREY_LEVELS).any(axis=0)
        tint_shifts = np.ptp(tints / contrasts[..., None], axis=0).max(axis=1)
        return (
            (_least_differences(*shapes) < _MOST_RETOUCHED_SHARE)
            & (contrasts > _LEAST_CONTRAST).all(axis=0)
            & (one_is_grey | (tint_shifts < _MOST_TINT_SHIFT))
        )

    def near_pairs(self, rows: np.ndarray) -> np.ndarray:
        """(pairs, 2): each of these rows with its nearest others, if they may be alike."""
        outlines, contrasts = self.outlines[rows], self.contrasts[rows, None]
        saved_again = _near_pairs(
            np.hstack([outlines, self.colours[rows]]),
            np.sqrt(_MOST_LEVELS**2 + 3 * _MOST_COLOUR_LEVELS**2),
        )
        varied = np.flatnonzero(contrasts > _LEAST_CONTRAST)
        retouched = _near_pairs(outlines[varied] / contrasts[varied], _MOST_RETOUCHED_SHARE)
        return rows[np.unique(np.vstack([saved_again, varied[retouched]]), axis=0)]


class Groups:
    """Disjoint sets of rows."""

    def __init__(self, count: int) -> None:
        self._parents = np.arange(count)

    def of(self, row: int) -> int:
        while (parent := self._parents[row]) != row:
            grandparent = self._parents[parent]
            self._parents[row] = grandparent
            row = grandparent
        return int(row)

    def join(self, first: int, second: int) -> None:
        self._parents[self.of(first)] = self.of(second)

    def join_equal(self, names: list[str]) -> None:
        """The rows that have one name, unless it is empty."""
        firsts: dict[str, int] = {}
        for row, name in enumerate(names):
            if name:
                self.join(row, firsts.setdefault(name, row))

    def labels(self) -> np.ndarray:
        return np.fromiter(map(self.of, range(len(self._parents))), np.int64)


def group_copies(prints: Fingerprints, similar: bool) -> Groups:
    groups, order = Groups(len(prints.keys)), np.argsort(prints.keys)
    for place in np.flatnonzero(np.diff(prints.keys[order]) == 0):
        groups.join(order[place], order[place + 1])
    # Many copies of one picture fill each other's neighbours. So a further round compares one
    # picture of each group.
    for _ in range(_ROUNDS if similar else 0):
        pairs, joined = prints.near_pairs(np.unique(groups.labels())), False
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            some = pairs[start : start + _PAIRS_AT_ONCE]
            for first, second in some[prints.alike(*some.T)].tolist():
                groups.join(first, second)
                joined = True
        if not joined:
            break
    return groups
