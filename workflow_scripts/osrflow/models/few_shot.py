"""PEELER's few-shot network, as its text describes it.

An image may have several views, such as crops. In the shapes, E counts episodes, W ways, S shots,
Q queries and V views.
"""

import math
from functools import reduce

import torch
from torch import Tensor, nn

from osrflow.files import Settings
from osrflow.models.encoder import Encoder, Inputs
from osrflow.models.gaussian import squared_distances

_SOFTPLUS_IS_ONE = math.log(math.e - 1)


def _apply(maps: Tensor, layer: nn.Module) -> Tensor:
    return layer(maps)


class FewShotNetwork(nn.Module):
    def __init__(self, settings: Settings, inputs: Inputs) -> None:
        super().__init__()
        self.encoder = Encoder(settings["backbone"], inputs)
        self._scale_embedding()
        self.precision_stage: nn.Module | None = None
        if settings["gaussian"]:
            self.precision_stage = Encoder(settings["backbone"], inputs).layers[-1]
            self._add_precision_head(self.encoder.feature_count)

    def _scale_embedding(self) -> None:
        """Start squared distances near 1, whatever the width.

        With the usual start they grow with the feature count, the softmax saturates, and training
        first collapses the embedding to escape that.
        """
        for module in self.encoder.layers[-1].modules():
            if isinstance(module, nn.BatchNorm2d):
                nn.init.constant_(module.weight, 2 / math.sqrt(self.encoder.feature_count))

    def _add_precision_head(self, features: int) -> None:
        self.precision_head = nn.Linear(features, features)
        nn.init.zeros_(self.precision_head.weight)
        nn.init.constant_(self.precision_head.bias, _SOFTPLUS_IS_ONE)

    def views(self, images: Tensor, testing: bool) -> Tensor:
        """Unaugmented images (N, 3, side, side) to (N, V, 3, side, side)."""
        return images.unsqueeze(1)

    def embed(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        """Each image's embedding f, and what it gives its class's precision as a support image."""
        *trunk, last = self.encoder.layers
        shared = self.encoder.run(
            lambda maps: reduce(_apply, trunk, maps), self.encoder.normalise(images)
        )
        embedding = self._finish_embedding(self.encoder.run(last, shared))
        if self.precision_stage is None:
            return embedding, None
        return embedding, self._finish_precision(self.encoder.run(self.precision_stage, shared))

    def probe(self, images: Tensor) -> Tensor:
        """The distances among the images, each as a class of its own."""
        embeddings, spreads = self.embed(images)
        shape = (1, len(images), 1, 1)
        classes = self.classes(
            embeddings.unflatten(0, shape), None if spreads is None else spreads.unflatten(0, shape)
        )
        return self.distances(embeddings[None, :, None], *classes)

    def _finish_embedding(self, maps: Tensor) -> Tensor:
        return maps.mean(dim=(2, 3))

    def _finish_precision(self, maps: Tensor) -> Tensor:
        return nn.functional.softplus(self.precision_head(maps.mean(dim=(2, 3))))

    def classes(self, support: Tensor, spreads: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """Eq. 7 and 13: from (E, W, S, V, ...) to each class's mean and precision, (E, W, ...)."""
        return support.mean(dim=(2, 3)), None if spreads is None else spreads.mean(dim=(2, 3))

    def distances(self, queries: Tensor, means: Tensor, precisions: Tensor | None) -> Tensor:
        """Queries (E, Q, V, ...) to (E, Q, W), averaged over their views."""
        each_view = self._view_distances(queries.flatten(1, 2), means, precisions)
        return each_view.unflatten(1, queries.shape[1:3]).mean(dim=2)

    def _view_distances(self, queries: Tensor, means: Tensor, precisions: Tensor | None) -> Tensor:
        return squared_distances(queries, means, precisions)

    @staticmethod
    def pooled(embeddings: Tensor) -> Tensor:
        """One vector an image, from (N, V, ...)."""
        return torch.atleast_3d(embeddings.mean(dim=1)).flatten(2).mean(dim=2)
