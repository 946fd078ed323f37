"""Fine-tunes a classifier with generated images as class K + 1, whose logit is fixed at 0."""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from osrflow.models.autoencoder import Autoencoder
from osrflow.models.store import load_model
from osrflow.training.images import to_bytes
from osrflow.training.method import SHEET_IMAGES, Batch, MiniBatchMethod, Run

GENERATED_AT_ONCE = 100


class FineTuning(MiniBatchMethod):
    def __init__(self, run: Run) -> None:
        super().__init__(run, load_model(run.parents["classifier"], run.hardware.device))
        autoencoder = load_model(run.parents["generator"], self.device)
        assert isinstance(autoencoder, Autoencoder)
        self.sources, self.generated = map(
            to_bytes, self.generate(autoencoder, self.settings["generated_images"])
        )
        self.add_updater(self.network, self.settings["optimizer"])

    @abstractmethod
    def generate(self, autoencoder: Autoencoder, count: int) -> tuple[Tensor, Tensor]:
        """The training images that were started from, and the images generated from them."""

    def draw_training_images(self, purpose: str, count: int) -> np.ndarray:
        """Positions in rows of GENERATED_AT_ONCE, enough for `count`."""
        order = self.random(purpose, 0).permutation(len(self.run.train))
        size = min(count, GENERATED_AT_ONCE)
        return np.resize(order, (-(-count // size), size))

    def plan_epoch(self, epoch: int) -> dict[str, np.ndarray]:
        random, shape = self.random("generated", epoch), (self.steps_per_epoch, self.batch_size)
        return super().plan_epoch(epoch) | {
            "generated": random.randint(len(self.generated), size=shape),
            "generated_augmentation": self.augment.draw(random, shape),
        }

    def loss(self, batch: Batch) -> Tensor:
        real = self.augment(batch["images"], batch["augmentation"])
        real, targets = self.regularize(real, batch["labels"], len(self.run.inputs.classes), batch)
        # Augmented alike and in one batch, so that neither padding nor batch norm tells them apart.
        fake = self.augment(self.generated[batch["generated"]], batch["generated_augmentation"])
        real_logits, fake_logits = pad(self.network(torch.cat([real, fake])), (0, 1)).chunk(2)
        return (
            cross_entropy(real_logits, pad(targets, (0, 1)))
            - fake_logits.log_softmax(dim=1)[:, -1].mean()
        )

    def samples(self) -> Tensor:
        return torch.stack([self.sources[:SHEET_IMAGES], self.generated[:SHEET_IMAGES]])
