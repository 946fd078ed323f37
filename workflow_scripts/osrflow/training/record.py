"""What a run was made with: code, packages, hardware and data."""

import hashlib
import platform
from datetime import UTC, datetime
from importlib.metadata import version

from osrflow import files
from osrflow.data.dataset import Dataset
from osrflow.data.layouts.listing import UNKNOWN
from osrflow.data.split import Split
from osrflow.data.survey import checksum
from osrflow.errors import UserError
from osrflow.files import Settings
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
    """A model that was kept from an earlier code must have been trained on these very images."""
    dataset, split = Dataset.load(stage.inputs["dataset"]), Split.load(stage.inputs["split"])
    today = _data(stage, dataset, split)
    for folder in stage.inputs.values():
        record = folder / files.TRAINING_RECORD
        if record.exists() and files.read_json(record).get("data", today) != today:
            raise UserError(
                f"{folder.name} was trained on other images than the code now prepares. "
                f"Train it again with --config retrain={folder.name}, or all earlier runs with "
                "--config on_code_change=retrain"
            )
    return dataset, split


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
        "code": stage.spec.get("code", {}) | {"digest": stage.folder.name.rpartition("-")[2]},
        "versions": {"python": platform.python_version()}
        | {package: version(package) for package in _PACKAGES},
        "held_out": [
            name
            for name in dataset.classes
            if name not in {*split.subsets["train"].classes, UNKNOWN}
        ],
        "data": _data(stage, dataset, split),
    }
