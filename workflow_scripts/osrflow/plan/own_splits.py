"""Which of a user's classes each seed trains on, and which play unknown."""

import json
import shlex

from osrflow.data.class_sets import class_set
from osrflow.data.layouts.listing import UNKNOWN, some
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.plan.catalogue import Format
from osrflow.plan.checks import is_null, nearest
from osrflow.plan.studies import Cell

_SHARE_TO_CHOOSE_WITH = 0.2


def _require_enough_images(cell: Cell, data: Format) -> None:
    subject = f"{cell.origins['dataset']}: "
    remarks = "".join(f"\n  {remark}" for remark in data.remarks)
    if data.classes < 2:
        found = some(name for name, *_ in data.counts[: data.classes]) or "none"
        raise UserError(
            f"{subject}at least 2 classes are needed to train on, each in its own folder. "
            f"Found: {found}. A CSV with the columns path and label can also give the classes."
            + remarks
        )
    small = [
        f"{name} ({train})"
        for name, train, val, test in data.counts[: data.classes]
        if train < 1 + (not val) + (not test)
    ]
    if small:
        raise UserError(
            f"{subject}these classes are too small to split into training, validation and test "
            f"images: {some(small)}. Add images, or leave them out with exclude.{remarks}"
        )


def _held_out(cell: Cell, data: Format) -> list[int]:
    names, unknown = [name for name, *_ in data.counts], cell.settings["unknown"]
    named = set(map(str, unknown)) if isinstance(unknown, list) else set()
    for name in sorted(set(names[data.classes :]) - named - {UNKNOWN}):
        entry = json.dumps([name], ensure_ascii=False) if "," in name or is_null(name) else name
        raise cell.refuse(
            "unknown",
            f"the class '{name}' has no training images. If it is "
            f"'{nearest(name, names[: data.classes])}', rename it. If it is meant to be unknown, "
            f"list it under unknown. Otherwise, leave out the whole class with "
            f"{shlex.quote(f'exclude={entry}')}.",
        )
    has_others = len(names) > data.classes or cell.settings["unknown_dataset"]
    if isinstance(unknown, list):
        for name in map(str, unknown):
            if name not in names:
                raise cell.refuse(
                    "unknown", f"there is no class '{name}'. Did you mean '{nearest(name, names)}'?"
                )
        held = sorted(place for name in unknown if (place := names.index(str(name))) < data.classes)
        count = len(held)
    else:
        count = (0 if has_others else round(data.classes / 3)) if unknown == "auto" else unknown
    if cell.settings["unknown_dataset"] and (count or len(names) > data.classes):
        raise cell.refuse(
            "unknown_dataset",
            "the unknown images come from a second set or from your own classes, not from both.",
        )
    if not (count or has_others):
        raise cell.refuse(
            "unknown", "no class would be unknown. Hold some out, or add a folder named unknown."
        )
    if data.classes - count < 2:
        raise cell.refuse(
            "unknown",
            f"holding out {count} of the {data.classes} classes leaves fewer than 2 to train on. "
            "Hold out fewer, add classes, or add a folder named unknown.",
        )
    return held if isinstance(unknown, list) else class_set(data.classes, count, cell.seed)


def own_split(cell: Cell, data: Format, chooses: bool) -> Settings:
    """A study that chooses takes its unknowns for that from the training classes."""
    _require_enough_images(cell, data)
    held = _held_out(cell, data)
    rest = [label for label in range(data.classes) if label not in held]
    count = min(len(rest) - 2, max(1, round(_SHARE_TO_CHOOSE_WITH * len(rest)))) if chooses else 0
    val_unknown = [rest[place] for place in class_set(len(rest), count, cell.seed)]
    never_trained = range(data.classes, len(data.counts))
    return (
        whole_split(cell, data)
        | cell.pick("test_share")
        | {
            "seed": cell.seed,
            "known": [label for label in rest if label not in val_unknown],
            "val_unknown": val_unknown,
            "unknown": [*held, *never_trained],
        }
    )


def whole_split(cell: Cell, data: Format) -> Settings:
    """All classes, and no image set aside for testing but the user's own."""
    return {
        "kind": "own",
        "seed": cell.seed,
        "trained_classes": data.classes,
        "known": list(range(data.classes)),
        "val_unknown": [],
        "unknown": [],
        "test_share": 0,
    } | cell.pick("validation")
