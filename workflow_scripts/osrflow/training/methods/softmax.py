"""A linear head trained by cross-entropy."""

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from osrflow.files import Settings
from osrflow.models.classifier import Classifier
from osrflow.models.encoder import Encoder, Inputs
from osrflow.training.method import Batch, MiniBatchMethod, Run


def build_network(settings: Settings, inputs: Inputs) -> Classifier:
    encoder = Encoder(settings["backbone"], inputs)
    return Classifier(encoder, nn.Linear(encoder.feature_count, len(inputs.classes)))


class Training(MiniBatchMethod):
    def __init__(self, run: Run) -> None:
        super().__init__(run, build_network(run.settings, run.inputs))
        self.add_updater(self.network, self.settings["optimizer"])

    def loss(self, batch: Batch) -> Tensor:
        images = self.augment(batch["images"], batch["augmentation"])
        images, targets = self.regularize(
            images, batch["labels"], len(self.run.inputs.classes), batch
        )
        return cross_entropy(self.network(images), targets)
