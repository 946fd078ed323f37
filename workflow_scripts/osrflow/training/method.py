"""What the loop asks of a method, and the parts that all methods share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from osrflow.data.episodes import class_members
from osrflow.files import Settings
from osrflow.models.encoder import Encoder, Inputs
from osrflow.seeding import stream
from osrflow.training.augmentation import Augmentation
from osrflow.training.hardware import Hardware, avoid_faulty_kernels
from osrflow.training.images import Images, to_device
from osrflow.training.regularizer import ParameterGroups, build_regularizers
from osrflow.training.updater import Updater

Batch = dict[str, Tensor]

SHEET_IMAGES = 16


@dataclass(frozen=True)
class Run:
    """All that a method may see. It holds no test image and no unknown class."""

    settings: Settings
    inputs: Inputs
    train: Images
    val: Images
    hardware: Hardware
    parents: dict[str, Path]


class Method(ABC):
    steps_per_epoch: int
    compilable: tuple[str, ...] = ("loss",)  # its pure functions of tensors

    def __init__(self, run: Run, network: nn.Module) -> None:
        self.run, self.settings, self.device = run, run.settings, run.hardware.device
        self.modules: list[nn.Module] = []
        self.network = self.place(network)
        self.augment = Augmentation(self.settings["augmentation"], run.inputs, self.device)
        self.regularizers = build_regularizers(self.settings["regularizers"])
        self.updaters: list[Updater] = []

    @abstractmethod
    def plan_epoch(self, epoch: int) -> dict[str, np.ndarray]:
        """A row for each step: "positions" of training images, and whatever else `step` needs."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """With static shapes, and without reading any tensor on the host."""

    def step(self, batch: Batch) -> Tensor:
        """Update the network and return the loss."""
        self.updaters[0].minimise(loss := self.loss(batch))
        return loss.detach()

    @property
    def total_steps(self) -> int:
        if steps := self.settings.get("steps"):
            return steps
        fewest_epochs = -(-self.settings.get("fewest_steps", 0) // self.steps_per_epoch)
        return max(self.settings["epochs"], fewest_epochs) * self.steps_per_epoch

    def samples(self) -> Tensor | None:
        """Rows of uint8 images for the report, if the method generates any. The last is its own."""
        return None

    def validation_accuracy(self) -> float:
        predicted = [self.network(images).argmax(dim=1) for images in self.run.val.unaugmented()]
        return float(np.mean(torch.cat(predicted).cpu().numpy() == self.run.val.labels))

    def state(self) -> dict[str, Any]:
        """All that a step changes. Other random numbers follow from the position in the run."""
        on_gpu = self.device.type == "cuda"
        return {
            "modules": [module.state_dict() for module in self.modules],
            "updaters": [updater.state() for updater in self.updaters],
            "random": torch.get_rng_state(),
            "gpu_random": torch.cuda.get_rng_state(self.device) if on_gpu else None,
        }

    def restore(self, state: dict[str, Any]) -> None:
        for module, saved in zip(self.modules, state["modules"], strict=True):
            module.load_state_dict(saved)
        for updater, saved in zip(self.updaters, state["updaters"], strict=True):
            updater.restore(saved)
        torch.set_rng_state(state["random"])
        if self.device.type == "cuda" and state["gpu_random"] is not None:
            torch.cuda.set_rng_state(state["gpu_random"], self.device)

    def place(self, module: nn.Module) -> nn.Module:
        """Move a module to the device, and include it in checkpoints."""
        self.modules.append(module)
        avoid_faulty_kernels(module, self.device)
        for encoder in module.modules():
            if isinstance(encoder, Encoder):
                encoder.training_precision = self.run.hardware.precision
        return module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _parameter_groups(self, module: nn.Module) -> ParameterGroups:
        """Pretrained layers learn at a share of the rate, or not at all."""
        share = self.settings.get("backbone_rate", 1)
        encoders = [part for part in module.modules() if isinstance(part, Encoder) and share != 1]
        slow = [p for part in encoders for p in part.requires_grad_(share > 0).parameters()]
        usual = list(filterfalse(set(slow).__contains__, module.parameters()))
        return [{"params": usual}, *([{"params": slow, "share": share}] if slow and share else [])]

    def add_updater(
        self, module: nn.Module, optimizer: Settings, regularized: bool = True
    ) -> Updater:
        groups = self._parameter_groups(module)
        for regularizer in self.regularizers.values() if regularized else ():
            groups = regularizer.parameter_groups(module, groups)
        self.updaters.append(Updater(groups, optimizer, self.run.hardware))
        return self.updaters[-1]

    def random(self, purpose: str, epoch: int) -> np.random.RandomState:
        """Each purpose has its own stream, so that variants under one seed see the same batches."""
        return stream(self.settings["seed"], purpose, epoch)

    def batches(self, epoch: int) -> Iterator[Batch]:
        """Draw an epoch's random numbers and move them to the device at once."""
        plan = self.plan_epoch(epoch)
        positions = plan.pop("positions")
        plan["augmentation"] = self.augment.draw(
            self.random("augmentation", epoch), positions.shape
        )
        for name, regularizer in self.regularizers.items():
            plan[name] = regularizer.draw(self.random(name, epoch), len(positions)).astype(
                np.float32
            )
        tensors = {name: to_device(rows, self.device) for name, rows in plan.items()}
        for step, images in enumerate(self.run.train.batches(positions)):
            yield {"images": images} | {name: rows[step] for name, rows in tensors.items()}

    def regularize(
        self, images: Tensor, labels: Tensor, classes: int, batch: Batch
    ) -> tuple[Tensor, Tensor]:
        """Return the images to train on and their targets as probabilities."""
        targets = (labels[:, None] == torch.arange(classes, device=labels.device)).float()
        for name, regularizer in self.regularizers.items():
            images, targets = regularizer.apply(images, targets, batch[name])
        return images, targets


def evenly(labels: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """About as many positions as there are images, equally many of each class."""
    members = class_members(labels)
    each = -(-len(labels) // len(members))
    return np.concatenate([np.resize(random.permutation(rows), each) for rows in members])


class MiniBatchMethod(Method):
    """Passes over the shuffled training images. The last, short batch is left out."""

    def __init__(self, run: Run, network: nn.Module) -> None:
        super().__init__(run, network)
        self.batch_size = min(self.settings["batch_size"], len(run.train))
        self.steps_per_epoch = len(run.train) // self.batch_size

    def plan_epoch(self, epoch: int) -> dict[str, np.ndarray]:
        random, labels = self.random("order", epoch), self.run.train.labels
        even = self.settings.get("sampling") == "even"
        order = random.permutation(evenly(labels, random) if even else len(labels))
        positions = order[: self.steps_per_epoch * self.batch_size].reshape(-1, self.batch_size)
        return {"positions": positions, "labels": self.run.train.labels[positions]}
