"""Counterfactual images as an extra class (Neal et al. 2018)."""

import torch
from torch import Tensor

from osrflow.models.autoencoder import Autoencoder
from osrflow.training.fine_tuning import FineTuning
from osrflow.training.images import to_unit_range
from osrflow.training.latent_search import counterfactuals
from osrflow.training.methods.softmax import build_network as build_network


class Training(FineTuning):
    def generate(self, autoencoder: Autoencoder, count: int) -> tuple[Tensor, Tensor]:
        starts = list(
            map(to_unit_range, self.run.train.batches(self.draw_training_images("starts", count)))
        )
        made = [
            counterfactuals(autoencoder, self.network, images, self.settings["search_steps"])
            for images in starts
        ]
        return torch.cat(starts)[:count], torch.cat(made)[:count]
