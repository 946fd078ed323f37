"""Picks out of a cell's settings exactly those that each job uses, since they enter its name."""

from osrflow.data.class_sets import class_set
from osrflow.files import Settings
from osrflow.plan.catalogue import BACKBONES
from osrflow.plan.studies import Cell


def pick(settings: Settings, *keys: str) -> Settings:
    return {key: settings[key] for key in keys}


def split_settings(cell: Cell, class_count: int) -> Settings:
    return {
        "kind": "open_set",
        "unknown": _unknown_classes(cell, class_count),
        "validation": cell.settings["validation"],
        "seed": cell.seed,
    }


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


def training_settings(cell: Cell) -> Settings:
    settings = cell.settings
    optimizer = {"name": settings["optimizer"]} | pick(settings, "learning_rate")
    if settings["optimizer"] == "sgd":
        optimizer |= pick(settings, "momentum")
    return {
        "method": "softmax",
        "seed": cell.seed,
        "backbone": BACKBONES[settings["backbone"]] | pick(settings, "width", "stem"),
        "optimizer": optimizer,
        "schedule": {"name": settings["schedule"]},
        "augmentation": pick(settings, "flip", "pad", "jitter"),
        "regularizers": _regularizers(settings),
    } | pick(settings, "epochs", "batch_size", "keep_epoch")


def _regularizers(settings: Settings) -> Settings:
    chosen: Settings = {
        name: {"alpha": settings["mix_alpha"]} for name in ("cutmix", "mixup") if settings[name]
    }
    if settings["label_smoothing"]:
        chosen["label_smoothing"] = {"alpha": settings["label_smoothing"]}
    strength, value = "weight_decay", settings["weight_decay"]
    if value == "auto":
        strength, value = "constant", settings["l2_constant"]
    if value:
        chosen["l2"] = {strength: value, "norm_scales": settings["decay_norm_scales"]}
    return chosen


def metric_settings(cell: Cell) -> Settings:
    settings = cell.settings
    # The first paper's tables need its score, whatever others are asked for.
    scores: Settings = {name: {} for name in settings["scores"]}
    scores["prototype"] = {"distance": settings["prototype_distance"]}
    return {
        "scores": scores,
        "overlap": {"distance": settings["overlap_distance"], "bins": settings["overlap_bins"]},
    }
