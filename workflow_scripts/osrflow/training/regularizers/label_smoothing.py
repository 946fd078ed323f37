"""Label smoothing (Szegedy et al. 2016; Rabin et al. 2024, Eq. 3): q' = (1 − α)·q + α/K."""

from dataclasses import dataclass

from torch import Tensor

from osrflow.files import Settings
from osrflow.training.regularizer import Regularizer


@dataclass
class LabelSmoothing(Regularizer):
    alpha: float

    def apply(self, images: Tensor, targets: Tensor, draw: Tensor) -> tuple[Tensor, Tensor]:
        return images, (1 - self.alpha) * targets + self.alpha / targets.shape[1]


def build(settings: Settings) -> Regularizer:
    return LabelSmoothing(**settings)
