"""Mixup (Zhang et al. 2018): blend each image and target with its neighbour's in the batch.

The share is one draw a batch from Beta(α, α), which is uniform for α = 1.
"""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from osrflow.files import Settings
from osrflow.training.regularizer import Regularizer


@dataclass
class Mixup(Regularizer):
    alpha: float

    def draw(self, random: np.random.RandomState, steps: int) -> np.ndarray:
        return random.beta(self.alpha, self.alpha, (steps, 1))

    def apply(self, images: Tensor, targets: Tensor, draw: Tensor) -> tuple[Tensor, Tensor]:
        share = draw[0]
        return images.lerp(images.roll(1, 0), share), targets.lerp(targets.roll(1, 0), share)


def build(settings: Settings) -> Regularizer:
    return Mixup(**settings)
