"""Confidence-calibrated training (Lee et al. 2018): a GAN and the classifier train together.

Both are asked to make the classifier's prediction on generated images uniform.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, softplus

from osrflow.models.image_layers import Critic, Painter, small_side
from osrflow.training.images import to_bytes, to_device
from osrflow.training.method import SHEET_IMAGES, Batch, MiniBatchMethod, Run
from osrflow.training.methods.softmax import build_network

NOISE = 100


def divergence_from_uniform(logits: Tensor) -> Tensor:
    """KL(uniform ‖ p), averaged over the images."""
    return -logits.log_softmax(dim=1).mean() - math.log(logits.shape[1])


class Training(MiniBatchMethod):
    def __init__(self, run: Run) -> None:
        super().__init__(run, build_network(run.settings, run.inputs))
        width, side = self.settings["generator_width"], run.inputs.side
        first = nn.ConvTranspose2d(NOISE, 4 * width, small_side(side), bias=False)
        self.generator = self.place(
            nn.Sequential(nn.Unflatten(1, (NOISE, 1, 1)), first, Painter(width, side))
        )
        self.critic = self.place(Critic(width, side, batch_norm=True))
        self.updater = self.add_updater(self.network, self.settings["optimizer"])
        adam = {"name": "adam", "learning_rate": self.settings["confidence_rate"], "beta1": 0.5}
        self.generator_updater = self.add_updater(self.generator, adam, regularized=False)
        self.critic_updater = self.add_updater(self.critic, adam, regularized=False)

    def plan_epoch(self, epoch: int) -> dict[str, np.ndarray]:
        noise = self.random("noise", epoch).randn(self.steps_per_epoch, self.batch_size, NOISE)
        return super().plan_epoch(epoch) | {"noise": noise.astype(np.float32)}

    def step(self, batch: Batch) -> Tensor:
        beta, real = (
            self.settings["confidence_beta"],
            self.augment(batch["images"], batch["augmentation"]),
        )
        fake = self.generator(batch["noise"])
        self.critic_updater.minimise(
            (softplus(-self.critic(real)) + softplus(self.critic(fake.detach()))).mean()
        )

        # In training mode, batch norm would rescale a batch of fakes to look like real images.
        self.network.eval()
        divergence = divergence_from_uniform(self.network(fake))
        self.generator_updater.minimise(softplus(-self.critic(fake)).mean() + beta * divergence)
        self.network.train()

        real, targets = self.regularize(real, batch["labels"], len(self.run.inputs.classes), batch)
        real_logits, fake_logits = self.network(torch.cat([real, fake.detach()])).chunk(2)
        loss = cross_entropy(real_logits, targets) + beta * divergence_from_uniform(fake_logits)
        self.updater.minimise(loss)
        return loss.detach()

    @torch.no_grad()
    def samples(self) -> Tensor:
        noise = to_device(self.random("sheet", 0).randn(SHEET_IMAGES, NOISE), self.device).float()
        return to_bytes(self.generator.eval()(noise))[None]
