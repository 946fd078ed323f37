"""Embeds each image once, and computes any episodes' distances from those embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from osrflow.data.episodes import Episodes, draw_episodes
from osrflow.files import Settings
from osrflow.models.few_shot import FewShotNetwork
from osrflow.training.images import Images

VALIDATION_EPISODES = 200
_DIFFERENCES_AT_ONCE = 2**22


def validation_episodes(labels: np.ndarray, shape: Settings, seed: int) -> Episodes:
    closed = {key: shape[key] for key in ("ways", "shots", "queries")}
    return draw_episodes(labels, closed, VALIDATION_EPISODES, seed, "val")


@dataclass(frozen=True)
class Embeddings:
    """Kept on the host, since ten views of a large test set would not fit on a GPU."""

    network: FewShotNetwork
    stored: list[Tensor]  # each image's embeddings and, with precisions, its spreads
    device: torch.device

    @classmethod
    @torch.no_grad()
    def compute(cls, network: FewShotNetwork, images: Images, testing: bool) -> Self:
        stored: list[Tensor] = []
        start = 0
        for batch in images.unaugmented():
            views = network.views(batch, testing)
            parts = [
                part.unflatten(0, views.shape[:2])
                for part in network.embed(views.flatten(0, 1))
                if part is not None
            ]
            stored = stored or [torch.empty(len(images), *part.shape[1:]) for part in parts]
            for whole, part in zip(stored, parts, strict=True):
                whole[start : start + len(batch)] = part
            start += len(batch)
        return cls(network, stored, images.device)

    def of(self, positions: np.ndarray) -> Tensor:
        return self.stored[0][positions].to(self.device)

    @torch.no_grad()
    def classes(self, support: np.ndarray) -> tuple[Tensor, Tensor | None]:
        spreads = self.stored[1][support].to(self.device) if len(self.stored) > 1 else None
        return self.network.classes(self.of(support), spreads)

    def _chunks(self, support: np.ndarray, queries: np.ndarray) -> Iterator[slice]:
        per_episode = queries.shape[1] * support.shape[1] * self.stored[0][0].numel()
        size = max(1, _DIFFERENCES_AT_ONCE // per_episode)
        return (slice(start, start + size) for start in range(0, len(support), size))

    @torch.no_grad()
    def distances(self, support: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """Support (E, ways, shots) and queries (E, Q) to (E, Q, ways)."""
        chunks = [
            self.network.distances(self.of(queries[chunk]), *self.classes(support[chunk])).cpu()
            for chunk in self._chunks(support, queries)
        ]
        return torch.cat(chunks).numpy()
