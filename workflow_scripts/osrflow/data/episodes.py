"""Draws open-set few-shot episodes (Liu et al. 2020, §4.1)."""

from dataclasses import dataclass

import numpy as np

from osrflow.files import Settings
from osrflow.seeding import stream


@dataclass(frozen=True)
class Episodes:
    """Positions within a subset, a row for each episode."""

    support: np.ndarray  # (E, ways, shots)
    seen: np.ndarray  # (E, ways × queries), in random order
    labels: np.ndarray  # of `seen`: positions among the episode's ways
    unseen: np.ndarray  # (E, open queries)


def class_members(labels: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def spread_evenly(total: int, classes: int) -> list[int]:
    return [total // classes + (position < total % classes) for position in range(classes)]


def draw_episodes(
    labels: np.ndarray, shape: Settings, count: int, seed: int, *position: str | int
) -> Episodes:
    """The seen side has its own stream, so it stays the same whatever the unseen side is."""
    members, ways, shots = class_members(labels), shape["ways"], shape["shots"]
    open_counts = spread_evenly(shape.get("open_queries", 0), shape.get("unseen_classes", 0))
    seen_random, unseen_random = (stream(seed, side, *position) for side in ("seen", "unseen"))
    rows = []
    for _ in range(count):
        classes = seen_random.permutation(len(members))
        drawn = np.stack(
            [
                seen_random.choice(members[label], shots + shape["queries"], replace=False)
                for label in classes[:ways]
            ]
        )
        order = seen_random.permutation(ways * shape["queries"])
        unseen = [
            image
            for label, images in zip(
                classes[ways : ways + len(open_counts)], open_counts, strict=True
            )
            for image in unseen_random.choice(members[label], images, replace=False)
        ]
        rows.append(
            (
                drawn[:, :shots],
                drawn[:, shots:].ravel()[order],
                order // shape["queries"],
                np.array(unseen, int),
            )
        )
    return Episodes(*map(np.stack, zip(*rows, strict=True)))
