"""Loads a ResNet's weights that have torchvision's layer names, as timm's do."""

import pickle
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from osrflow.errors import UserError

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]  # ImageNet's


def load_pretrained(layers: nn.Module, path: Path, backbone: str) -> None:
    stored: Any
    try:
        if path.suffix == ".safetensors":
            stored = safetensors.torch.load_file(path)
        else:
            stored = torch.load(path, map_location="cpu", weights_only=True)
        stored = stored.get("state_dict", stored)
    except (
        safetensors.SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        KeyError,
        AttributeError,
    ):
        raise UserError(
            f"pretrained: {path} is not a safetensors file or a plain state dict."
        ) from None
    stem = min((name for name in stored if name.endswith("conv1.weight")), key=len, default="")
    tensors = {
        name.removeprefix(stem.removesuffix("conv1.weight")): stored[name] for name in stored
    }
    own = {name: t for name, t in layers.state_dict().items() if "num_batches" not in name}
    theirs = {
        name: t
        for name, t in tensors.items()
        if name in own or (name.startswith("layer") and "num_batches" not in name)
    }
    if {name: t.shape for name, t in own.items()} != {name: t.shape for name, t in theirs.items()}:
        raise UserError(
            f"pretrained: {path} does not hold a {backbone} with torchvision's layer names. "
            "Use such weights, as timm/resnet18.a1_in1k, or set backbone to theirs."
        )
    layers.load_state_dict(theirs, strict=False)
