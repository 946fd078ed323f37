"""The encoder and decoder of Neal et al. 2018. Each position of a latent map is a unit vector."""

from torch import Tensor, nn

from osrflow.models.image_layers import Painter, Shrinker


def on_sphere(latents: Tensor) -> Tensor:
    return nn.functional.normalize(latents, dim=1)


class Autoencoder(nn.Module):
    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.shrinker = Shrinker(width, width, batch_norm=True)
        self.decode = nn.Sequential(nn.Conv2d(width, 4 * width, 3, padding=1), Painter(width, side))

    def encode(self, images: Tensor) -> Tensor:
        return on_sphere(self.shrinker(images))

    def forward(self, images: Tensor) -> Tensor:
        return self.decode(self.encode(images))
