"""ResNet-18, -34, -50 and -101 (He et al. 2016) at any width, with torchvision's layer names."""

from collections import OrderedDict

from torch import Tensor, nn
from torch.nn.functional import relu_

from osrflow.files import Settings

BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3)}


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv


def _shortcut(inputs: int, outputs: int, stride: int) -> nn.Module:
    if inputs == outputs and stride == 1:
        return nn.Identity()
    return nn.Sequential(_conv(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs))


class BasicBlock(nn.Module):
    expansion = 1

    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(inputs, width, 3, stride), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = _conv(width, width, 3), nn.BatchNorm2d(width)
        self.downsample = _shortcut(inputs, width, stride)

    def forward(self, maps: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(relu_(self.bn1(self.conv1(maps)))))
        return relu_(residual.add_(self.downsample(maps)))


class Bottleneck(nn.Module):
    expansion = 4

    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = width * self.expansion
        self.conv1, self.bn1 = _conv(inputs, width, 1), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = _conv(width, width, 3, stride), nn.BatchNorm2d(width)
        self.conv3, self.bn3 = _conv(width, outputs, 1), nn.BatchNorm2d(outputs)
        self.downsample = _shortcut(inputs, outputs, stride)

    def forward(self, maps: Tensor) -> Tensor:
        residual = relu_(self.bn1(self.conv1(maps)))
        residual = self.bn3(self.conv3(relu_(self.bn2(self.conv2(residual)))))
        return relu_(residual.add_(self.downsample(maps)))


def build(settings: Settings, side: int) -> tuple[nn.Sequential, int]:
    depth, channels, stem = settings["depth"], settings["width"], settings["stem"]
    if stem == "auto":
        stem = "small" if side <= 64 else "pooled" if side <= 128 else "imagenet"
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=_conv(3, channels, 7, 2) if stem == "imagenet" else _conv(3, channels, 3),
        bn1=nn.BatchNorm2d(channels),
        relu=nn.ReLU(inplace=True),
        maxpool=nn.Identity() if stem == "small" else nn.MaxPool2d(3, 2, 1),
    )
    block = BasicBlock if depth < 50 else Bottleneck
    for stage, count in enumerate(BLOCKS[depth]):
        width, blocks = settings["width"] * 2**stage, []
        for position in range(count):
            blocks.append(block(channels, width, stride=2 if stage > 0 and position == 0 else 1))
            channels = width * block.expansion
        layers[f"layer{stage + 1}"] = nn.Sequential(*blocks)
    return nn.Sequential(layers), channels
