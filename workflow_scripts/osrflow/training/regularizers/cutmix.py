"""CutMix (Yun et al. 2019): paste a box from each image's neighbour in the batch.

The box is one draw a batch: its area is Beta(α, α) and its centre uniform. The neighbour's
target gets the share of the area that is left after clipping the box to the image.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from osrflow.files import Settings
from osrflow.training.regularizer import Regularizer


@dataclass
class CutMix(Regularizer):
    alpha: float

    def draw(self, random: np.random.RandomState, steps: int) -> np.ndarray:
        """Area, centre row and centre column, each as a fraction."""
        return np.column_stack([random.beta(self.alpha, self.alpha, steps), random.rand(steps, 2)])

    def apply(self, images: Tensor, targets: Tensor, draw: Tensor) -> tuple[Tensor, Tensor]:
        area, row, column = draw.unbind()
        height, width = images.shape[2:]
        box = _span(row, area.sqrt(), height)[:, None] & _span(column, area.sqrt(), width)
        pasted = torch.where(box, images.roll(1, 0), images)
        return pasted, targets.lerp(targets.roll(1, 0), box.float().mean())


def _span(centre: Tensor, extent: Tensor, size: int) -> Tensor:
    """A mask rather than a slice, whose bounds the host would have to read from the device."""
    offsets = torch.arange(size, device=centre.device) - (centre * size).floor()
    half = (extent * size / 2).floor()
    return (-half <= offsets) & (offsets < half)


def build(settings: Settings) -> Regularizer:
    return CutMix(**settings)
