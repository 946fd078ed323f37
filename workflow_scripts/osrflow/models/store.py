"""Saves a trained network with all that is needed to use it, and loads it again."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from osrflow import files, parts
from osrflow.errors import UserError
from osrflow.models.encoder import Inputs


def save_model(network: nn.Module, settings: files.Settings, inputs: Inputs, run: Path) -> None:
    description = {
        "format": files.FORMAT_VERSION,
        "settings": settings,
        "inputs": asdict(inputs),
        "parameters": [name for name, _ in network.named_parameters()],
    }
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
    network.load_state_dict(safetensors.torch.load_file(path))
    return network.to(device, memory_format=torch.channels_last).eval()
