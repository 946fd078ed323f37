"""What a run was made with: code, packages, hardware and data."""

import hashlib
import platform
import re
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np

from osrflow import files, run_folder
from osrflow.data.dataset import Dataset
from osrflow.data.layouts.listing import UNKNOWN
from osrflow.data.split import Split, channel_statistics
from osrflow.data.survey import checksum
from osrflow.errors import UserError
from osrflow.files import Settings
from osrflow.integrity import is_whole
from osrflow.stages.entry import Stage
from osrflow.training.hardware import Hardware

_PACKAGES = ("torch", "numpy", "scipy", "scikit-learn", "pillow", "safetensors")


def _data(stage: Stage, dataset: Dataset, split: Split) -> Settings:
    return {
        "source_sha256": stage.spec["inputs"]["dataset"]["settings"].get("sha256"),
        "content_sha256": dataset.notes["sha256"],
        "split_sha256": hashlib.sha256(split.subsets["train"].indices.tobytes()).hexdigest(),
    }


def load_data(stage: Stage) -> tuple[Dataset, Split]:
    """Refuses a model among the inputs that today's code would not train from this data."""
    dataset, split = Dataset.load(stage.inputs["dataset"]), Split.load(stage.inputs["split"])
    for run in stage.inputs.values():
        record = run_folder.read_record(run)
        if record and (fault := _other_images(stage, run, dataset, split) or _miscompiled(record)):
            pattern = f"{run.name.partition('-')[0]}-*"
            raise UserError(
                f"{run.name} was trained {fault}. Train it again with --config "
                f"retrain={run.name}, or all runs on such data with 'retrain={pattern}'."
            )
    return dataset, split


def _other_images(stage: Stage, run: Path, dataset: Dataset, split: Split) -> str | None:
    today = _data(stage, dataset, split)
    then = run_folder.read_record(run).get("data", today)
    if then == today or _has_same_training_images(stage, run, dataset, split):
        return None
    if then["split_sha256"] == today["split_sha256"]:
        return "on other images than the code now prepares: it decodes their pixels differently"
    return "on other images than the code now prepares: it finds other copies or splits among them"


def _has_same_training_images(stage: Stage, run: Path, dataset: Dataset, split: Split) -> bool:
    """The checksum of a user's images also changes with the copies found among the test images.

    So the training images are compared with the run's own split, by their labels and statistics.
    """
    inputs = files.read_json_or(run / files.SPEC, {}).get("inputs")
    if dataset.groups is None or not inputs:
        return False
    folder = stage.results / inputs["split"]["folder"]
    drawn_from = files.read_json_or(folder / files.DATA_NOTES, {}).get("sha256")
    trained_on = run_folder.read_record(run)["data"]["content_sha256"]
    if drawn_from != trained_on or not is_whole(folder / files.SPLIT):
        return False
    then, train = Split.load(folder), split.subsets["train"]
    statistics = channel_statistics(dataset.images, train.indices)
    same_labels = np.array_equal(then.subsets["train"].labels, train.labels)
    return same_labels and np.allclose([then.mean, then.std], statistics, rtol=1e-12, atol=0)


def _miscompiled(record: Settings) -> str | None:
    of_first_release = "parts" not in record["code"]
    compiled = "compiled" in record["fast_paths"] and record["versions"]["torch"].startswith(
        "2.11."
    )
    if of_first_release and compiled and re.search("CPU.*float32", record["hardware"]):
        return "by osrflow 0.1.0 with torch 2.11's compiler, which left some layers untrained"
    return None


def weights_sha256(stage: Stage) -> Settings:
    if not (planned := stage.settings.get("pretrained")):
        return {}
    if not (stage.source and stage.source.exists()):
        raise UserError("pretrained: give the weights' file as --source.")
    if (found := checksum(stage.source)) != planned.get("sha256", found):
        raise UserError(
            f"{stage.source} has changed since its checksum was taken. Run the workflow again."
        )
    return {"pretrained_sha256": found}


def describe_run(stage: Stage, hardware: Hardware, dataset: Dataset, split: Split) -> Settings:
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "hardware": hardware.describe(),
        "code": stage.spec.get("code", {})
        | {"digest": stage.folder.name.rpartition("-")[2], "parts": stage.spec.get("versions", {})},
        "versions": {"python": platform.python_version()}
        | {package: version(package) for package in _PACKAGES},
        "held_out": [
            name
            for name in dataset.classes
            if name not in {*split.subsets["train"].classes, UNKNOWN}
        ],
        "data": _data(stage, dataset, split),
    }
