"""The backbone of PEELER's released code: four pooled blocks of three convolutions."""

from torch import Tensor, nn

from osrflow.files import Settings


class PooledBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shortcut = nn.Conv2d(inputs, outputs, 1)
        layers: list[nn.Module] = []
        for channels in (inputs, outputs, outputs):
            layers += [
                nn.Conv2d(channels, outputs, 3, padding=1, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(inplace=True),
            ]
        self.residual = nn.Sequential(*layers[:-1])

    def forward(self, maps: Tensor) -> Tensor:
        return nn.functional.max_pool2d((self.residual(maps) + self.shortcut(maps)).relu(), 2)


def build(settings: Settings, side: int) -> tuple[nn.Sequential, int]:
    widths = [settings["width"] * 2**stage for stage in range(4)]
    return nn.Sequential(*map(PooledBlock, [3, *widths], widths)), widths[-1]
