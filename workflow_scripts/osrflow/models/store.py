"""Saves a trained network with all that is needed to use it, and loads it again."""

import json
import os
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from osrflow import files, parts
from osrflow.errors import UserError
from osrflow.models.encoder import Inputs

_PROBED_OUTPUTS = 16


@torch.no_grad()
def _probe(network: nn.Module, side: int) -> list[float]:
    """A few outputs for a fixed input, which tell whether later code is still the same network."""
    images = torch.arange(6 * side * side).mul(0.7).sin().abs().view(2, 3, side, side)
    probe = getattr(network.eval(), "probe", network)
    return probe(images).flatten()[:_PROBED_OUTPUTS].tolist()


def save_model(network: nn.Module, settings: files.Settings, inputs: Inputs, run: Path) -> None:
    description: files.Settings = {
        "format": files.FORMAT_VERSION,
        "settings": settings,
        "inputs": asdict(inputs),
        "parameters": [name for name, _ in network.named_parameters()],
    }
    description["probe"] = _probe(deepcopy(network).cpu(), inputs.side)
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    with files.atomic(run / files.MODEL) as partial, partial.open("wb") as file:
        file.write(safetensors.torch.save(tensors, {"osrflow": json.dumps(description)}))
        # A model under its final name is never trained again, so it must survive a power cut.
        file.flush()
        os.fsync(file.fileno())


def read_description(run: Path) -> files.Settings:
    try:
        with safetensors.safe_open(path := run / files.MODEL, "pt") as stored:
            description = json.loads((stored.metadata() or {})["osrflow"])
    except (safetensors.SafetensorError, KeyError):
        raise UserError(f"{path} is damaged, or is not a model of osrflow's.") from None
    files.check_format(description["format"], path)
    return description


def load_model(run: Path, device: torch.device) -> nn.Module:
    """The network in eval mode."""
    path, description = run / files.MODEL, read_description(run)
    settings = description["settings"]
    method = parts.load("method", settings["method"])
    network = method.build_network(settings, Inputs(**description["inputs"]))
    changed = UserError(
        f"{run.name} was trained with code whose network differs from today's. Use that code, or "
        f"train it again: --config retrain={run.name}"
    )
    try:
        network.load_state_dict(safetensors.torch.load_file(path))
    except RuntimeError:
        raise changed from None
    if stored := description.get("probe"):
        then, now = (
            torch.tensor(stored),
            torch.tensor(_probe(network, description["inputs"]["side"])),
        )
        if then.shape != now.shape or (now - then).norm() > 1e-3 * then.norm() + 1e-6:
            raise changed
    return network.to(device, memory_format=torch.channels_last).eval()
