"""A user's images: draws the parts that they lack, and never separates a group.

The draw follows the pixels, so that file names and formats have no part in it.
"""

import numpy as np

from osrflow.data.dataset import Dataset, Part
from osrflow.data.split import Selection
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.seeding import stream


def draw_parts(
    dataset: Dataset, trained: list[int], shares: dict[Part, float], seed: int
) -> np.ndarray:
    """Each image's part. Small classes draw first, since a group may span several classes."""
    assert dataset.groups is not None and dataset.keys is not None
    parts, groups = np.array(dataset.parts), np.asarray(dataset.groups)
    placed = np.zeros(len(parts), bool)  # by group
    placed[groups[parts != Part.TRAIN]] = True
    drawn = np.full(len(parts), Part.TRAIN)  # by group
    order = np.lexsort((dataset.keys, dataset.labels))
    members = np.split(order, np.cumsum(np.bincount(dataset.labels))[:-1])
    for label in sorted(trained, key=lambda label: len(members[label])):
        rows = members[label][parts[members[label]] == Part.TRAIN]
        own, first, sizes = np.unique(groups[rows], return_index=True, return_counts=True)
        shuffled = stream(seed, "parts", dataset.classes[label]).permutation(np.argsort(first))
        free = [place for place in shuffled if not placed[own[place]]]
        lacking = [part for part in shares if part not in parts[members[label]]]
        spare = int(not (placed[own] & (drawn[own] == Part.TRAIN)).any())  # one group must train
        for position, part in enumerate(lacking):
            held, wanted = sizes[drawn[own] == part].sum(), shares[part] * len(rows)
            later = len(lacking) - 1 - position
            while len(free) > spare + later and (not held or held + sizes[free[-1]] / 2 <= wanted):
                drawn[own[place := free.pop()]] = part
                held += sizes[place]
        placed[own] = True
        if not {Part.TRAIN, *lacking} <= set(drawn[own].tolist()):
            raise UserError(
                f"The class '{dataset.classes[label]}' is too small to split: its {len(rows)} "
                f"training images are {len(own)} different picture(s) or group(s), and "
                f"{len(lacking) + 1} are needed. Add images, or leave the class out with exclude."
            )
    return np.where(parts == Part.TRAIN, drawn[groups], parts)


def draw(dataset: Dataset, settings: Settings) -> Selection:
    assert dataset.groups is not None and dataset.keys is not None
    known, val_unknown, unknown = (settings[side] for side in ("known", "val_unknown", "unknown"))
    trained = list(range(settings["trained_classes"]))
    shares = {Part.VAL: settings["validation"], Part.TEST: settings["test_share"]}
    parts = draw_parts(dataset, trained, {p: s for p, s in shares.items() if s}, settings["seed"])
    order = np.lexsort((dataset.keys, dataset.labels))

    def images(chosen: np.ndarray, classes: list[int]) -> tuple[np.ndarray, list[int]]:
        return order[(chosen & np.isin(dataset.labels, classes))[order]], classes

    selection = {
        "train": images(parts == Part.TRAIN, known),
        "val": images(parts == Part.VAL, known),
    }
    if not settings["test_share"]:
        return selection
    if val_unknown:
        selection["val_unknown"] = images(parts == Part.VAL, val_unknown)
    used = dataset.groups[np.concatenate([rows for rows, _ in selection.values()])]
    # All images of a class that is never trained on can serve, but for copies of those in use.
    spare = (dataset.labels >= len(trained)) & ~np.isin(dataset.groups, used)
    selection["known"] = images(parts == Part.TEST, known)
    selection["unknown"] = images((parts == Part.TEST) | spare, unknown)
    if unknown and not len(selection["unknown"][0]):
        raise UserError("unknown: every unknown image is a copy of a known one, or in its group.")
    present = [label for label in unknown if label in dataset.labels[selection["unknown"][0]]]
    return selection | {"unknown": (selection["unknown"][0], present)}
