"""What is timed: the papers' networks and batches, on random images."""

from dataclasses import dataclass

from osrflow.files import Settings

_COMMON = {
    "seed": 0,
    "method": "softmax",
    "augmentation": {"flip": True, "pad": 0.125, "jitter": 0.2},
    "optimizer": {"name": "sgd", "learning_rate": 0.01, "momentum": 0.9},
    "schedule": {"name": "cosine"},
    "regularizers": {},
}
_EPISODE = {"ways": 5, "shots": 1, "queries": 15, "unseen_classes": 5, "open_queries": 75}


@dataclass(frozen=True)
class Workload:
    settings: Settings
    side: int
    batch: int
    steps: int  # of a real run, which decides whether it is compiled


def _resnet(depth: int, width: int, side: int, batch: int, steps: int, **more: object) -> Workload:
    backbone = {"family": "resnet", "depth": depth, "width": width, "stem": "auto"}
    return Workload(
        _COMMON | {"backbone": backbone, "batch_size": batch} | more, side, batch, steps
    )


WORKLOADS = {
    "resnet18": _resnet(18, 64, 32, 128, 175_500),
    "narrow": _resnet(18, 16, 32, 128, 4200),
    "resnet50": _resnet(50, 64, 224, 8, 104_000),
    "few_shot": _resnet(
        *(18, 64, 84, 155, 30_000),
        method="few_shot",
        episode=_EPISODE,
        gaussian=True,
        open_loss=0.5,
        optimizer={"name": "adam", "learning_rate": 1e-3},
    ),
}
