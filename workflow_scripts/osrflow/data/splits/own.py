"""A user's images: draws the parts that they lack, and never separates a group.

The draw follows the pixels, so that file names and formats have no part in it.
"""

import numpy as np

from osrflow.data.dataset import Dataset, Part
from osrflow.data.split import Selection
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.seeding import stream


def _advice_on_copies(dataset: Dataset) -> str:
    if not dataset.notes.get("similar"):
        return ""
    return " If they only look alike, as from a fixed camera or a mirror, set copies=exact."


def _draw_part(
    dataset: Dataset,
    parts: np.ndarray,
    part: Part,
    share: float,
    seed: int,
    classes: int,
    spare: int,
) -> np.ndarray:
    """Move groups of training images to `part`, in each class that lacks it, but leave `spare`.

    Small classes draw first, since a group may span several classes.
    """
    assert dataset.groups is not None and dataset.keys is not None
    groups, order = np.asarray(dataset.groups), np.lexsort((dataset.keys, dataset.labels))
    placed, drawn = np.zeros((2, len(parts)), bool)  # by group
    placed[groups[parts != Part.TRAIN]] = True
    members = np.split(order, np.cumsum(np.bincount(dataset.labels))[:-1])
    for label in sorted(range(classes), key=lambda label: len(members[label])):
        given, name = dataset.parts[members[label]], dataset.classes[label]
        rows = members[label][parts[members[label]] == Part.TRAIN]
        own, first, sizes = np.unique(groups[rows], return_index=True, return_counts=True)
        if part not in given:
            shuffled = stream(seed, part.name, name).permutation(np.argsort(first))
            free = [place for place in shuffled if not placed[own[place]]]
            held, wanted = sizes[drawn[own]].sum(), share * np.sum(given == Part.TRAIN)
            left = len(own) - drawn[own].sum()
            while free and left > spare and (not held or held + sizes[free[-1]] / 2 <= wanted):
                drawn[own[place := free.pop()]] = True
                held, left = held + sizes[place], left - 1
        placed[own] = True
        if drawn[own].all() or not (part in given or drawn[own].any()):
            raise UserError(
                f"The class '{name}' is too small to split: its {len(rows)} training images are "
                f"{len(own)} different picture(s) or group(s). Add images, or leave the class out "
                f"with exclude.{_advice_on_copies(dataset)}"
            )
    return np.where((parts == Part.TRAIN) & drawn[groups], part, parts)


def _draw_parts(dataset: Dataset, settings: Settings) -> np.ndarray:
    """The test images are the same in every seed, since a choice is made on all seeds at once."""
    parts, classes = np.array(dataset.parts), settings["trained_classes"]
    if share := settings["test_share"]:
        spare = 1 if Part.VAL in parts else 2
        parts = _draw_part(dataset, parts, Part.TEST, share, 0, classes, spare)
    return _draw_part(
        dataset, parts, Part.VAL, settings["validation"], settings["seed"], classes, 1
    )


def draw(dataset: Dataset, settings: Settings) -> Selection:
    assert dataset.groups is not None and dataset.keys is not None
    known, val_unknown, unknown = (settings[side] for side in ("known", "val_unknown", "unknown"))
    parts = _draw_parts(dataset, settings)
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
    # All images of a class that is never trained on can serve, but for those in a group in use.
    testable = (parts == Part.TEST) | (dataset.labels >= settings["trained_classes"])
    selection["known"] = images(parts == Part.TEST, known)
    selection["unknown"] = images(testable & ~np.isin(dataset.groups, used), unknown)
    if unknown and not len(selection["unknown"][0]):
        raise UserError(
            "unknown: every unknown image is a copy of one that trains or validates, or in its "
            f"group. Add others.{_advice_on_copies(dataset)}"
        )
    present = [label for label in unknown if label in dataset.labels[selection["unknown"][0]]]
    return selection | {"unknown": (selection["unknown"][0], present)}
