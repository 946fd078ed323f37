"""What planning must know of the data formats, backbones and scores, without importing them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    reader: str | None  # None while osrflow cannot read this format
    classes: int  # 0 for videos, each of which is a class
    side: int
    images: int  # this and the next two only size a job
    training_images: int
    archive_bytes: int = 0
    built_in: bool = False

    @property
    def videos(self) -> bool:
        return self.classes == 0


FORMATS = {
    "digits": Format("digits", 10, 16, 1797, 1260, built_in=True),
    "digit_pairs": Format("digit_pairs", 100, 16, 8000, 4000, built_in=True),
    "digit_videos": Format("digit_videos", 0, 16, 2000, 2000, built_in=True),
    "cifar10": Format("cifar", 10, 32, 60_000, 50_000, 170_498_071),
    "cifar100": Format("cifar", 100, 32, 60_000, 50_000, 169_001_437),
    "videos": Format("videos", 0, 84, 20_000, 20_000),
    "tiny_imagenet": Format(None, 200, 64, 110_000, 100_000, 248_100_043),
    "aircraft": Format(None, 70, 224, 10_000, 3334, 2_753_340_328),
    "mini_imagenet": Format(None, 100, 84, 79_200, 60_000, 1_800_000_000),
}

BACKBONES: dict[str, dict[str, str | int]] = {
    **{f"resnet{depth}": {"family": "resnet", "depth": depth} for depth in (18, 34, 50, 101)},
    "convnet": {"family": "convnet"},
}

TASKS = ("classes", "few_shot", "discovery")
METHODS = ("softmax", "peeler", "confidence", "counterfactual", "g_openmax")
FINE_TUNING_METHODS = ("counterfactual", "g_openmax")

SCORES = {
    "classes": (
        "prototype",
        "max_softmax",
        "max_logit",
        "openmax",
        "openmax_bendale",
        "counterfactual",
    ),
    "few_shot": ("max_softmax", "max_logit", "min_softmax", "openmax", "counterfactual"),
    "discovery": (),
}
ALL_SCORES = tuple(dict.fromkeys(name for names in SCORES.values() for name in names))
