"""The encoder–decoder GAN of Neal et al. 2018, which Counterfactual and G-OpenMax share."""

import numpy as np
import torch
from torch import Tensor, nn

from osrflow.files import Settings
from osrflow.models.autoencoder import Autoencoder
from osrflow.models.encoder import Inputs
from osrflow.models.image_layers import Critic
from osrflow.training.method import Batch, MiniBatchMethod, Run

ADVERSARIAL_WEIGHT = 0.01
PENALTY_WEIGHT = 10


def build_network(settings: Settings, inputs: Inputs) -> Autoencoder:
    return Autoencoder(settings["generator_width"], inputs.side)


def gradient_penalty(critic: nn.Module, images: Tensor) -> Tensor:
    """Gulrajani et al. 2017: the mean of (‖∇ critic‖ − 1)²."""
    images = images.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(critic(images).sum(), images, create_graph=True)
    return (torch.linalg.vector_norm(gradient, dim=(1, 2, 3)) - 1).square().mean()


class Training(MiniBatchMethod):
    compilable = ("rebuild", "loss")  # the gradient penalty needs a double backward pass

    def __init__(self, run: Run) -> None:
        super().__init__(run, build_network(run.settings, run.inputs))
        # The penalty is for each image, which batch norm in the critic would undo.
        self.critic = self.place(
            Critic(self.settings["generator_width"], run.inputs.side, batch_norm=False)
        )
        self.add_updater(self.network, self.settings["optimizer"])
        self.critic_updater = self.add_updater(self.critic, self.settings["optimizer"])

    def plan_epoch(self, epoch: int) -> dict[str, np.ndarray]:
        shares = self.random("penalty", epoch).rand(self.steps_per_epoch, self.batch_size, 1, 1, 1)
        return super().plan_epoch(epoch) | {"shares": shares.astype(np.float32)}

    def rebuild(self, batch: Batch) -> Batch:
        real = self.augment(batch["images"], batch["augmentation"])
        return {"real": real, "rebuilt": self.network(real)}

    def loss(self, batch: Batch) -> Tensor:
        error = (batch["rebuilt"] - batch["real"]).abs().mean()
        return error - ADVERSARIAL_WEIGHT * self.critic(batch["rebuilt"]).mean()

    def step(self, batch: Batch) -> Tensor:
        images = self.rebuild(batch)
        real, fake = images["real"].detach(), images["rebuilt"].detach()
        penalty = gradient_penalty(self.critic, real.lerp(fake, batch["shares"]))
        self.critic_updater.minimise(
            (self.critic(fake) - self.critic(real)).mean() + PENALTY_WEIGHT * penalty
        )
        super().step(images)
        return (fake - real).abs().mean()
