"""A method on random images, for timing it without any data set."""

from pathlib import Path

import numpy as np

from osrflow import parts
from osrflow.data.split import Subset
from osrflow.files import Settings
from osrflow.models.encoder import Inputs
from osrflow.training.hardware import Hardware
from osrflow.training.images import Images
from osrflow.training.method import Method, Run

CLASSES = list("0123456789")


def noise(side: int, count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(count, side, side, 3), dtype=np.uint8)


def method_on_noise(
    settings: Settings,
    side: int,
    count: int,
    hardware: Hardware,
    parents: dict[str, Path] | None = None,
) -> Method:
    subset = Subset(np.arange(count), np.arange(count) % len(CLASSES), CLASSES)
    images = Images(noise(side, count), subset, hardware.device)
    run = Run(
        settings,
        Inputs(CLASSES, side, [0.5] * 3, [0.3] * 3),
        images,
        images,
        hardware,
        parents or {},
    )
    return parts.load("method", settings["method"]).Training(run)
