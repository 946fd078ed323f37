"""Pick the images for the first paper's Figures 1 and 5."""

from typing import Any

import numpy as np
import torch

from osrflow import files
from osrflow.data.dataset import Dataset
from osrflow.data.outputs import Outputs, load_outputs
from osrflow.metrics.geometry import cosines, prototypes
from osrflow.stages.entry import Stage, run_stage
from osrflow.training.regularizers.cutmix import CutMix
from osrflow.training.regularizers.mixup import Mixup

PAIRS = 3
_MIXUP_DRAW = [0.5]
_CUTMIX_DRAW = [0.4, 0.6, 0.6]


def typical_image(dataset: Dataset, outputs: Outputs, label: int) -> np.ndarray:
    """The image whose features lie nearest its class's mean."""
    members = outputs.labels == label
    features = outputs.features[members]
    nearest = np.linalg.norm(features - features.mean(axis=0), axis=1).argmin()
    return dataset.images[outputs.indices[members][nearest]]


def mix(pair: np.ndarray) -> dict[str, np.ndarray]:
    """Two images, what the training code makes of them, and the second's share of the target."""
    images, targets = torch.from_numpy(pair).permute(0, 3, 1, 2).float(), torch.eye(2)
    results = [
        Mixup(1).apply(images, targets, torch.tensor(_MIXUP_DRAW)),
        CutMix(1).apply(images, targets, torch.tensor(_CUTMIX_DRAW)),
    ]
    mixed = [batch[0].permute(1, 2, 0).round().byte().numpy() for batch, _ in results]
    return {
        "mixing_images": np.stack([*pair, *mixed]),
        "mixing_shares": np.array([float(shares[0, 1]) for _, shares in results]),
    }


def main(stage: Stage) -> None:
    outputs = load_outputs(stage.inputs["features"])
    train, unknown = outputs["train"], outputs["unknown"]
    known_data = Dataset.load(stage.inputs["dataset"])
    unknown_data = Dataset.load(stage.inputs.get("unknown_dataset", stage.inputs["dataset"]))
    similarity = cosines(
        prototypes(train.features, train.labels), prototypes(unknown.features, unknown.labels)
    )
    closest = np.unravel_index(np.argsort(-similarity, axis=None)[:PAIRS], similarity.shape)
    pairs = list(zip(*closest, strict=True))
    arrays: dict[str, Any] = mix(
        np.stack([typical_image(known_data, train, label) for label in (0, len(train.classes) - 1)])
    ) | {
        "mixing_classes": train.classes[[0, -1]],
        "pair_cosines": similarity[closest],
        "pair_classes": [(train.classes[a], unknown.classes[b]) for a, b in pairs],
        "pair_images": [
            (typical_image(known_data, train, a), typical_image(unknown_data, unknown, b))
            for a, b in pairs
        ],
    }
    with files.atomic(stage.folder / files.ILLUSTRATIONS) as partial:
        np.savez_compressed(partial, **arrays)


if __name__ == "__main__":
    run_stage(main)
