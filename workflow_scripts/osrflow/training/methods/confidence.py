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
    # Not the generator: torch 2.11 mistakes the layout of its first layer's gradient on a GPU.
    compilable = ("critic_loss", "generator_loss", "loss")

    def __init__(self, run: Run) -> None:
        super().__init__(run, build_network(run.settings, run.inputs))
        width, side = self.settings["generator_width"], run.inputs.side
        first = nn.ConvTranspose2d(NOISE, 4 * width, small_side(side), bias=False)
        self.generator = self.place(
            nn.Sequential(nn.Unflatten(1, (NOISE, 1, 1)), first, Painter(width, side))
        )
        self.critic = self.place(Critic(width, side, batch_norm=True))
        self.add_updater(self.network, self.settings["optimizer"])
        adam = {"name": "adam", "learning_rate": self.settings["confidence_rate"], "beta1": 0.5}
        self.generator_updater = self.add_updater(self.generator, adam, regularized=False)
        self.critic_updater = self.add_updater(self.critic, adam, regularized=False)

    def plan_epoch(self, epoch: int) -> dict[str, np.ndarray]:
        noise = self.random("noise", epoch).randn(self.steps_per_epoch, self.batch_size, NOISE)
        return super().plan_epoch(epoch) | {"noise": noise.astype(np.float32)}

    def both_kinds(self, batch: Batch) -> Batch:
        real = self.augment(batch["images"], batch["augmentation"])
        return {"real": real, "fake": self.generator(batch["noise"])}

    def critic_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        return (softplus(-self.critic(real)) + softplus(self.critic(fake))).mean()

    def generator_loss(self, fake: Tensor) -> Tensor:
        divergence = divergence_from_uniform(self.network(fake))
        return softplus(-self.critic(fake)).mean() + self.settings["confidence_beta"] * divergence

    def loss(self, batch: Batch) -> Tensor:
        real, targets = self.regularize(
            batch["real"], batch["labels"], len(self.run.inputs.classes), batch
        )
        real_logits, fake_logits = self.network(torch.cat([real, batch["fake"]])).chunk(2)
        divergence = divergence_from_uniform(fake_logits)
        return cross_entropy(real_logits, targets) + self.settings["confidence_beta"] * divergence

    def step(self, batch: Batch) -> Tensor:
        images = self.both_kinds(batch)
        constant = {kind: tensor.detach() for kind, tensor in images.items()}
        self.critic_updater.minimise(self.critic_loss(**constant))
        # In training mode, batch norm would rescale a batch of fakes to look like real images.
        self.network.eval()
        self.generator_updater.minimise(self.generator_loss(images["fake"]))
        self.network.train()
        return super().step(batch | constant)

    @torch.no_grad()
    def samples(self) -> Tensor:
        noise = to_device(self.random("sheet", 0).randn(SHEET_IMAGES, NOISE), self.device).float()
        return to_bytes(self.generator.eval()(noise))[None]
