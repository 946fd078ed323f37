"""Large-scale PEELER: learned prototypes; in each episode some known classes play unseen."""

import numpy as np
import torch
from torch import Tensor

from osrflow.data.episodes import class_members
from osrflow.files import Settings
from osrflow.models.classifier import Classifier
from osrflow.models.encoder import Encoder, Inputs
from osrflow.models.gaussian import PrototypeHead
from osrflow.training.method import Batch, Method, Run
from osrflow.training.open_set_loss import episode_loss


def build_network(settings: Settings, inputs: Inputs) -> Classifier:
    encoder = Encoder(settings["backbone"], inputs)
    return Classifier(
        encoder, PrototypeHead(encoder.feature_count, len(inputs.classes), settings["gaussian"])
    )


class Training(Method):
    def __init__(self, run: Run) -> None:
        super().__init__(run, build_network(run.settings, run.inputs))
        self.add_updater(self.network, self.settings["optimizer"])
        self.members = class_members(run.train.labels)
        self.per_class = self.settings["images_per_class"]
        self.seen_count = len(self.members) - self.settings["unseen_classes"]
        self.steps_per_epoch = len(run.train) // (self.per_class * len(self.members))

    def plan_epoch(self, epoch: int) -> dict[str, np.ndarray]:
        """Each episode has the seen classes' images in random order, and then the unseen ones'."""
        random, episodes = self.random("episodes", epoch), []
        for _ in range(self.steps_per_epoch):
            classes = random.permutation(len(self.members))
            positions = np.concatenate(
                [
                    random.choice(self.members[label], self.per_class, replace=False)
                    for label in classes
                ]
            )
            order = random.permutation(self.seen_count * self.per_class)
            positions[: len(order)] = positions[order]
            episodes.append((positions, order // self.per_class, classes[: self.seen_count]))
        return dict(
            zip(
                ("positions", "labels", "seen"),
                map(np.stack, zip(*episodes, strict=True)),
                strict=True,
            )
        )

    def loss(self, batch: Batch) -> Tensor:
        images, count = self.augment(batch["images"], batch["augmentation"]), len(batch["labels"])
        seen, targets = self.regularize(images[:count], batch["labels"], self.seen_count, batch)
        # Eq. 9: the softmax covers the episode's seen classes only.
        logits = self.network(torch.cat([seen, images[count:]])).index_select(1, batch["seen"])
        return episode_loss(logits, targets, self.settings["open_loss"])
