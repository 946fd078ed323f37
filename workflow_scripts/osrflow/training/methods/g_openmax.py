"""G-OpenMax (Ge et al. 2017) as Neal et al. 2018 reimplement it: mixtures as an extra class."""

import torch
from torch import Tensor

from osrflow.models.autoencoder import Autoencoder, on_sphere
from osrflow.training.fine_tuning import FineTuning
from osrflow.training.images import to_device, to_unit_range
from osrflow.training.methods.softmax import build_network as build_network

POOL_FACTOR = 10
CONFIDENCE_LIMIT = 0.5


def choose_uncertain(confidences: Tensor, count: int) -> Tensor:
    """The first `count` below the limit, filled up with the least confident of the others."""
    return torch.where(confidences < CONFIDENCE_LIMIT, 0, confidences).argsort(stable=True)[:count]


class Training(FineTuning):
    @torch.no_grad()
    def generate(self, autoencoder: Autoencoder, count: int) -> tuple[Tensor, Tensor]:
        firsts, seconds = (
            self.draw_training_images(side, POOL_FACTOR * count) for side in ("first", "second")
        )
        shares = to_device(
            self.random("shares", 0).rand(*firsts.shape, 1, 1, 1), self.device
        ).float()
        kept: list[Tensor] = []
        for first, second, share in zip(
            self.run.train.batches(firsts), self.run.train.batches(seconds), shares, strict=True
        ):
            source = to_unit_range(first)
            latents = autoencoder.encode(source).lerp(
                autoencoder.encode(to_unit_range(second)), share
            )
            mixed = autoencoder.decode(on_sphere(latents))
            found = [source, mixed, self.network(mixed).softmax(dim=1).amax(dim=1)]
            found = [torch.cat(pair) for pair in zip(kept, found, strict=True)] if kept else found
            kept = [column[choose_uncertain(found[2], count)] for column in found]
            if len(kept[2]) == count and kept[2].max() < CONFIDENCE_LIMIT:
                break
        return kept[0], kept[1]
