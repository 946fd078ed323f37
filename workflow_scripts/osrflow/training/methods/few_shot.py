"""Few-shot PEELER: prototypes and precisions come from each episode's support images."""

import numpy as np
import torch
from torch import Tensor

from osrflow.data.episodes import draw_episodes
from osrflow.few_shot.evaluation import Embeddings, validation_episodes
from osrflow.files import Settings
from osrflow.models.encoder import Inputs
from osrflow.models.few_shot import FewShotNetwork
from osrflow.training.method import Batch, Method, Run
from osrflow.training.open_set_loss import episode_loss


def build_network(settings: Settings, inputs: Inputs) -> FewShotNetwork:
    return FewShotNetwork(settings, inputs)


class Training(Method):
    network: FewShotNetwork

    def __init__(self, run: Run, network: FewShotNetwork | None = None) -> None:
        super().__init__(run, network or build_network(run.settings, run.inputs))
        self.add_updater(self.network, self.settings["optimizer"])
        self.shape = self.settings["episode"]
        seen_images = self.shape["ways"] * (self.shape["shots"] + self.shape["queries"])
        self.steps_per_epoch = len(run.train) // seen_images

    def plan_epoch(self, epoch: int) -> dict[str, np.ndarray]:
        """Each episode has the support, then the seen queries, and then the unseen ones."""
        count = self.steps_per_epoch
        drawn = draw_episodes(
            self.run.train.labels, self.shape, count, self.settings["seed"], "train", epoch
        )
        positions = np.hstack([drawn.support.reshape(count, -1), drawn.seen, drawn.unseen])
        return {"positions": positions, "labels": drawn.labels}

    def loss(self, batch: Batch) -> Tensor:
        ways, shots = self.shape["ways"], self.shape["shots"]
        first, last = ways * shots, ways * (shots + self.shape["queries"])
        images = self.augment(batch["images"], batch["augmentation"])
        seen, targets = self.regularize(images[first:last], batch["labels"], ways, batch)
        embeddings, spreads = self.network.embed(torch.cat([images[:first], seen, images[last:]]))
        means, precisions = self.network.classes(
            embeddings[:first].unflatten(0, (1, ways, shots, 1)),
            None if spreads is None else spreads[:first].unflatten(0, (1, ways, shots, 1)),
        )
        queries = embeddings[None, first : last + self.shape.get("open_queries", 0), None]
        logits = -self.network.distances(queries, means, precisions)[0]
        return episode_loss(logits, targets, self.settings["open_loss"]) + self.extra_loss(
            embeddings, batch
        )

    def extra_loss(self, embeddings: Tensor, batch: Batch) -> Tensor | float:
        return 0

    def validation_accuracy(self) -> float:
        episodes = validation_episodes(self.run.val.labels, self.shape, self.settings["seed"])
        distances = Embeddings.compute(self.network, self.run.val, testing=False).distances(
            episodes.support, episodes.seen
        )
        return float(np.mean(distances.argmin(axis=2) == episodes.labels))
