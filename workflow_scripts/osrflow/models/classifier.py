"""A network for a fixed set of classes."""

from torch import Tensor, nn

from osrflow.models.encoder import Encoder


class Classifier(nn.Module):
    def __init__(self, encoder: Encoder, head: nn.Module) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.encoder(images))
