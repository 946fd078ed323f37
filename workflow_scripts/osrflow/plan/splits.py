"""The settings of a cell's split. Classes are drawn here, so that equal splits share a name."""

from osrflow.data.class_sets import class_set
from osrflow.files import Settings
from osrflow.plan.catalogue import Format
from osrflow.plan.own_splits import own_split
from osrflow.plan.studies import Cell


def split_settings(cell: Cell, data: Format, chooses: bool = False) -> Settings:
    class_count = data.classes
    if cell.settings["task"] == "few_shot":
        own = {"trained_classes": class_count} if data.counts else {}
        return own | (_fixed_classes(cell, data) or _by_class(cell, class_count))
    if data.counts:
        return own_split(cell, data, chooses)
    common = {"seed": cell.seed} | cell.pick("validation")
    if cell.settings["task"] == "discovery":
        return {"kind": "by_video", "fold": cell.fold} | cell.pick("folds") | common
    if fixed := _fixed_classes(cell, data):
        return {"kind": "open_set", "unknown": fixed["test"], "unused": fixed["val"]} | common
    return {"kind": "open_set", "unknown": _unknown_classes(cell, class_count)} | common


def known_classes(split: Settings, class_count: int) -> int:
    if "known" in split:
        return len(split["known"])
    return class_count - sum(
        len(split.get(side, ())) for side in ("unknown", "unused", "val", "test")
    )


def _fixed_classes(cell: Cell, data: Format) -> Settings | None:
    if not data.fixed_split:
        return None
    val, test = data.fixed_split
    usual = {"val_classes": val, "test_classes": test, "unknown": "auto", "partitions": []}
    for setting, value in usual.items():
        if cell.settings[setting] != value:
            raise cell.refuse(
                setting, f"this data set has its own split of the classes, so it must be {value}."
            )
    labels = list(range(data.classes))
    return {"kind": "by_class", "val": labels[-val - test : -test], "test": labels[-test:]}


def _by_class(cell: Cell, class_count: int) -> Settings:
    val_count, test_count = cell.settings["val_classes"], cell.settings["test_classes"]
    if val_count + test_count >= class_count:
        reason = f"with val_classes, it leaves none of the {class_count} classes to train on."
        raise cell.refuse("test_classes", reason)
    test = class_set(class_count, test_count, cell.seed)
    rest = [label for label in range(class_count) if label not in test]
    val = [rest[position] for position in class_set(len(rest), val_count, cell.seed)]
    return {"kind": "by_class", "val": val, "test": test}


def _unknown_classes(cell: Cell, class_count: int) -> list[str | int]:
    unknown, partitions = cell.settings["unknown"], cell.settings["partitions"]
    has_other_data = cell.settings["unknown_dataset"] is not None
    if len({len(classes) for classes in partitions}) > 1:
        raise cell.refuse("partitions", "all sets must have the same number of classes.")
    if len({frozenset(classes) for classes in partitions}) < len(partitions):
        raise cell.refuse("partitions", "one set of classes is listed twice.")
    blamed = "partitions" if unknown == "auto" and partitions else "unknown"
    if unknown == "auto":
        unknown = (
            len(partitions[0]) if partitions else 0 if has_other_data else round(class_count / 3)
        )
    count = len(unknown) if isinstance(unknown, list) else unknown
    fewest, most = 0 if has_other_data else 1, class_count - 2
    if not fewest <= count <= most:
        raise cell.refuse(
            blamed, f"expected {fewest} to {most} of the {class_count} classes, but got {count}."
        )
    if isinstance(unknown, list):
        _check_positions(cell, "unknown", unknown, class_count)
        return sorted(unknown, key=lambda label: (isinstance(label, str), label))
    first = [classes for classes in partitions if len(classes) == count]
    _check_positions(
        cell, "partitions", [label for classes in first for label in classes], class_count
    )
    return list(class_set(class_count, count, cell.seed, first))


def _check_positions(cell: Cell, setting: str, labels: list[str | int], class_count: int) -> None:
    for label in labels:
        if isinstance(label, int) and label >= class_count:
            raise cell.refuse(
                setting, f"the classes are numbered 0 to {class_count - 1}, but got {label}."
            )
