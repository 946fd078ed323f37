"""What planning must know of the data formats, backbones and scores, without importing them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    reader: str | None  # None while osrflow cannot read this format
    classes: int
    side: int
    built_in: bool = False


FORMATS = {
    "digits": Format("digits", 10, 16, built_in=True),
    "digit_pairs": Format("digit_pairs", 100, 16, built_in=True),
    "cifar10": Format("cifar", 10, 32),
    "cifar100": Format("cifar", 100, 32),
    "tiny_imagenet": Format(None, 200, 64),
    "aircraft": Format(None, 70, 224),
}

BACKBONES = {f"resnet{depth}": {"family": "resnet", "depth": depth} for depth in (18, 34, 50, 101)}

SCORES = ("prototype", "max_softmax", "max_logit")
