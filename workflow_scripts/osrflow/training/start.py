"""Sets a method up from a run's settings and data."""

from pathlib import Path

import torch

from osrflow import parts
from osrflow.data.dataset import Dataset
from osrflow.data.split import Split
from osrflow.files import Settings
from osrflow.models.encoder import Inputs
from osrflow.seeding import derive_seed
from osrflow.training.hardware import Hardware
from osrflow.training.images import Images
from osrflow.training.method import Method, Run


def start_method(
    settings: Settings, dataset: Dataset, split: Split, hardware: Hardware, parents: dict[str, Path]
) -> Method:
    train, val = (
        Images(dataset.images, split.subsets[name], hardware.device) for name in ("train", "val")
    )
    inputs = Inputs(train.classes, dataset.side, split.mean.tolist(), split.std.tolist())
    torch.manual_seed(derive_seed(settings["seed"], "weights"))
    run = Run(settings, inputs, train, val, hardware, parents)
    return parts.load("method", settings["method"]).Training(run)
