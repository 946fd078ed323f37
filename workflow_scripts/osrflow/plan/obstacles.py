"""Says why a setting has no effect on a cell. A test holds this table against the plans."""

from collections.abc import Iterator
from typing import NamedTuple

from osrflow.plan.catalogue import FINE_TUNING_METHODS, SCORES, Format
from osrflow.plan.evaluations import headline_score
from osrflow.plan.pretrained import named_backbone
from osrflow.plan.studies import Cell


class Obstacle(NamedTuple):
    settings: list[str]  # those that have no effect
    cause: str  # the setting whose value makes it so, or `path` for what the data set holds
    reason: str


def _of_task(cell: Cell) -> Iterator[Obstacle]:
    task = cell.settings["task"]
    only_for = {
        ("classes",): [
            *("unknown", "test_share", "batch_size", "sampling", "keep_known", "neighbours"),
            *("prototype_distance", "overlap_distance", "overlap_bins"),
        ],
        ("few_shot",): [
            *("val_classes", "test_classes"),
            *("test_unseen_classes", "test_open_queries", "test_episodes"),
        ],
        ("discovery",): ["folds", "annotated", "keep_relevant"],
        ("classes", "discovery"): ["validation"],
        ("classes", "few_shot"): ["openmax_tail"],
        ("few_shot", "discovery"): ["ways", "shots", "queries", "open_queries"],
    }
    for tasks, settings in only_for.items():
        if task not in tasks:
            yield Obstacle(settings, "task", f"it needs the task {' or '.join(tasks)}, not {task}")
    plugins = [plugin.name for plugin in cell.available if task == "classes"]
    for score in cell.settings["scores"]:
        if score not in (*SCORES[task], *plugins):
            yield Obstacle(["scores"], "task", f"the task {task} has no score {score}")


def _of_data(cell: Cell, data: Format) -> Iterator[Obstacle]:
    settings = cell.settings
    trained = data.counts[: data.classes]
    if data.reader != "images":
        yield Obstacle(["test_share"], "dataset", "it needs data of the format images")
    elif trained and all(test for _, _, _, test in trained):
        yield Obstacle(["test_share"], "path", "every class has test images of its own")
    if data.has_validation or (trained and all(val for _, _, val, _ in trained)):
        yield Obstacle(["validation"], "path", "every class has validation images of its own")
    if not settings["partitions"]:
        return
    if settings["task"] != "classes":
        yield Obstacle(["partitions"], "task", "it needs the task classes")
    if data.reader == "images":
        yield Obstacle(["partitions"], "dataset", "name your own classes with unknown instead")
    if settings["unknown"] not in ("auto", len(settings["partitions"][0])):
        yield Obstacle(["partitions"], "unknown", "unknown asks for other sets of classes")


def _of_network(cell: Cell) -> Iterator[Obstacle]:
    settings = cell.settings
    if settings["protocol"] == "released":
        yield Obstacle(
            ["backbone", "stem", "pad", "jitter"],
            "protocol",
            "the protocol released has its own backbone and augmentation",
        )
    if cell.plugin("backbone") or not settings["backbone"].startswith("resnet"):
        yield Obstacle(["stem"], "backbone", "only osrflow's ResNets have a choice of stem")
    if not settings["pretrained"]:
        yield Obstacle(["backbone_rate"], "pretrained", "it needs pretrained weights")
    elif named_backbone(settings["pretrained"]) not in (None, settings["backbone"]):
        yield Obstacle(
            ["backbone"],
            "pretrained",
            f"the weights {settings['pretrained']} are not a {settings['backbone']}'s, "
            "so it needs other weights, or pretrained: null",
        )


