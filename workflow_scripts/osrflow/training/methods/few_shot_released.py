"""Few-shot PEELER as the authors' code trains it: with crops, and a loss over all base classes."""

import numpy as np
from torch import Tensor
from torch.nn.functional import cross_entropy

from osrflow.files import Settings
from osrflow.models.encoder import Inputs
from osrflow.models.few_shot_released import ReleasedNetwork
from osrflow.training.crop_augmentation import CropAugmentation
from osrflow.training.method import Batch, Run
from osrflow.training.methods import few_shot

BASE_IMAGES = 75
# Over 30,000 episodes, the weight drops at 5,000, 10,000 and 20,000.
_BASE_WEIGHTS = np.array([0.5, 0.3, 0.1, 0], np.float32)
_SIXTHS_OF_TRAINING = (1, 2, 4)


def build_network(settings: Settings, inputs: Inputs) -> ReleasedNetwork:
    return ReleasedNetwork(settings, inputs)


class Training(few_shot.Training):
    network: ReleasedNetwork

    def __init__(self, run: Run) -> None:
        super().__init__(run, build_network(run.settings, run.inputs))
        self.augment = CropAugmentation(self.settings["augmentation"], run.inputs, self.device)

    def plan_epoch(self, epoch: int) -> dict[str, np.ndarray]:
        plan, count = super().plan_epoch(epoch), self.steps_per_epoch
        base = self.random("base images", epoch).randint(
            len(self.run.train), size=(count, BASE_IMAGES)
        )
        sixths = 6 * (epoch * count + np.arange(count)) // self.total_steps
        return plan | {
            "positions": np.hstack([plan["positions"], base]),
            "base_labels": self.run.train.labels[base],
            "base_weight": _BASE_WEIGHTS[np.digitize(sixths, _SIXTHS_OF_TRAINING)],
        }

    def extra_loss(self, embeddings: Tensor, batch: Batch) -> Tensor:
        logits = self.network.base_head(embeddings[-BASE_IMAGES:].mean(dim=(2, 3)))
        return batch["base_weight"] * cross_entropy(logits, batch["base_labels"])
