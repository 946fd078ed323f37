"""The usual loop: torchvision's transforms, a DataLoader, and eager PyTorch."""

import sys
from collections.abc import Iterator
from itertools import chain, repeat

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision import transforms

from osrflow import parts
from osrflow.benchmark.workloads import Workload
from osrflow.models.encoder import Encoder, Inputs
from osrflow.models.few_shot import FewShotNetwork
from osrflow.training.open_set_loss import episode_loss

_USUAL_START = "fork" if sys.platform == "linux" else "spawn"


class _Pictures(Dataset[tuple[Tensor, int]]):
    def __init__(self, pixels: np.ndarray, classes: int) -> None:
        self.pixels, self.classes, side = pixels, classes, pixels.shape[1]
        self.transform = transforms.Compose(
            [
                transforms.RandomHorizontalFlip(),
                transforms.RandomCrop(side, padding=side // 8, fill=128),
                transforms.ColorJitter(0.2, 0.2, 0.2),
                transforms.ToTensor(),  # the network normalises
            ]
        )

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, row: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.pixels[row])), row % self.classes


def loader(
    pixels: np.ndarray, classes: int, batch: int, workers: int, pinned: bool
) -> Iterator[list[Tensor]]:
    pictures = _Pictures(pixels, classes)
    sampler = RandomSampler(pictures, replacement=True, num_samples=batch * 10**5)
    return chain.from_iterable(
        repeat(
            DataLoader(
                pictures,
                batch,
                sampler=sampler,
                num_workers=workers,
                pin_memory=pinned,
                multiprocessing_context=_USUAL_START if workers else None,
            )
        )
    )


class Baseline:
    """With a `precision` below float32 it also has autocast and channels-last."""

    def __init__(
        self, work: Workload, inputs: Inputs, device: torch.device, precision: torch.dtype | None
    ) -> None:
        self.device, self.settings = device, work.settings
        self.layout = torch.channels_last if precision else torch.contiguous_format
        network = parts.load("method", work.settings["method"]).build_network(work.settings, inputs)
        self.network: nn.Module = network.to(device, memory_format=self.layout).train()
        for module in self.network.modules():
            if isinstance(module, Encoder):
                module.training_precision = precision or torch.float32
        parameters = self.network.parameters()
        sgd = work.settings["optimizer"]["name"] == "sgd"
        self.optimizer = (
            torch.optim.SGD(parameters, 0.01, 0.9) if sgd else torch.optim.Adam(parameters)
        )
        self.scaler = torch.amp.GradScaler(device.type, enabled=precision == torch.float16)

    def _loss(self, images: Tensor, labels: Tensor) -> Tensor:
        if not isinstance(network := self.network, FewShotNetwork):
            return cross_entropy(network(images), labels)
        ways, queries = (self.settings["episode"][key] for key in ("ways", "queries"))
        embeddings, spreads = network.embed(images)
        assert spreads is not None
        logits = -network.distances(
            embeddings[None, ways:, None], embeddings[None, :ways], spreads[None, :ways]
        )[0]
        return episode_loss(logits, labels[: ways * queries] % ways, self.settings["open_loss"])

    def step(self, images: Tensor, labels: Tensor) -> Tensor:
        images = images.to(self.device, non_blocking=True, memory_format=self.layout)
        loss = self._loss(images, labels.to(self.device, non_blocking=True))
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.detach()