def _of_training(cell: Cell) -> Iterator[Obstacle]:
    settings = cell.settings
    if settings["steps"]:
        lengths = ["epochs", "fewest_steps"] if settings["fewest_steps"] else ["epochs"]
        yield Obstacle(lengths, "steps", "steps sets the length, so it needs steps: null")
    if settings["optimizer"] != "sgd":
        yield Obstacle(["momentum"], "optimizer", "it needs optimizer: sgd")
    if settings["schedule"] != "steps":
        yield Obstacle(["milestones"], "schedule", "it needs schedule: steps")
    if settings["weight_decay"] != "auto":
        yield Obstacle(["l2_constant"], "weight_decay", "it needs weight_decay: auto")
    # With fixed classes it also says which weights the sum of squared weights covers.
    if not settings["weight_decay"] and settings["task"] != "classes":
        yield Obstacle(["decay_norm_scales"], "weight_decay", "it needs a weight_decay")
    if not (settings["mixup"] or settings["cutmix"]):
        for cause in ("mixup", "cutmix"):
            yield Obstacle(["mix_alpha"], cause, "it needs mixup or cutmix")


def _of_method(cell: Cell) -> Iterator[Obstacle]:
    settings = cell.settings
    task, method = settings["task"], settings["method"]
    scores = {headline_score(cell), *settings["scores"]}
    if method == "peeler":
        yield Obstacle(["sampling"], "method", "PEELER's episodes hold each class equally often")
    else:
        yield Obstacle(["unseen_classes"], "method", "it needs method: peeler")
    if task != "classes" and not settings["open_loss"]:
        yield Obstacle(["unseen_classes", "open_queries"], "open_loss", "it needs an open_loss")
    if task == "few_shot" and "openmax" not in scores:
        yield Obstacle(["openmax_tail"], "score", "it needs the score openmax")
    users = {
        "generator_width": ("confidence", *FINE_TUNING_METHODS),
        "generator_epochs": FINE_TUNING_METHODS,
        "generator_rate": FINE_TUNING_METHODS,
        "search_steps": ("counterfactual",),
    }
    if task == "few_shot" and "counterfactual" in scores:
        users = {}  # this score needs a generator too
    users |= {
        "generated_images": FINE_TUNING_METHODS,
        "fine_tuning_epochs": FINE_TUNING_METHODS,
        "fine_tuning_rate": FINE_TUNING_METHODS,
        "confidence_beta": ("confidence",),
        "confidence_rate": ("confidence",),
    }
    for setting, methods in users.items():
        if method not in methods:
            yield Obstacle([setting], "method", f"it needs the method {' or '.join(methods)}")


def _of_plugins(cell: Cell, data: Format) -> Iterator[Obstacle]:
    for plugin in cell.available:
        own = list(plugin.own_settings(cell.settings))
        if plugin.kind == "regularizer" and not cell.settings[plugin.name]:
            yield Obstacle(own, plugin.name, f"it needs {plugin.name}: true")
        if plugin.kind in ("method", "backbone") and cell.settings[plugin.kind] != plugin.name:
            yield Obstacle(own, plugin.kind, f"it needs {plugin.kind}: {plugin.name}")
        if plugin.kind == "backbone" and cell.settings["protocol"] == "released":
            yield Obstacle(own, "protocol", "the protocol released has its own backbone")
        if plugin.kind == "score" and cell.settings["task"] != "classes":
            yield Obstacle(own, "task", "it needs the task classes")
        if plugin.kind == "dataset":
            misplaced = [name for name in own if cell.origins[name] != f"defaults.{name}"]
            yield Obstacle(misplaced, "dataset", "a data set's settings belong under defaults")
            if data.reader != plugin.name and not cell.settings["unknown_dataset"]:
                yield Obstacle(own, "dataset", f"it needs data of the format {plugin.name}")


def obstacles_to(setting: str, cell: Cell, data: Format) -> list[Obstacle]:
    """The list is empty if the cell uses the setting."""
    obstacles = (
        *_of_task(cell),
        *_of_data(cell, data),
        *_of_network(cell),
        *_of_training(cell),
        *_of_method(cell),
        *_of_plugins(cell, data),
    )
    return [obstacle for obstacle in obstacles if setting in obstacle.settings]
