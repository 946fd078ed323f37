"""Picks from a cell's settings exactly those that training uses, since they name the run."""

from dataclasses import dataclass, field

from osrflow.files import Settings
from osrflow.plan.catalogue import BACKBONES, FINE_TUNING_METHODS
from osrflow.plan.pretrained import backbone_of
from osrflow.plan.studies import Cell

# For each added setting, the value that trains as before it existed. With that value the setting
# stays out of the recipe, so that adding it renames no run.
_AS_BEFORE = {"warm_up": 0, "fewest_steps": 0, "sampling": "natural"}

_FEW_SHOT_UNSEEN_CLASSES = 5
_GENERATOR_BATCH = 64
_RELEASED_JITTER = 0.1
_RELEASED_CLIP_NORM = 0.5


@dataclass(frozen=True)
class Recipe:
    settings: Settings
    parents: dict[str, "Recipe"] = field(default_factory=dict)


def recipe(cell: Cell, known_classes: int) -> Recipe:
    method, common = cell.settings["method"], _common(cell)
    if cell.settings["task"] != "classes":
        return Recipe(_few_shot(cell, common))
    if method == "peeler":
        return Recipe(common | _large_scale(cell, known_classes))
    classifier = common | {"method": "softmax"} | cell.pick("batch_size")
    classifier |= _if_changed(cell, "sampling")
    if plugin := cell.plugin("method"):
        return Recipe(classifier | {"method": method} | plugin.own_settings(cell.settings))
    if method == "confidence":
        return Recipe(
            classifier
            | cell.pick("method", "confidence_beta", "confidence_rate", "generator_width")
        )
    if method in FINE_TUNING_METHODS:
        parents = {"classifier": Recipe(classifier), "generator": generator(cell)}
        return Recipe(_fine_tuning(cell, classifier), parents)
    return Recipe(classifier)


def _if_changed(cell: Cell, setting: str) -> Settings:
    return cell.pick(setting) if cell.settings[setting] != _AS_BEFORE[setting] else {}


def _common(cell: Cell) -> Settings:
    settings = cell.settings
    if plugin := cell.plugin("backbone"):
        backbone = plugin.own_settings(settings) | {"family": plugin.name} | cell.pick("width")
    else:
        backbone = BACKBONES[backbone_of(cell)] | cell.pick("width")
    optimizer = {"name": settings["optimizer"]} | cell.pick("learning_rate")
    schedule = {"name": settings["schedule"]} | _if_changed(cell, "warm_up")
    if backbone["family"] == "resnet":
        backbone["stem"] = "imagenet" if settings["pretrained"] else settings["stem"]
    start = {"normalisation": "imagenet"} | cell.pick("pretrained", "backbone_rate")
    length = (
        cell.pick("steps")
        if settings["steps"]
        else cell.pick("epochs") | _if_changed(cell, "fewest_steps")
    )
    return (
        (start if settings["pretrained"] else {})
        | {
            "seed": cell.seed,
            "backbone": backbone,
            "optimizer": optimizer | (cell.pick("momentum") if optimizer["name"] == "sgd" else {}),
            "schedule": schedule | (cell.pick("milestones") if schedule["name"] == "steps" else {}),
            "augmentation": cell.pick("flip", "pad", "jitter"),
            "regularizers": _regularizers(settings)
            | {p.name: p.own_settings(settings) for p in cell.switched_on()},
        }
        | length
        | cell.pick("keep_epoch")
    )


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


def _large_scale(cell: Cell, known_classes: int) -> Settings:
    unseen, batch_size = cell.settings["unseen_classes"], cell.settings["batch_size"]
    if unseen == "auto":
        unseen = round(known_classes / 3)
    if known_classes - unseen < 2:
        raise cell.refuse(
            "unseen_classes",
            f"{unseen} of the {known_classes} known classes leave fewer than 2 seen.",
        )
    if batch_size < known_classes:
        raise cell.refuse(
            "batch_size", f"an episode needs an image of each of the {known_classes} known classes."
        )
    episode = {"unseen_classes": unseen, "images_per_class": batch_size // known_classes}
    return {"method": "large_scale"} | episode | cell.pick("gaussian", "open_loss")


def _few_shot(cell: Cell, common: Settings) -> Settings:
    episode = cell.pick("ways", "shots", "queries")
    # Without the open-set loss, unseen queries would only cost time.
    if cell.settings["open_loss"]:
        unseen = cell.settings["unseen_classes"]
        episode["unseen_classes"] = _FEW_SHOT_UNSEEN_CLASSES if unseen == "auto" else unseen
        episode |= cell.pick("open_queries")
        if episode["open_queries"] < episode["unseen_classes"]:
            raise cell.refuse(
                "open_queries", f"each of the {episode['unseen_classes']} unseen classes needs one."
            )
    settings = (
        common | {"method": "few_shot", "episode": episode} | cell.pick("gaussian", "open_loss")
    )
    if cell.settings["protocol"] == "text":
        return settings
    return settings | {
        "method": "few_shot_released",
        "backbone": {"family": "resnet12"} | cell.pick("width"),
        "optimizer": common["optimizer"] | {"clip_norm": _RELEASED_CLIP_NORM},
        "augmentation": cell.pick("flip") | {"pad": 0, "jitter": _RELEASED_JITTER},
    }


def _plain_adam(rate: float, epochs: int, **more: float) -> Settings:
    optimizer = {"name": "adam", "learning_rate": rate} | more
    return {
        "optimizer": optimizer,
        "schedule": {"name": "constant"},
        "epochs": epochs,
        "keep_epoch": "last",
    }


def generator(cell: Cell) -> Recipe:
    """It depends on no classifier, so every backbone, method and episode shape shares it."""
    return Recipe(
        {
            "method": "autoencoder",
            "seed": cell.seed,
            "batch_size": _GENERATOR_BATCH,
            "augmentation": cell.pick("flip") | {"pad": 0, "jitter": 0},
            "regularizers": {},
        }
        | cell.pick("generator_width")
        | _plain_adam(cell.settings["generator_rate"], cell.settings["generator_epochs"], beta1=0.5)
    )


def _fine_tuning(cell: Cell, classifier: Settings) -> Settings:
    kept = (
        "seed",
        "backbone",
        "augmentation",
        "regularizers",
        "batch_size",
        "sampling",
        "normalisation",
    )
    searches = cell.settings["method"] == "counterfactual"
    return (
        {key: classifier[key] for key in kept if key in classifier}
        | cell.pick("method", "generated_images", *(["search_steps"] if searches else []))
        | _plain_adam(cell.settings["fine_tuning_rate"], cell.settings["fine_tuning_epochs"])
    )
