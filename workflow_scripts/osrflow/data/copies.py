"""Finds the copies of a picture, also resized or saved again, in time linear in their number."""

import hashlib
from collections.abc import Iterator

import numpy as np
from PIL import Image

_THUMBNAIL = 16
_NEIGHBOURS = 16  # how many images with the same piece of hash each is compared with
_MOST_BITS = 8
_MOST_LEVELS, _MOST_SHARE_OF_CONTRAST, _MOST_COLOUR_LEVELS = 2.5, 0.06, 3
_COSINES = np.cos(np.pi * np.outer(np.arange(8), np.arange(_THUMBNAIL) + 0.5) / _THUMBNAIL)


class Rows:
    """Reads single images of a memory map without keeping them in memory."""

    def __init__(self, images: np.memmap) -> None:
        self.images, self.size = images, images[0].nbytes

    def __getitem__(self, row: int) -> np.ndarray:
        place = self.images.offset + int(row) * self.size
        pixels = np.fromfile(str(self.images.filename), np.uint8, self.size, offset=place)
        return pixels.reshape(self.images.shape[1:])


def _thumbnail(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels).resize((_THUMBNAIL,) * 2, Image.Resampling.BOX)


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    pair = [_thumbnail(first), _thumbnail(second)]
    grey, other = (np.asarray(image.convert("L"), float) for image in pair)
    colours = np.ptp([np.asarray(image).mean(axis=(0, 1)) for image in pair], axis=0)
    limit = min(_MOST_LEVELS, _MOST_SHARE_OF_CONTRAST * grey.std())
    return bool((grey - other).std() < limit and colours.max() <= _MOST_COLOUR_LEVELS)


def fingerprints(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """For each image a hash of its very pixels, and one that a small change leaves nearly alone."""
    exact, rough = (np.empty(len(rows.images), np.uint64) for _ in range(2))
    for row in range(len(exact)):
        pixels = rows[row]
        exact[row] = int.from_bytes(hashlib.sha256(pixels.data).digest()[:8])
        waves = _COSINES @ np.asarray(_thumbnail(pixels).convert("L")) @ _COSINES.T
        rough[row] = int.from_bytes(np.packbits(waves > np.sort(waves, axis=None)[31]).tobytes())
    return exact, rough


def _candidates(exact: np.ndarray, rough: np.ndarray) -> Iterator[tuple[int, int]]:
    for turn in range(0, 64, 8):
        turned = (rough << np.uint64(turn)) | (rough >> np.uint64(63 - turn) >> np.uint64(1))
        order = np.lexsort((exact, turned))
        for step in range(1, _NEIGHBOURS + 1):
            differing = turned[order[step:]] ^ turned[order[:-step]]
            near = (differing >> np.uint64(48) == 0) & (np.bitwise_count(differing) <= _MOST_BITS)
            yield from zip(order[step:][near].tolist(), order[:-step][near].tolist(), strict=True)


class Groups:
    """Disjoint sets of rows."""

    def __init__(self, count: int) -> None:
        self._parents = np.arange(count)

    def of(self, row: int) -> int:
        while (parent := self._parents[row]) != row:
            self._parents[row] = row = self._parents[parent]
        return int(row)

    def join(self, first: int, second: int) -> None:
        self._parents[self.of(first)] = self.of(second)

    def labels(self) -> np.ndarray:
        return np.fromiter(map(self.of, range(len(self._parents))), np.int64)


def group_copies(rows: Rows, exact: np.ndarray, rough: np.ndarray | None) -> Groups:
    groups, order = Groups(len(exact)), np.argsort(exact)
    for place in np.flatnonzero(np.diff(exact[order]) == 0):
        groups.join(order[place], order[place + 1])
    # Pictures that all look alike would otherwise each be compared with over a hundred others.
    tries = np.zeros(len(exact), np.int8)
    for first, second in () if rough is None else _candidates(exact, rough):
        if tries[first] < _NEIGHBOURS and groups.of(first) != groups.of(second):
            tries[first] += 1
            if _alike(rows[first], rows[second]):
                groups.join(first, second)
    return groups
