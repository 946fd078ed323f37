"""Refuses settings that are each valid, but mean nothing together."""

import re

from osrflow.plan.catalogue import ALL_SCORES, FINE_TUNING_METHODS, SCORES, Format
from osrflow.plan.studies import Cell


def check_combination(cell: Cell, data: Format, unknown_data: Format) -> None:
    settings = cell.settings
    task, method, score = settings["task"], settings["method"], settings["score"]
    conflicts = [
        (
            "task",
            data.videos != (task == "discovery"),
            "the task discovery needs videos, and videos serve no other task",
        ),
        (
            "method",
            task != "classes" and method != "peeler",
            f"{method} learns fixed classes, but {task} meets new ones; use method: peeler",
        ),
        (
            "gaussian",
            settings["gaussian"] and method != "peeler",
            f"precisions belong to prototypes, which {method} does not have; use method: peeler",
        ),
        (
            "open_loss",
            settings["open_loss"] and method != "peeler",
            f"it needs episodes, which {method} does not draw; use method: peeler",
        ),
        (
            "protocol",
            settings["protocol"] == "released" and task != "few_shot",
            "the released code has only the task few_shot",
        ),
        (
            "unknown_dataset",
            settings["unknown_dataset"] and task != "classes",
            f"the task {task} takes its unknown images from its own data",
        ),
        (
            "score",
            score not in ("auto", *SCORES[task]) and (task != "classes" or score in ALL_SCORES),
            f"the task {task} has no score {score}",
        ),
        (
            "score" if score == "counterfactual" else "scores",
            "counterfactual" in (score, *settings["scores"])
            and task == "classes"
            and method not in FINE_TUNING_METHODS,
            f"the score counterfactual needs an unknown class, which {method} does not "
            "learn; use method: counterfactual",
        ),
        (
            "score",
            (task, method) == ("classes", "peeler") and score.startswith("openmax"),
            "OpenMax shrinks logits toward 0, which would raise PEELER's negated distances",
        ),
        *(
            (
                setting,
                settings["protocol"] == "released"
                and cell.origins[setting].startswith(("variants", "studies")),
                "the protocol released has its own backbone and augmentation",
            )
            for setting in ("backbone", "stem", "pad", "jitter")
        ),
        (
            "pretrained",
            settings["pretrained"] and (data.from_imagenet or unknown_data.from_imagenet),
            "this benchmark's images and classes come from ImageNet, so weights trained on it "
            "would "
            "leak its unknown classes; set pretrained: null",
        ),
        (
            "pretrained",
            settings["pretrained"]
            and (
                not re.fullmatch(r"resnet(18|34|50|101)", settings["backbone"])
                or settings["protocol"] == "released"
                or settings["width"] != 64
                or settings["stem"] not in ("auto", "imagenet")
            ),
            "the weights need a ResNet of width 64 with the ImageNet stem; set pretrained: null",
        ),
        (
            "backbone_rate",
            settings["backbone_rate"] == 0
            and (not settings["pretrained"] or task != "classes" or method in FINE_TUNING_METHODS),
            "a frozen backbone needs pretrained weights, and a head that learns without it",
        ),
        (
            "test_open_queries",
            task == "few_shot" and settings["test_open_queries"] < settings["test_unseen_classes"],
            f"each of the {settings['test_unseen_classes']} unseen classes needs a query",
        ),
    ]
    for setting, conflict, reason in conflicts:
        if conflict:
            raise cell.refuse(
                setting, f"{reason} (variant {cell.variant} on benchmark {cell.benchmark})."
            )
