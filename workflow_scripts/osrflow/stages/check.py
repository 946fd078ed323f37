"""Refuse, before any training, data that cannot serve a run or its evaluation."""

import numpy as np

from osrflow import files
from osrflow.data.dataset import Dataset, Part
from osrflow.data.layouts.listing import UNKNOWN
from osrflow.data.split import Split, Subset
from osrflow.errors import UserError
from osrflow.stages.entry import Stage, run_stage

_WORDS = {"train": "training", "val": "validation", "test": "test"}


def check_need(dataset: Dataset, subset: Subset, need: files.Settings) -> None:
    kind = _WORDS[need["subset"]]
    if len(subset.classes) < need["classes"]:
        raise UserError(
            f"{need['set_by']}: an episode needs {need['classes']} {kind} classes, "
            f"but there are only {len(subset.classes)}: {', '.join(subset.classes)}."
        )
    usable = dataset.parts[subset.indices] != Part.NO_OBJECT
    counts = np.bincount(subset.labels[usable], minlength=len(subset.classes))
    if counts.min() < need["images"]:
        raise UserError(
            f"{need['set_by']}: an episode needs {need['images']} images of a class, "
            f"but the {kind} class '{subset.classes[counts.argmin()]}' has {counts.min()}."
        )


def check_disjoint(known: Dataset, other: Dataset) -> None:
    if shared := sorted(set(other.classes) & set(known.classes) - {UNKNOWN}):
        raise UserError(
            f"unknown_dataset: it shares the classes {', '.join(shared)} with the known data."
        )


def check_draws_validation(dataset: Dataset, split: Split, key: str) -> None:
    if (dataset.parts[split.subsets["val"].indices] == Part.VAL).all():
        raise UserError(f"{key}: no effect: the data has its own validation images. Leave it out.")


def main(stage: Stage) -> None:
    dataset, split = Dataset.load(stage.inputs["dataset"]), Split.load(stage.inputs["split"])
    for need in stage.settings["needs"]:
        check_need(dataset, split.subsets[need["subset"]], need)
    if key := stage.settings.get("validation_set_by"):
        check_draws_validation(dataset, split, key)
    if "unknown_dataset" in stage.inputs:
        check_disjoint(dataset, Dataset.load(stage.inputs["unknown_dataset"]))
    (stage.folder / files.CHECKED).touch()


if __name__ == "__main__":
    run_stage(main)
