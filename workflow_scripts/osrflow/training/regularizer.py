"""What a regularizer may change: the optimizer's parameter groups, and each batch."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from osrflow import parts
from osrflow.files import Settings

ParameterGroups = list[dict[str, Any]]


class Regularizer:
    """The defaults change nothing."""

    def parameter_groups(self, network: nn.Module, groups: ParameterGroups) -> ParameterGroups:
        return groups

    def draw(self, random: np.random.RandomState, steps: int) -> np.ndarray:
        """A row of random numbers for each step."""
        return np.empty((steps, 0))

    def apply(self, images: Tensor, targets: Tensor, draw: Tensor) -> tuple[Tensor, Tensor]:
        """Images are (N, 3, H, W) in random order, and targets are probabilities (N, classes)."""
        return images, targets


def build_regularizers(settings: Settings) -> dict[str, Regularizer]:
    return {
        name: parts.load("regularizer", name).build(settings[name]) for name in sorted(settings)
    }
