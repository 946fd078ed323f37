"""What planning must know of the data formats, backbones and scores, without importing them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    reader: str
    classes: int  # 0 for videos, each of which is a class
    side: int
    images: int  # this and the next two only size a job
    training_images: int
    archive_bytes: int = 0
    built_in: bool = False
    plugin: bool = False
    from_imagenet: bool = False
    has_validation: bool = False  # every copy of it has validation images of its own
    fixed_split: tuple[int, int] | None = None  # its last classes are for validation and testing
    counts: tuple[tuple[str, int, int, int], ...] = ()  # a user's classes and their parts' images
    remarks: tuple[str, ...] = ()  # on how a user's files were understood

    @property
    def videos(self) -> bool:
        return self.reader in ("videos", "digit_videos")

    @property
    def has_layout(self) -> bool:
        return not (self.built_in or self.videos or self.plugin)


FORMATS = {
    "digits": Format("digits", 10, 16, 1797, 1260, built_in=True),
    "digit_pairs": Format("digit_pairs", 100, 16, 8000, 4000, built_in=True, has_validation=True),
    "digit_videos": Format("digit_videos", 0, 16, 2000, 2000, built_in=True),
    "cifar10": Format("cifar", 10, 32, 60_000, 50_000, 170_498_071),
    "cifar100": Format("cifar", 100, 32, 60_000, 50_000, 169_001_437),
    "videos": Format("videos", 0, 84, 20_000, 20_000),
    "tiny_imagenet": Format(
        "tiny_imagenet", 200, 64, 110_000, 100_000, 248_100_043, from_imagenet=True
    ),
    "aircraft": Format("aircraft", 70, 224, 10_000, 3334, 2_753_340_328, has_validation=True),
    "mini_imagenet": Format(
        "mini_imagenet",
        100,
        84,
        79_200,
        60_000,
        1_800_000_000,
        from_imagenet=True,
        fixed_split=(16, 20),
    ),
    "images": Format("images", 0, 160, 0, 0),
}

BACKBONES: dict[str, dict[str, str | int]] = {
    **{f"resnet{depth}": {"family": "resnet", "depth": depth} for depth in (18, 34, 50, 101)},
    "convnet": {"family": "convnet"},
}

TASKS = ("classes", "few_shot", "discovery")
METHODS = ("softmax", "peeler", "confidence", "counterfactual", "g_openmax")
FINE_TUNING_METHODS = ("counterfactual", "g_openmax")

OWN_SCORES = {"counterfactual": "counterfactual", "g_openmax": "openmax"}
EVERY_MODELS_SCORES = (
    *("prototype", "cosine", "max_softmax", "max_logit", "energy", "entropy"),
    *("knn", "mahalanobis", "vim", "openmax", "openmax_bendale"),
)
SCORES = {
    "classes": (*EVERY_MODELS_SCORES, "counterfactual"),
    "few_shot": ("max_softmax", "max_logit", "min_softmax", "openmax", "counterfactual"),
    "discovery": (),
}
ALL_SCORES = tuple(dict.fromkeys(name for names in SCORES.values() for name in names))
