"""The convolutional stacks of the generative baselines. Each changes the size by a factor of 8."""

from math import ceil

from torch import Tensor, nn


def small_side(side: int) -> int:
    return ceil(side / 8)


class Shrinker(nn.Sequential):
    """Images in 0..1 to maps of `outputs` channels."""

    def __init__(self, width: int, outputs: int, batch_norm: bool) -> None:
        super().__init__()
        for inputs, channels in ((3, width), (width, 2 * width), (2 * width, 4 * width)):
            self.append(nn.Conv2d(inputs, channels, 3, 2, padding=1))
            if batch_norm and inputs != 3:
                self.append(nn.BatchNorm2d(channels))
            self.append(nn.LeakyReLU(0.2, inplace=True))
        self.append(nn.Conv2d(4 * width, outputs, 3, padding=1))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(2 * input - 1)


class Critic(nn.Module):
    """One number an image: higher is more real."""

    def __init__(self, width: int, side: int, batch_norm: bool) -> None:
        super().__init__()
        self.maps = Shrinker(width, width, batch_norm)
        self.verdict = nn.Sequential(
            nn.LeakyReLU(0.2), nn.Flatten(), nn.Linear(width * small_side(side) ** 2, 1)
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.verdict(self.maps(images)).squeeze(1)


class Painter(nn.Module):
    """Maps of 4 × `width` channels to images in 0..1."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.side, self.layers = side, nn.Sequential()
        for inputs, outputs in ((4 * width, 2 * width), (2 * width, width), (width, 3)):
            self.layers.extend(
                [
                    nn.BatchNorm2d(inputs),
                    nn.ReLU(inplace=True),
                    nn.ConvTranspose2d(inputs, outputs, 4, 2, 1),
                ]
            )

    def forward(self, maps: Tensor) -> Tensor:
        return self.layers(maps)[..., : self.side, : self.side].sigmoid()
