"""The ConvNet of Neal et al. 2018: three stages, each ending in a convolution of stride 2."""

from math import ceil

from torch import nn

from osrflow.files import Settings


def _stage(inputs: int, widths: tuple[int, int, int]) -> nn.Sequential:
    layers = nn.Sequential(nn.Dropout2d(0.2))
    for outputs, stride in zip(widths, (1, 1, 2), strict=True):
        layers.append(nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False))
        layers.extend([nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2, inplace=True)])
        inputs = outputs
    return layers


def build(settings: Settings, side: int) -> tuple[nn.Sequential, int]:
    narrow, wide = settings["width"], 2 * settings["width"]
    stages = [
        _stage(3, (narrow, narrow, wide)),
        _stage(wide, (wide,) * 3),
        _stage(wide, (wide,) * 3),
    ]
    # The features are the whole last map. As a 1×1 map, pooling leaves them as they are.
    stages[-1].extend([nn.Flatten(), nn.Unflatten(1, (-1, 1, 1))])
    return nn.Sequential(*stages), wide * ceil(side / 8) ** 2
