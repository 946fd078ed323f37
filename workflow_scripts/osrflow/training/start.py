"""Sets a method up from a run's settings and data."""

from pathlib import Path

import torch

from osrflow import parts
from osrflow.data.dataset import Dataset
from osrflow.data.split import Split
from osrflow.files import Settings
from osrflow.models import pretrained
from osrflow.models.encoder import Inputs
from osrflow.seeding import derive_seed
from osrflow.training.hardware import Hardware
from osrflow.training.images import Images
from osrflow.training.method import Method, Run


def start_method(
    settings: Settings,
    dataset: Dataset,
    split: Split,
    hardware: Hardware,
    parents: dict[str, Path],
    weights: Path | None = None,
) -> Method:
    train, val = (
        Images(dataset.images, split.subsets[name], hardware.device) for name in ("train", "val")
    )
    mean, std = split.mean.tolist(), split.std.tolist()
    if settings.get("normalisation") == "imagenet":
        mean, std = pretrained.MEAN, pretrained.STD
    inputs = Inputs(train.classes, dataset.side, mean, std, dataset.notes.get("decoding", {}))
    torch.manual_seed(derive_seed(settings["seed"], "weights"))
    run = Run(settings, inputs, train, val, hardware, parents)
    method = parts.load("method", settings["method"]).Training(run)
    if weights:
        name = f"resnet{settings['backbone']['depth']}"
        pretrained.load_pretrained(method.network.encoder.layers, weights, name)
    return method
